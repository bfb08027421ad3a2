package hashrope

import (
	"crypto/sha256"
	"errors"
	"strings"

	"github.com/hashrope/rope/index"
	"github.com/hashrope/rope/intern"
	"github.com/hashrope/rope/internal/frag"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/seal"
)

// facts is what applying an event takes from its texts. A writer has it at hand;
// recovery works it out from the log, on all cores.
type facts struct {
	sealed  seal.Event
	leaf    seal.Leaf
	parent  node.ID
	label   string // of a root
	detail  string
	pieces  []namedPiece
	emptyAt uint64 // as for index.View.Slot
}

type namedPiece struct {
	name intern.Name
	at   intern.Location
}

func piecesOf(e *event) (pieces []namedPiece) {
	for which, rope := range e.texts {
		for name, offset := range rope.Pieces() {
			pieces = append(pieces, namedPiece{name, intern.Location{Text: e.addr(which), Offset: offset}})
		}
	}
	return pieces
}

func digestDetail(text string) (d [32]byte) {
	if text != "" {
		d = sha256.Sum256(frag.Bytes(text))
	}
	return d
}

// seal works out an event's leaf from its result digest and its detail.
func (f *facts) seal(e *event, result node.Digest, detail [32]byte) {
	f.sealed = seal.Event{Type: e.typ, Time: e.time, Node: e.id, Result: result, Detail: detail}
	f.leaf = f.sealed.Leaf()
}

// sealedFacts reads the facts that an event's leaf depends on. It reads no payload.
func (r *reader) sealedFacts(e *event) (f facts, err error) {
	if e.erased {
		f.leaf = seal.Leaf{Type: e.typ, Body: e.id}
		return f, nil
	}
	result, err := r.resultDigest(e)
	if err != nil {
		return f, err
	}
	detail, err := r.text(e, detailText, false)
	if err != nil {
		return f, err
	}
	f.detail = detail.String()
	if f.seal(e, result, digestDetail(f.detail)); leafCheck(f.leaf) != e.check {
		err = badEventf(e.number, "the %s event's result, metadata or time is not what was sealed", e.typ)
	}
	return f, err
}

func (r *reader) resultDigest(e *event) (node.Digest, error) {
	if e.texts[resultText] == nil {
		return node.Digest{}, nil
	}
	text, err := r.text(e, resultText, false)
	return node.DigestResult(text), err
}

// facts reads all of an event's facts.
func (r *reader) facts(e *event) (facts, error) {
	f, err := r.sealedFacts(e)
	if err != nil || e.erased {
		return f, err
	}
	if f.pieces = piecesOf(e); e.kind == node.Root {
		f.label, err = r.label(e)
	} else if e.isNode() {
		f.parent, err = r.parentID(e)
	}
	return f, err
}

// applier turns events into changes to the index. Live writes and recovery both
// go through it, so an index that was rebuilt equals one that grew.
type applier struct {
	*reader // sees layer
	layer   *index.Layer
	mark    *index.Mark
	// indexed is the last event that was applied from an earlier state of the log,
	// in which it may not have been erased yet.
	indexed uint64
	// lost has the events that an audit has had to leave out.
	lost bitset
}

// errOutdated means that the index has nodes which the log has erased since.
var errOutdated = indexWrong("it is older than an erasure")

// apply applies the event that follows the mark. After an error the layer is spoiled.
func (a *applier) apply(e *event, f *facts) (err error) {
	switch {
	case e.erased:
		err = a.applyErased(e)
	case e.time < a.mark.Time:
		err = badEventf(e.number, "its time is before that of an earlier event")
	case e.typ == seal.NodeEvent:
		err = a.applyNode(e, f)
	case e.typ == seal.MetaEvent:
		err = a.applyMeta(e, f.detail)
	case e.typ == seal.RefEvent:
		err = a.applyRef(e, f.detail)
	case e.typ == seal.DropEvent:
		err = a.applyDrop(e, f.detail)
	default:
		err = a.applyLedger(e, f.detail)
	}
	if err != nil {
		return err
	}
	for _, p := range f.pieces {
		a.layer.SetPiece(p.name, p.at)
	}
	a.layer.Work += e.literalLen() + e.texts[resultText].Len()
	a.mark.Time = max(a.mark.Time, e.time)
	a.addLeaf(f.leaf)
	return nil
}

