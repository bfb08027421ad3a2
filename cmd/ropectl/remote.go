package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"github.com/hashrope/rope/store"
	"github.com/hashrope/rope/store/remote"
)

// tokenVariable holds the bearer token, which in a flag would show in the list of processes.
const tokenVariable = "HASHROPE_TOKEN"

func init() {
	schemes = append(schemes, scheme{form: "unix:SOCKET, http(s)://HOST:PORT", prefixes: []string{"unix:", "http://", "https://"}, open: openRemote})
}

func openRemote(a *app, address string, _ access) (store.Store, error) {
	switch s, err := remote.Open(a.ctx, address, remote.Options{Token: os.Getenv(tokenVariable)}); {
	case errors.Is(err, remote.ErrUnauthorized):
		return nil, fmt.Errorf("%w\nset %s to the token that the server was started with", err, tokenVariable)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return nil, fmt.Errorf("%w\nuse a name that the certificate has; on Linux, SSL_CERT_FILE names a private authority", err)
	case errors.Is(err, remote.ErrUnavailable):
		return nil, fmt.Errorf("%w\n\"ropectl serve\" starts a server, and prints its address", err)
	case err != nil:
		return nil, err
	default:
		return s, nil
	}
}
