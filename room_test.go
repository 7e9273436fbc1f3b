package quorate_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

func TestAGoalThatWouldOutgrowTheRecordIsRefusedBeforeAnyStep(t *testing.T) {
	long := strings.Repeat("n", 249)
	for name, prepare := range map[string]func() (quorate.Config, membership.Goal){
		"adopting": func() (quorate.Config, membership.Goal) { return running(long, 600) },
		"escapes":  func() (quorate.Config, membership.Goal) { return running(strings.Repeat("<", 100), 600) },
		"founding": func() (quorate.Config, membership.Goal) {
			config, g := running(long, 600)
			config.Host, config.Driver = frozenHost{}, frozenDriver{}
			return config, g
		},
		"growing": func() (quorate.Config, membership.Goal) {
			config, small := running(long, 5)
			r, _ := quorate.New(config)
			if _, err := r.Run(t.Context(), small); err != nil {
				t.Fatal(err)
			}
			_, g := running(long, 600)
			return config, g
		},
	} {
		config, g := prepare()
		_, before, _ := config.Store.Load(t.Context(), config.Key)
		r, _ := quorate.New(config)
		_, err := r.Step(t.Context(), g)
		_, after, _ := config.Store.Load(t.Context(), config.Key)
		if !errors.Is(err, statemachine.ErrTooLarge) || !errors.As(err, new(*membership.InputError)) || after != before {
			t.Errorf("%s: %v, and the record went from version %q to %q", name, err, before, after)
		}
	}
}

// The record is at its largest when every member has passed the gate, and is then down in one process after another.
func TestAGoalAtTheStatedLimitFitsThroughAnOutage(t *testing.T) {
	t.Parallel()
	for n, length := range map[int]int{1000: 40, 450: 253} {
		config, g := running(strings.Repeat("n", length-4), n)
		host, view, now := config.Host.(frozenHost), config.Driver.(frozenDriver).view, time.Unix(1<<31, 1)
		for i := range view.Nodes {
			view.Nodes[i].Address = view.Nodes[i].Member.Name + ":9300"
		}
		config.Now = func() time.Time { return now }
		config.Store = stampedStore{config.Store}
		r, _ := quorate.New(config)
		for turn := range 6 {
			if _, err := r.Step(t.Context(), g); err != nil {
				t.Fatalf("%d members, turn %d: %v", n, turn, err)
			}
			for i := range host {
				view.Nodes[i].Member.Health, host[i].State = membership.Down, quorate.Failed
				host[i].Process = fmt.Sprintf("%018d%018d", turn/2, i)
			}
			now = now.Add(100 * time.Second)
		}
	}
}

// A stampedStore leaves room for the stamp that a gate would add to each seat.
type stampedStore struct{ statemachine.Store }

func (s stampedStore) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	var rec struct{ Bootstrap bootstrap.Record }
	if err := json.Unmarshal(value, &rec); err != nil {
		return "", err
	}
	if size := len(value) + len(rec.Bootstrap.Seats)*len(`"stamp":"ABCDEFGHIJKLMNOPQRSTUVWXYZ",`); size > 512<<10 {
		return "", fmt.Errorf("with its stamps the record would have %d bytes", size)
	}
	return s.Store.CompareAndSwap(ctx, key, old, value)
}