func (a *applier) addLeaf(leaf seal.Leaf) {
	a.mark.LastLeaf = leaf.Hash()
	a.mark.Log.Append(a.mark.LastLeaf, a.layer.SetHash)
}

func (a *applier) applyErased(e *event) error {
	if !e.typ.Erasable() {
		return badEventf(e.number, "a %s event was erased, which no drop may do", e.typ)
	}
	if e.hasText() {
		// Whoever borrowed the text may be gone too, by an erasure that was interrupted. The next GC looks.
		a.layer.SetFate(e.number, index.Lending)
		a.layer.SetFate(index.Traces, index.Dropped)
	}
	return nil
}

func (a *applier) file(id node.ID, p place) {
	if p.taken {
		a.layer.SetOverflow(id, p.Node)
	} else {
		a.layer.SetSlot(id, p.Node)
	}
}

// run returns the run of an event, brought up to the event's time.
func (a *applier) run(e *event) (index.Run, error) {
	run, err := a.view.Run(e.root)
	if err == nil && run.Nodes == 0 {
		err = badEventf(e.number, "its run, that of event %d, is not stored", e.root)
	}
	run.Updated = e.time
	return run, err
}

func (a *applier) applyNode(e *event, f *facts) error {
	p, err := a.find(e.id, f.emptyAt)
	if err != nil {
		return err
	}
	if p.event != nil {
		return badEventf(e.number, "node %s is already stored, by event %d", e.id, p.Event)
	}
	run := index.Run{Updated: e.time}
	if e.kind == node.Root {
		a.layer.SetLabel(index.Root{Label: f.label, ID: e.id, Event: e.number}, true)
		a.mark.Runs++
	} else {
		if run, err = a.run(e); err != nil {
			return err
		}
		a.layer.SetChild(e.parent, e.number, true)
	}
	p.Event, run.Latest = e.number, e.number
	a.file(e.id, p)
	if run.Add(seal.Member{Number: e.number, ParentNumber: e.parent, ID: e.id, Parent: f.parent, Kind: e.kind, Result: f.sealed.Result}) {
		a.layer.SetPoint(e.root, run.Tip)
	}
	a.layer.SetRun(e.root, run)
	if marksPruned(f.detail) {
		a.layer.SetPruned(e.number, true)
	}
	a.count(e, 1)
	return nil
}

// count adds a node to the totals, or with a sign of -1 takes it out.
func (a *applier) count(e *event, sign int) {
	a.mark.Nodes += uint64(sign)
	a.mark.Logical += uint64(sign * e.logicalLen())
	a.mark.Literal += uint64(sign * (e.literalLen() - e.texts[detailText].LiteralLen()))
}

// subject returns the place of a node that an event is about.
func (a *applier) subject(e *event, id node.ID, number uint64) (place, error) {
	p, err := a.find(id, 0)
	if err == nil && (p.Event != number || p.event.root != e.root) {
		err = badEventf(e.number, "the %s event is about event %d, which is not a stored node of its run", e.typ, number)
	}
	return p, err
}

func (a *applier) applyMeta(e *event, meta string) error {
	p, err := a.subject(e, e.id, e.parent)
	if err != nil {
		return err
	}
	run, err := a.run(e)
	if err != nil {
		return err
	}
	p.Meta, a.mark.Amended = e.number, max(a.mark.Amended, e.parent)
	a.file(e.id, p)
	a.layer.SetMetaEvent(e.parent, e.number, true)
	a.layer.SetRun(e.root, run)
	return a.setPruned(e.parent, marksPruned(meta))
}

