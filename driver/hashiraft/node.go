package hashiraft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// Config has the arguments of [raft.NewRaft], all of which are required. The three stores must be lost together or not at all.
type Config struct {
	Raft      *raft.Config
	FSM       raft.FSM
	Logs      raft.LogStore
	Stable    raft.StableStore
	Snapshots raft.SnapshotStore
	Transport raft.Transport

	// Gate is set for a cluster that a Reconciler manages from outside.
	Gate quorate.Gate
}

func (c *Config) validate() error {
	switch {
	case c.Raft == nil, c.FSM == nil, c.Transport == nil:
		return errors.New("the Config needs Raft, FSM and Transport")
	case c.Logs == nil, c.Stable == nil, c.Snapshots == nil:
		return errors.New("the Config needs Logs, Stable and Snapshots")
	case c.Raft.ProtocolVersion < 3:
		return fmt.Errorf("the ProtocolVersion is %d, and only 3 has members without a vote", c.Raft.ProtocolVersion)
	}
	if err := membership.CheckName(string(c.Raft.LocalID)); err != nil {
		return fmt.Errorf("the LocalID is the member's %w", err)
	}
	return raft.ValidateConfig(c.Raft)
}

// A Node is one member's raft. It is the [net/http.Handler] through which a [Driver] sees and changes the cluster, under any path.
type Node struct {
	name      string
	raft      *raft.Raft
	transport *guard
	disk      disk
	// silence is how long a leader may go without hearing a member that is well.
	silence time.Duration

	mu       sync.Mutex
	identity identity
	list     list // the last that was looked up
}

// NewNode starts raft. With a Gate it waits until that admits the process, or the context ends.
//
// On an empty disk raft answers no call until the node has been added to a cluster. Otherwise a wiped member would pass for its
// old self, and vote without its log.
func NewNode(ctx context.Context, c Config) (*Node, error) {
	n, err := newNode(ctx, &c)
	if err != nil {
		return nil, fmt.Errorf("hashiraft: %w", err)
	}
	return n, nil
}

func newNode(ctx context.Context, c *Config) (*Node, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	n := &Node{name: string(c.Raft.LocalID), disk: disk{c.Logs, c.Stable, c.Snapshots}, silence: c.Raft.HeartbeatTimeout}
	var err error
	if n.identity, err = n.disk.identify(); err != nil {
		return nil, err
	}
	var settings bootstrap.Settings
	if c.Gate.Store != nil {
		if settings, err = n.passGate(ctx, c.Gate); err != nil {
			return nil, err
		}
	}
	config := *c.Raft
	_, hasPreVote := c.Transport.(raft.WithPreVote)
	config.PreVoteDisabled = config.PreVoteDisabled || !hasPreVote // the guard always has the method
	n.transport = newGuard(c.Transport, n.identity.Cluster != "")
	if n.raft, err = raft.NewRaft(&config, c.FSM, c.Logs, c.Stable, c.Snapshots, n.transport); err != nil {
		n.transport.stop()
		return nil, err
	}
	if settings.Action == bootstrap.Found && !n.hasRun() {
		if err = n.found(settings.Token); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	return n, nil
}

func (n *Node) passGate(ctx context.Context, gate quorate.Gate) (bootstrap.Settings, error) {
	d, err := n.disk.describe(n.name, n.identity)
	if err != nil {
		return bootstrap.Settings{}, err
	}
	return gate.Await(ctx, n.name, d)
}

// Raft returns the raft, for your reads and writes. Leave its membership and its shutdown to the node.
func (n *Node) Raft() *raft.Raft { return n.raft }

// Close shuts raft down, and its transport. It leaves the stores open, and the member in the cluster.
func (n *Node) Close() error {
	defer n.transport.stop()
	return n.raft.Shutdown().Error()
}

// hasRun reports whether raft has been part of a cluster on this disk.
func (n *Node) hasRun() bool { return n.raft.CurrentTerm() > 0 || n.raft.LastIndex() > 0 }

// found makes the node a cluster of one, with that ID.
func (n *Node) found(cluster string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if cmp.Or(n.identity.Cluster, cluster) != cluster {
		return errors.New(n.name + " has been admitted to another cluster")
	}
	if err := n.enter(cluster); err != nil {
		return err
	}
	self := raft.Server{ID: raft.ServerID(n.name), Address: n.transport.LocalAddr()}
	return n.raft.BootstrapCluster(raft.Configuration{Servers: []raft.Server{self}}).Error()
}

// admit lets a newcomer hear from the leader of that cluster. It spares any disk but the one with the stamp.
func (n *Node) admit(stamp, cluster string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case stamp != n.identity.Stamp:
		return errors.New(n.name + " has another disk by now")
	case n.hasRun() && cluster != n.identity.Cluster:
		return errors.New(n.name + " has the data of another cluster")
	}
	return n.enter(cluster)
}

// enter needs the lock.
func (n *Node) enter(cluster string) error {
	id := n.identity
	id.Cluster = cluster
	if err := n.become(id); err != nil {
		return err
	}
	n.transport.open.Store(true)
	return nil
}

// become needs the lock.
func (n *Node) become(id identity) error {
	err := n.disk.store(id)
	if err == nil {
		n.identity = id
	}
	return err
}
