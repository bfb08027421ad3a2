package server

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/hashrope/rope/internal/wire"
)

// paceBytes is what a client must send or take within each Options.StallTimeout.
// A deadline on each read would let it hold a request with a byte now and then.
const paceBytes = 64 << 10

// pacer sets a connection's deadlines. It can fail only on one that is closed,
// which the next read or write reports.
type pacer struct {
	control *http.ResponseController
	timeout time.Duration
}

func (p pacer) expectRead()  { _ = p.control.SetReadDeadline(time.Now().Add(p.timeout)) }
func (p pacer) expectWrite() { _ = p.control.SetWriteDeadline(time.Now().Add(p.timeout)) }

// pacedBody is the body of a request, which must keep coming.
type pacedBody struct {
	r     io.Reader
	pace  pacer
	read  int64
	since int   // bytes read under the current deadline
	err   error // that ended the body
}

func newPacedBody(request *http.Request, pace pacer) pacedBody {
	if request.ContentLength == 0 {
		return pacedBody{err: io.EOF}
	}
	pace.expectRead() // net/http itself reads on in a body that is refused
	return pacedBody{r: request.Body, pace: pace, since: paceBytes}
}

// Read is never passed on after the end, where a deadline would cancel the request.
func (b *pacedBody) Read(p []byte) (n int, _ error) {
	if b.err != nil {
		return 0, b.err
	}
	if b.since >= paceBytes {
		b.pace.expectRead()
		b.since = 0
	}
	n, b.err = b.r.Read(p)
	b.read, b.since = b.read+int64(n), b.since+n
	if b.err != nil && b.err != io.EOF { //nolint:errorlint // a Reader returns EOF itself
		b.err = fmt.Errorf("%w: %w", wire.ErrIncomplete, b.err)
	}
	return n, b.err
}

// meteredReader fails when count does.
type meteredReader struct {
	r     io.Reader
	count func(bytes int) error
}

func (m meteredReader) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	if countErr := m.count(n); countErr != nil {
		return 0, countErr
	}
	return n, err
}

// copies is how many times over a body is in memory, as it is read, parsed and unquoted.
const copies = 4

// inMemory returns the body, to be paid for as it arrives and not as it is announced.
func (c *call) inMemory() io.Reader {
	return meteredReader{&c.body, func(bytes int) error {
		if max(c.body.read, c.request.ContentLength) > c.opts.MaxBatchBytes {
			return wire.Invalidf("%w: a body has at most %d bytes, unless it is a streamed batch", wire.ErrTooLarge, c.opts.MaxBatchBytes)
		}
		return c.held.take(copies * bytes)
	}}
}

// decode reads a body that is one JSON document.
func decode[T any](c *call) (none T, _ error) {
	text, err := io.ReadAll(c.inMemory())
	if err != nil {
		return none, err
	}
	v, err := wire.Parse(text)
	if err != nil {
		return none, err
	}
	return wire.Decode[T](v)
}
