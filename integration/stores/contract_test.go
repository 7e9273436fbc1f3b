package stores

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/lifecycle"
	"github.com/quorate-go/quorate/statemachine/storetest"
)

func TestStoreConformance(t *testing.T) {
	eachStore(t, func(t *testing.T, store statemachine.Store) {
		check(t, storetest.Check(t.Context(), store))
	})
}

func TestStoreLeavesBadRecordsAlone(t *testing.T) {
	eachStore(t, func(t *testing.T, store statemachine.Store) {
		for key, c := range map[string]struct {
			data string
			want error
		}{
			"empty":     {``, statemachine.ErrDamaged},
			"null":      {`null`, statemachine.ErrDamaged},
			"truncated": {`{"format":1,"state":"Runn`, statemachine.ErrDamaged},
			"binary":    {"\x00\xff\xfe", statemachine.ErrDamaged},
			"stateless": {`{"format":1}`, statemachine.ErrDamaged},
			"newer":     {`{"format":2,"state":"Scaling"}`, statemachine.ErrNewerFormat},
		} {
			_, err := store.CompareAndSwap(t.Context(), key, "", []byte(c.data))
			check(t, err)
			checkRefused(t, store, key, c.want)
		}

		full := []byte(sizedRecord(statemachine.MaxValueSize))
		version, err := store.CompareAndSwap(t.Context(), "full", "", full)
		check(t, err)
		if _, err := newMachine(t, store).Begin(t.Context(), "full", lifecycle.Scale); !errors.Is(err, statemachine.ErrTooLarge) {
			t.Errorf("Begin on a record with no room to grow: %v", err)
		}
		checkHolds(t, store, "full", full, version)
	})
}

func newMachine(t testing.TB, store statemachine.Store) *statemachine.Machine[lifecycle.State, lifecycle.Event] {
	t.Helper()
	m, err := statemachine.New(lifecycle.Table(), store, statemachine.Config{Owner: "server-1"})
	check(t, err)
	return m
}

func sizedRecord(size int) string {
	const head, tail = `{"format":1,"state":"Running","later":"`, `"}`
	return head + strings.Repeat("x", size-len(head)-len(tail)) + tail
}

func checkRefused(t *testing.T, store statemachine.Store, key string, want error) {
	t.Helper()
	data, version, err := store.Load(t.Context(), key)
	check(t, err)
	checkRefusedBy(t, store, key, want)
	checkHolds(t, store, key, data, version)
}

func checkRefusedBy(t *testing.T, store statemachine.Store, key string, want error) {
	t.Helper()
	m := newMachine(t, store)
	_, loadErr := m.Load(t.Context(), key)
	_, beginErr := m.Begin(t.Context(), key, lifecycle.Destroy)
	_, recoverErr := m.Recover(t.Context(), []string{key}, statemachine.RecoverOptions{})
	for call, err := range map[string]error{"Load": loadErr, "Begin": beginErr, "Recover": recoverErr} {
		if !errors.Is(err, want) {
			t.Errorf("%s of %q: %v, want %v", call, key, err, want)
		}
	}
	if m.Adopt(t.Context(), key, lifecycle.Running) == nil {
		t.Errorf("Adopt took %q for absent", key)
	}
}

func checkHolds(t *testing.T, store statemachine.Store, key string, want []byte, version statemachine.Version) {
	t.Helper()
	if got, at, err := store.Load(t.Context(), key); err != nil || at != version || !bytes.Equal(got, want) {
		t.Errorf("%q was touched: %.80q at version %q (was %q), %v", key, got, at, version, err)
	}
}
