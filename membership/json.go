package membership

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The JSON form spells durations as "5m" and engines by name, and refuses a field that it does not know: a misspelt
// "replaceAfter" must not turn into the default.

// spell returns a duration's raw value, or nil for zero.
func spell(d time.Duration) json.RawMessage {
	if d == 0 {
		return nil
	}
	return json.RawMessage(`"` + d.String() + `"`)
}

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
	var inner *InputError
	switch {
	case err == nil, errors.As(err, &inner):
		return err
	case errors.As(err, &mismatch):
		for part := range strings.SplitSeq(mismatch.Field, ".") {
			// The path also has the names of embedded types.
			if part != "" && !slices.Contains([]string{"fields", "clusterFields", "memberFields", "Pending", "Tries", "Failure"}, part) {
				field += "." + part
			}
		}
		return bad(field, "cannot be a JSON "+mismatch.Value)
	}
	return bad(field, strings.TrimPrefix(err.Error(), "json: "))
}

// A listLength counts a JSON list without building it. Three bytes, "{},", decode to a Member of hundreds, so the limit on a
// list has to be checked first.
type listLength int

type ignored struct{}

func (ignored) UnmarshalJSON([]byte) error { return nil }

func (n *listLength) UnmarshalJSON(data []byte) error {
	var entries []ignored
	if json.Unmarshal(data, &entries) == nil { // what is no list is for the real decoding to describe
		*n += listLength(len(entries)) // a field may be given twice
	}
	return nil
}

// checkLengths refuses a cluster or a goal that has a list of more than MaxMembers entries.
func checkLengths(field string, data []byte) error {
	var of struct{ Members, Pending, Tries, Alarms, From, Replace, Holds listLength }
	_ = json.Unmarshal(data, &of) // as above
	return cmp.Or(tooLong(field+".members", int(of.Members)), tooLong(field+".pending", int(of.Pending)), tooLong(field+".tries", int(of.Tries)),
		tooLong(field+".alarms", int(of.Alarms)), tooLong(field+".from", int(of.From)), tooLong(field+".replace", int(of.Replace)),
		tooLong(field+".holds", int(of.Holds)))
}

// mostHeldOps is enough for every hold to list a dozen ops.
const mostHeldOps = 12 * MaxMembers

// heldOps counts the ops in a JSON list of holds, whose own length has been checked.
type heldOps int