func marksPruned(meta string) bool {
	return strings.Contains(meta, `"pruned":true`) &&
		node.Restore(node.ID{}, node.ID{}, 0, 0, frag.Text{}, frag.Text{}, frag.Of(meta)).Meta().Pruned()
}

func (a *applier) setPruned(number uint64, pruned bool) error {
	was, err := a.view.IsPruned(number)
	if was != pruned {
		a.layer.SetPruned(number, pruned)
	}
	return err
}

func (a *applier) applyRef(e *event, name string) error {
	old, err := a.view.Ref(name)
	if err != nil {
		return err
	}
	if old.Event != 0 {
		a.layer.SetRef(old, false)
	}
	if e.parent != 0 {
		a.layer.SetRef(index.Ref{Name: name, ID: e.id, Event: e.parent}, true)
	}
	return nil
}

// applyDrop takes the events that a drop lists out of the index. Those that were
// erased before a rebuild met them have never been in it.
func (a *applier) applyDrop(drop *event, list string) error {
	run, err := a.view.Run(drop.root)
	if err != nil {
		return err
	}
	for number, err := range positions(list, drop.number) {
		if a.mark.Amended = max(a.mark.Amended, number); a.lost.has(number) {
			continue
		}
		var e *event
		if err == nil {
			e, err = a.event(number)
		}
		switch {
		case err != nil:
			return err
		case e.erased && number <= a.indexed:
			return errOutdated
		case e.erased:
			continue
		case !e.typ.Erasable() || e.root != drop.root:
			return badEventf(drop.number, "it drops event %d, a %s event that is not of its run", number, e.typ)
		case e.typ == seal.MetaEvent:
			a.layer.SetMetaEvent(e.parent, number, false)
		default:
			err = a.removeNode(drop, e, &run)
		}
		if err = errors.Join(err, a.unname(e)); err != nil {
			return err
		}
		a.layer.SetFate(number, index.Dropped)
	}
	if run.Updated, run.Latest, run.Dropped = drop.time, 0, drop.number; run.Nodes == 0 {
		for count := uint64(seal.PointInterval); count <= run.Tip.Count; count += seal.PointInterval {
			a.layer.DeletePoint(drop.root, count)
		}
		run = index.Run{}
	}
	a.layer.SetRun(drop.root, run)
	return nil
}

func (a *applier) removeNode(drop, e *event, run *index.Run) error {
	p, err := a.subject(drop, e.id, e.number)
	if err != nil {
		return err
	}
	if p.Node = (index.Node{}); !p.taken {
		if p.Node, err = a.promoteOverflow(e.id); err != nil {
			return err
		}
	}
	a.file(e.id, p)
	a.count(e, -1)
	if err := a.setPruned(e.number, false); err != nil {
		return err
	}
	if e.kind != node.Root {
		a.layer.SetChild(e.parent, e.number, false)
		run.Remove(e.parent)
		return nil
	}
	label, err := a.label(e)
	a.layer.SetLabel(index.Root{Label: label, ID: e.id}, false)
	a.mark.Runs--
	run.Nodes--
	return err
}

// promoteOverflow takes the oldest node that shares an id's slot out of overflow, if there is one.
func (a *applier) promoteOverflow(id node.ID) (oldest index.Node, err error) {
	others, err := a.view.Overflow(id)
	for other, n := range others {
		if oldest.Event == 0 || n.Event < oldest.Event {
			id, oldest = other, n
		}
	}
	if oldest.Event != 0 {
		a.layer.SetOverflow(id, index.Node{})
	}
	return oldest, err
}

// unname forgets a dropped event's pieces, so that nothing new leans on text that is to be erased.
func (a *applier) unname(e *event) error {
	for _, p := range piecesOf(e) {
		at, err := a.view.Piece(p.name)
		if err != nil {
			return err
		}
		if at == p.at {
			a.layer.SetPiece(p.name, intern.Location{})
		}
	}
	return nil
}
