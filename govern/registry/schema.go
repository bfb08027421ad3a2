package registry

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/hashrope/rope/canon"
)

const schemaURL = "hashrope:///action"

// schema is a compiled schema and the text that it came from.
type schema struct {
	*jsonschema.Schema
	written    canon.Value
	hasSecrets bool
}

// localOnly takes the place of the library's loader, which reads files.
type localOnly struct{}

func (localOnly) Load(string) (any, error) {
	return nil, errors.New("a schema may refer only to itself")
}

func decode(v canon.Value) (any, error) {
	return jsonschema.UnmarshalJSON(bytes.NewReader(canon.Unwrap(v)))
}

func compile(written canon.Value) (*schema, error) {
	if written.Type() != canon.TypeObject {
		return nil, fmt.Errorf("expected an object, found %s", written.Type())
	}
	s := &schema{written: written}
	if err := s.findMarks(written); err != nil {
		return nil, err
	}
	doc, err := decode(written)
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(localOnly{})
	c.UseRegexpEngine(compilePattern)
	if err := c.AddResource(schemaURL, doc); err != nil {
		return nil, err
	}
	if s.Schema, err = c.Compile(schemaURL); err != nil {
		return nil, err
	}
	// A reference can reach a mark under a keyword that findMarks does not know.
	s.hasSecrets = strings.Contains(written.String(), `"sensitive":true`)
	if s.hasSecrets && (strings.Contains(written.String(), `"$dynamicRef":`) || strings.Contains(written.String(), `"$recursiveRef":`)) {
		return nil, errors.New("sensitive values cannot be traced through dynamic references")
	}
	return s, nil
}

// findMarks refuses a mark that is not a boolean, which would otherwise hide nothing.
func (s *schema) findMarks(v canon.Value) error {
	if mark, ok := v.Get("sensitive"); ok && mark.Type() != canon.TypeBool {
		return fmt.Errorf(`"sensitive" must be true or false, not %.40s`, mark)
	}
	_, err := mapSubschemas(v, func(sub canon.Value) (canon.Value, error) { return sub, s.findMarks(sub) })
	return err
}

// follow returns what a reference within a document points to.
func follow(doc canon.Value, fragment string) (canon.Value, bool) {
	pointer, err := url.PathUnescape(fragment)
	if err != nil || pointer != "" && pointer[0] != '/' {
		return canon.Value{}, false
	}
	for _, token := range strings.Split(pointer, "/")[1:] {
		doc = member(doc, strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~"))
	}
	return doc, !doc.IsZero()
}

// member returns the value under a key or an index, or an absent one.
func member(v canon.Value, token string) canon.Value {
	if v.Type() == canon.TypeObject {
		found, _ := v.Get(token)
		return found
	}
	i, err := strconv.Atoi(token)
	for element := range v.Elements() {
		if err == nil && i == 0 {
			return element
		}
		i--
	}
	return canon.Value{}
}

// Validate checks arguments against the schema, and that none of its properties is
// given in another letter case. The error names the place and the keyword that
// failed, the same ones each time, and never quotes a value.
func (e *Entry) Validate(args canon.Value) error {
	if args.Type() != canon.TypeObject {
		return errors.New("$: expected object")
	}
	instance, err := decode(args)
	if err != nil {
		return errors.New("$: cannot be read")
	}
	err = e.schema.Validate(instance)
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if err == nil {
		if place := lookalike(args, []*jsonschema.Schema{e.schema.Schema}); place != nil {
			failure, ok = &jsonschema.ValidationError{InstanceLocation: place, ErrorKind: wrongCase{}}, true
		}
	}
	if !ok {
		return err
	}
	shown, _, err := e.Redact(args)
	if err != nil {
		return err
	}
	// The library visits properties in no fixed order.
	return errors.New(slices.Min(findings(nil, failure, shown)))
}

func findings(list []string, e *jsonschema.ValidationError, shown canon.Value) []string {
	switch e.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf, *kind.Contains, *kind.MinContains, *kind.PropertyNames: // no one cause is the reason
	default:
		for _, cause := range e.Causes {
			list = findings(list, cause, shown)
		}
		if len(e.Causes) > 0 {
			return list
		}
	}
	path := "$"
	for _, token := range e.InstanceLocation {
		if isMarker(shown) { // even the keys in it are secret
			break
		}
		if shown.Type() == canon.TypeArray {
			path += "[" + token + "]"
		} else {
			path += "." + token
		}
		shown = member(shown, token)
	}
	return append(list, path+": "+describe(e.ErrorKind, isMarker(shown)))
}

func describe(k jsonschema.ErrorKind, secret bool) string {
	switch k := k.(type) {
	case *kind.Type:
		return "expected " + strings.Join(k.Want, " or ")
	case *kind.Required:
		return "missing required property " + k.Missing[0]
	case wrongCase:
		return "given in another letter case"
	case *kind.Enum:
		return "value not in enum"
	case *kind.AdditionalProperties:
		if !secret {
			return "unexpected property " + slices.Min(k.Properties)
		}
	}
	if keyword := k.KeywordPath(); len(keyword) > 0 {
		return "fails " + keyword[0]
	}
	return "not allowed"
}
