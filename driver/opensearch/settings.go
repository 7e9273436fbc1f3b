package opensearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/internal/httpcall"
)

// Elasticsearch, and OpenSearch before its fix, rebuild the exclude filter from just those keys that an update has changed.
// Editing our key alone would switch off a user's exclude.zone, though the settings went on showing it, and sending theirs
// again as it is does not count as a change. So where there are such siblings, an edit is two writes that each change
// every key and no key's meaning. The first repeats the last entry of each sibling, and the second puts it back.

// midEdit is an entry that our key has between the two writes. It matches no node.
const midEdit = markPrefix + "editing"

// A sibling is a key of the user's, in the layer whose value is in force.
type sibling struct {
	transient bool
	key       string
	value     json.RawMessage
	entries   []string
}

type settings struct {
	Persistent map[string]json.RawMessage `json:"persistent"`
	Transient  map[string]json.RawMessage `json:"transient,omitempty"`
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
	if f.persistent, err = entries(filterKey, s.Persistent[filterKey]); err != nil {
		return filter{}, err
	}
	if f.transient, err = entries(filterKey, s.Transient[filterKey]); err != nil {
		return filter{}, err
	}
	if f.unfinished = slices.Contains(f.persistent, midEdit); f.unfinished {
		f.persistent = slices.DeleteFunc(f.persistent, func(entry string) bool { return entry == midEdit })
	}
	f.siblings, err = s.siblings(f.unfinished)
	return f, err
}

// siblings returns the user's keys that exclude something. After an unfinished edit it takes the repeated entries out again.
func (s *settings) siblings(unfinished bool) ([]sibling, error) {
	inForce := maps.Clone(s.Persistent)
	maps.Copy(inForce, s.Transient)
	var all []sibling
	for key, value := range inForce {
		if ours := key == filterKey && s.Transient[key] == nil; ours || !strings.HasPrefix(key, excludePrefix) {
			continue
		}
		list, err := entries(key, value)
		if err != nil {
			return nil, err
		}
		if n := len(list); unfinished && n > 1 && list[n-1] == list[n-2] {
			list = list[:n-1]
			value = joined(list)
		}
		if len(list) > 0 {
			all = append(all, sibling{transient: s.Transient[key] != nil, key: key, value: value, entries: list})
		}
	}
	if len(all) == 1 && all[0].key == filterKey {
		return nil, nil // it masks our key, whose edit then changes nothing that is in force
	}
	return all, nil
}

// entries splits a value of the setting. Elasticsearch also takes, and gives back, a list.
func entries(key string, value json.RawMessage) ([]string, error) {
	list := []string{""}
	if value != nil && json.Unmarshal(value, &list[0]) != nil && json.Unmarshal(value, &list) != nil {
		return nil, fmt.Errorf("the setting %s is neither a string nor a list of them", key)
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

// joined returns the value of a setting with those entries. Null takes the setting away.
func joined(entries []string) json.RawMessage {
	if len(entries) == 0 {
		return json.RawMessage("null")
	}
	value, _ := json.Marshal(strings.Join(entries, ",")) // a string always marshals
	return value
}

// write gives our key those entries, and leaves the siblings as they are and in force.
func (f *filter) write(ctx context.Context, e httpcall.Endpoint, entries []string) error {
	if len(f.siblings) == 0 {
		return outcome(f.put(ctx, e, entries, nil))
	}
	if !f.unfinished {
		repeatLast := func(s *sibling) json.RawMessage {
			return joined(slices.Concat(s.entries, s.entries[len(s.entries)-1:]))
		}
		if err := f.put(ctx, e, append(slices.Clip(entries), midEdit), repeatLast); err != nil {
			return outcome(err)
		}
	}
	// Half of the edit has landed, so an error here is no refusal.
	return f.put(ctx, e, entries, func(s *sibling) json.RawMessage { return s.value })
}

func (f *filter) put(ctx context.Context, e httpcall.Endpoint, entries []string, valueOf func(*sibling) json.RawMessage) error {
	update := settings{Persistent: map[string]json.RawMessage{filterKey: joined(entries)}, Transient: map[string]json.RawMessage{}}
	for i := range f.siblings {
		if s := &f.siblings[i]; s.transient {
			update.Transient[s.key] = valueOf(s)
		} else {
			update.Persistent[s.key] = valueOf(s)
		}
	}
	body, err := json.Marshal(update)
	if err == nil {
		_, err = httpcall.Fetch[acknowledgement](ctx, e, httpcall.Request{Method: http.MethodPut, Path: "/_cluster/settings", Body: body})
	}
	return err
}
