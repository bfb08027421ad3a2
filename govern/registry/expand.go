package registry

import (
	"errors"
	"slices"
	"strings"

	"github.com/hashrope/rope/canon"
)

// The keywords whose values are schemas or lists of them, and objects of them.
var (
	schemaKeywords = strings.Fields(`additionalItems additionalProperties allOf anyOf contains contentSchema else if items
		not oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties`)
	schemaMapKeywords = strings.Fields(`$defs definitions dependencies dependentSchemas patternProperties properties`)
)

type mapper func(canon.Value) (canon.Value, error)

// mapFields returns an object with each value replaced, or left out if f makes it absent.
func mapFields(v canon.Value, f func(string, canon.Value) (canon.Value, error)) (canon.Value, error) {
	if v.Type() != canon.TypeObject {
		return v, nil
	}
	var fields []canon.Field
	for key, value := range v.Fields() {
		value, err := f(key, value)
		if err != nil {
			return canon.Value{}, err
		}
		fields = append(fields, canon.Field{Key: key, Value: value})
	}
	return canon.Object(fields...)
}

func mapElements(v canon.Value, f func(int, canon.Value) (canon.Value, error)) (canon.Value, error) {
	var elements []canon.Value
	for element := range v.Elements() {
		element, err := f(len(elements), element)
		if err != nil {
			return canon.Value{}, err
		}
		elements = append(elements, element)
	}
	return canon.Array(elements...)
}

// mapSubschemas returns a schema with each of those directly inside it replaced.
func mapSubschemas(v canon.Value, f mapper) (canon.Value, error) {
	return mapFields(v, func(key string, value canon.Value) (canon.Value, error) {
		switch {
		case slices.Contains(schemaMapKeywords, key):
			return mapFields(value, func(_ string, sub canon.Value) (canon.Value, error) { return f(sub) })
		case !slices.Contains(schemaKeywords, key):
			return value, nil
		case value.Type() == canon.TypeArray:
			return mapElements(value, func(_ int, sub canon.Value) (canon.Value, error) { return f(sub) })
		}
		return f(value)
	})
}

// maxExpansion bounds the bytes that references bring in, which nesting can multiply.
const maxExpansion = 16 << 20

var errAsWritten = errors.New("the schema cannot be expanded")

// expand returns the form of a schema that is digested: with each reference replaced
// by its target, and no definitions. If that is endless or would change the
// meaning, it is the schema as written.
func expand(written canon.Value) canon.Value {
	x := expander{root: written, room: maxExpansion}
	if expanded, err := x.expand(written); err == nil {
		return expanded
	}
	return written
}

type expander struct {
	root   canon.Value
	active []string // the references being expanded
	room   int
}

func (x *expander) expand(v canon.Value) (canon.Value, error) {
	var ref string
	constrained := false
	isRoot := v.Len() == x.root.Len()
	rest, err := mapFields(v, func(key string, value canon.Value) (canon.Value, error) {
		switch key {
		case "$ref":
			ref, _ = value.Text()
			return canon.Value{}, nil
		case "$defs", "definitions":
			return canon.Value{}, nil
		case "$dynamicRef", "$recursiveRef":
			return value, errAsWritten
		case "default", "description", "sensitive", "title":
		default:
			if constrained = true; key == "$id" && !isRoot { // it changes what references below it mean
				return value, errAsWritten
			}
		}
		return value, nil
	})
	if err != nil {
		return rest, err
	}
	if ref == "" {
		return mapSubschemas(rest, x.expand)
	}
	fragment, local := strings.CutPrefix(ref, "#")
	target, _ := follow(x.root, fragment)
	if x.room -= target.Len(); !local || constrained || target.Type() != canon.TypeObject || slices.Contains(x.active, ref) || x.room < 0 {
		return rest, errAsWritten
	}
	x.active = append(x.active, ref)
	target, err = x.expand(target)
	x.active = x.active[:len(x.active)-1]
	return canon.Overlay(target, rest), err
}
