package stored_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/quorate-go/quorate/internal/stored"
)

type part struct {
	Name  string `json:"name"`
	Tries int    `json:"tries,omitempty"`
}

type record struct {
	State  string          `json:"state,omitempty"`
	Count  uint64          `json:"count,omitempty"`
	Part   *part           `json:"part,omitempty"`
	List   []part          `json:"list,omitempty"`
	ByName map[string]part `json:"byName,omitempty"`
}

func Example() {
	r, keep, _ := stored.Decode[record]([]byte(`{"format":1,"state":"a","later":true}`), 1)
	r.State = "b"
	data, _ := stored.Encode(r, 1, keep)
	fmt.Println(string(data))
	// Output: {"format":1,"state":"b","later":true}
}

var refused = map[string]error{
	``:                                  stored.ErrDamaged,
	` `:                                 stored.ErrDamaged,
	`null`:                              stored.ErrDamaged,
	`[]`:                                stored.ErrDamaged,
	`{}`:                                stored.ErrDamaged,
	`{"state":"a"}`:                     stored.ErrDamaged,
	`{"FORMAT":2}`:                      stored.ErrDamaged,
	`{"format":0}`:                      stored.ErrDamaged,
	`{"format":-2}`:                     stored.ErrDamaged,
	`{"format":null}`:                   stored.ErrDamaged,
	`{"format":"2"}`:                    stored.ErrDamaged,
	`{"format":1.5}`:                    stored.ErrDamaged,
	`{"format":2,`:                      stored.ErrDamaged,
	`{"format":2,}`:                     stored.ErrDamaged,
	`{"format":2,"format":3}`:           stored.ErrDamaged,
	`{"format":2,"state":"a"`:           stored.ErrDamaged,
	`{"format":2,"state":"a"}}`:         stored.ErrDamaged,
	`{"format":2,"state":"a"}{}`:        stored.ErrDamaged,
	`{"format":2,"state":7}`:            stored.ErrDamaged,
	`{"format":2,"count":-1}`:           stored.ErrDamaged,
	`{"format":2,"x":1,"list":1}`:       stored.ErrDamaged,
	"{\"format\":2,\"state\":\"\xff\"}": stored.ErrDamaged,
	`{"format":3,"state":"a"}`:          stored.ErrNewerFormat,
	`{"format":21,"state":"a"}`:         stored.ErrNewerFormat,
	`{"state":[7],"format":3}`:          stored.ErrNewerFormat,
}

func TestStoredRefuses(t *testing.T) {
	for data, want := range refused {
		if r, _, err := stored.Decode[record]([]byte(data), 2); !errors.Is(err, want) || r.State != "" {
			t.Errorf("Decode(%q) = %+v, %v; want %v", data, r, err, want)
		}
		if r, _, err := stored.Decode[record]([]byte(`{"format":2,"count":1}`), 2); err != nil || r.Count != 1 {
			t.Errorf("after %q, a sound record gave %+v, %v", data, r, err)
		}
	}
}

func TestStoredSizeLimit(t *testing.T) {
	r := record{State: strings.Repeat("a", stored.MaxSize-len(`{"format":1,"state":""}`))}
	data, err := stored.Encode(r, 1, stored.Unknown{})
	if err != nil {
		t.Fatal(err)
	}
	if got, _, err := stored.Decode[record](data, 1); err != nil || got.State != r.State {
		t.Errorf("at the limit: %v", err)
	}
	if _, _, err := stored.Decode[record](append(data, ' '), 1); !errors.Is(err, stored.ErrTooLarge) {
		t.Errorf("Decode past the limit: %v", err)
	}
	r.State += "a"
	if _, err := stored.Encode(r, 1, stored.Unknown{}); !errors.Is(err, stored.ErrTooLarge) {
		t.Errorf("Encode past the limit: %v", err)
	}
}

