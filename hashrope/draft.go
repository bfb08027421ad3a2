package hashrope

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/hashrope/rope/intern"
	"github.com/hashrope/rope/internal/frag"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/seal"
	"github.com/hashrope/rope/store"
)

// firstDraft is the provisional number of a batch's first new node. It is above every real number.
const firstDraft = 1 << 50

// draft is the costly part of a put, done before the commit lock is taken.
type draft struct {
	op      int // its place in the batch
	node    *node.Node
	event   *event
	emptyAt uint64 // as for index.View.Slot
	detail  [32]byte
	chunk   *chunk // on the last draft of each
}

// chunk is drafts that will be consecutive events, and so can share a frame.
type chunk struct {
	events []*event
	text   packed
}

// drafter interns texts against the store and the batch's earlier nodes.
type drafter struct {
	*reader
	encoder *intern.Encoder
	hints   [2][]intern.Addr // for the payload and the result
	// The batch's own nodes and pieces. A batch of one operation does without.
	nodes  map[node.ID]*event
	pieces map[intern.Name]intern.Location
}

// Piece implements intern.Library. A piece that cannot be looked up is stored again.
func (d *drafter) Piece(name intern.Name) (intern.Location, bool) {
	at, ok := d.pieces[name]
	if !ok {
		at, _ = d.view.Piece(name)
	}
	return at, at.Text != 0
}

// Sibling implements intern.Library.
func (d *drafter) Sibling(addr intern.Addr) intern.Addr {
	number, _ := splitAddr(addr)
	return textAddr(number, payloadText)
}

func (r *reader) drafter() *drafter {
	d := r.s.drafters.Get().(*drafter)
	d.reader = r
	return d
}

func (d *drafter) release() {
	s := d.s
	d.reader, d.nodes, d.pieces = nil, nil, nil
	s.drafters.Put(d)
}

// prepare drafts the puts whose nodes r does not have. Whether they are valid is for the rules to say.
func (r *reader) prepare(ctx context.Context, ops []store.Op) ([]draft, error) {
	d := r.drafter()
	defer d.release()
	if len(ops) > 1 {
		d.nodes, d.pieces = make(map[node.ID]*event, len(ops)), map[intern.Name]intern.Location{}
	}
	var drafts []draft
	var events []*event
	var packers packers
	defer packers.wait()
	start, text := 0, 0 // of the open chunk
	endChunk := func(more bool) {
		if start < len(events) {
			c := &chunk{events: events[start:]}
			drafts[len(drafts)-1].chunk = c
			packers.pack(c, r.s.trainer.current.Load(), more && text > smallText)
		}
		start, text = len(events), 0
	}
	for i, op := range ops {
		if i%64 == 63 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		dr, ok, err := d.draft(op, firstDraft+uint64(len(events)))
		if err != nil {
			return nil, err
		}
		// Anything else may become an event of its own, between two drafts.
		if !ok || text >= frameText || len(events)-start >= frameEvents || dr.event.literalLen() >= 4*frameText {
			endChunk(true)
		}
		if ok {
			dr.op, text = i, text+dr.event.literalLen()
			drafts, events = append(drafts, dr), append(events, dr.event)
		}
	}
	endChunk(false)
	return drafts, nil
}

// packers compresses the chunks of a large batch on other cores while drafting goes on.
type packers struct {
	running sync.WaitGroup
	slots   chan struct{}
}

func (p *packers) pack(c *chunk, dict *dictionary, aside bool) {
	if !aside {
		c.text = packEvents(c.events, dict, nil)
		return
	}
	if p.slots == nil {
		p.slots = make(chan struct{}, 2*runtime.GOMAXPROCS(0))
	}
	p.slots <- struct{}{}
	p.running.Go(func() {
		c.text = packEvents(c.events, dict, nil)
		<-p.slots
	})
}

func (p *packers) wait() { p.running.Wait() }

