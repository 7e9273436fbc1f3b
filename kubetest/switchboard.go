package kubetest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// A call is one that the operator waits for.
type call struct {
	// label orders calls that are made side by side. It is asked for when all goroutines are at rest.
	label  func() string
	writes bool
	// try carries the call out, or reports that it has to wait. It runs on the world's goroutine.
	try func() (finished bool, _ error)

	tried, counted bool
	result         chan error
}

var errCrashed = errors.New("kubetest: the operator has crashed")

// A switchboard holds the operator's calls until the world serves them.
type switchboard struct {
	arrived chan struct{}
	served  int // how many calls the operator has made

	mu      sync.Mutex
	waiting []*call
	down    bool // the operator has crashed, and what is left of it reaches nothing
}

// place leaves a call, and returns its result. It runs on the caller's goroutine.
func (b *switchboard) place(ctx context.Context, c *call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.result = make(chan error, 1)
	if !b.add(c) {
		time.Sleep(time.Second) // or a loop that tries again would never let time pass
		return errCrashed
	}
	b.ring()
	select {
	case err := <-c.result:
		return err
	case <-ctx.Done():
		b.withdraw(c)
		return ctx.Err()
	}
}

// ring wakes the world.
func (b *switchboard) ring() {
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}

func (b *switchboard) add(c *call) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.down {
		b.waiting = append(b.waiting, c)
	}
	return !b.down
}

func (b *switchboard) withdraw(c *call) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = slices.DeleteFunc(b.waiting, func(o *call) bool { return o == c })
}

// retryAll has the calls that are waiting tried again, now that time has passed.
func (b *switchboard) retryAll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.waiting {
		c.tried = false
	}
}

// serveOne tries the first call that has yet to be tried, and returns it, or nil.
func (b *switchboard) serveOne() *call {
	c := b.first()
	if c == nil {
		select {
		case <-b.arrived: // every call that has rung has been tried
		default:
		}
		return nil
	}
	if !c.counted {
		b.served++
	}
	c.tried, c.counted = true, true
	if finished, err := c.try(); finished {
		b.withdraw(c)
		c.result <- err
	}
	return c
}

func (b *switchboard) first() *call {
	b.mu.Lock()
	defer b.mu.Unlock()
	var first *call
	for _, c := range b.waiting {
		if !c.tried && (first == nil || c.label() < first.label()) {
			first = c
		}
	}
	return first
}

// setDown fails the calls that are waiting, and all that come while it is down.
func (b *switchboard) setDown(down bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.waiting {
		c.result <- errCrashed
	}
	b.waiting, b.down = nil, down
}
