package canon

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// typeInfo is what Marshal needs to know about a Go type.
type typeInfo struct {
	marshaler, textMarshaler bool
	fields                   []structField // in key order
}

func (t *typeInfo) custom() bool { return t.marshaler || t.textMarshaler }

// structField is a field that encoding/json would write.
type structField struct {
	key   string
	index []int

	tagged, omitEmpty, omitZero, quoted bool
}

var typeInfos sync.Map // reflect.Type to *typeInfo

func infoOf(t reflect.Type) *typeInfo {
	if info, ok := typeInfos.Load(t); ok {
		return info.(*typeInfo)
	}
	p := reflect.PointerTo(t)
	info := &typeInfo{marshaler: p.Implements(marshalerType), textMarshaler: p.Implements(textMarshalerType)}
	if t.Kind() == reflect.Struct {
		info.fields = visibleFields(t)
	}
	typeInfos.Store(t, info)
	return info
}

// visibleFields settles which field gets each key: the least deeply embedded,
// then the tagged one. If that leaves a tie, none does.
func visibleFields(t reflect.Type) []structField {
	rank := func(f structField) int {
		if f.tagged {
			return 2 * len(f.index)
		}
		return 2*len(f.index) + 1
	}
	all := appendFields(nil, []reflect.Type{t}, nil)
	slices.SortFunc(all, func(a, b structField) int {
		return cmp.Or(strings.Compare(a.key, b.key), rank(a)-rank(b))
	})
	var visible []structField
	for i, f := range all {
		hidden := i > 0 && all[i-1].key == f.key
		tied := i+1 < len(all) && all[i+1].key == f.key && rank(all[i+1]) == rank(f)
		if !hidden && !tied {
			visible = append(visible, f)
		}
	}
	return visible
}

// appendFields adds the fields of the last struct in chain, each of which embeds the next.
func appendFields(all []structField, chain []reflect.Type, index []int) []structField {
	for sf := range chain[len(chain)-1].Fields() {
		t := sf.Type
		if t.Kind() == reflect.Pointer && t.Name() == "" {
			t = t.Elem()
		}
		embedded := sf.Anonymous && t.Kind() == reflect.Struct
		tag := sf.Tag.Get("json")
		if tag == "-" || !sf.IsExported() && !embedded {
			continue
		}
		options := strings.Split(tag, ",")
		name, options := options[0], options[1:]
		if strings.ContainsFunc(name, invalidInTag) {
			name = ""
		}
		at := slices.Concat(index, sf.Index)
		if embedded && name == "" {
			if !slices.Contains(chain, t) {
				all = appendFields(all, append(chain, t), at)
			}
			continue
		}
		all = append(all, structField{
			key:       cmp.Or(name, sf.Name),
			index:     at,
			tagged:    name != "",
			omitEmpty: slices.Contains(options, "omitempty"),
			omitZero:  slices.Contains(options, "omitzero"),
			quoted:    slices.Contains(options, "string") && isScalar(t) && !infoOf(t).custom(),
		})
	}
	return all
}

func invalidInTag(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
}

func isScalar(t reflect.Type) bool {
	return t.Kind() == reflect.String || reflect.Bool <= t.Kind() && t.Kind() <= reflect.Float64
}

// appendEntries appends the fields of v that are written, in key order.
func (t *typeInfo) appendEntries(entries []entry, v reflect.Value) []entry {
	entries = slices.Grow(entries, len(t.fields))
	for i := range t.fields {
		f := &t.fields[i]
		value, err := v.FieldByIndexErr(f.index) // fails behind a nil embedded pointer
		if err != nil || f.omitEmpty && isEmpty(value) || f.omitZero && isZero(value) {
			continue
		}
		entries = append(entries, entry{key: f.key, value: value, quoted: f.quoted})
	}
	return entries
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice, reflect.String:
		return v.Len() == 0
	case reflect.Interface, reflect.Pointer:
		return v.IsNil()
	}
	return isScalar(v.Type()) && v.IsZero()
}

type zeroer interface{ IsZero() bool }

func isZero(v reflect.Value) bool {
	switch t, k := v.Type(), reflect.TypeFor[zeroer](); {
	case !v.CanInterface():
	case t.Implements(k):
		if v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() || v.Interface().(zeroer).IsZero()
	case reflect.PointerTo(t).Implements(k):
		return address(v).(zeroer).IsZero()
	}
	return v.IsZero()
}
