package membership

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// The JSON form spells durations as "5m" and engines by name, and refuses a field that it does not know: a misspelt
// "replaceAfter" must not turn into the default.

type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// parseDuration reads one field's raw value into d, so that an error can name the field.
func parseDuration(field string, raw json.RawMessage, d *time.Duration) error {
	if raw == nil || string(raw) == "null" {
		return nil
	}
	var text string
	err := json.Unmarshal(raw, &text)
	if err == nil {
		*d, err = time.ParseDuration(text)
	}
	if err != nil {
		return bad(field, fmt.Sprintf(`%.40s is not a duration such as "30s" or "5m"`, raw))
	}
	return nil
}

func decodeStrictly[T any](field string, data []byte, into *T) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	err := dec.Decode(into)
	var mismatch *json.UnmarshalTypeError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &mismatch):
		field = strings.TrimSuffix(field+"."+strings.TrimPrefix(mismatch.Field, "fields."), ".")
		return bad(field, "cannot be a JSON "+mismatch.Value)
	}
	return bad(field, strings.TrimPrefix(err.Error(), "json: "))
}

// MarshalText spells the zero value "unknown".
func (h Health) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads "unknown" as the zero value.
func (h *Health) UnmarshalText(text []byte) error {
	if *h = Health(text); *h == "unknown" {
		*h = Unknown
	}
	return nil
}

// MarshalJSON writes the JSON form.
func (m Member) MarshalJSON() ([]byte, error) {
	type fields Member
	return json.Marshal(struct {
		fields
		For duration `json:"for,omitempty"`
	}{fields(m), duration(m.For)})
}

// UnmarshalJSON reads the JSON form, and refuses unknown fields.
func (m *Member) UnmarshalJSON(data []byte) error {
	type fields Member
	wire := struct {
		*fields
		For json.RawMessage `json:"for"`
	}{fields: (*fields)(m)}
	if err := decodeStrictly("cluster.members", data, &wire); err != nil {
		return err
	}
	return parseDuration("cluster.members.for", wire.For, &m.For)
}

// MarshalJSON writes the JSON form.
func (p Policy) MarshalJSON() ([]byte, error) {
	type fields Policy
	return json.Marshal(struct {
		Engine string `json:"engine,omitempty"`
		fields
		StableFor    duration `json:"stableFor,omitempty"`
		ReplaceAfter duration `json:"replaceAfter,omitempty"`
		JoinTimeout  duration `json:"joinTimeout,omitempty"`
	}{p.Engine.Name, fields(p), duration(p.StableFor), duration(p.ReplaceAfter), duration(p.JoinTimeout)})
}

// UnmarshalJSON reads the JSON form, and refuses unknown fields. To read a policy that names an engine of your own,
// set p.Engine first.
func (p *Policy) UnmarshalJSON(data []byte) error {
	type fields Policy
	wire := struct {
		*fields
		Engine       string          `json:"engine"`
		StableFor    json.RawMessage `json:"stableFor"`
		ReplaceAfter json.RawMessage `json:"replaceAfter"`
		JoinTimeout  json.RawMessage `json:"joinTimeout"`
	}{fields: (*fields)(p)}
	err := decodeStrictly("policy", data, &wire)
	if err == nil && wire.Engine != "" && wire.Engine != p.Engine.Name {
		p.Engine, err = EngineNamed(wire.Engine)
	}
	return cmp.Or(err,
		parseDuration("policy.stableFor", wire.StableFor, &p.StableFor),
		parseDuration("policy.replaceAfter", wire.ReplaceAfter, &p.ReplaceAfter),
		parseDuration("policy.joinTimeout", wire.JoinTimeout, &p.JoinTimeout))
}

// MarshalJSON writes the JSON form.
func (d Decision) MarshalJSON() ([]byte, error) {
	type fields Decision
	return json.Marshal(struct {
		fields
		RetryAfter duration `json:"retryAfter,omitempty"`
	}{fields(d), duration(d.RetryAfter)})
}

// UnmarshalJSON reads the JSON form.
func (d *Decision) UnmarshalJSON(data []byte) error {
	type fields Decision
	wire := struct {
		*fields
		RetryAfter json.RawMessage `json:"retryAfter"`
	}{fields: (*fields)(d)}
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	return parseDuration("retryAfter", wire.RetryAfter, &d.RetryAfter)
}
