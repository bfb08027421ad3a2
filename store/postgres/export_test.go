package postgres

import "testing"

// FreshAddress returns the address of a schema that is dropped when the test ends.
func FreshAddress(t *testing.T) string {
	s := newSite(t)
	return s.address(s.url.Host)
}
