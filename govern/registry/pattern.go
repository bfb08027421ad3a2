package registry

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// pattern is a schema's regular expression.
type pattern struct {
	*regexp.Regexp
	// anyCase matches a text if the expression matches it in some letter case. It can
	// take milliseconds to make, and most expressions never need it.
	anyCase func() (*regexp.Regexp, error)
}

func compilePattern(text string) (jsonschema.Regexp, error) {
	exact, err := regexp.Compile(text)
	if err != nil {
		return nil, err
	}
	return &pattern{exact, sync.OnceValues(func() (*regexp.Regexp, error) {
		tree, err := syntax.Parse(text, syntax.Perl)
		if err == nil {
			err = widen(tree)
		}
		if err != nil {
			return nil, err
		}
		return regexp.Compile(tree.String())
	})}, nil
}

// mayMatch reports whether p matches key in some letter case. If p is too large to
// widen it says yes, which hides more and never less.
func (p *pattern) mayMatch(key string) bool {
	anyCase, err := p.anyCase()
	return err != nil || anyCase.MatchString(asciiCases.Replace(key))
}

// asciiCases replaces the two letters outside ASCII that are cases of letters in it. \b knows only ASCII.
var asciiCases = strings.NewReplacer("\u017f", "s", "\u212a", "k")

// widen adds the other cases of each letter that re accepts. The flag (?i) will
// not do: it narrows a negated class, so that [^a-z] accepts no letter from A to Z.
func widen(re *syntax.Regexp) error {
	switch {
	case re.Op == syntax.OpLiteral:
		re.Flags |= syntax.FoldCase
	case re.Op == syntax.OpCharClass && len(re.Rune) > 0:
		var ranges strings.Builder
		for r := range slices.Chunk(re.Rune, 2) {
			fmt.Fprintf(&ranges, `\x{%x}-\x{%x}`, r[0], r[1])
		}
		class, err := syntax.Parse("["+ranges.String()+"]", syntax.Perl|syntax.FoldCase)
		if err != nil {
			return err
		}
		*re = *class
	}
	for _, sub := range re.Sub {
		if err := widen(sub); err != nil {
			return err
		}
	}
	return nil
}
