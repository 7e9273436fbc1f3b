package fake

import (
	"bytes"
	"context"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/statemachine"
)

// Store returns a store that lives outside the cluster, unless Config.SelfHosted is set. Calls to it can be intercepted.
func (c *Cluster) Store() statemachine.Store { return &c.store }

type store struct {
	cluster *Cluster
	memory  statemachine.MemoryStore
	writes  int
	moved   bool // into the cluster
}

func (s *store) Load(ctx context.Context, key string) ([]byte, statemachine.Version, error) {
	if _, err := s.cluster.read(ctx, Call{To: ToStore, Op: "load"}); err != nil {
		return nil, "", err
	}
	return gateStore{s}.Load(ctx, key)
}

// isDown reports whether the store is in a cluster without quorum. A caller would wait an election out.
func (s *store) isDown() bool { return s.moved && !s.cluster.engine.quorum() }

func (s *store) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	var version statemachine.Version
	if s.cluster.intercept != nil {
		value = bytes.Clone(value) // it may land after the caller has reused it
	}
	if err := s.cluster.change(ctx, Call{To: ToStore, Op: "compare-and-swap"}, func() (err error) {
		version, err = gateStore{s}.CompareAndSwap(context.Background(), key, old, value)
		return err
	}); err != nil {
		return "", err
	}
	return version, nil
}

func (s *store) Delete(ctx context.Context, key string, old statemachine.Version) error {
	return s.cluster.change(ctx, Call{To: ToStore, Op: "delete"}, func() error {
		return gateStore{s}.Delete(context.Background(), key, old)
	})
}

// A gateStore is the store as the built-in gate sees it, with no interception.
type gateStore struct{ s *store }

func (g gateStore) Load(ctx context.Context, key string) ([]byte, statemachine.Version, error) {
	if g.s.isDown() {
		return nil, "", ErrHang
	}
	return g.s.memory.Load(ctx, key)
}

func (g gateStore) CompareAndSwap(ctx context.Context, key string, old statemachine.Version, value []byte) (statemachine.Version, error) {
	if g.s.isDown() {
		return "", ErrHang
	}
	version, err := g.s.memory.CompareAndSwap(ctx, key, old, value)
	return version, g.wrote(err)
}

func (g gateStore) Delete(ctx context.Context, key string, old statemachine.Version) error {
	return g.wrote(g.s.memory.Delete(ctx, key, old))
}

// wrote has the processes that wait at the gate ask again in a moment, since the answer may have changed.
func (g gateStore) wrote(err error) error {
	if err != nil {
		return err
	}
	g.s.writes++
	for _, n := range g.s.cluster.nodes {
		if n.proc != nil && n.proc.phase == gated {
			g.s.cluster.due(g.s.cluster.now + bootTime)
		}
	}
	return nil
}

// mark gives a member that was running from the start the mark that its gate would have left.
func (c *Cluster) mark(n *node) {
	n.disk.stamp = c.newID("stamp-")
	gate := quorate.Gate{Store: new(statemachine.MemoryStore), Key: recordKey, Owner: recordOwner, Mark: markFile{n.disk}}
	if _, err := gate.Admit(context.Background(), n.name, c.inspect(n.disk)); c.err == nil {
		c.err = err
	}
}

// A markFile is the gate's mark on one disk.
type markFile struct{ d *disk }

func (m markFile) Read() ([]byte, error)   { return []byte(m.d.mark), nil }
func (m markFile) Write(data []byte) error { m.d.mark = string(data); return nil }
