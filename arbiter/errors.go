package arbiter

import (
	"errors"
	"fmt"
	"time"
)

// The errors on which a caller may act, besides *RefusedError. Match them with errors.Is.
var (
	// ErrInvalid means that an amount, a name, a request or an entry is malformed.
	ErrInvalid = errors.New("malformed")
	// ErrUnknown means that no reservation has the id.
	ErrUnknown = errors.New("unknown reservation")
	// ErrConflict means that a reservation's past rules the operation out.
	ErrConflict = errors.New("reservation conflict")
	// ErrDiverged means that the spending in two ledgers cannot be added up safely.
	ErrDiverged = errors.New("the ledgers have diverged")
	// ErrCorrupt means that the State holds something that Apply did not write.
	ErrCorrupt = errors.New("ledger state is damaged")
)

// RefusedError names the first limit that a request did not fit: budgets come
// first, by scope and meter, then windows.
type RefusedError struct {
	Scope     string        `json:"scope"` // or the window's key
	Meter     string        `json:"meter"`
	Window    time.Duration `json:"window_ns,omitempty"` // zero for a budget
	Requested Amount        `json:"requested"`
	Remaining Amount        `json:"remaining"`
	// Over is how far use is past the limit already, in which case nothing fits.
	Over Amount `json:"over,omitzero"`
}

func (e *RefusedError) Error() string {
	what, left := "budget", e.Remaining.String()+" remaining"
	if e.Window > 0 {
		what = e.Window.String() + " window"
	}
	if !e.Over.IsZero() {
		left = "already over by " + e.Over.String()
	}
	return fmt.Sprintf("%s %q refuses %s %s: %s", what, e.Scope, e.Requested, e.Meter, left)
}

func conflict(id, why string) error { return fmt.Errorf("%w: %q %s", ErrConflict, id, why) }

func corrupt(key string) error { return fmt.Errorf("%w: key %q", ErrCorrupt, key) }
