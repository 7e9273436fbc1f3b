package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"strings"
	"unicode/utf16"

	"github.com/quorate-go/quorate/membership"
)

// maxInput bounds one object. The largest cluster and goal that the planner takes fit with room to spare.
const maxInput = 32 << 20

type input struct {
	Cluster *membership.Cluster `json:"cluster"`
	Goal    membership.Goal     `json:"goal"`
	Policy  membership.Policy   `json:"policy"`
	Note    json.RawMessage     `json:"note"`
	Expect  json.RawMessage     `json:"expect"`
}

// inputs yields each object of a stream, or why it was refused. After broken JSON it goes on at the next line that
// starts an object, so one bad line costs one answer.
func inputs(r io.Reader) iter.Seq2[input, error] {
	return func(yield func(input, error) bool) {
		decoded, err := decodeText(bufio.NewReader(r))
		if err != nil {
			yield(input{}, err)
			return
		}
		source := &rewinder{rest: decoded}
		text := bufio.NewReader(source)
		for skipBlanks(text) {
			limited := &io.LimitedReader{R: text, N: maxInput}
			dec := json.NewDecoder(limited)
			var raw json.RawMessage
			err := dec.Decode(&raw)
			if err != nil && limited.N == 0 {
				yield(input{}, fmt.Errorf("the input is larger than the limit of %d MiB", maxInput>>20))
				return
			}
			source.putBack(io.MultiReader(dec.Buffered(), io.LimitReader(text, int64(text.Buffered()))))
			var in input
			if err == nil {
				in, err = parse(raw)
			} else {
				err = fmt.Errorf("the input is not JSON: %w", err)
				skipToNextObject(text)
			}
			if !yield(in, err) {
				return
			}
		}
	}
}

// A rewinder takes back what a decoder has read past the end of its value.
type rewinder struct {
	back []byte
	rest io.Reader
}

func (r *rewinder) Read(p []byte) (int, error) {
	if len(r.back) == 0 {
		return r.rest.Read(p)
	}
	n := copy(p, r.back)
	r.back = r.back[n:]
	return n, nil
}

func (r *rewinder) putBack(buffered io.Reader) {
	data, _ := io.ReadAll(buffered) // it is all in memory
	r.back = append(data, r.back...)
}

// decodeText reads UTF-16, which Windows tools write, as the same text in UTF-8.
func decodeText(r *bufio.Reader) (*bufio.Reader, error) {
	var order binary.ByteOrder
	switch mark, err := r.Peek(2); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case string(mark) == "\xff\xfe":
		order = binary.LittleEndian
	case string(mark) == "\xfe\xff":
		order = binary.BigEndian
	default:
		return r, nil
	}
	data, err := io.ReadAll(io.LimitReader(r, 2*maxInput+1))
	if err == nil && len(data) > 2*maxInput {
		err = fmt.Errorf("the UTF-16 input is larger than the limit of %d MiB", 2*maxInput>>20)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return bufio.NewReader(strings.NewReader(string(utf16.Decode(units)))), err
}

// skipBlanks passes over white space and byte order marks, and reports whether anything follows.
func skipBlanks(r *bufio.Reader) bool {
	for {
		next, _ := r.Peek(3)
		switch {
		case len(next) == 0:
			return false
		case string(next) == "\ufeff":
			_, _ = r.Discard(3)
		case strings.IndexByte(" \t\r\n", next[0]) >= 0:
			_, _ = r.Discard(1)
		default:
			return true
		}
	}
}

func skipToNextObject(r *bufio.Reader) {
	for {
		b, err := r.ReadByte()
		if next, _ := r.Peek(1); err != nil || b == '\n' && string(next) == "{" {
			return
		}
	}
}

func parse(raw []byte) (input, error) {
	var in input
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.DisallowUnknownFields()
	err := dec.Decode(&in)
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.As(err, &mismatch) && mismatch.Field == "":
		return in, fmt.Errorf("the input must be an object, not a JSON %s", mismatch.Value)
	case errors.As(err, &mismatch):
		return in, fmt.Errorf("%s: cannot be a JSON %s", mismatch.Field, mismatch.Value)
	case err != nil:
		return in, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	case in.Cluster == nil:
		return in, errors.New("cluster: is missing")
	}
	return in, checkKeys(json.NewDecoder(bytes.NewReader(raw)), reflect.TypeFor[input]())
}

// checkKeys reads one value of the type, and refuses what encoding/json lets through: a field that is given twice, so that
// only the last counts, or in the wrong case.
func checkKeys(dec *json.Decoder, t reflect.Type) error {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return dec.Decode(new(json.RawMessage))
	}
	token, err := dec.Token()
	open, nested := token.(json.Delim)
	if err != nil || !nested {
		return err
	}
	seen := map[string]bool{}
	for dec.More() {
		inner := t
		if open == '{' {
			token, _ := dec.Token() // it has been decoded once already
			key, _ := token.(string)
			if inner = fieldType(t, key); inner == nil {
				return fmt.Errorf("unknown field %q", key)
			}
			if seen[key] {
				return fmt.Errorf("%s: is given twice", key)
			}
			seen[key] = true
		}
		if err := checkKeys(dec, inner); err != nil {
			return err
		}
	}
	_, err = dec.Token()
	return err
}

func fieldType(t reflect.Type, key string) reflect.Type {
	for i := range t.NumField() {
		if name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ","); name == key {
			return t.Field(i).Type
		}
	}
	return nil
}
