package arbiter

import (
	"iter"
	"time"
)

// Account is the use of one meter in a budget or a window.
type Account struct {
	Scope    string        `json:"scope"` // or the window's key
	Meter    string        `json:"meter"`
	Window   time.Duration `json:"window_ns,omitempty"` // zero for a budget
	Limit    Amount        `json:"limit"`               // in the last request that was admitted
	Settled  Amount        `json:"settled"`             // for a window, within its length
	Reserved Amount        `json:"reserved"`            // by live reservations
}

// Remaining returns the most that would be admitted under the limit.
func (a Account) Remaining() Amount { return a.Limit.Sub(a.Settled.Add(a.Reserved)) }

// Overshoot returns how far settled use is past the limit.
func (a Account) Overshoot() Amount { return a.Settled.Sub(a.Limit) }

// Accounts yields the budgets by scope and meter, then the windows likewise.
func Accounts(v View, now time.Time) iter.Seq2[Account, error] { return balances(v, "", now) }

// AccountsOf is Accounts for one scope, and the windows that have it as their key.
func AccountsOf(v View, scope string, now time.Time) iter.Seq2[Account, error] {
	return balances(v, scope+sep, now)
}

func balances(v View, within string, now time.Time) iter.Seq2[Account, error] {
	return func(yield func(Account, error) bool) {
		for a, err := range accounts(v, within) {
			if err == nil {
				err = a.lapse(v, at(now), nil)
			}
			if err != nil {
				yield(Account{}, err)
				return
			}
			if !yield(Account{a.scope, a.meter, a.length.duration(), a.limit, a.settled, a.reserved}, nil) {
				return
			}
		}
	}
}

// Reservation is a live reservation.
type Reservation struct {
	ID      string    `json:"id"`
	Expires time.Time `json:"expires"`
	Hold    Node      `json:"hold,omitzero"`
	Claims  []Claim   `json:"claims"`
}

// Claim is what a reservation has set aside in one account.
type Claim struct {
	Scope  string        `json:"scope"`
	Meter  string        `json:"meter"`
	Window time.Duration `json:"window_ns,omitempty"`
	Amount Amount        `json:"amount"`
}

// leases yields the ids under a prefix of lease keys whose leases end after now.
func leases(v View, prefix string, now time.Time) iter.Seq2[string, error] {
	return list(v, prefix+(at(now)+1).key(), end(prefix), func(kv KV) (string, error) {
		if _, id, ok := cutMicros(kv.Key[len(prefix):]); ok {
			return id, nil
		}
		return "", corrupt(kv.Key)
	})
}

// Live yields the live reservations, and so every hold, by the end of their leases.
func Live(v View, now time.Time) iter.Seq2[Reservation, error] {
	return func(yield func(Reservation, error) bool) {
		for id, err := range leases(v, leaseKeys, now) {
			var r reservation
			if err == nil {
				r, err = readReservation(v, id)
			}
			if err != nil {
				yield(Reservation{}, err)
				return
			}
			if r.status != open { // it finished meanwhile, in a View that is not a snapshot
				continue
			}
			live := Reservation{ID: id, Expires: r.until.time(), Hold: r.request.hold, Claims: make([]Claim, len(r.request.claims))}
			for i, c := range r.request.claims {
				live.Claims[i] = Claim{c.scope, c.meter, c.length.duration(), c.amount}
			}
			if !yield(live, nil) {
				return
			}
		}
	}
}

// CountLive returns the number of live reservations.
func CountLive(v View, now time.Time) (n int, _ error) {
	for _, err := range leases(v, leaseKeys, now) {
		if err != nil {
			return 0, err
		}
		n++
	}
	return n, nil
}

// HeldBy returns the id of a live reservation that holds a node, if there is one.
// It costs one scan.
func HeldBy(v View, n Node, now time.Time) (id string, held bool, _ error) {
	for id, err := range leases(v, holdKeys+n.String()+sep, now) {
		return id, err == nil, err
	}
	return "", false, nil
}
