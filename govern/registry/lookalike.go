package registry

import (
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/hashrope/rope/canon"
)

// wrongCase is the kind of failure that lookalike finds.
type wrongCase struct{ jsonschema.ErrorKind }

// lookalike returns the place of the first property that v gives in another letter
// case, or nil. To a schema that is some other property, free of this one's rules and
// not sensitive. To encoding/json, and so to most handlers, it is the same one.
func lookalike(v canon.Value, schemas []*jsonschema.Schema) []string {
	if v.Type() != canon.TypeObject && v.Type() != canon.TypeArray {
		return nil
	}
	if schemas = inPlace(schemas); len(schemas) == 0 {
		return nil
	}
	i := 0
	for element := range v.Elements() {
		if place := lookalike(element, forElement(schemas, i)); place != nil {
			return slices.Insert(place, 0, strconv.Itoa(i))
		}
		i++
	}
	for key, value := range v.Fields() {
		if name := mistakenFor(key, schemas); name != "" {
			return []string{name}
		}
		if place := lookalike(value, forProperty(schemas, key)); place != nil {
			return slices.Insert(place, 0, key)
		}
	}
	return nil
}

// declared reports whether a key is exactly one of the schemas' properties.
func declared(key string, schemas []*jsonschema.Schema) bool {
	return slices.ContainsFunc(schemas, func(s *jsonschema.Schema) bool { return s.Properties[key] != nil })
}

// forLookalikes returns the schemas of what a handler may take an undeclared key for: patterns,
// and under one of those also properties. Elsewhere lookalike refuses such a key, and the
// refusal's id must be Pollard's.
func forLookalikes(schemas []*jsonschema.Schema, key string, underPattern bool) (found []*jsonschema.Schema) {
	if declared(key, schemas) {
		return nil
	}
	for _, s := range schemas {
		for name, sub := range s.Properties {
			if underPattern && strings.EqualFold(name, key) {
				found = append(found, sub)
			}
		}
		for p, sub := range s.PatternProperties {
			if p.(*pattern).mayMatch(key) {
				found = append(found, sub)
			}
		}
	}
	return found
}

// mistakenFor returns the first property of the schemas that is a key but for case,
// or "" if there is none or the key is itself one.
func mistakenFor(key string, schemas []*jsonschema.Schema) (first string) {
	if declared(key, schemas) {
		return ""
	}
	for _, s := range schemas {
		for name := range s.Properties {
			if strings.EqualFold(name, key) && (first == "" || name < first) {
				first = name
			}
		}
	}
	return first
}
