package govern

import (
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/internal/frag"
	"github.com/hashrope/rope/node"
)

// Usage is the tokens of a call.
type Usage struct {
	Input  uint64 `json:"input_tokens"` // all of them, cached or not
	Output uint64 `json:"output_tokens"`
	// The parts of Input that were read from a prompt cache, and written to it.
	CacheRead  uint64 `json:"cache_read_tokens,omitempty"`
	CacheWrite uint64 `json:"cache_write_tokens,omitempty"`
}

// ParseUsage reads a usage object in the field names of Pollard, of OpenAI's Chat
// Completions or Responses, or of Anthropic's Messages. It reports false if that
// is malformed or counts no tokens.
func ParseUsage(text []byte) (Usage, bool) {
	if canon.Valid(text) != nil {
		return Usage{}, false
	}
	return usageOf(frag.Freeze(text))
}

// UsageOf is ParseUsage of the "usage" in a result.
func UsageOf(result node.Result) (Usage, bool) { return usageOf(member(result.String(), "usage")) }

// member returns the last value under a key in JSON text, or "".
func member(object, key string) (found string) {
	for name, value := range canon.Members(object) {
		if name == key {
			found = value
		}
	}
	return found
}

// usageOf takes the greater where a gateway gives a number twice, or in two spellings.
func usageOf(object string) (u Usage, ok bool) {
	ok = true
	raise := func(count *uint64, text string) {
		if text != "" && text != "null" {
			n, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 10, 60) // some spell 12 as 12.0
			*count, ok = max(*count, n), ok && err == nil
		}
	}
	var prompt, read, written uint64
	for key, value := range canon.Members(object) {
		switch key {
		case "input_tokens":
			raise(&u.Input, value)
		case "prompt_tokens":
			raise(&prompt, value)
		case "output_tokens", "completion_tokens":
			raise(&u.Output, value)
		// Anthropic counts cached tokens beside the input.
		case "cache_read_input_tokens":
			raise(&read, value)
		case "cache_creation_input_tokens":
			raise(&written, value)
		// OpenAI counts them within it, as Usage does.
		case "input_tokens_details", "prompt_tokens_details":
			raise(&u.CacheRead, member(value, "cached_tokens"))
		case "cache_read_tokens":
			raise(&u.CacheRead, value)
		case "cache_write_tokens":
			raise(&u.CacheWrite, value)
		}
	}
	u.Input, u.CacheRead, u.CacheWrite = max(u.Input+read+written, prompt), max(u.CacheRead, read), max(u.CacheWrite, written)
	if !ok || u.Input == 0 && u.Output == 0 {
		return Usage{}, false
	}
	return u, true
}

// bytesPerToken errs toward more tokens for English and code, which have about four.
const bytesPerToken = 3

// EstimateUsage guesses a token for every three bytes of a request, and takes the
// output to reach its cap: max_tokens, max_completion_tokens or max_output_tokens,
// times n. For a request without a cap it reserves no output.
func EstimateUsage(request canon.Value) Usage {
	u := Usage{Input: uint64(request.Len()+bytesPerToken-1) / bytesPerToken}
	choices := uint64(1)
	for key, v := range request.Fields() {
		if v.Type() != canon.TypeNumber {
			continue
		}
		switch n, _ := strconv.ParseUint(v.String(), 10, 64); key {
		case "max_tokens", "max_completion_tokens", "max_output_tokens":
			u.Output = max(u.Output, n)
		case "n":
			choices = max(choices, n)
		}
	}
	overflow, total := bits.Mul64(u.Output, choices)
	if u.Output = total; overflow > 0 {
		u.Output = math.MaxUint64
	}
	return u
}
