package registry

import (
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/hashrope/rope/canon"
	"github.com/hashrope/rope/node"
)

// Redact returns arguments with a marker in place of each sensitive value, and
// those values. It works on arguments that do not fit the schema too. Where the
// schema has alternatives, a value is sensitive if any of them says so.
func (e *Entry) Redact(args canon.Value) (canon.Value, Secrets, error) {
	if !e.schema.hasSecrets {
		return args, Secrets{}, nil
	}
	r := redactor{schema: e.schema}
	shown, err := r.redact(args, []*jsonschema.Schema{e.schema.Schema}, false)
	return shown, r.secrets, err
}

func isMarker(v canon.Value) bool {
	_, ok := v.Get("__pollard_redacted")
	return ok
}

type redactor struct {
	*schema
	secrets Secrets
}

func (r *redactor) marked(s *jsonschema.Schema) bool {
	fragment, ours := strings.CutPrefix(s.Location, schemaURL+"#")
	written, _ := follow(r.written, fragment)
	return ours && member(written, "sensitive").String() == "true"
}

func (r *redactor) redact(v canon.Value, schemas []*jsonschema.Schema, underPattern bool) (canon.Value, error) {
	schemas = inPlace(schemas)
	switch {
	case len(schemas) == 0:
		return v, nil
	case slices.ContainsFunc(schemas, r.marked):
		r.secrets.add(v)
		return node.Redact(v, nil)
	case v.Type() == canon.TypeArray:
		return mapElements(v, func(i int, element canon.Value) (canon.Value, error) {
			return r.redact(element, forElement(schemas, i), underPattern)
		})
	}
	return mapFields(v, func(key string, value canon.Value) (canon.Value, error) {
		alike := forLookalikes(schemas, key, underPattern)
		return r.redact(value, append(forProperty(schemas, key), alike...), underPattern || len(alike) > 0)
	})
}

// inPlace adds to some schemas all that they may apply to the same value, and drops nils.
func inPlace(pending []*jsonschema.Schema) (all []*jsonschema.Schema) {
	for i := 0; i < len(pending); i++ {
		s := pending[i]
		if s == nil || slices.Contains(all, s) {
			continue
		}
		all = append(all, s)
		pending = slices.Concat(pending, []*jsonschema.Schema{s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf)
		pending = slices.AppendSeq(pending, maps.Values(s.DependentSchemas))
		if s.DynamicRef != nil {
			pending = append(pending, s.DynamicRef.Ref)
		}
		for _, dependency := range s.Dependencies {
			pending = append(pending, asSchema(dependency))
		}
	}
	return all
}

// asSchema returns nil for a keyword that has another form than one schema.
func asSchema(v any) *jsonschema.Schema {
	s, _ := v.(*jsonschema.Schema)
	return s
}

func forProperty(schemas []*jsonschema.Schema, key string) (found []*jsonschema.Schema) {
	for _, s := range schemas {
		before := len(found)
		if sub := s.Properties[key]; sub != nil {
			found = append(found, sub)
		}
		for p, sub := range s.PatternProperties {
			if p.MatchString(key) {
				found = append(found, sub)
			}
		}
		if len(found) == before {
			found = append(found, asSchema(s.AdditionalProperties), s.UnevaluatedProperties)
		}
	}
	return found
}

func forElement(schemas []*jsonschema.Schema, i int) (found []*jsonschema.Schema) {
	for _, s := range schemas {
		first, ok := s.Items.([]*jsonschema.Schema)
		if !ok {
			first = s.PrefixItems
		}
		if found = append(found, s.Contains); i < len(first) {
			found = append(found, first[i])
		} else {
			found = append(found, s.Items2020, asSchema(s.Items), asSchema(s.AdditionalItems), s.UnevaluatedItems)
		}
	}
	return found
}
