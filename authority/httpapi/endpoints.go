package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/hashrope/rope/authority"
	"github.com/hashrope/rope/canon"
)

// The bodies that are not a type of package authority.
type (
	resyncRequest struct {
		authority.Position
		Work []authority.Work `json:"work"`
	}
	updateRequest struct {
		Changes []authority.Change `json:"changes"`
	}
	updateResponse struct {
		Heads []authority.Head `json:"heads"`
	}
	closeRequest struct {
		Tasks []authority.Key `json:"tasks"`
	}
	effectRequest struct {
		Effect string `json:"effect_id"`
	}
	resolveRequest struct {
		Effect   string `json:"effect_id"`
		Happened *bool  `json:"happened"`
		Note     string `json:"note"`
	}
	empty struct{}
)

func endpoints(a *authority.Authority) map[string]endpoint {
	return map[string]endpoint{
		"/v1/admit": {call: func(ctx context.Context, submitter string, body []byte) (any, error) {
			var p authority.Proposal
			if err := decodeRequest(body, &p); err != nil {
				return nil, err
			}
			return a.Admit(ctx, submitter, p)
		}},
		"/v1/begin": forAll(a.Begin),
		"/v1/head":  forAll(a.Head),
		"/v1/task":  forAll(a.Task),
		"/v1/effect": forAll(func(ctx context.Context, r effectRequest) (authority.Effect, error) {
			return a.Effect(ctx, r.Effect)
		}),
		"/v1/resync": forAll(func(ctx context.Context, r resyncRequest) (authority.Resync, error) {
			return a.Resync(ctx, r.Position, r.Work...)
		}),
		"/v1/update": forOperators(func(ctx context.Context, r updateRequest) (updateResponse, error) {
			heads, err := a.Update(ctx, r.Changes...)
			return updateResponse{heads}, err
		}),
		"/v1/close": forOperators(func(ctx context.Context, r closeRequest) (empty, error) {
			return empty{}, a.CloseTasks(ctx, r.Tasks...)
		}),
		"/v1/resolve": forOperators(func(ctx context.Context, r resolveRequest) (empty, error) {
			if r.Happened == nil { // to default to false would have the effect done again
				return empty{}, fmt.Errorf(`%w: "happened" must be true or false`, authority.ErrInvalid)
			}
			return empty{}, a.Resolve(ctx, r.Effect, *r.Happened, r.Note)
		}),
	}
}

func forAll[In, Out any](call func(context.Context, In) (Out, error)) endpoint {
	return endpoint{call: func(ctx context.Context, _ string, body []byte) (any, error) {
		var in In
		if err := decodeRequest(body, &in); err != nil {
			return nil, err
		}
		return call(ctx, in)
	}}
}

func forOperators[In, Out any](call func(context.Context, In) (Out, error)) endpoint {
	e := forAll(call)
	e.changesHeads = true
	return e
}

// decodeRequest refuses unknown fields: a misspelt "dependencies" must not pass for none.
func decodeRequest(body []byte, into any) error {
	if err := decode(body, into, true); err != nil {
		return fmt.Errorf("%w: %.300s", authority.ErrInvalid, err.Error())
	}
	return nil
}

// decode reads ordinary JSON. Floats in it go into canon's wrapper, and encode takes them out again.
func decode(body []byte, into any, strict bool) error {
	v, err := canon.Wrap(body)
	if err != nil {
		return err
	}
	d := json.NewDecoder(bytes.NewReader(v.Bytes()))
	if strict {
		d.DisallowUnknownFields()
	}
	return d.Decode(into)
}

func encode(v any) ([]byte, error) {
	value, err := canon.Marshal(v)
	return canon.Unwrap(value), err
}
