package registry

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/node"
)

// Secrets is the strings and numbers in one call's sensitive arguments, kept to
// take them out of whatever echoes them. It finds them only as they were given, not
// encoded or in part. The zero Secrets has none.
type Secrets struct{ texts []string } // longest first, since one may hold another

const (
	placeholder = "[redacted]"
	// A shorter secret is looked for only as a whole value: within text it is everywhere.
	minWithin = 3
)

func (s *Secrets) add(v canon.Value) {
	var value any
	d := json.NewDecoder(strings.NewReader(string(canon.Unwrap(v))))
	if d.UseNumber(); d.Decode(&value) == nil {
		s.collect(value)
	}
	slices.SortStableFunc(s.texts, func(a, b string) int { return len(b) - len(a) })
}

func (s *Secrets) collect(value any) {
	switch value := value.(type) {
	case string:
		if value != "" {
			s.texts = append(s.texts, value)
		}
	case json.Number:
		s.texts = append(s.texts, value.String())
	case []any:
		for _, element := range value {
			s.collect(element)
		}
	case map[string]any:
		for _, member := range value {
			s.collect(member)
		}
	}
}

func (s Secrets) scrub(text string) string {
	if slices.Contains(s.texts, text) {
		return placeholder
	}
	var pairs []string
	for _, secret := range s.texts {
		if quoted := strconv.Quote(secret); len(secret) >= minWithin {
			pairs = append(pairs, secret, placeholder, quoted[1:len(quoted)-1], placeholder)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// scalar matches each string and number of valid JSON text.
var scalar = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)

// ScrubResult returns a result with "[redacted]" for each secret within a string,
// and null for a number that is one. All else keeps its bytes.
func (s Secrets) ScrubResult(r node.Result) node.Result {
	if len(s.texts) == 0 || r.IsZero() {
		return r
	}
	scrubbed, err := node.ParseResult(scalar.ReplaceAllFunc(r.Bytes(), func(token []byte) []byte {
		var text string
		if token[0] != '"' && slices.Contains(s.texts, string(token)) {
			return []byte("null")
		}
		if token[0] != '"' || json.Unmarshal(token, &text) != nil {
			return token
		}
		if clean := s.scrub(text); clean != text {
			token, _ = json.Marshal(clean) // a string always encodes
		}
		return token
	}))
	if err != nil { // it has grown past the limit
		whole, _ := canon.String(placeholder)
		return node.ResultOf(whole)
	}
	return scrubbed
}

// ScrubError returns an error without the secrets in its text. It unwraps to err.
func (s Secrets) ScrubError(err error) error {
	if len(s.texts) == 0 || err == nil {
		return err
	}
	if text := s.scrub(err.Error()); text != err.Error() {
		return &scrubbedError{text, err}
	}
	return err
}

type scrubbedError struct {
	text  string
	cause error
}

func (e *scrubbedError) Error() string { return e.text }

func (e *scrubbedError) Unwrap() error { return e.cause }
