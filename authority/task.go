package authority

import (
	"context"
)

// TaskState is where a task stands.
type TaskState string

// The states of a task.
const (
	TaskReady       TaskState = "ready"       // it has no effect yet, and can be worked on
	TaskWaiting     TaskState = "waiting"     // likewise, but for a part or a component
	TaskCommitted   TaskState = "committed"   // its effect is admitted, and has no receipt yet
	TaskDone        TaskState = "done"        // it has a receipt, and nothing under it has changed
	TaskInvalidated TaskState = "invalidated" // its effect no longer stands, so it must be rerun
	TaskEscalated   TaskState = "escalated"   // its attempts are used up, until it is reopened
	TaskClosed      TaskState = "closed"      // its receipt stands whatever else changes
)

func (s TaskState) takesProposals() bool {
	return s == TaskReady || s == TaskWaiting || s == TaskInvalidated
}

func (s TaskState) isCurrent() bool { return s == TaskDone || s == TaskClosed }

// TaskStatus describes a task at one moment.
type TaskStatus struct {
	Task  Key       `json:"task"`
	State TaskState `json:"state"`
	// Attempt is the highest that has a verdict, and Rejected counts the latest rejections in a row.
	Attempt  int `json:"attempt"`
	Rejected int `json:"rejected"`
	// Effect is the newest that was admitted, and Causes says why it no longer stands.
	Effect *Effect `json:"effect,omitzero"`
	Causes []Cause `json:"causes,omitempty"`
	// WaitsFor lists what keeps work from starting: parts without a current receipt,
	// and revoked components without a fallback.
	WaitsFor []Cause `json:"waits_for,omitempty"`
}

// progress is what a ledger records about a task. The rest of its status follows from the heads.
type progress struct {
	Task     string `json:"task"`
	Version  uint64 `json:"version"` // of the contract that Rejected and Closed are about
	Attempt  int    `json:"attempt"`
	Rejected int    `json:"rejected,omitzero"`
	Effect   string `json:"effect_id,omitzero"`
	Closed   bool   `json:"closed,omitzero"` // as soon as Effect has its receipt
}

// under returns the progress as it counts under the task's current contract.
func (g progress) under(task Head) progress {
	if g.Version != task.Version {
		g.Version, g.Rejected, g.Closed = task.Version, 0, false
	}
	return g
}

// task works out the status of a task, which the caller must not change. The cost
// grows with the tasks that it depends on, as far back as closed ones, and with nothing else.
func (t *txn) task(k Key) *TaskStatus {
	s, seen := t.tasks[k]
	switch {
	case s != nil:
		return s
	case seen: // contracts have no cycles, but reads that straddle a change can
		return &TaskStatus{Task: k, State: TaskWaiting}
	case t.tasks == nil:
		t.tasks = map[Key]*TaskStatus{}
	}
	t.tasks[k] = nil
	s = t.assess(t.head(k))
	t.tasks[k] = s
	return s
}

func (t *txn) assess(task Head) *TaskStatus {
	g := t.progress(task.Key).under(task)
	s := &TaskStatus{Task: task.Key, State: TaskWaiting, Attempt: g.Attempt, Rejected: g.Rejected, Effect: t.effect(g.Effect)}
	if task.Contract == nil {
		return s
	}
	switch f := s.Effect; {
	case f == nil:
	case t.undone(f):
		s.Causes = []Cause{task.cause(Undone)}
	case f.State != EffectDelivered:
		// Admission is final. A rerun waits for the receipt, so that two effects
		// of one task cannot pass each other on the way out.
		s.State = TaskCommitted
		return s
	case g.Closed:
		s.State = TaskClosed
		return s
	default:
		p := t.admission(f).Proposal
		base, _ := t.resolve(p.Base)
		if s.Causes = t.drift(p, base); len(s.Causes) == 0 {
			s.State = TaskDone
			return s
		}
	}
	s.WaitsFor = t.obstacles(task.Contract)
	switch {
	case g.Rejected >= task.Contract.maxAttempts():
		s.State = TaskEscalated
	case s.Effect != nil:
		s.State = TaskInvalidated
	case len(s.WaitsFor) == 0:
		s.State = TaskReady
	}
	return s
}

// obstacles returns what keeps work under a contract from starting.
func (t *txn) obstacles(c *Contract) (causes []Cause) {
	for _, k := range c.Dependencies {
		if k.Kind == KindTask && !t.task(k).State.isCurrent() {
			causes = append(causes, t.head(k).cause(NotCurrent))
		}
	}
	for _, choices := range c.Components {
		if h, _ := t.choose(choices); h.Revoked {
			causes = append(causes, h.cause(Revoked))
		}
	}
	return causes
}

func (t *txn) existingTask(k Key) (*TaskStatus, error) {
	if err := k.checkTask(); err != nil {
		return nil, err
	}
	if _, err := t.existingHead(k); err != nil {
		return nil, err
	}
	return t.task(k), nil
}

// Task returns the status of a task, or ErrNotFound.
func (a *Authority) Task(ctx context.Context, task Key) (TaskStatus, error) {
	return query(ctx, a, func(t *txn) (TaskStatus, error) {
		s, err := t.existingTask(task)
		if err != nil {
			return TaskStatus{}, err
		}
		return *s, nil
	})
}

// CloseTasks ends a piece of work: later changes to what the tasks depend on no longer
// invalidate them. It closes all or none. Each must have a current receipt, and so
// must each of its parts, at the commit; otherwise the error is a *BlockedError.
// To close a task again changes nothing.
func (a *Authority) CloseTasks(ctx context.Context, tasks ...Key) error {
	if err := checkEach("tasks", tasks, Key.checkTask); err != nil {
		return err
	}
	return a.transact(ctx, func(t *txn) error {
		for _, k := range tasks {
			s, err := t.existingTask(k)
			if err != nil {
				return err
			}
			if !s.State.isCurrent() {
				return &BlockedError{*s}
			}
			if s.State == TaskDone {
				g := t.progress(k)
				g.Closed = true
				t.append(&entry{Scope: k.Scope, Progress: &g})
			}
		}
		return nil
	})
}
