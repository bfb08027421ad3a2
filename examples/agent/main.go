// Agent records a small tool-using agent, replays it from the read-only store, and
// then shows how a replay explains a request that has changed. It needs no network.
//
//	go run ./examples/agent
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/hashrope/rope/govern"
	"github.com/hashrope/rope/govern/registry"
	"github.com/hashrope/rope/hashrope"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type request struct {
	Model     string    `json:"model"`
	Messages  []message `json:"messages"`
	MaxTokens int       `json:"max_tokens"`
}

type reply struct {
	Text  string       `json:"text"`
	Tool  string       `json:"tool,omitempty"`
	Args  order        `json:"args,omitzero"`
	Usage govern.Usage `json:"usage"`
}

type order struct {
	Number int `json:"order"`
}

// provider stands in for a hosted model and a shop, and counts the calls it gets.
type provider struct{ calls int }

func (p *provider) complete(req request) (reply, error) {
	p.calls++
	usage := govern.Usage{Input: 20 * uint64(len(req.Messages)), Output: 10}
	if last := req.Messages[len(req.Messages)-1]; last.Role == "tool" {
		return reply{Text: "Your order has " + last.Content + ".", Usage: usage}, nil
	}
	return reply{Text: "Let me look.", Tool: "lookup", Args: order{12}, Usage: usage}, nil
}

func (p *provider) lookUp(context.Context, order) (string, error) {
	p.calls++
	return "shipped", nil
}

// agent is the same code whether it records or replays.
func agent(ctx context.Context, run *govern.Run, p *provider, question string) (string, error) {
	req := request{Model: "small", MaxTokens: 100, Messages: []message{{"system", "You track orders."}, {"user", question}}}
	for {
		r, err := govern.Model(ctx, run, req, func(context.Context) (reply, error) { return p.complete(req) })
		if err != nil || r.Tool == "" {
			return r.Text, err
		}
		status, err := govern.Action[string](ctx, run, r.Tool, r.Args)
		if err != nil {
			return "", err
		}
		req.Messages = append(req.Messages, message{"assistant", r.Text}, message{"tool", status})
	}
}

func ask(ctx context.Context, out io.Writer, dir string, mode govern.Mode, question string) (err error) {
	s, err := hashrope.Open(dir, hashrope.Options{ReadOnly: mode == govern.Replay})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	var p provider
	tools, err := registry.New(registry.Action{
		Name: "lookup", Version: "1", Description: "Find an order",
		Schema:  `{"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}`,
		Handler: registry.Typed(p.lookUp),
	})
	if err != nil {
		return err
	}
	rt, err := govern.New(s, govern.Options{Mode: mode, Registry: tools})
	if err != nil {
		return err
	}
	run, err := rt.Start(ctx, "support", govern.MustBudget("steps=10,tokens=2000"))
	if err != nil {
		return err
	}
	answer, err := agent(ctx, run, &p, question)
	if miss, ok := errors.AsType[*govern.MissError](err); ok {
		fmt.Fprintln(out, miss)
		return nil
	}
	if err != nil {
		return err
	}
	report, err := run.Report(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s: %q after %d calls; %s tokens spent, %s avoided\n",
		mode, answer, p.calls, report.Spent[govern.Tokens], report.Avoided[govern.Tokens])
	return nil
}

func demo(ctx context.Context, out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "hashrope-agent-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	return errors.Join(
		ask(ctx, out, dir, govern.Record, "Where is order 12?"),
		ask(ctx, out, dir, govern.Replay, "Where is order 12?"),
		ask(ctx, out, dir, govern.Replay, "Where is order 12? "),
	)
}

func main() {
	if err := demo(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}
