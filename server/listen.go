package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"

	"github.com/hashrope/rope/internal/netrule"
)

// The reasons for which an address is refused.
var (
	ErrNeedsToken = errors.New("TCP needs a bearer token, on loopback too")
	ErrNeedsTLS   = errors.New("TCP needs TLS, except on loopback")
)

// maxSocketPath fits sockaddr_un on Linux, macOS and the BSDs.
const maxSocketPath = 103

// Listen listens on "unix:SOCKET" or "HOST:PORT", unless Serve would refuse that
// with these options. A socket gets mode 0600. One that a killed server left
// behind is replaced, and any other file is left alone.
func Listen(ctx context.Context, address string, opts Options) (net.Listener, error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return listenUnix(ctx, path)
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, errors.New("the address to listen on is neither unix:SOCKET nor HOST:PORT")
	}
	if err := opts.permitTCP(host); err != nil {
		return nil, fmt.Errorf("listen on %s: %w", address, err)
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}

func (o Options) permitTCP(host string) error {
	switch {
	case o.Token == "":
		return ErrNeedsToken
	case o.TLS == nil && !netrule.IsLoopback(host):
		return ErrNeedsTLS
	}
	return nil
}

// permit says why the server must not answer on an address.
func (o Options) permit(address net.Addr) error {
	if err := netrule.CheckToken(o.Token); err != nil {
		return err
	}
	if address.Network() == "unix" && !isAbstract(address.String()) {
		return nil
	}
	host, _, _ := net.SplitHostPort(address.String()) // what has none is not loopback
	return o.permitTCP(host)
}

// isAbstract reports whether a socket has no file, and so no mode to protect it.
func isAbstract(path string) bool { return path == "" || path[0] == '@' || path[0] == 0 }

func listenUnix(ctx context.Context, path string) (net.Listener, error) {
	switch {
	case isAbstract(path):
		return nil, errors.New("a Unix socket needs the path of a file, whose mode protects it")
	case len(path) > maxSocketPath:
		return nil, fmt.Errorf("the path of a socket has at most %d bytes, and %s has %d", maxSocketPath, path, len(path))
	}
	if err := removeStale(ctx, path); err != nil {
		return nil, err
	}
	listener, err := (&net.ListenConfig{Control: bornPrivate}).Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func removeStale(ctx context.Context, path string) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists, and is not a socket", path)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	switch {
	case err == nil:
		return errors.Join(fmt.Errorf("another server is listening on %s", path), conn.Close())
	case !errors.Is(err, syscall.ECONNREFUSED):
		return err
	}
	return os.Remove(path)
}
