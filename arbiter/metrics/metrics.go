// Package metrics reports a ledger's work to Prometheus. A store makes one
// Collector, registers it, and shows it the outcome of every batch.
package metrics

import (
	"errors"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hashrope/rope/arbiter"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("hashrope_arbiter_"+name, help, labels, nil)
}

var (
	admissions = describe("admissions_total", "Reservations that were admitted.")
	refusals   = describe("refusals_total", "Requests that did not fit, by the kind of limit.", "reason")
	late       = describe("late_settlements_total", "Settlements that came after their lease had ended.")
	live       = describe("live_reservations", "Reservations whose lease has not ended.")
)

// Collector is a prometheus.Collector of the hashrope_arbiter_* metrics.
// It is safe for concurrent use.
type Collector struct {
	admissions, budgetRefusals, windowRefusals, late atomic.Int64
	countLive                                        func() (int, error)
}

// New returns a Collector that calls countLive at each scrape, since leases end
// without any operation. If that fails, the scrape lacks the one gauge.
func New(countLive func() (int, error)) *Collector { return &Collector{countLive: countLive} }

// Observe counts a batch, given the Ledger of its receipt and its error.
// On a nil Collector it does nothing.
func (c *Collector) Observe(t arbiter.Tally, err error) {
	if c == nil {
		return
	}
	switch refused, ok := errors.AsType[*arbiter.RefusedError](err); {
	case ok && refused.Window > 0:
		c.windowRefusals.Add(1)
	case ok:
		c.budgetRefusals.Add(1)
	case err == nil && t != (arbiter.Tally{}):
		c.admissions.Add(int64(t.Reserved))
		c.late.Add(int64(min(t.Late, t.Settled))) // a repeat is Late without being Settled
	}
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{admissions, refusals, late, live} {
		out <- d
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	counter := func(d *prometheus.Desc, n *atomic.Int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(n.Load()), labels...)
	}
	counter(admissions, &c.admissions)
	counter(refusals, &c.budgetRefusals, "budget")
	counter(refusals, &c.windowRefusals, "window")
	counter(late, &c.late)
	if n, err := c.countLive(); err == nil {
		out <- prometheus.MustNewConstMetric(live, prometheus.GaugeValue, float64(n))
	}
}
