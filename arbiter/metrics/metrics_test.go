package metrics_test

import (
	"errors"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hashrope/rope/arbiter"
	"github.com/hashrope/rope/arbiter/metrics"
)

func Example() {
	c := metrics.New(func() (int, error) { return 2, nil })
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)

	c.Observe(arbiter.Tally{Reserved: 3}, nil)
	c.Observe(arbiter.Tally{Settled: 1, Late: 1}, nil)
	c.Observe(arbiter.Tally{Late: 1}, nil) // the same settlement again
	c.Observe(arbiter.Tally{Reserved: 1}, errors.New("rolled back"))
	c.Observe(arbiter.Tally{}, &arbiter.RefusedError{Window: time.Minute})

	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := family.GetName()
			for _, label := range m.GetLabel() {
				name += " " + label.GetValue()
			}
			fmt.Println(name, m.GetCounter().GetValue()+m.GetGauge().GetValue())
		}
	}
	// Output:
	// hashrope_arbiter_admissions_total 3
	// hashrope_arbiter_late_settlements_total 1
	// hashrope_arbiter_live_reservations 2
	// hashrope_arbiter_refusals_total budget 0
	// hashrope_arbiter_refusals_total window 1
}

func TestScrapeSurvivesAFailingStore(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.New(func() (int, error) { return 0, errors.New("closed") }))
	if families, err := registry.Gather(); len(families) != 3 || err != nil {
		t.Errorf("%d metrics, %v", len(families), err)
	}
}
