package authority

import (
	"encoding/json"
	"fmt"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/node"
)

// model follows the entries of all ledgers in the order in which the store committed
// them, and judges each by the promises. It shares no logic with the package.
type model struct {
	violations []string
	seen       map[string]int // how often each kind of event happened

	tips     map[Scope]node.ID
	heads    map[Key]Head
	admitted map[string]*Proposal
	states   map[string]EffectState
	last     map[Key]string // each task's newest effect
	verdicts map[node.ID]Outcome
	judged   map[string]bool // by effect and attempt
}

func newModel(seen map[string]int) *model {
	return &model{
		seen: seen, tips: map[Scope]node.ID{}, heads: map[Key]Head{}, admitted: map[string]*Proposal{},
		states: map[string]EffectState{}, last: map[Key]string{}, verdicts: map[node.ID]Outcome{}, judged: map[string]bool{},
	}
}

func (m *model) require(ok bool, format string, args ...any) {
	if !ok {
		m.violations = append(m.violations, fmt.Sprintf(format, args...))
	}
}

// fresh reports whether all that a proposal was made from is current. Its evidence is
// the input of the contract that the worker saw, and no two contracts have the same.
func (m *model) fresh(p *Proposal) bool {
	ok := p.Evidence.Equal(m.heads[p.Task].Contract.Input)
	for _, c := range p.Components {
		ok = ok && m.heads[c.Key].Hash == c.Hash && !m.heads[c.Key].Revoked
	}
	for _, d := range p.Dependencies {
		ok = ok && m.heads[d.Key].Version == d.Version
		if d.Key.Kind == KindTask {
			ok = ok && m.last[d.Key] == d.Effect && m.states[d.Effect] == EffectDelivered && m.fresh(m.admitted[d.Effect])
		}
	}
	return ok
}

// stands reports whether an effect rules out another for its task.
func (m *model) stands(effect string) bool {
	switch m.states[effect] {
	case EffectPending, EffectSending, EffectUncertain:
		return true
	case EffectDelivered:
		return m.fresh(m.admitted[effect])
	default:
		return false
	}
}

func (m *model) observe(n *node.Node) {
	if n.Kind() == node.Root {
		return
	}
	var e entry
	if err := json.Unmarshal(n.Payload().Bytes(), &e); err != nil {
		panic(err)
	}
	m.require(m.tips[e.Scope].IsZero() || m.tips[e.Scope] == n.Parent(), "forked ledger: %s at %d", e.Scope, e.Seq)
	m.tips[e.Scope] = n.ID()
	switch {
	case e.Head != nil:
		m.require(e.Head.Version == m.heads[e.Head.Key].Version+1, "lost update: %s", e.Head.Key)
		m.heads[e.Head.Key] = *e.Head
	case e.Verdict != nil:
		m.judge(n.ID(), &e)
	case e.Effect != nil:
		from, to := m.states[e.Effect.ID], e.Effect.State
		m.require(from != EffectDelivered && from != EffectCancelled, "effect %s went from %s to %s", e.Effect.ID, from, to)
		m.states[e.Effect.ID] = to
		m.seen[string(to)]++
	}
}

func (m *model) judge(id node.ID, e *entry) {
	p, outcome := e.Proposal, e.Verdict.Outcome
	attempt := fmt.Sprint(p.Effect, " ", p.Attempt)
	m.require(m.admitted[p.Effect] == nil || outcome != Admitted, "committed twice: %s", p.Effect)
	m.require(m.admitted[p.Effect] == nil && !m.judged[attempt], "second verdict: %s", attempt)
	m.verdicts[id], m.judged[attempt] = outcome, true
	m.seen[string(outcome)]++
	if outcome != Admitted {
		m.require(m.fresh(p) == (outcome != Stale), "wrong rejection: %s is %s", attempt, outcome)
		return
	}
	m.require(m.fresh(p), "stale admission: %s", attempt)
	m.require(!p.Action.Equal(text("bad")), "unverified admission: %s", attempt)
	m.require(!m.stands(m.last[p.Task]), "task done twice: %s beside %s", p.Effect, m.last[p.Task])
	m.admitted[p.Effect], m.states[p.Effect], m.last[p.Task] = p, e.Effect.State, p.Effect
}

func (m *model) sent(effect string, action canon.Value) {
	p := m.admitted[effect]
	m.require(p != nil && p.Action.Equal(action) && m.states[effect] != EffectCancelled, "sent without authority: %s", effect)
}
