package stored

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode"
)

// Unknown holds the fields of a record that its Go type has no place for. The
// zero value holds none. It is immutable, and may be used more than once.
//
// A field of a nested object (a struct, or a value in a map) lasts as long as
// that object's path does. A field of an element of a list follows the element
// wherever it moves, for as long as its "name", "id" and "step" are unchanged,
// or all of it if it has none of those: a position does not identify it.
// What a type's own UnmarshalJSON drops is not noticed.
type Unknown struct {
	root *remainder
}

// A remainder is what decoding and encoding again took from one JSON value.
type remainder struct {
	fields   []field                 // of this object, in their stored order
	children map[string]*remainder   // within its known fields, by name
	elements map[string][]*remainder // within this list, by the element's identity
}

type field struct {
	name  string
	value json.RawMessage
}

// subtract returns what stored has and known lacks, or nil if that is nothing.
// It may take in a known field that was stored empty and is omitted when empty.
// That is harmless, as restore yields to any field that is present.
func subtract(stored, known []byte) *remainder {
	switch {
	case bytes.Equal(stored, known):
		return nil
	case known[0] == '{':
		return subtractObject(stored, known)
	case known[0] == '[':
		return subtractList(stored, known)
	}
	return nil
}

func subtractObject(stored, known []byte) *remainder {
	storedFields, _ := splitObject(stored)
	knownFields, _ := splitObject(known)
	values := make(map[string]json.RawMessage, len(knownFields))
	for _, f := range knownFields {
		values[f.name] = f.value
	}
	names := foldedNames(knownFields)
	r := remainder{children: map[string]*remainder{}}
	for _, f := range storedFields {
		if value, ok := values[f.name]; ok {
			delete(values, f.name) // or a repeated name would cost quadratic time
			if child := subtract(f.value, value); child != nil {
				r.children[f.name] = child
			}
		} else if !names[fold(f.name)] {
			r.fields = append(r.fields, f)
		}
	}
	if len(r.fields)+len(r.children) == 0 {
		return nil
	}
	return &r
}

func subtractList(stored, known []byte) *remainder {
	var s, k []json.RawMessage
	if json.Unmarshal(stored, &s) != nil || json.Unmarshal(known, &k) != nil || len(s) != len(k) {
		return nil
	}
	r, found := remainder{elements: map[string][]*remainder{}}, false
	for i := range s {
		child := subtract(s[i], k[i])
		id := identity(k[i])
		r.elements[id] = append(r.elements[id], child)
		found = found || child != nil
	}
	if !found {
		return nil
	}
	return &r
}

// identity tells an element of a list, as json.Marshal wrote it, from the others.
func identity(element []byte) string {
	fields, _ := splitObject(element)
	fields = slices.DeleteFunc(fields, func(f field) bool { return f.name != "name" && f.name != "id" && f.name != "step" })
	if len(fields) == 0 {
		return string(element)
	}
	return string(joinObject(fields))
}

// restore puts r back into value, which json.Marshal wrote.
func (r *remainder) restore(value []byte) []byte {
	switch {
	case r == nil:
		return value
	case value[0] == '{':
		return r.restoreObject(value)
	case value[0] == '[':
		return r.restoreList(value)
	}
	return value
}

func (r *remainder) restoreObject(value []byte) []byte {
	fields, _ := splitObject(value)
	names := foldedNames(fields)
	for i, f := range fields {
		fields[i].value = r.children[f.name].restore(f.value)
	}
	for _, f := range r.fields {
		if !names[fold(f.name)] {
			fields = append(fields, f)
		}
	}
	return joinObject(fields)
}

func (r *remainder) restoreList(value []byte) []byte {
	var elements []json.RawMessage
	if json.Unmarshal(value, &elements) != nil {
		return value
	}
	seen := map[string]int{}
	out := []byte{'['}
	for i, e := range elements {
		if i > 0 {
			out = append(out, ',')
		}
		id := identity(e)
		if twins, n := r.elements[id], seen[id]; n < len(twins) {
			seen[id]++
			e = twins[n].restore(e)
		}
		out = append(out, e...)
	}
	return append(out, ']')
}

// fold makes names equal if encoding/json would take them for the same field.
// A kept "STATE" would otherwise override the "state" that is written before it.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		least := r
		for c := unicode.SimpleFold(r); c != r; c = unicode.SimpleFold(c) {
			least = min(least, c)
		}
		return least
	}, name)
}

func foldedNames(fields []field) map[string]bool {
	names := make(map[string]bool, len(fields))
	for _, f := range fields {
		names[fold(f.name)] = true
	}
	return names
}

// splitObject lists the fields of valid JSON in order, if it is an object.
func splitObject(data []byte) ([]field, bool) {
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return nil, false
	}
	var fields []field
	for dec.More() {
		token, err := dec.Token()
		name, ok := token.(string)
		f := field{name: name}
		if err != nil || !ok || dec.Decode(&f.value) != nil {
			return nil, false
		}
		fields = append(fields, f)
	}
	return fields, true
}

func joinObject(fields []field) []byte {
	out := []byte{'{'}
	for i, f := range fields {
		if i > 0 {
			out = append(out, ',')
		}
		name, _ := json.Marshal(f.name) // a string always marshals
		out = append(append(append(out, name...), ':'), f.value...)
	}
	return append(out, '}')
}
