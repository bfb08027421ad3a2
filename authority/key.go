package authority

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits. A request past one is ErrInvalid.
const (
	// MaxName is the most bytes in a scope, a head's name, an effect id, a submitter or
	// a component's hash. Each is UTF-8 without control characters, and is not empty.
	MaxName = 200
	// MaxEntry is the most bytes that a proposal, a head or a receipt takes in a ledger.
	MaxEntry = 1 << 20
	// MaxItems is the most items in any list of a request.
	MaxItems = 1000
)

// Scope names one ordered ledger and the heads in it. Its first head creates it.
type Scope string

// Kind says what a head governs.
type Kind string

// The kinds of head. The last five are components: together they are a scope's manifest.
const (
	KindAuthority Kind = "authority"
	KindFact      Kind = "fact"
	KindTask      Kind = "task"
	KindModel     Kind = "model"
	KindAdapter   Kind = "adapter"
	KindPrompt    Kind = "prompt"
	KindTool      Kind = "tool"
	KindVerifier  Kind = "verifier"
)

func (k Kind) holdsValue() bool { return k == KindAuthority || k == KindFact }

func (k Kind) isComponent() bool {
	return k == KindModel || k == KindAdapter || k == KindPrompt || k == KindTool || k == KindVerifier
}

// Key names a head.
type Key struct {
	Scope Scope  `json:"scope"`
	Kind  Kind   `json:"kind"`
	Name  string `json:"name"`
}

// Key returns the key of a head in s.
func (s Scope) Key(kind Kind, name string) Key { return Key{s, kind, name} }

// Task returns the key of a task in s.
func (s Scope) Task(name string) Key { return s.Key(KindTask, name) }

// String returns the key for people, such as `fact "rate" in "acme"`.
func (k Key) String() string { return fmt.Sprintf("%s %q in %q", k.Kind, k.Name, k.Scope) }

func (k Key) check() error {
	if !k.Kind.holdsValue() && !k.Kind.isComponent() && k.Kind != KindTask {
		return invalid("%.40q is not a kind of head: use authority, fact, task, model, adapter, prompt, tool or verifier", k.Kind)
	}
	if err := k.Scope.check(); err != nil {
		return err
	}
	return checkName("name of a head", k.Name)
}

func (k Key) checkTask() error {
	if err := k.check(); err != nil || k.Kind == KindTask {
		return err
	}
	return invalid("%s is not a task", k)
}

func (s Scope) check() error { return checkName("scope", string(s)) }

func checkName(what, name string) error {
	if name == "" || len(name) > MaxName {
		return invalid("the %s must have 1 to %d bytes, not %d", what, MaxName, len(name))
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return invalid("the %s has a control character or invalid UTF-8: %q", what, name)
	}
	return nil
}

// checkEach checks the length of a list, and then its items.
func checkEach[T any](what string, items []T, check func(T) error) error {
	if len(items) > MaxItems {
		return invalid("%d %s are more than the limit of %d", len(items), what, MaxItems)
	}
	for i, item := range items {
		if err := check(item); err != nil {
			return fmt.Errorf("%s[%d]: %w", what, i, err)
		}
	}
	return nil
}

// clip makes a message from the user's code fit to be recorded.
func clip(text string) string {
	const most = 1000
	return strings.ToValidUTF8(text[:min(len(text), most)], "\uFFFD")
}
