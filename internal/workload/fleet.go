package workload

import (
	"math"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/node"
)

// Fleet generates agents of a few kinds. Those of one kind share a system prompt
// and a list of tools, and all read from one small set of documents.
type Fleet struct {
	seed      uint64
	kinds     []agentKind
	documents []string
}

type agentKind struct {
	system, tools canon.Value
	names         []string
}

// NewFleet returns the fleet for a seed.
func NewFleet(seed uint64) *Fleet {
	s := newSource(seed, math.MaxUint64)
	f := &Fleet{seed: seed}
	for range 4 {
		kind := agentKind{system: message("system", s.prose(s.between(2000, 8000)))}
		var tools []any
		for range s.between(5, 15) {
			name := s.word() + "_" + s.word()
			kind.names = append(kind.names, name)
			tools = append(tools, object{"type": "function", "function": object{
				"name": name, "description": s.prose(s.between(80, 300)),
				"parameters": object{"type": "object", "properties": object{"query": object{"type": "string"}}},
			}})
		}
		kind.tools = value(tools)
		f.kinds = append(f.kinds, kind)
	}
	for range 32 {
		f.documents = append(f.documents, s.prose(s.between(1000, 12000)))
	}
	return f
}

// Run returns the nth agent's run: 10 to 50 turns, most with tool calls, and now and then a side branch.
func (f *Fleet) Run(n uint64) Run {
	a := agent{source: newSource(f.seed, n), fleet: f, run: newRun("agent-%d-%d", f.seed, n)}
	a.kind = &f.kinds[a.IntN(len(f.kinds))]
	var history canon.List
	push(&history, a.kind.system)
	push(&history, message("user", a.prose(a.between(100, 1200))))
	at := a.run[0]
	for range a.between(10, 50) {
		if a.IntN(20) == 0 {
			side, sideHistory := a.run.add(at, node.Note, object{"branch": true}, nil), history
			for range a.between(1, 4) {
				side = a.turn(side, &sideHistory)
			}
		}
		at = a.turn(at, &history)
	}
	return a.run
}

type agent struct {
	source
	fleet *Fleet
	kind  *agentKind
	run   Run
}

// turn adds a model call and what answers it, and returns the last node.
func (a *agent) turn(at *node.Node, history *canon.List) *node.Node {
	reply := object{"role": "assistant", "content": a.prose(a.between(40, 600))}
	var calls []object
	for range max(0, a.between(-1, 2)) {
		calls = append(calls, object{"id": "call_" + a.noise(24), "name": a.kind.names[a.IntN(len(a.kind.names))], "args": object{"query": a.prose(a.between(10, 120))}})
		reply["tool_calls"] = calls
	}
	request := value(object{"model": "synthetic", "tools": a.kind.tools, "messages": *history})
	usage := object{"input_tokens": request.Len() / 4, "output_tokens": a.between(10, 200)}
	at = a.run.add(at, node.ModelCall, request, object{"message": reply, "usage": usage})
	push(history, value(reply))
	for _, call := range calls {
		output := value(object{"role": "tool", "tool_call_id": call["id"], "content": a.toolOutput()})
		at = a.run.add(at, node.ToolCall, object{"tool": call["name"], "args": call["args"]}, object{"message": output})
		push(history, output)
	}
	if len(calls) == 0 {
		push(history, message("user", a.prose(a.between(20, 400))))
	}
	return at
}

// toolOutput is mostly short, sometimes long, and sometimes a document that others have read.
func (a *agent) toolOutput() string {
	switch a.IntN(10) {
	case 0:
		return a.fleet.documents[a.IntN(len(a.fleet.documents))]
	case 1:
		return a.prose(a.between(4000, 20000))
	}
	return a.prose(a.between(50, 2000))
}
