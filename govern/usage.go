package govern

import (
	"encoding/json"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/hashrope/rope/canon"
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

// reported is a usage object in any of the spellings that are understood.
type reported struct {
	Input  count `json:"input_tokens"`
	Output count `json:"output_tokens"`
	// OpenAI counts cached tokens within the input.
	Prompt        count  `json:"prompt_tokens"`
	Completion    count  `json:"completion_tokens"`
	PromptDetails cached `json:"prompt_tokens_details"`
	InputDetails  cached `json:"input_tokens_details"`
	// Anthropic counts them beside it.
	CacheRead  count `json:"cache_read_input_tokens"`
	CacheWrite count `json:"cache_creation_input_tokens"`
	// Usage itself has them within.
	OwnRead  count `json:"cache_read_tokens"`
	OwnWrite count `json:"cache_write_tokens"`
}

type cached struct {
	Tokens count `json:"cached_tokens"`
}

// count is a number of tokens. Some gateways spell 12 as 12.0.
type count uint64

func (c *count) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	n, err := strconv.ParseUint(strings.TrimSuffix(string(text), ".0"), 10, 60)
	*c = count(n)
	return err
}

// usage takes the greater where a gateway gives a number in two spellings.
func (r reported) usage() (Usage, bool) {
	u := Usage{
		Input:      uint64(max(r.Prompt, r.Input+r.CacheRead+r.CacheWrite)),
		Output:     uint64(max(r.Completion, r.Output)),
		CacheRead:  uint64(max(r.PromptDetails.Tokens, r.InputDetails.Tokens, r.CacheRead, r.OwnRead)),
		CacheWrite: uint64(max(r.CacheWrite, r.OwnWrite)),
	}
	return u, u.Input > 0 || u.Output > 0
}

// ParseUsage reads a usage object in the field names of Pollard, of OpenAI's Chat
// Completions or Responses, or of Anthropic's Messages. It reports false if that
// is malformed or counts no tokens.
func ParseUsage(text []byte) (Usage, bool) {
	var r reported
	if json.Unmarshal(text, &r) != nil {
		return Usage{}, false
	}
	return r.usage()
}

// UsageOf is ParseUsage of the "usage" in a result.
func UsageOf(result node.Result) (Usage, bool) {
	var r struct {
		Usage reported `json:"usage"`
	}
	if !strings.Contains(result.String(), `"usage"`) || result.Decode(&r) != nil {
		return Usage{}, false
	}
	return r.Usage.usage()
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
