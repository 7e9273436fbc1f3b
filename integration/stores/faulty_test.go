package stores

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"runtime"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/lifecycle"
)

type machineRecord = statemachine.Record[lifecycle.State, lifecycle.Event]

var errNetwork = errors.New("injected network fault")

// A faultyLink is one contender's connection to a store. It loses requests and
// replies, and delays writes past the read that looks for them. It knows what the
// contender cannot: which of its writes landed.
type faultyLink struct {
	statemachine.Store
	rng *rand.Rand

	delayed func()
	outage  int // reads that are still to fail
	faults  int
	landed  []machineRecord
	broken  error // of the store itself
}

// reset begins a new call.
func (l *faultyLink) reset() { l.delayed, l.outage, l.landed = nil, 0, nil }

func (l *faultyLink) Load(ctx context.Context, key string) ([]byte, statemachine.Version, error) {
	if l.outage > 0 {
		l.outage--
		return nil, "", errNetwork
	}
	data, version, err := l.Store.Load(context.WithoutCancel(ctx), key) // a slow machine is no fault
	l.broken = errors.Join(l.broken, err)
	runtime.Gosched() // so that calls interleave on the memory store too
	if write := l.delayed; write != nil {
		l.delayed = nil
		write()
	}
	return data, version, err
}

func (l *faultyLink) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	write := func() (statemachine.Version, error) {
		version, err := l.Store.CompareAndSwap(context.WithoutCancel(ctx), key, old, value)
		if err == nil {
			var r machineRecord
			l.broken = errors.Join(l.broken, json.Unmarshal(value, &r))
			l.landed = append(l.landed, r)
		} else if !errors.Is(err, statemachine.ErrConflict) {
			l.broken = errors.Join(l.broken, err)
		}
		return version, err
	}
	switch n := l.rng.IntN(100); {
	case n < 5: // the request is lost
	case n < 10:
		l.delayed = func() { _, _ = write() }
	case n < 20: // the reply is lost
		_, _ = write()
	case n < 21: // and so is every attempt to read back
		_, _ = write()
		l.outage = 100
	default:
		return write()
	}
	l.faults++
	return "", errNetwork
}
