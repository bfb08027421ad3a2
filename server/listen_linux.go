package server

import (
	"errors"
	"syscall"
)

// bornPrivate sets the mode that bind gives the socket's file, so that nobody can
// connect before it is changed.
func bornPrivate(_, _ string, socket syscall.RawConn) (err error) {
	controlErr := socket.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) })
	return errors.Join(controlErr, err)
}
