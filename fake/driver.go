package fake

import (
	"context"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// Driver returns a driver for the cluster's engine. Like a real one, it knows only what the members tell it.
func (c *Cluster) Driver() quorate.Driver { return &driver{c: c, rules: c.engine.rules()} }

type driver struct {
	c     *Cluster
	rules membership.Engine
	last  quorate.View
}

func (d *driver) Engine() membership.Engine { return d.rules }

func (d *driver) Handles(op membership.Op) bool {
	return d.c.config.Engine == Etcd && (op == membership.OpReaddress || op == membership.OpRebuild)
}

func (d *driver) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	stale, err := d.c.read(ctx, Call{To: ToEngine, Op: "observe"})
	switch {
	case err != nil:
		return quorate.View{}, err
	case stale:
		view := quorate.View{ClusterID: d.last.ClusterID, Nodes: slices.Clone(d.last.Nodes)}
		for i := range view.Nodes {
			view.Nodes[i].Member.Health = membership.Unknown
		}
		return view, nil
	}
	if d.last, err = d.c.engine.observe(&q); d.last.Authoritative {
		d.c.insight = max(d.c.insight, seen)
	}
	return d.last, err
}

func (d *driver) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	return d.c.change(ctx, Call{To: ToEngine, Op: string(step.Op), Member: step.Member}, func() error {
		return d.c.engine.apply(&step, &v)
	})
}

func noSuchStep(engine Engine, op membership.Op) error {
	return quorate.Refused(fmt.Errorf("fake: %s has no step %q", engine, op))
}

// silence returns why none of the names that were asked has answered, or nil if none was asked.
func (c *Cluster) silence(q *quorate.Query) error {
	if len(q.Ask) == 0 {
		return nil
	}
	if n := c.find(q.Ask[0]); n != nil && n.runs() {
		return ErrHang
	}
	return ErrConnectionRefused
}
