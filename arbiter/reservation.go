package arbiter

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// The value under a reservation's key starts with its status.
const (
	unknown     = ""
	open        = "o" // then the end of its lease, a tab, and the entry that made it
	settled     = "s" // then the digest of its charges
	settledLate = "l" // likewise
	released    = "x"
)

const digestLen = 32

// reservation is what a ledger knows of an id.
type reservation struct {
	status string
	digest string // if settled

	// If open, whether or not its lease has ended:
	until   micros
	text    string
	request *entry
}

func (r *reservation) isSettled() bool { return r.status == settled || r.status == settledLate }

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:digestLen/2])
}

func (e *entry) chargesDigest() string { return digest(e.appendCharges(make(object, 0, 128))) }

// finished reports whether value is that of a settled or released reservation.
func finished(value string) bool {
	if len(value) == 1+digestLen && strings.Trim(value[1:], "0123456789abcdef") == "" {
		return value[:1] == settled || value[:1] == settledLate
	}
	return value == released
}

func readReservation(v View, id string) (r reservation, err error) {
	value, ok, err := v.Get(reservationKeys + id)
	switch {
	case err != nil || !ok:
		return r, err
	case finished(value):
		return reservation{status: value[:1], digest: value[1:]}, nil
	case strings.HasPrefix(value, open):
		r.status = open
		r.until, r.text, ok = cutMicros(value[1:])
		if r.request, err = readEntry(r.text); ok && err == nil {
			return r, nil
		}
	}
	return reservation{}, corrupt(reservationKeys + id)
}

func (r *reservation) timer(c claim) timer {
	return timer{until: r.until, id: r.request.id, amount: c.amount}
}

// live reports whether r is open and its lease has not ended.
//
// It asks the accounts too. On a store whose clock can go back, they may have let
// the reservation lapse and given its share to another, which must be final.
func (r *reservation) live(v View, now micros) (bool, error) {
	if r.status != open || r.until <= now {
		return false, nil
	}
	for _, c := range r.request.claims {
		if c.amount.IsZero() {
			continue
		}
		if _, ok, err := v.Get(timerKey(c.key(), r.until, r.request.id)); err != nil || !ok {
			return false, err
		}
	}
	return true, nil
}

// leaseKeys returns the keys by which an open reservation is listed.
func (r *reservation) leaseKeys() []string {
	suffix := r.until.key() + sep + r.request.id
	if r.request.hold == (Node{}) {
		return []string{leaseKeys + suffix}
	}
	return []string{leaseKeys + suffix, holdKeys + r.request.hold.String() + sep + suffix}
}

// list writes an open reservation. Its accounts are the caller's to change.
func (r *reservation) list(s State) (err error) {
	for _, key := range r.leaseKeys() {
		err = cmp.Or(err, create(s, key, present))
	}
	return cmp.Or(err, s.Set(reservationKeys+r.request.id, open+r.until.key()+sep+r.text))
}

func (r *reservation) unlist(s State) (err error) {
	for _, key := range r.leaseKeys() {
		err = cmp.Or(err, s.Delete(key))
	}
	return err
}
