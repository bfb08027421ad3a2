package arbiter

import (
	"encoding/binary"
	"encoding/hex"
	"iter"
	"strconv"
	"time"
)

// View reads a ledger. Keys and values are UTF-8 without NUL, keys are shorter
// than 1 KiB and sort by their bytes, and no value is empty.
type View interface {
	// Get returns the value of a key, if it is set.
	Get(key string) (string, bool, error)
	// Scan returns, in order, the first limit pairs with from ≤ key < to. limit is positive.
	Scan(from, to string, limit int) ([]KV, error)
}

// State is a ledger inside a transaction. Reads see earlier writes.
type State interface {
	View
	Set(key, value string) error
	Delete(key string) error
}

// creator is a State that gains from knowing that a key is not set yet. Most such keys
// are soon deleted again, and then need leave no trace.
type creator interface {
	Create(key, value string) error
}

func create(s State, key, value string) error {
	if c, ok := s.(creator); ok {
		return c.Create(key, value)
	}
	return s.Set(key, value)
}

// KV is a key and its value.
type KV struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// A key is a letter and fields, joined by tabs, which sort before anything in a name.
// TIME is microseconds in 16 hex digits. ACCOUNT is the key of a budget or a window.
//
//	b SCOPE METER          an account: see account.encode
//	w KEY METER LENGTH     likewise
//	t ACCOUNT TIME ID      an amount that stops counting at TIME: see timer
//	r ID                   a reservation, open or finished: see reservation
//	l TIME ID              the lease of an open reservation, by its end
//	h NODE TIME ID         the same, by the node that it holds
//
// No key is shared by unrelated budgets. Times come before ids so that a scan can
// start at the present or at an account's cursor, past the keys deleted before.
const (
	sep = "\t"

	budgetKeys      = "b" + sep
	windowKeys      = "w" + sep
	timerKeys       = "t" + sep
	reservationKeys = "r" + sep
	leaseKeys       = "l" + sep
	holdKeys        = "h" + sep

	present = "1" // the value of a key that says all there is to say
)

// end returns the first key after all that start with prefix, which ends in sep.
func end(prefix string) string { return prefix[:len(prefix)-1] + "\n" }

// micros is a time since 1970, or a duration, in microseconds.
type micros int64

func at(t time.Time) micros { return micros(max(0, t.UnixMicro())) }

// span rounds a duration up, so that no positive one becomes zero.
func span(d time.Duration) micros {
	if d <= 0 {
		return 0
	}
	return min(micros((d-1)/time.Microsecond)+1, maxSpan)
}

const maxSpan = micros(1<<63-1) / 1000

func (m micros) time() time.Time { return time.UnixMicro(int64(m)).UTC() }

func (m micros) duration() time.Duration { return time.Duration(m) * time.Microsecond }

const microsLen = 16

func (m micros) key() string {
	var raw [8]byte
	var text [microsLen]byte
	binary.BigEndian.PutUint64(raw[:], uint64(m))
	hex.Encode(text[:], raw[:])
	return string(text[:])
}

// cutMicros reads the TIME that starts text, and returns what follows its separator.
func cutMicros(text string) (m micros, rest string, ok bool) {
	if len(text) < microsLen {
		return 0, "", false
	}
	n, err := strconv.ParseUint(text[:microsLen], 16, 63)
	return micros(n), text[min(len(text), microsLen+len(sep)):], err == nil
}

const pageSize = 256

// scan yields a range a page at a time.
func scan(v View, from, to string) iter.Seq2[KV, error] {
	return func(yield func(KV, error) bool) {
		for {
			page, err := v.Scan(from, to, pageSize)
			if err != nil {
				yield(KV{}, err)
				return
			}
			for _, kv := range page {
				if !yield(kv, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
			from = page[len(page)-1].Key + "\x01"
		}
	}
}

// list yields what read makes of each pair in a range, and stops at the first error.
func list[T any](v View, from, to string, read func(KV) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for kv, err := range scan(v, from, to) {
			var item T
			if err == nil {
				item, err = read(kv)
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}