// draft returns the draft for an operation that puts a new node.
func (d *drafter) draft(op store.Op, number uint64) (_ draft, ok bool, err error) {
	put, _ := op.(store.Put)
	n := put.Node
	if n == nil || n.Payload().IsZero() || d.nodes[n.ID()] != nil {
		return draft{}, false, nil
	}
	p, err := d.find(n.ID(), 0)
	if err != nil || p.event != nil {
		return draft{}, false, err
	}
	dr := draft{node: n}
	if !p.taken {
		dr.emptyAt = d.view.Size
	}
	parent := d.nodes[n.Parent()]
	if parent == nil && n.Kind() != node.Root && n.Size() >= intern.MinShared {
		if p, err = d.find(n.Parent(), 0); err != nil {
			return draft{}, false, err
		}
		parent = p.event
	}
	dr.event, dr.detail = d.nodeEvent(n, parent, number)
	if d.nodes != nil {
		d.nodes[n.ID()] = dr.event
		for _, p := range piecesOf(dr.event) {
			d.pieces[p.name] = p.at
		}
	}
	return dr, true, nil
}

// nodeEvent returns the event for a node, less what is settled at commit, and the
// digest of its metadata. It adds the event to the reader's newest unwritten ones.
// parent only guides interning, and may be nil.
func (d *drafter) nodeEvent(n *node.Node, parent *event, number uint64) (*event, [32]byte) {
	e := &event{number: number, typ: seal.NodeEvent, kind: n.Kind(), id: n.ID(), attempt: n.Attempt()}
	if parent != nil {
		e.parent, e.root = parent.number, parent.root
	}
	d.gatherHints(n, parent)
	d.unwritten[0] = append(d.unwritten[0], e)
	var meta string
	if !n.Meta().IsZero() {
		meta = n.Meta().String()
	}
	e.texts[payloadText] = d.intern(payloadText, frag.Collect(n.Payload().Parts()), d.hints[payloadText])
	if result := n.Result(); !result.IsZero() {
		// A result may repeat its request, such as a state that is handed on.
		if result.Len() >= n.Payload().Len()/2 {
			d.hints[resultText] = append(d.hints[resultText], e.addr(payloadText))
		}
		e.texts[resultText] = d.intern(resultText, frag.Collect(result.Parts()), d.hints[resultText])
	}
	e.texts[detailText] = d.intern(detailText, frag.Of(meta), nil)
	return e, digestDetail(meta)
}

func (d *drafter) intern(which int, text frag.Text, hints []intern.Addr) *intern.Rope {
	switch {
	case d.s.opts.NoInterning:
		return intern.Plain(text.Clone())
	case which == payloadText:
		return d.encoder.EncodeHistory(d, text, hints)
	}
	return d.encoder.Encode(d, text, hints)
}

// maxHints bounds the texts that a payload is compared with. Pieces find the rest.
const maxHints = 24

// gatherHints lists the texts that a node's payload and result probably repeat:
// the nearest request like it among its ancestors, and all that happened since.
func (d *drafter) gatherHints(n *node.Node, parent *event) {
	payload, result := d.hints[payloadText][:0], d.hints[resultText][:0]
	defer func() { d.hints = [...][]intern.Addr{payload, result} }()
	size := n.Payload().Len()
	if parent == nil || n.Size() < intern.MinShared {
		return
	}
	like := func(e *event) bool {
		other := e.texts[payloadText].Len()
		return e.kind == node.ModelCall && n.Kind() == node.ModelCall || size/2 <= other && other/16 <= size && e.kind != node.Root
	}
	add := func(e *event, which int) {
		if e.texts[which].Len() >= intern.MinMatch && len(payload) < maxHints {
			payload = append(payload, e.addr(which))
		}
	}
	e := parent
	for range min(4+size/256, 256) {
		add(e, resultText)
		if like(e) {
			payload, result = slices.Insert(payload, 0, e.addr(payloadText)), append(result, e.addr(resultText))
			break
		}
		if e.texts[payloadText].Len() <= size {
			add(e, payloadText)
		}
		if e.parent == 0 {
			break
		}
		var err error
		if e, err = d.event(e.parent); err != nil {
			break
		}
	}
	// The run's newest node is the better guess when calls are siblings, not a chain.
	if e := d.latest(parent); e != nil && e.number != parent.number && like(e) {
		payload = append(payload, e.addr(payloadText), e.addr(resultText))
	}
}

// latest returns the newest node of the batch, or else of the parent's run, or nil.
func (d *drafter) latest(parent *event) *event {
	if batch := d.unwritten[0]; len(batch) > 0 && batch[0].number == firstDraft {
		return batch[len(batch)-1]
	}
	run, _ := d.view.Run(parent.root)
	if run.Latest == 0 {
		return nil
	}
	e, _ := d.event(run.Latest)
	return e
}
