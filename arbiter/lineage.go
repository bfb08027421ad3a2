package arbiter

import (
	"slices"
	"strings"
)

// Strand is all that one ledger has charged to one budget.
type Strand struct {
	Tag    string `json:"tag"` // chosen by that ledger at its first charge
	Amount Amount `json:"amount"`
}

// lineage says where a budget's settled use was spent, so that ledgers can be merged.
//
// Only the ledger that began a strand adds to it. Of two values of one strand the
// greater is therefore the newer, and different strands never count the same
// charge. Settled use is their sum, plus whatever baselines have added.
type lineage struct {
	strands []Strand
	// last is the reservation that this ledger charged last. If there is one, the
	// first strand is this ledger's own.
	last string
}

const tagLen = 16

func (l *lineage) spend(id string, amount Amount, now micros) {
	if l.last == "" {
		l.strands = slices.Insert(l.strands, 0, Strand{Tag: digest([]byte(now.key() + id))[:tagLen]})
	}
	l.strands[0].Amount, l.last = l.strands[0].Amount.Add(amount), id
}

func (l *lineage) sum() (total Amount) {
	for _, s := range l.strands {
		total = total.Add(s.Amount)
	}
	return total
}

func (l *lineage) find(tag string) int {
	return slices.IndexFunc(l.strands, func(s Strand) bool { return s.Tag == tag })
}

// ahead reports whether l counts a charge that other does not.
func (l *lineage) ahead(other *lineage) bool {
	return slices.ContainsFunc(l.strands, func(s Strand) bool {
		i := other.find(s.Tag)
		return i < 0 || other.strands[i].Amount.Cmp(s.Amount) < 0
	})
}

// join takes the newer value of every strand.
func (l *lineage) join(other *lineage) {
	for _, s := range other.strands {
		if i := l.find(s.Tag); i >= 0 {
			l.strands[i].Amount = larger(l.strands[i].Amount, s.Amount)
		} else {
			l.strands = append(l.strands, s)
		}
	}
}

func (l *lineage) valid() bool {
	for i, s := range l.strands {
		if len(s.Tag) != tagLen || strings.Trim(s.Tag, "0123456789abcdef") != "" || l.find(s.Tag) != i || s.Amount.Check() != nil {
			return false
		}
	}
	return l.last == "" || len(l.strands) > 0 && CheckName(l.last) == nil
}
