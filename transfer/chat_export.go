package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/node"
	"github.com/hashrope/rope/store"
)

// ErrNoChat means that a run has no conversation to export.
var ErrNoChat = errors.New(`no model call has a list of "messages"`)

// ExportChat writes the conversation under root as one line of JSON, with the
// lossless wrapper reversed. After a failure to read, nothing has been written.
//
// A run that Ingest made gives its record back, even if nodes were added to it
// since, and only its root and last node are read. Any other run gives its deepest
// request that has a list of "messages" and is not pruned, with the reply added to
// the list and the label as "id". Without such a request the error is ErrNoChat.
func ExportChat(ctx context.Context, w io.Writer, src store.Reader, root node.ID) error {
	top, err := src.Get(ctx, root)
	if err != nil {
		return err
	}
	record, err := ingestedRecord(ctx, src, top)
	if err == nil && record.IsZero() {
		record, err = deepestExchange(ctx, src, top)
	}
	if err != nil {
		return fmt.Errorf("export %s as a chat: %w", root, err)
	}
	_, err = w.Write(append(canon.AppendUnwrapped(make([]byte, 0, record.Len()+1), record), '\n'))
	return err
}

// ingestedRecord returns the record that Ingest made a run of, or an absent
// value if this is no such run or it has lost its last node.
func ingestedRecord(ctx context.Context, src store.Reader, root *node.Node) (canon.Value, error) {
	result, _ := canon.Parse(root.Result().Bytes()) // anything else has no members
	key, _ := result.Get("field")
	rest, _ := result.Get("record")
	field, ok := key.Text()
	if !ok || rest.Type() != canon.TypeObject {
		return canon.Value{}, nil
	}
	// Follow ids only: the requests on the way add up to the square of the record.
	ids, err := store.Outline(ctx, src, root.ID())
	if err != nil {
		return canon.Value{}, err
	}
	for _, id := range slices.Backward(ids) {
		n, err := src.Get(ctx, id)
		if err != nil {
			return canon.Value{}, err
		}
		if n.Kind() != node.Note {
			continue
		}
		messages, _ := n.Payload().Get(messagesKey)
		list, err := canon.Object(canon.Field{Key: field, Value: messages})
		if err != nil {
			return canon.Value{}, err
		}
		if record := canon.Overlay(rest, list); strings.HasSuffix(root.Label(), labelSuffix(record)) {
			return record, nil
		}
	}
	return canon.Value{}, nil
}

// deepestExchange returns the deepest chat request under top, with its reply.
func deepestExchange(ctx context.Context, src store.Reader, top *node.Node) (canon.Value, error) {
	calls, err := liveModelCalls(ctx, src, top.ID())
	if err != nil {
		return canon.Value{}, err
	}
	for _, id := range calls {
		n, err := src.Get(ctx, id)
		if err != nil {
			return canon.Value{}, err
		}
		if messages, _ := n.Payload().Get(messagesKey); messages.Type() == canon.TypeArray {
			return exchange(n, messages, top.Label())
		}
	}
	return canon.Value{}, ErrNoChat
}

// liveModelCalls lists the model calls outside pruned subtrees: deepest first, then by id.
func liveModelCalls(ctx context.Context, src store.Reader, top node.ID) ([]node.ID, error) {
	var calls []node.ID
	depths := map[node.ID]int{}
	for n, err := range src.Walk(ctx, top) {
		if err != nil {
			return nil, err
		}
		depth, live := depths[n.Parent()]
		if n.ID() != top && (!live || n.Meta().Pruned()) {
			continue
		}
		depths[n.ID()] = depth + 1
		if n.Kind() == node.ModelCall {
			calls = append(calls, n.ID())
		}
	}
	slices.SortFunc(calls, func(a, b node.ID) int { return cmp.Or(depths[b]-depths[a], a.Compare(b)) })
	return calls, nil
}

// exchange returns a call's request with the reply after its messages, and with
// label as its "id" unless it has one.
func exchange(call *node.Node, messages canon.Value, label string) (canon.Value, error) {
	list := slices.Collect(messages.Elements())
	if !call.Result().IsZero() {
		reply, err := replyMessage(call.Result())
		if err != nil {
			return canon.Value{}, fmt.Errorf("result of %s: %w", call.ID(), err)
		}
		list = append(list, reply)
	}
	defaults, err := canon.Marshal(struct {
		ID string `json:"id,omitempty"`
	}{label})
	if err != nil {
		return canon.Value{}, err
	}
	longer, err := canon.Marshal(map[string]any{messagesKey: list})
	if err != nil {
		return canon.Value{}, err
	}
	return canon.Overlay(canon.Overlay(defaults, call.Payload()), longer), nil
}

// replyMessage finds the message in a model's result. A result of no known shape
// becomes the content of one.
func replyMessage(r node.Result) (canon.Value, error) {
	// A result that Ingest made is wrapped already, and must not be wrapped twice.
	result, err := canon.Parse(r.Bytes())
	if err != nil {
		if result, err = canon.Wrap(r.Bytes()); err != nil {
			return canon.Value{}, err
		}
	}
	holder := result
	choices, _ := result.Get("choices")
	for first := range choices.Elements() {
		holder = first
		break
	}
	if message, _ := holder.Get("message"); isMessage(message) {
		return message, nil
	}
	if isMessage(result) {
		return result, nil
	}
	content, ok := result.Get("text")
	if !ok {
		content = result
	}
	return canon.Marshal(map[string]any{"role": "assistant", "content": content})
}
