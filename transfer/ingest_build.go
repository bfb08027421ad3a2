package transfer

import (
	"context"
	"runtime"

	"github.com/hashrope/rope/node"
)

const (
	// buildSize is about how much a core builds at a time, and keeps in its cache.
	buildSize = 128 << 10
	// longRun is the size from which a job takes no other with it: two are quicker on two cores.
	longRun = 512 << 10
)

// build turns jobs into runs, until ctx ends.
func (in *ingestion) build(ctx context.Context) {
	for {
		select {
		case job := <-in.unbuilt:
			in.buildAll(ctx, in.withOthers(job))
			runtime.Gosched() // let a commit have this core, and build while it is staged and synced
		case <-ctx.Done():
			return
		}
	}
}

// withOthers returns a job and some that wait behind it, since runs are hashed quicker
// together. It leaves a job for each of the other cores.
func (in *ingestion) withOthers(job *ingestJob) []*ingestJob {
	jobs := []*ingestJob{job}
	for size := job.room; (size < buildSize || len(jobs) == 1 && size < longRun) && len(in.unbuilt) >= in.builders; size += job.room {
		select {
		case job = <-in.unbuilt:
			jobs = append(jobs, job)
		default:
			return jobs
		}
	}
	return jobs
}

// buildAll hands over each job as soon as it is built or refused, so none waits for a long one after it.
func (in *ingestion) buildAll(ctx context.Context, jobs []*ingestJob) {
	runs, valid := make([]*node.Chain, 0, len(jobs)), jobs[:0]
	for _, job := range jobs {
		if job.run, job.err = buildRun(ctx, job.conversation, in.opts.Field); job.err != nil {
			close(job.built)
			continue
		}
		runs, valid = append(runs, job.run), append(valid, job)
	}
	// It fails only if ctx ends, and then nobody waits for the jobs.
	_ = node.Complete(ctx, runs, func(i int) {
		for _, n := range runs[i].Nodes() {
			valid[i].logical += int64(n.Size())
		}
		close(valid[i].built)
	})
}
