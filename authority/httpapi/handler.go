// Package httpapi serves an authority to remote workers, and is their client.
//
// Each caller has a bearer token. A worker's lets it read its inputs, propose and
// resynchronise; to change heads is a separate right. The handler logs no token and no
// payload. It speaks plain HTTP, so serve it over TLS or on a trusted socket, from an
// http.Server with timeouts. docs/authority.md lists the endpoints.
package httpapi

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/hashrope/rope/authority"
	"github.com/hashrope/rope/internal/netrule"
)

const (
	// MinToken is the fewest bytes in a token. crypto/rand.Text makes a good one.
	MinToken = 16
	// MaxBody is the most bytes in a request.
	MaxBody = 2 * authority.MaxEntry
)

// Credential is one caller.
type Credential struct {
	// Submitter is the name that verdicts record and contracts list.
	// Several tokens may have one name, so that a token can be replaced.
	Submitter string
	Token     string
	// ChangeHeads also lets the caller update heads, close tasks and resolve obligations.
	ChangeHeads bool
}

// Options configures the handler.
type Options struct {
	// Credentials lists all who may call. There must be one.
	Credentials []Credential
	// Logger receives the failures that callers are told nothing about, such as a
	// verifier's or the store's. The default discards them.
	Logger *slog.Logger
}

// caller is a Credential without its token.
type caller struct {
	name        string
	digest      [sha256.Size]byte
	changeHeads bool
}

type handler struct {
	callers   []caller
	endpoints map[string]endpoint
	log       *slog.Logger
}

type endpoint struct {
	changesHeads bool
	call         func(ctx context.Context, submitter string, body []byte) (any, error)
}

// NewHandler returns the endpoints of a, each a POST under /v1/. To mount them below a
// prefix, use http.StripPrefix.
func NewHandler(a *authority.Authority, opts Options) (http.Handler, error) {
	h := &handler{endpoints: endpoints(a), log: opts.Logger}
	if h.log == nil {
		h.log = slog.New(slog.DiscardHandler)
	}
	if len(opts.Credentials) == 0 {
		return nil, errors.New("no credentials: nobody could call")
	}
	for i, c := range opts.Credentials {
		if c.Submitter == "" {
			return nil, fmt.Errorf("credential %d has no submitter", i+1)
		}
		if len(c.Token) < MinToken || netrule.CheckToken(c.Token) != nil {
			return nil, fmt.Errorf("the token of %q must be at least %d characters of printable ASCII, without spaces", c.Submitter, MinToken)
		}
		if other := h.identify(c.Token); other != nil {
			return nil, fmt.Errorf("%q and %q have the same token", other.name, c.Submitter)
		}
		h.callers = append(h.callers, caller{c.Submitter, sha256.Sum256([]byte(c.Token)), c.ChangeHeads})
	}
	return h, nil
}

// identify compares digests, and all of them, so that its time tells nothing about any token.
func (h *handler) identify(token string) (found *caller) {
	digest := sha256.Sum256([]byte(token))
	for i := range h.callers {
		if subtle.ConstantTimeCompare(digest[:], h.callers[i].digest[:]) == 1 {
			found = &h.callers[i]
		}
	}
	return found
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body []byte
	result, err := h.serve(w, r)
	if err == nil {
		body, err = encode(result)
	}
	status := http.StatusOK
	if err != nil {
		f, known := describe(err)
		if !known {
			h.log.ErrorContext(r.Context(), "an authority request failed", "path", r.URL.Path, "error", err)
		}
		f.Message = strings.ToValidUTF8(f.Message, "\uFFFD")
		status = f.status
		body, _ = encode(f) // it has only valid text, and a status that came from a ledger
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a caller that misses the answer asks again
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) (any, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	who := h.identify(strings.TrimSpace(token))
	if who == nil || !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return nil, ErrUnauthenticated
	}
	e, ok := h.endpoints[r.URL.Path]
	switch {
	case !ok:
		return nil, fmt.Errorf("endpoint %w", authority.ErrNotFound)
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return nil, errMethod
	case e.changesHeads && !who.changeHeads:
		return nil, fmt.Errorf("%w: %q may only propose", authority.ErrForbidden, who.name)
	case r.ContentLength > MaxBody:
		return nil, errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, errTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the body was cut short", authority.ErrInvalid)
	}
	return e.call(r.Context(), who.name, body)
}
