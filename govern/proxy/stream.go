package proxy

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/hashrope/rope/internal/frag"
	"github.com/hashrope/rope/internal/sse"
)

// lingering is how long an upstream may keep a stream open after its last event.
const lingering = time.Second

// relay hands the client a stream's events as they arrive, and returns all its
// bytes. The last event, and whatever follows it, is left in x.held.
func (x *exchange) relay(status int, body io.Reader, sum *summary) (string, error) {
	reader, writer := io.Pipe()
	x.stream = writer
	x.live <- newResponse(status, x.header, &liveBody{reader, x}, -1)
	// A client may leave by its context alone, and never read or close the body.
	client := x.Context()
	x.unwatch = context.AfterFunc(client, func() { writer.CloseWithError(client.Err()) })

	var all []byte // only appended to, so its parts can be read as strings
	sent, scanned := 0, 0
	buf := make([]byte, 16<<10)
	for {
		n, err := body.Read(buf)
		if all = append(all, buf[:n]...); int64(len(all)) > x.proxy.opts.MaxBody {
			return "", overLimit(x.proxy.opts.MaxBody)
		}
		text, ready := frag.Freeze(all), sent
		for !sum.ended {
			end := sse.End(text[scanned:])
			if end == 0 {
				scanned = max(ready, len(text)-1) // a blank line may begin with the last byte
				break
			}
			scanned += end
			if sum.observe(x.api, sse.Data(text[ready:scanned])); !sum.ended {
				ready = scanned
				continue
			}
			defer time.AfterFunc(lingering, x.cancel).Stop()
		}
		if ready > sent {
			if _, err := writer.Write(all[sent:ready]); err != nil {
				return "", errors.New("the client left")
			}
			sent = ready
		}
		if err == nil {
			continue
		}
		atEnd := err == io.EOF
		if x.held = text[sent:]; atEnd && !sum.ended {
			sum.observe(x.api, sse.Data(x.held))
		}
		switch {
		case sum.ended, atEnd && sum.complete(x.api):
			return text, nil
		case atEnd:
			return "", errors.New("it ended before its last event")
		}
		return "", err
	}
}

// endStream gives the client the rest of a stream that is recorded, or else an error.
func (x *exchange) endStream(err error) {
	defer x.unwatch()
	if err == nil && x.held != "" {
		_, err = io.WriteString(x.stream, x.held)
	}
	x.stream.CloseWithError(err)
}

// liveBody is the body of a stream that is being recorded.
type liveBody struct {
	*io.PipeReader
	x *exchange
}

// Close stops the upstream, and returns once the outcome is recorded.
func (b *liveBody) Close() error {
	err := b.PipeReader.Close()
	b.x.cancel()
	<-b.x.done
	return err
}
