package registry

import (
	"regexp"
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

// pattern is a schema's regular expression, with one that ignores letter case.
type pattern struct {
	*regexp.Regexp
	anyCase *regexp.Regexp
}

func compilePattern(text string) (jsonschema.Regexp, error) {
	exact, err := regexp.Compile(text)
	if err != nil {
		return nil, err
	}
	anyCase, err := regexp.Compile("(?i)" + text)
	return &pattern{exact, anyCase}, err
}

// mistakenFor returns the first property of the schemas that is a key but for case,
// or "" if there is none or the key is itself one.
func mistakenFor(key string, schemas []*jsonschema.Schema) (first string) {
	if slices.ContainsFunc(schemas, func(s *jsonschema.Schema) bool { return s.Properties[key] != nil }) {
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
