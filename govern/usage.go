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
	v, _ := canon.Wrap(text)
	return usageOf(v)
}

// UsageOf is ParseUsage of the "usage" in a result.
func UsageOf(result node.Result) (Usage, bool) {
	text := result.String()
	if !strings.Contains(text, `"usage"`) {
		return Usage{}, false
	}
	whole, _ := canon.Wrap(frag.Bytes(text))
	v, _ := whole.Get("usage")
	return usageOf(v)
}

// usageOf takes the greater where a gateway gives a number in two spellings.
func usageOf(object canon.Value) (u Usage, ok bool) {
	ok = true
	count := func(v canon.Value) uint64 {
		switch text := v.String(); v.Type() {
		case canon.TypeNone, canon.TypeNull:
			return 0
		case canon.TypeObject: // some spell 12 as 12.0
			text = strings.TrimSuffix(string(canon.Unwrap(v)), ".0")
			fallthrough
		default:
			n, err := strconv.ParseUint(text, 10, 60)
			ok = ok && err == nil
			return n
		}
	}
	var prompt uint64
	for key, v := range object.Fields() {
		switch key {
		case "input_tokens":
			u.Input += count(v)
		case "prompt_tokens":
			prompt = count(v)
		case "output_tokens", "completion_tokens":
			u.Output = max(u.Output, count(v))
		// Anthropic counts cached tokens beside the input.
		case "cache_read_input_tokens":
			u.Input, u.CacheRead = u.Input+count(v), max(u.CacheRead, count(v))
		case "cache_creation_input_tokens":
			u.Input, u.CacheWrite = u.Input+count(v), max(u.CacheWrite, count(v))
		// OpenAI counts them within it, as Usage does.
		case "input_tokens_details", "prompt_tokens_details":
			cached, _ := v.Get("cached_tokens")
			u.CacheRead = max(u.CacheRead, count(cached))
		case "cache_read_tokens":
			u.CacheRead = max(u.CacheRead, count(v))
		case "cache_write_tokens":
			u.CacheWrite = max(u.CacheWrite, count(v))
		}
	}
	if u.Input = max(u.Input, prompt); !ok || u.Input == 0 && u.Output == 0 {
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
