package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashrope/rope/arbiter"
	"github.com/hashrope/rope/store"
)

// countAccounts returns the number of budgets and windows in a store's ledger, or 0 if it has none.
func countAccounts(ctx context.Context, r store.Reader) (int, error) {
	ledger, err := store.ReadLedger(ctx, r)
	if errors.Is(err, errors.ErrUnsupported) {
		return 0, nil
	}
	return len(ledger.Accounts), err
}

// checkLedgers makes sure that dst can take all that src has spent, and reports whether there is any.
func checkLedgers(ctx context.Context, dst store.Store, src store.Reader) (spent bool, _ error) {
	ledger, err := store.ReadLedger(ctx, src)
	switch {
	case errors.Is(err, errors.ErrUnsupported), err == nil && len(ledger.Accounts) == 0:
		return false, nil
	case err != nil:
		return false, err
	case len(ledger.Reservations) > 0:
		last := slices.MaxFunc(ledger.Reservations, func(a, b arbiter.Reservation) int { return a.Expires.Compare(b.Expires) })
		return false, fmt.Errorf("the source has %d live reservations, whose charges the destination would never see; stop its workers, and wait until the last lease ends in %s",
			len(ledger.Reservations), last.Expires.Sub(ledger.Time).Round(time.Second))
	}
	if _, err := store.ReadLedger(ctx, dst); err != nil {
		return false, fmt.Errorf("the source has budgets that the destination cannot take: %w", err)
	}
	return true, nil
}
