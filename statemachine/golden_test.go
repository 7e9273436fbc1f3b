package statemachine_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	sm "github.com/quorate-go/quorate/statemachine"
)

// The golden record is as a release stored it. Never edit it: add another.
func golden() []byte { return bytes.TrimSpace(must(os.ReadFile("testdata/record-format1.json"))) }

type stoppedClock time.Time

func (c stoppedClock) Now() time.Time                     { return time.Time(c) }
func (stoppedClock) After(time.Duration) <-chan time.Time { return nil }

func machineAt(store sm.Store, owner string, now time.Time) *machine {
	return must(sm.New(table, store, sm.Config{Owner: owner, Clock: stoppedClock(now)}))
}

func TestGoldenRecordOpensWhole(t *testing.T) {
	ctx, store := t.Context(), new(sm.MemoryStore)
	must(store.CompareAndSwap(ctx, "k", "", golden()))
	m := machineAt(store, "d", epoch.Add(time.Minute))
	seen := must(m.Load(ctx, "k"))
	got := `{"format":1,` + string(must(json.Marshal(seen.Record))[1:])
	if diff := cmp.Diff(string(golden()), got); diff != "" {
		t.Errorf("-stored +understood:\n%s", diff)
	}
	expect(t, "finishing its operation", must(m.TakeUp(ctx, "k", seen.Lease)).Finish(ctx), nil)
}

func TestGoldenRecordIsStillWritten(t *testing.T) {
	ctx, store := t.Context(), new(sm.MemoryStore)
	a := machineAt(store, "a", epoch)
	expect(t, "Adopt", a.Adopt(ctx, "k", "up"), nil)
	expect(t, "Fail", must(a.Begin(ctx, "k", "scale")).Fail(ctx, errors.New("no capacity")), nil)
	must(a.Begin(ctx, "k", "repair"))
	sweep(t, machineAt(store, "c", epoch.Add(time.Minute)))
	data, _, _ := store.Load(ctx, "k")
	ids := regexp.MustCompile(`"id":"\w+"`)
	if diff := cmp.Diff(ids.ReplaceAllString(string(golden()), "ID"), ids.ReplaceAllString(string(data), "ID")); diff != "" {
		t.Errorf("-golden +written:\n%s", diff)
	}
	actions := []sm.Action{sm.Adopted, sm.Fired, sm.Began, sm.TookUp, sm.Finished, sm.Failed, sm.Resumed, sm.Orphaned}
	if got := string(must(json.Marshal(actions))); got != `["adopted","fired","began","tookUp","finished","failed","resumed","orphaned"]` {
		t.Errorf("the actions are stored as %s", got)
	}
}

func TestUnknownFieldsSurviveTransitions(t *testing.T) {
	ctx, store := t.Context(), new(sm.MemoryStore)
	later := strings.NewReplacer(`"state"`, `"top":1,"state"`, `"resumes"`, `"inLease":2,"resumes"`, `"note":"no`, `"inEntry":3,"note":"no`)
	must(store.CompareAndSwap(ctx, "k", "", []byte(later.Replace(string(golden())))))
	m := machineAt(store, "d", epoch.Add(time.Minute))
	h := must(m.TakeUp(ctx, "k", must(m.Load(ctx, "k")).Lease))
	expect(t, "Renew", h.Renew(ctx), nil)
	data, _, _ := store.Load(ctx, "k")
	for _, field := range []string{`"top":1`, `"inLease":2`, `"inEntry":3`} {
		if bytes.Count(data, []byte(field)) != 1 {
			t.Errorf("want %s once in %s", field, data)
		}
	}
}

// Any stored bytes are either refused and left alone, or lead back to rest.
func FuzzRecord(f *testing.F) {
	f.Add(golden())
	for _, seed := range []string{
		``, `{"format":2}`, `{"format":1,"state":"scaling"}`, `{"format":1,"state":"up","history":[null],"x":1}`,
		`{"format":1,"state":"up","token":1,"lease":{"owner":"a","token":1}}`,
		`{"format":1,"state":"scaling","token":1,"lease":{"owner":"a","token":2}}`,
		`{"format":1,"state":"repairing","lease":{"resumes":-9}}`,
		`{"format":1,"state":"up","token":9223372036854775807}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		ctx, store := t.Context(), new(sm.MemoryStore)
		version, err := store.CompareAndSwap(ctx, "k", "", data)
		if err != nil {
			expect(t, "storing", err, sm.ErrTooLarge)
			return
		}
		m := machineAt(store, "a", epoch)
		recovered, err := m.Recover(ctx, []string{"k"}, sm.RecoverOptions{Gone: func(sm.Lease) bool { return true }})
		if err != nil {
			_, beginErr := m.Begin(ctx, "k", "repair")
			if _, now, _ := store.Load(ctx, "k"); now != version || beginErr == nil {
				t.Fatalf("refused with %v, and then touched", err)
			}
			return
		}
		if len(recovered) == 1 && recovered[0].Handle != nil {
			err = recovered[0].Handle.Finish(ctx)
		}
		if err == nil {
			err = m.Run(ctx, "k", "repair", succeed)
		}
		// A record may run out of room or of tokens.
		if err != nil && !errors.Is(err, sm.ErrTooLarge) && !strings.Contains(err.Error(), "is out of range") {
			t.Fatalf("stuck: %v", err)
		}
	})
}
