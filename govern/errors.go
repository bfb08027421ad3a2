package govern

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/hashrope/rope/node"
)

// The errors on which a caller may act, besides the types of this package.
// Match them with errors.Is.
var (
	// ErrMeterPanicked comes with a step that is recorded, and charged as if the meter had failed.
	ErrMeterPanicked = errors.New("panicked")
	// ErrRecorded means that a step is already stored, so a new result could not be.
	// Nothing was called or charged.
	ErrRecorded = errors.New("the step is already recorded; use another attempt, a fresh run or hybrid mode")
	// ErrBusy means that a Run was asked for a step in the middle of another.
	ErrBusy = errors.New("the run is in the middle of a step; give each goroutine its own Branch")
	// ErrRegistry means that a run is not bound to the runtime's registry.
	ErrRegistry = errors.New("the run was recorded with another registry")
	// ErrNotStored means that a call was made, and its result is returned, but the
	// store did not confirm the step and its charges.
	ErrNotStored = errors.New("the call was made, but may not be recorded")
)

// UnknownOutcomeError reports a call that may have taken effect, and left no
// result. It was charged its estimate, and the cursor is at a note that says so.
type UnknownOutcomeError struct {
	Note node.ID // zero if the note could not be stored
	// Err is what the operation returned. A replay has only what that matched of
	// context.DeadlineExceeded, os.ErrDeadlineExceeded and context.Canceled, or nil.
	Err error
}

func (e *UnknownOutcomeError) Error() string {
	if e.Err == nil {
		return "the outcome of the call is unknown"
	}
	return "the outcome of the call is unknown: " + e.Err.Error()
}

// Unwrap returns what the operation returned.
func (e *UnknownOutcomeError) Unwrap() error { return e.Err }

// interruptions are the causes that a note may name, since they hold nothing of a request.
var interruptions = []struct {
	name string
	err  error
}{{"deadline", context.DeadlineExceeded}, {"io_deadline", os.ErrDeadlineExceeded}, {"canceled", context.Canceled}}

// withInterruption adds to a note's metadata the interruption that a cause matches, if any.
func withInterruption(m node.Meta, cause error) node.Meta {
	for _, known := range interruptions {
		if errors.Is(cause, known.err) {
			return m.Patch(patch(keyInterrupted, known.name))
		}
	}
	return m
}

// interruptionOf returns the interruption that a note names, or nil.
func interruptionOf(m node.Meta) error {
	name, _ := m.Get(keyInterrupted)
	for _, known := range interruptions {
		if string(name) == `"`+known.name+`"` {
			return known.err
		}
	}
	return nil
}

type uncertain struct{ error }

func (u uncertain) Unwrap() error { return u.error }

// Unknown marks an operation's error as one after which the call may have taken
// effect, such as a stream that broke. A timeout or a cancellation needs no mark.
func Unknown(err error) error {
	if err == nil {
		return nil
	}
	return uncertain{err}
}

func isUnknown(ctx context.Context, err error) bool {
	var timeout interface{ Timeout() bool }
	return ctx.Err() != nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		errors.As(err, &uncertain{}) || errors.As(err, &timeout) && timeout.Timeout()
}

// LeaseLostError reports that a call outlived its reservation, so others may have
// been admitted in its place. The step is stored and charged, and its result comes
// with the error.
type LeaseLostError struct {
	Reservation string
	Node        node.ID
}

func (e *LeaseLostError) Error() string {
	return fmt.Sprintf("step %.12s is recorded, but reservation %s lapsed while it ran, so a limit may be exceeded", e.Node, e.Reservation)
}

// ConfirmationError reports that a policy wants a call confirmed. Nothing was
// stored. To go ahead, repeat the call with Confirmed(Step).
type ConfirmationError struct {
	Tool string
	// Step is the id that the call would have. It covers the arguments and the
	// cursor, so a confirmation is good for no other call.
	Step node.ID
}

func (e *ConfirmationError) Error() string {
	return fmt.Sprintf("action %q needs confirmation of step %s", e.Tool, e.Step)
}
