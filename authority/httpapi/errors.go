package httpapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/hashrope/rope/authority"
	"github.com/hashrope/rope/store"
)

// ErrUnauthenticated means that a request had no token that the server knows.
var ErrUnauthenticated = errors.New("the bearer token is missing or unknown")

var (
	errMethod   = fmt.Errorf("%w: use POST", authority.ErrInvalid)
	errTooLarge = fmt.Errorf("%w: the body is larger than the limit of %d bytes", authority.ErrInvalid, MaxBody)
)

// codes has the errors that cross the wire, the more particular first.
var codes = []struct {
	code   string
	status int
	err    error
}{
	{"outcome_unknown", http.StatusServiceUnavailable, store.ErrOutcomeUnknown},
	{"unauthenticated", http.StatusUnauthorized, ErrUnauthenticated},
	{"method", http.StatusMethodNotAllowed, errMethod},
	{"too_large", http.StatusRequestEntityTooLarge, errTooLarge},
	{"invalid", http.StatusBadRequest, authority.ErrInvalid},
	{"forbidden", http.StatusForbidden, authority.ErrForbidden},
	{"not_found", http.StatusNotFound, authority.ErrNotFound},
	{"effect_reused", http.StatusConflict, authority.ErrEffectReused},
	{"conflict", http.StatusConflict, authority.ErrConflict},
	{"no_verifier", http.StatusServiceUnavailable, authority.ErrNoVerifier},
	{"needs_rebuild", http.StatusServiceUnavailable, authority.ErrNeedsRebuild},
}

// failure is the body of a response that is not 200.
type failure struct {
	Code    string                `json:"code"`
	Message string                `json:"error"`
	Task    *authority.TaskStatus `json:"task,omitzero"` // if the code is "blocked"

	status int
}

// describe returns what a caller is told about an error, and whether that is all of it.
// The server's own failures can name its files and hosts, and are only logged.
func describe(err error) (f failure, whole bool) {
	if blocked := (*authority.BlockedError)(nil); errors.As(err, &blocked) {
		return failure{"blocked", blocked.Error(), &blocked.Status, http.StatusConflict}, true
	}
	for _, c := range codes {
		if !errors.Is(err, c.err) {
			continue
		}
		if c.status >= http.StatusInternalServerError {
			return failure{Code: c.code, Message: c.err.Error(), status: c.status}, false
		}
		return failure{Code: c.code, Message: err.Error(), status: c.status}, true
	}
	return failure{Code: "internal", Message: "the authority failed; its log has the cause", status: http.StatusInternalServerError}, false
}

func (f *failure) Error() string { return f.Message }

// Unwrap returns the error that the authority's own method would have matched.
func (f *failure) Unwrap() error {
	if f.Task != nil {
		return &authority.BlockedError{Status: *f.Task}
	}
	for _, c := range codes {
		if c.code == f.Code {
			return c.err
		}
	}
	return nil
}
