package main

import (
	"time"

	"github.com/schollz/progressbar/v3"
)

// progressDelay keeps quick work from flashing a bar.
const progressDelay = 300 * time.Millisecond

// progress is a bar on standard error, if that is a terminal.
type progress struct {
	a     *app
	label string
	bytes bool
	from  time.Time // zero if there is no terminal
	bar   *progressbar.ProgressBar
}

func (a *app) progress(label string) *progress {
	p := &progress{a: a, label: label}
	if terminalWidth(a.stderr) > 0 {
		p.from = time.Now().Add(progressDelay)
	}
	return p
}

// update moves the bar. A total of 0 is unknown.
func (p *progress) update(done, total uint64) {
	if p.from.IsZero() || p.bar == nil && time.Now().Before(p.from) {
		return
	}
	if p.bar == nil {
		length := int64(total)
		if total == 0 {
			length = -1
		}
		p.bar = progressbar.NewOptions64(length,
			progressbar.OptionSetWriter(p.a.stderr), progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowBytes(p.bytes), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetWidth(24), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	_ = p.bar.Set64(int64(done)) // a bar that cannot be drawn stops nothing
}

// end takes the bar off the screen.
func (p *progress) end() {
	if p.bar != nil {
		_ = p.bar.Finish() // as in update
		p.bar = nil
	}
}