var rewrites = []struct {
	name, in, want string
	change         func(*record)
}{
	{"bare", `{"format":2}`, `{"format":2}`, func(*record) {}},
	{"older and reformatted", " {\n\"state\": \"a\", \"format\": 1}\n", `{"format":2,"state":"a"}`, func(*record) {}},
	{"top level", `{"format":2,"z":18446744073709551617,"state":"a","y":{"k":null}}`,
		`{"format":2,"z":18446744073709551617,"y":{"k":null}}`, func(r *record) { r.State = "" }},
	{"nested", `{"format":2,"part":{"name":"a","x":1}}`,
		`{"format":2,"part":{"name":"b","x":1}}`, func(r *record) { r.Part.Name = "b" }},
	{"parent removed", `{"format":2,"part":{"name":"a","x":1}}`, `{"format":2}`, func(r *record) { r.Part = nil }},
	{"map", `{"format":2,"byName":{"a":{"name":"a","x":1},"b":{"name":"b","x":2}}}`,
		`{"format":2,"byName":{"b":{"name":"b","x":2}}}`, func(r *record) { delete(r.ByName, "a") }},
	{"list shifted", `{"format":2,"list":[{"name":"a","x":1},{"name":"b","x":2}]}`,
		`{"format":2,"list":[{"name":"b","x":2},{"name":"c"}]}`, func(r *record) { r.List = []part{r.List[1], {Name: "c"}} }},
	{"list of twins", `{"format":2,"list":[{"name":"a"},{"name":"a","x":2}]}`,
		`{"format":2,"list":[{"name":"a"},{"name":"a","x":2}]}`, func(*record) {}},
	{"stored empty", `{"format":2,"count":0,"x":1}`, `{"format":2,"count":5,"x":1}`, func(r *record) { r.Count = 5 }},
	{"other case", `{"format":2,"ſTATE":"a","COUNT":0,"x":1}`, `{"format":2,"count":5,"x":1}`,
		func(r *record) { r.State, r.Count = "", 5 }},
}

func TestStoredKeepsUnknownFields(t *testing.T) {
	for _, c := range rewrites {
		r, keep, err := stored.Decode[record]([]byte(c.in), 2)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		c.change(&r)
		if got, err := stored.Encode(r, 2, keep); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.name, got, err, c.want)
		}
	}
}

// Whatever is accepted reads as encoding/json reads it, and what was kept from
// it never alters a value that is written with it.
func FuzzDecode(f *testing.F) {
	for data := range refused {
		f.Add([]byte(data))
	}
	for _, c := range rewrites {
		f.Add([]byte(c.in))
	}
	same := func(a, b record) bool {
		x, _ := json.Marshal(a)
		y, _ := json.Marshal(b)
		return bytes.Equal(x, y)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, keep, err := stored.Decode[record](data, 2)
		if err != nil {
			if !errors.Is(err, stored.ErrDamaged) && !errors.Is(err, stored.ErrNewerFormat) && !errors.Is(err, stored.ErrTooLarge) {
				t.Fatalf("untyped error: %v", err)
			}
			return
		}
		var plain record
		if err := json.Unmarshal(data, &plain); err != nil || !same(r, plain) {
			t.Fatalf("read %+v, but encoding/json reads %+v, %v", r, plain, err)
		}
		other := record{State: "s", Count: 1, Part: &part{}, List: []part{{Name: "a"}}, ByName: map[string]part{"a": {Tries: 1}}}
		for _, want := range []record{r, {}, other} {
			again, err := stored.Encode(want, 2, keep)
			if errors.Is(err, stored.ErrTooLarge) {
				continue
			}
			if got, _, err2 := stored.Decode[record](again, 2); err != nil || err2 != nil || !same(got, want) {
				t.Fatalf("wrote %+v as %s, and read %+v (%v, %v)", want, again, got, err, err2)
			}
		}
	})
}

func BenchmarkRewrite(b *testing.B) {
	data := []byte(`{"format":1,"state":"running","count":7,"list":[{"name":"a"},{"name":"b","tries":2}]}`)
	b.ReportAllocs()
	for b.Loop() {
		r, keep, err := stored.Decode[record](data, 1)
		if err == nil {
			_, err = stored.Encode(r, 1, keep)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
