// Package unmarshal decodes JSON text as encoding/json does, in a third of the time.
package unmarshal

import (
	"encoding/json"
	"errors"
	"reflect"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// quick is what encoding/json is from Go 1.27 on, but for the pass that checks the syntax
// first. It would take the standard library's Number for a string, and so gives up at one.
var quick = jsonv2.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv1.ReportErrorsWithLegacySemantics(false),
	jsonv2.WithUnmarshalers(jsonv2.UnmarshalFunc(func([]byte, *json.Number) error { return errNumber })),
)

var errNumber = errors.New("a json.Number")

// JSON is json.Unmarshal. That has the last word on any failure, so the errors are its own.
func JSON(text []byte, into any) error {
	if p := reflect.ValueOf(into); p.Kind() == reflect.Pointer && !p.IsNil() && p.Elem().IsZero() {
		if jsonv2.Unmarshal(text, into, quick) == nil {
			return nil
		}
		p.Elem().SetZero()
	}
	return json.Unmarshal(text, into)
}
