package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

const filterKey = "cluster.routing.allocation.exclude._name"

// A filter is the allocation setting: the names of the nodes that are to hold no shards.
type filter struct {
	persistent, transient []string
	// masked says that there is a transient value. Even an empty one overrides the persistent value.
	masked bool
}

// A mark is an entry that says that a drain is ours, and whose it is. It matches no node, because no member's name has
// an equals sign. Its name, if it has one, is in the setting too: once for the mark, and again if someone else wants it.
type mark struct{ id, name string }

const markPrefix = "quorate="

func (m mark) String() string { return markPrefix + m.id + "=" + m.name }

func (f *filter) marks() []mark {
	var marks []mark
	for _, entry := range f.persistent {
		rest, ours := strings.CutPrefix(entry, markPrefix)
		if at := strings.LastIndexByte(rest, '='); ours && at > 0 {
			marks = append(marks, mark{id: rest[:at], name: rest[at+1:]})
		}
	}
	return marks
}

// without returns the persistent entries, less the marks that pass the test and one copy of the name of each.
func (f *filter) without(drop func(mark) bool) []string {
	entries := slices.Clone(f.persistent)
	for _, m := range slices.DeleteFunc(f.marks(), func(m mark) bool { return !drop(m) }) {
		at := slices.Index(entries, m.String())
		entries = slices.Delete(entries, at, at+1)
		// Ours is the copy before the mark, unless someone has reordered them.
		if at--; at < 0 || entries[at] != m.name {
			at = slices.Index(entries, m.name)
		}
		if at >= 0 {
			entries = slices.Delete(entries, at, at+1)
		}
	}
	return entries
}

// with returns the persistent entries with a drain added, in place of any earlier one of the same node.
func (f *filter) with(m mark) []string {
	entries := f.without(func(old mark) bool { return old.id == m.id })
	if m.name != "" {
		entries = append(entries, m.name)
	}
	return append(entries, m.String())
}

// checkName refuses a name that a setting would read as a list, a wildcard or a variable.
func checkName(name string) error {
	if err := membership.CheckName(name); err != nil {
		return err
	}
	if strings.Contains(name, "*") || strings.Contains(name, "${") {
		return fmt.Errorf("name: a setting would read %q as a wildcard or a variable", name)
	}
	return nil
}

type settings struct {
	Persistent map[string]json.RawMessage `json:"persistent"`
	Transient  map[string]json.RawMessage `json:"transient"`
}

func (s settings) Check() error {
	if s.Persistent == nil || s.Transient == nil {
		return errors.New("it lacks the persistent or the transient settings")
	}
	if s.Persistent["cluster"] != nil || s.Transient["cluster"] != nil {
		return errors.New("the settings are not flat")
	}
	return nil
}

func readFilter(ctx context.Context, e httpcall.Endpoint) (filter, error) {
	s, err := httpcall.Fetch[settings](ctx, e, httpcall.Request{Method: http.MethodGet, Path: "/_cluster/settings?flat_settings=true", Limit: httpcall.Large})
	if err != nil {
		return filter{}, err
	}
	f := filter{masked: s.Transient[filterKey] != nil}
	if f.persistent, err = entries(s.Persistent[filterKey]); err == nil {
		f.transient, err = entries(s.Transient[filterKey])
	}
	return f, err
}

// entries splits a value of the setting. Elasticsearch also takes, and gives back, a list.
func entries(value json.RawMessage) ([]string, error) {
	list := []string{""}
	if value != nil && json.Unmarshal(value, &list[0]) != nil && json.Unmarshal(value, &list) != nil {
		return nil, fmt.Errorf("the setting %s is neither a string nor a list of them", filterKey)
	}
	var all []string
	for entry := range strings.SplitSeq(strings.Join(list, ","), ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			all = append(all, entry)
		}
	}
	return all, nil
}

type acknowledgement struct {
	Acknowledged bool `json:"acknowledged"`
}

func (a acknowledgement) Check() error {
	if !a.Acknowledged {
		return errors.New("the change was not acknowledged")
	}
	return nil
}

func writeFilter(ctx context.Context, e httpcall.Endpoint, entries []string) error {
	var value *string // null takes the setting away
	if len(entries) > 0 {
		joined := strings.Join(entries, ",")
		value = &joined
	}
	body, err := json.Marshal(map[string]map[string]*string{"persistent": {filterKey: value}})
	if err == nil {
		_, err = httpcall.Fetch[acknowledgement](ctx, e, httpcall.Request{Method: http.MethodPut, Path: "/_cluster/settings", Body: body})
	}
	return err
}
