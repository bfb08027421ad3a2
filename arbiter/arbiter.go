// Package arbiter holds the rules by which workers share budgets: reserve an
// estimate before a call, then settle what it cost or release it.
//
// A ledger is an ordered key-value State that a store keeps. Each operation has
// two steps. Reserve, Settle, Release, Renew and Merge decide: they only read, and
// return an entry if anything is to change. Apply alone writes. A store runs both
// in one transaction, and can rebuild the State from its entries and their times.
//
// The cost of an operation depends on the budgets that it names. It does not grow
// with history or with other reservations, apart from clearing away each lapsed
// lease once. Most programs use these rules through the operations of package store.
package arbiter

import (
	"encoding/hex"
	"fmt"
	"time"
)

// The bounds of a request.
const (
	// MaxName is the most bytes in a reservation id, a scope, a window's key or a
	// meter. A name is UTF-8 without control characters, and is not empty.
	MaxName = 200
	// MaxItems is the most limits in a request, charges in a settlement, and records in a merge.
	MaxItems = 1024
)

// Depth is the one meter that is never reserved or charged: a runtime checks it
// against the tree. A limit on it is ignored here.
const Depth = "depth"

// Charges is an amount for each meter. A meter that it lacks has zero.
type Charges map[string]Amount

// Add adds more to c, which is made if it is nil.
func (c *Charges) Add(more Charges) {
	if *c == nil {
		*c = Charges{}
	}
	for meter, amount := range more {
		(*c)[meter] = (*c)[meter].Add(amount)
	}
}

// Request asks to set estimates aside, in all its budgets and windows or in none.
type Request struct {
	// ID names the reservation for ever. Choose it at random, and repeat it in a retry.
	ID      string        `json:"id"`
	Budgets []Budget      `json:"budgets,omitempty"`
	Windows []Window      `json:"windows,omitempty"`
	Lease   time.Duration `json:"lease_ns"`
	// Hold, unless zero, is a node to keep from collection while the lease lasts.
	Hold Node `json:"hold,omitzero"`
}

// Budget is the limits of one scope. The ledger counts the meters that have a limit.
type Budget struct {
	Scope     string  `json:"scope"`
	Limits    Charges `json:"limits"`
	Estimates Charges `json:"estimates,omitempty"`
	// Baseline is use that the caller knows of. It counts in the decision, and an
	// admission raises the scope's settled use to it. It never lowers that.
	Baseline Charges `json:"baseline,omitempty"`
}

// Window limits what is reserved now plus what was settled within the last Length.
// Requests share a window if they agree on Key, Meter and Length.
type Window struct {
	Key    string        `json:"key"`
	Meter  string        `json:"meter"`
	Limit  Amount        `json:"limit"`
	Amount Amount        `json:"amount"`
	Length time.Duration `json:"length_ns"`
}

// Node is the id of a node.
type Node [32]byte

// String returns the id in lowercase hex.
func (n Node) String() string { return hex.EncodeToString(n[:]) }

// MarshalText returns the id in lowercase hex.
func (n Node) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, n[:]), nil }

// UnmarshalText reads 64 hex digits.
func (n *Node) UnmarshalText(text []byte) error {
	if len(text) == 2*len(n) {
		if _, err := hex.Decode(n[:], text); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%w: node id %.70q is not 64 hex digits", ErrInvalid, text)
}

// Decision is the outcome of an operation that is allowed.
type Decision struct {
	// Entry is canonical JSON to give to Apply, or "" if nothing is to change.
	Entry string
	Tally
}

// Tally counts what operations did. A repeat that changes nothing counts only in Late.
type Tally struct {
	Reserved int `json:"reserved,omitempty"`
	Settled  int `json:"settled,omitempty"`
	Late     int `json:"late,omitempty"` // settlements that came after their lease had ended
	Released int `json:"released,omitempty"`
	Renewed  int `json:"renewed,omitempty"`
	Merged   int `json:"merged,omitempty"` // records that changed the ledger
}

// Add adds u to t.
func (t *Tally) Add(u Tally) {
	t.Reserved += u.Reserved
	t.Settled += u.Settled
	t.Late += u.Late
	t.Released += u.Released
	t.Renewed += u.Renewed
	t.Merged += u.Merged
}
