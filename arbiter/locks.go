package arbiter

import (
	"maps"
	"slices"
)

// Locks gathers the names of what operations touch, for a store that runs them in
// parallel. Operations with no name in common share no key that they read or write.
// The zero Locks is empty.
//
// Take the locks in the order of Names, and read the clock after that. What a
// reservation touches is read from the ledger, so it may have been made in between:
// gather the names again under the locks, and start over if there is a new one.
type Locks struct{ names map[string]bool }

func (l *Locks) add(name string) {
	if l.names == nil {
		l.names = map[string]bool{}
	}
	l.names[name] = true
}

func (l *Locks) account(id accountID) {
	if id.length > 0 {
		l.add("window " + id.scope)
	} else {
		l.add("scope " + id.scope)
	}
}

// Request adds what Reserve touches.
func (l *Locks) Request(r Request) {
	l.add("reservation " + r.ID)
	for _, b := range r.Budgets {
		l.account(accountID{scope: b.Scope})
	}
	for _, w := range r.Windows {
		l.account(accountID{scope: w.Key, length: 1})
	}
}

// Reservation adds what Settle, Release and Renew touch.
func (l *Locks) Reservation(v View, id string) error {
	if err := CheckName(id); err != nil {
		return err
	}
	l.add("reservation " + id)
	r, err := readReservation(v, id)
	if r.status == open {
		for _, c := range r.request.claims {
			l.account(c.accountID)
		}
	}
	return err
}

// Records adds what Merge touches.
func (l *Locks) Records(records []Record) {
	for _, r := range records {
		if r.Scope != "" {
			l.account(r.account())
		}
		if r.ID != "" {
			l.add("reservation " + r.ID)
		}
	}
}

// Names returns the names in order, each once.
func (l *Locks) Names() []string { return slices.Sorted(maps.Keys(l.names)) }
