package storetest_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/storetest"
)

func ExampleCheck() {
	fmt.Println(storetest.Check(context.Background(), new(statemachine.MemoryStore)))
	// Output: <nil>
}

// flawed is a correct store but for the one flaw that it names.
type flawed struct {
	flaw   string
	mu     sync.Mutex
	items  map[string]item
	cache  map[string]item
	writes int
}

type item struct {
	value   []byte
	version statemachine.Version
	writes  int
}

func (s *flawed) row(ctx context.Context, key string) (string, error) {
	err := errors.Join(statemachine.CheckKey(key), ctx.Err())
	switch s.flaw {
	case "ignores case":
		key = strings.ToLower(key)
	case "truncates keys":
		key = key[:min(len(key), 255)]
	case "takes any key":
		err = ctx.Err()
	}
	return key, err
}

func (s *flawed) Load(ctx context.Context, key string) ([]byte, statemachine.Version, error) {
	key, err := s.row(ctx, key)
	if err != nil {
		if s.flaw == "takes a failure for absence" && ctx.Err() != nil {
			err = nil
		}
		return nil, "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	it := s.items[key]
	switch s.flaw {
	case "reads from a cache":
		if cached, ok := s.cache[key]; ok {
			it = cached
		} else if it.version != "" {
			s.cache[key] = it
		}
	case "takes empty for absent":
		if len(it.value) == 0 {
			it = item{}
		}
	case "shares its bytes":
		return it.value, it.version, nil
	}
	return bytes.Clone(it.value), it.version, nil
}

func (s *flawed) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	key, err := s.row(ctx, key)
	if err != nil {
		return "", err
	}
	if len(value) > statemachine.MaxValueSize && s.flaw != "takes any size" {
		return "", statemachine.ErrTooLarge
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.items[key]
	switch {
	case was.version == old, s.flaw == "never compares", s.flaw == "creates over a value" && old == "":
	case s.flaw == "updates what was deleted" && was.version == "":
	case s.flaw == "has its own conflict error":
		return "", errors.New("409")
	default:
		return "", statemachine.ErrConflict
	}
	s.writes++
	now := item{bytes.Clone(value), statemachine.Version(fmt.Sprint(s.writes)), was.writes + 1}
	switch s.flaw {
	case "compares and then writes":
		s.mu.Unlock()
		time.Sleep(time.Millisecond)
		s.mu.Lock()
	case "counts again after Delete":
		now.version = statemachine.Version(fmt.Sprint(now.writes))
	case "keeps the version of an equal value":
		if was.version != "" && bytes.Equal(was.value, value) {
			now = was
		}
	case "truncates values":
		now.value = now.value[:min(len(value), 65535)]
	}
	s.items[key] = now
	return now.version, nil
}

func (s *flawed) Delete(ctx context.Context, key string, old statemachine.Version) error {
	key, err := s.row(ctx, key)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.items[key].version != old && s.flaw != "deletes at any version" {
		return statemachine.ErrConflict
	}
	delete(s.items, key)
	return nil
}

func TestStoreFlawsAreCaught(t *testing.T) {
	for flaw, rule := range map[string]string{
		"none":                                "",
		"never compares":                      "needs the current version",
		"creates over a value":                "needs the current version",
		"updates what was deleted":            "needs the current version",
		"deletes at any version":              "needs the current version",
		"has its own conflict error":          "needs the current version",
		"reads from a cache":                  "needs the current version",
		"compares and then writes":            "racing writers",
		"counts again after Delete":           "versions never repeat",
		"keeps the version of an equal value": "versions never repeat",
		"truncates values":                    "kept exactly",
		"takes empty for absent":              "kept exactly",
		"shares its bytes":                    "not shared",
		"ignores case":                        "keys are distinct",
		"truncates keys":                      "keys are distinct",
		"takes any key":                       "are refused",
		"takes any size":                      "are refused",
		"takes a failure for absence":         "cancelled call",
	} {
		synctest.Test(t, func(t *testing.T) {
			store := &flawed{flaw: flaw, items: map[string]item{}, cache: map[string]item{}}
			err := storetest.Check(t.Context(), store)
			if rule == "" && (err != nil || len(store.items) > 0) {
				t.Errorf("a sound store: %v, with %d keys left behind", err, len(store.items))
			}
			if rule != "" && (err == nil || !strings.Contains(err.Error(), rule)) {
				t.Errorf("a store that %s: got %v, want the rule %q", flaw, err, rule)
			}
		})
	}
}
