// Package stored is the codec of every record that quorate keeps in a Store.
//
// A record is a JSON object with a "format" number. The number rises only when
// an older reader would misread the record, so a newer format is refused. Fields
// may be added within a format, so those that this build does not know are
// carried from [Decode] to [Encode]. Anything else that cannot be read is an
// error: a damaged record must never pass for a blank one.
package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"unicode/utf8"
)

// MaxSize is the most bytes that a record may have. In base64 it still fits in
// a ConfigMap (1 MiB) and in an etcd request (1.5 MiB).
const MaxSize = 512 << 10

// The reasons for which a record is refused.
var (
	ErrDamaged     = errors.New("damaged record")
	ErrNewerFormat = errors.New("record has a newer format")
	ErrTooLarge    = errors.New("record is too large")
)

const formatField = "format"

// CheckSize returns an error that wraps ErrTooLarge if data exceeds MaxSize.
func CheckSize(data []byte) error {
	if len(data) > MaxSize {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, len(data), MaxSize)
	}
	return nil
}

// Decode reads a record whose format is between 1 and format. T is a struct with
// no format field of its own. Every error wraps ErrDamaged, ErrNewerFormat or
// ErrTooLarge, and comes with a zero T.
func Decode[T any](data []byte, format int) (T, Unknown, error) {
	var zero T
	if err := CheckSize(data); err != nil {
		return zero, Unknown{}, err
	}
	// encoding/json would put U+FFFD in place of the damage and carry on.
	if !utf8.Valid(data) {
		return zero, Unknown{}, fmt.Errorf("%w: not UTF-8", ErrDamaged)
	}
	if v, ok := decodeOwn[T](data, format); ok {
		return v, Unknown{}, nil
	}
	v, keep, err := decodeForeign[T](data, format)
	if err != nil {
		return zero, Unknown{}, err
	}
	return v, keep, nil
}

// Encode writes v as a record of the given format, with the unknown fields of
// the record that it was decoded from. A result over MaxSize is ErrTooLarge.
func Encode[T any](v T, format int, keep Unknown) ([]byte, error) {
	body, err := json.Marshal(&v)
	if err != nil {
		return nil, fmt.Errorf("encoding a record: %w", err)
	}
	if body[0] != '{' || format < 1 {
		return nil, fmt.Errorf("encoding a record: need a struct and a format from 1, got %T and %d", v, format)
	}
	body = keep.root.restore(body)
	data := appendHeader(make([]byte, 0, len(body)+16), format)
	if len(body) > len("{}") {
		data = append(data, ',')
	}
	data = append(data, body[1:]...)
	if err := CheckSize(data); err != nil {
		return nil, err
	}
	return data, nil
}

func appendHeader(b []byte, format int) []byte {
	return strconv.AppendInt(append(b, `{"`+formatField+`":`...), int64(format), 10)
}

// A strictDecoder is pooled, since a new json.Decoder grows its buffer afresh.
type strictDecoder struct {
	in  bytes.Buffer
	dec *json.Decoder
}

var strictDecoders = sync.Pool{New: func() any {
	s := new(strictDecoder)
	s.dec = json.NewDecoder(&s.in)
	s.dec.DisallowUnknownFields()
	return s
}}

// decodeOwn reads, in one strict decode, a record such as this build writes.
// It declines all others, and leaves the diagnosis to decodeForeign.
func decodeOwn[T any](data []byte, format int) (v T, ok bool) {
	var header [32]byte
	rest, ok := bytes.CutPrefix(data, append(appendHeader(header[:0], format), ','))
	if !ok || len(rest) == 0 || rest[0] != '"' {
		return v, false
	}
	s, _ := strictDecoders.Get().(*strictDecoder)
	s.in.WriteByte('{')
	s.in.Write(rest)
	end := s.dec.InputOffset() + int64(s.in.Len())
	if s.dec.Decode(&v) != nil || s.dec.InputOffset() != end {
		return v, false // s may hold leftovers, so it does not go back
	}
	strictDecoders.Put(s)
	return v, true
}

func decodeForeign[T any](data []byte, format int) (v T, keep Unknown, err error) {
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return v, keep, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	fields, ok := splitObject(data)
	if !ok {
		return v, keep, fmt.Errorf("%w: not a JSON object", ErrDamaged)
	}
	// The format comes first: a newer record need not have today's types.
	if fields, err = takeFormat(fields, format); err != nil {
		return v, keep, err
	}
	body := joinObject(fields)
	if err := json.Unmarshal(body, &v); err != nil {
		return v, keep, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	known, err := json.Marshal(&v)
	if err != nil {
		return v, keep, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return v, Unknown{root: subtract(body, known)}, nil
}

// takeFormat checks the format field, and returns the other fields.
func takeFormat(fields []field, newest int) ([]field, error) {
	var rest, formats []field
	for _, f := range fields {
		if f.name == formatField {
			formats = append(formats, f)
		} else {
			rest = append(rest, f)
		}
	}
	if len(formats) != 1 {
		return nil, fmt.Errorf("%w: it has %d format numbers, and needs one", ErrDamaged, len(formats))
	}
	format, err := strconv.Atoi(string(formats[0].value))
	switch {
	case err != nil || format < 1:
		return nil, fmt.Errorf("%w: %.40s is not a format number", ErrDamaged, formats[0].value)
	case format > newest:
		return nil, fmt.Errorf("%w: it is %d, and this build reads up to %d; upgrade this program", ErrNewerFormat, format, newest)
	}
	return rest, nil
}