func (n *heldOps) UnmarshalJSON(data []byte) error {
	var holds []struct{ Ops listLength }
	_ = json.Unmarshal(data, &holds) // as above
	for _, h := range holds {
		*n += heldOps(h.Ops)
	}
	return nil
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

// The pending steps and the tries are also part of a [Memory], which must let unknown fields be, and so has no methods of
// its own for JSON. Their durations are spelt out here.
type (
	pendingForm struct {
		Pending
		Age  json.RawMessage `json:"age,omitempty"`
		Idle json.RawMessage `json:"idle,omitempty"`
	}
	triesForm struct {
		Tries
		Idle json.RawMessage `json:"idle,omitempty"`
	}
	clusterFields Cluster
	clusterForm   struct {
		*clusterFields
		Pending []pendingForm `json:"pending,omitempty"`
		Tries   []triesForm   `json:"tries,omitempty"`
	}
)

// MarshalJSON writes the JSON form.
func (c Cluster) MarshalJSON() ([]byte, error) {
	form := clusterForm{clusterFields: (*clusterFields)(&c)}
	for _, p := range c.Pending {
		form.Pending = append(form.Pending, pendingForm{p, spell(p.Age), spell(p.Idle)})
	}
	for _, t := range c.Tries {
		form.Tries = append(form.Tries, triesForm{t, spell(t.Idle)})
	}
	return json.Marshal(form)
}

// UnmarshalJSON reads the JSON form, and refuses unknown fields.
func (c *Cluster) UnmarshalJSON(data []byte) error {
	if err := checkLengths("cluster", data); err != nil {
		return err
	}
	form := clusterForm{clusterFields: (*clusterFields)(c)}
	err := decodeStrictly("cluster", data, &form)
	c.Pending, c.Tries = nil, nil
	for _, p := range form.Pending {
		err = cmp.Or(err, parseDuration("cluster.pending.age", p.Age, &p.Pending.Age), parseDuration("cluster.pending.idle", p.Idle, &p.Pending.Idle))
		c.Pending = append(c.Pending, p.Pending)
	}
	for _, t := range form.Tries {
		err = cmp.Or(err, parseDuration("cluster.tries.idle", t.Idle, &t.Tries.Idle))
		c.Tries = append(c.Tries, t.Tries)
	}
	return err
}

// A Failure is part of a Memory too.
type (
	failureForm struct {
		Failure
		For     json.RawMessage `json:"for,omitempty"`
		Excused json.RawMessage `json:"excused,omitempty"`
		Idle    json.RawMessage `json:"idle,omitempty"`
	}
	memberFields Member
	memberForm   struct {
		*memberFields
		For      json.RawMessage `json:"for,omitempty"`
		DrainFor json.RawMessage `json:"drainFor,omitempty"`
		Failure  *failureForm    `json:"failure,omitempty"`
	}
)

// MarshalJSON writes the JSON form.
func (m Member) MarshalJSON() ([]byte, error) {
	form := memberForm{memberFields: (*memberFields)(&m), For: spell(m.For), DrainFor: spell(m.DrainFor)}
	if f := m.Failure; f != (Failure{}) {
		form.Failure = &failureForm{f, spell(f.For), spell(f.Excused), spell(f.Idle)}
	}
	return json.Marshal(form)
}

// UnmarshalJSON reads the JSON form, and refuses unknown fields.
func (m *Member) UnmarshalJSON(data []byte) error {
	form := memberForm{memberFields: (*memberFields)(m)}
	err := decodeStrictly("cluster.members", data, &form)
	if f := form.Failure; f != nil {
		m.Failure = f.Failure
		err = cmp.Or(err, parseDuration("cluster.members.failure.for", f.For, &m.Failure.For),
			parseDuration("cluster.members.failure.excused", f.Excused, &m.Failure.Excused),
			parseDuration("cluster.members.failure.idle", f.Idle, &m.Failure.Idle))
	}
	return cmp.Or(err, parseDuration("cluster.members.for", form.For, &m.For), parseDuration("cluster.members.drainFor", form.DrainFor, &m.DrainFor))
}

// UnmarshalJSON reads the JSON form, and refuses unknown fields.
func (g *Goal) UnmarshalJSON(data []byte) error {
	if err := checkLengths("goal", data); err != nil {
		return err
	}
	var of struct{ Holds heldOps }
	if _ = json.Unmarshal(data, &of); of.Holds > mostHeldOps {
		return bad("goal.holds.ops", fmt.Sprintf("have %d entries in all, and the limit is %d", of.Holds, mostHeldOps))
	}
	type fields Goal
	return decodeStrictly("goal", data, (*fields)(g))
}

// MarshalJSON writes the JSON form.
func (p Policy) MarshalJSON() ([]byte, error) {
	type fields Policy
	return json.Marshal(struct {
		Engine string `json:"engine,omitempty"`
		fields
		StableFor    json.RawMessage `json:"stableFor,omitempty"`
		ReplaceAfter json.RawMessage `json:"replaceAfter,omitempty"`
		JoinTimeout  json.RawMessage `json:"joinTimeout,omitempty"`
		StallAfter   json.RawMessage `json:"stallAfter,omitempty"`
	}{p.Engine.Name, fields(p), spell(p.StableFor), spell(p.ReplaceAfter), spell(p.JoinTimeout), spell(p.StallAfter)})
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
		StallAfter   json.RawMessage `json:"stallAfter"`
	}{fields: (*fields)(p)}
	err := decodeStrictly("policy", data, &wire)
	if err == nil && wire.Engine != "" && wire.Engine != p.Engine.Name {
		p.Engine, err = EngineNamed(wire.Engine)
	}
	return cmp.Or(err,
		parseDuration("policy.stableFor", wire.StableFor, &p.StableFor),
		parseDuration("policy.replaceAfter", wire.ReplaceAfter, &p.ReplaceAfter),
		parseDuration("policy.joinTimeout", wire.JoinTimeout, &p.JoinTimeout),
		parseDuration("policy.stallAfter", wire.StallAfter, &p.StallAfter))
}

// MarshalJSON writes the JSON form.
func (d Decision) MarshalJSON() ([]byte, error) {
	type fields Decision
	return json.Marshal(struct {
		fields
		RetryAfter json.RawMessage `json:"retryAfter,omitempty"`
	}{fields(d), spell(d.RetryAfter)})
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
