package fake

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// Engine is a kind of cluster that the fake models.
type Engine string

// The engines. [Majority.Engine] gives one that you describe.
const (
	Etcd    Engine = "etcd"    // etcd 3.7
	Zen2    Engine = "zen2"    // OpenSearch and Elasticsearch
	AIStore Engine = "aistore" // a voter is a proxy, and a data-only member a target
)

// Config is what a [Cluster] is made from. The zero value is an empty host for etcd.
type Config struct {
	// Engine is Etcd if empty.
	Engine Engine
	// Members, if any, are a healthy cluster that has been running for a minute, with no record in the Store.
	Members []membership.Slot
	// Revision is what those members run, unless their slot has its own.
	Revision string

	// SelfStarting makes the host act like a StatefulSet: it restarts a process that ends, and has every ordinal below
	// a pool's highest. Otherwise it starts what it is told to, and a process that exits stays failed.
	SelfStarting bool
	// OpaqueDisks keeps the host from seeing what is on a disk, as Kubernetes cannot. A gate still sees it.
	OpaqueDisks bool
	// EphemeralDisks makes each disk end with its process, as an emptyDir does with its pod.
	EphemeralDisks bool
	// SelfHosted puts the Store inside the cluster: once a controller has stored that it has formed, the Store answers only while
	// there is quorum. The gate then has a [quorate.MarkFile] on each disk. It is for etcd and a [Majority].
	SelfHosted bool
	// MaxLearners is etcd's --max-learners. Zero means 1.
	MaxLearners int
	// AllowDowntime excuses a restart that loses quorum in a cluster too small for any restart to keep it.
	AllowDowntime bool
	// Strict also judges KeepDisks, RightIncarnation, VotersLast, RevisionOrder and NoEndlessWait, for which the
	// cluster needs [Cluster.NoteGoal].
	//
	// The host then tells a process that has ended from one that has failed, and the drivers ask the leader
	// about a member that does not answer. Zen2 gives no shard to a node on an older revision, and AIStore has its troubles
	// with targets that come and go. Set it in every new test.
	Strict bool

	// Seed decides who wins elections, and the engine's identities.
	Seed uint64
	// Log, if set, gets a line for everything that happens.
	Log func(line string)
}

// A Cluster is a host, the engine's processes on it, a store, and a clock. Make one with [New].
type Cluster struct {
	config Config
	engine engine
	random *rand.Rand
	serial int

	now, alarm time.Duration // since the start; alarm is when something next happens by itself
	nodes      []*node       // every name that was ever used, in the order of first use
	store      store
	gate       func(context.Context, string, bootstrap.Disk) (bootstrap.Settings, error)

	lostZones, badRevisions, hiddenRevisions []string

	forbiddenRevisions []string
	expired            bool // the peer certificates have
	addressed          bool // some slot or list has had another address than its name's
	approved           bool // a person has approved a recovery, and no controller has stored quorum since
	alarms             []membership.Alarm
	maimed             bool // a fault destroyed a disk before the cluster had formed
	recordLost         bool // or was never made, and no controller has seen the cluster since
	unjudged           bool // the faults have gone beyond what any controller could withstand

	goal       *membership.Goal   // nil unless Strict, and noted
	goals      int                // how many have been noted
	lastWanted map[string]int     // for each revision, the number of the last goal that had it
	policy     *membership.Policy // nil unless noted
	condemned  map[string]*disk   // for each ID under Replace, the disk that had it when it was listed
	stillSince time.Duration      // when the last fault or change of the goal was

	intercept func(Call) Fate
	delayed   []func()
	upsets    int // how often a member has crashed or recovered
	window    int // upsets when the present turn began, or -1 outside a turn
	sight     sight
	insight   insight
	err       error
}

// An engine is the model of one kind of cluster.
type engine interface {
	rules() membership.Engine
	// boot starts the engine in a node's process. It returns why the process exits, or "".
	boot(n *node, s *bootstrap.Settings) string
	// shutDown is what the engine does when its process is asked to end.
	shutDown(n *node)
	// settle does all that takes no time, and sets the alarm for what does.
	settle()
	observe(q *quorate.Query) (quorate.View, error)
	apply(step *membership.Step, v *quorate.View) error
	write(n int) bool

	formed() bool
	// members returns the true list, or nil if no cluster has formed.
	members() []membership.Member
	// quorum reports whether the cluster has a leader that can commit, or needs only time to elect one.
	quorum() bool
	// viable reports whether quorum would return if every disk that passes the filter had a process. With unborn set,
	// members that have never run are counted too.
	viable(usable func(*disk) bool, unborn bool) bool
	// lost counts the pieces of acknowledged data that are on no disk.
	lost() int
	// tooSmall reports whether no voter's restart could keep quorum, even in perfect health.
	tooSmall() bool

	// belongs reports whether the node's disk is that of a member, running or not.
	belongs(n *node) bool
	// votes reports whether such a member is, or may be made, a voter without any step.
	votes(n *node) bool
	// serves reports whether the node runs as a member that is up, and leads whether it is the leader.
	serves(n *node) bool
	leads(n *node) bool
	// force makes a cluster of the nodes' disks, with the first as its only voter.
	force(kept []*node)
}

const never = time.Duration(1<<63 - 1)

// New returns a cluster. If the config is malformed the cluster is empty, and [Cluster.Err] says why.
func New(config Config) *Cluster {
	c := &Cluster{config: config, random: rand.New(rand.NewPCG(config.Seed, 1)), alarm: never, window: -1}
	c.store.cluster, c.config.Engine = c, cmp.Or(config.Engine, Etcd)
	switch config.Engine {
	case Zen2:
		c.engine = &zen2{roll: roll{c: c}}
	case AIStore:
		c.engine = &aistore{roll: roll{c: c}}
	case Etcd, "":
		c.engine = newRaft(c)
	default:
		if m := majorityNamed(config.Engine); m != nil {
			c.engine = newPlain(c, *m)
		} else {
			c.engine, c.err = newRaft(c), fmt.Errorf("fake: Config.Engine %q is not etcd, zen2 or aistore, nor a Majority's", config.Engine)
		}
	}
	if config.MaxLearners < 0 {
		c.err = fmt.Errorf("fake: Config.MaxLearners is %d", config.MaxLearners)
	}
	if c.err == nil && len(config.Members) > 0 {
		if err := (membership.Goal{Members: config.Members}).Validate(c.engine.rules()); err != nil {
			c.err = fmt.Errorf("fake: Config.Members: %w", err)
		} else {
			c.config.Log = nil
			c.populate()
			c.recordLost = config.Strict
			c.config.Log = config.Log
		}
	}
	return c
}

// populate founds the cluster of Config.Members.
func (c *Cluster) populate() {
	settings := bootstrap.Settings{Action: bootstrap.Found, Token: c.newID("token-")}
	most := len(c.config.Members)
	if !c.keepsLog() {
		most = cmp.Or(c.engine.rules().MaxFounders, most)
	}
	for _, s := range c.config.Members {
		settings.Peers = append(settings.Peers, bootstrap.Peer{Name: s.Name})
		if cmp.Or(s.Role, membership.Voter) == membership.Voter && len(settings.Founders) < most {
			settings.Founders = append(settings.Founders, s.Name)
		}
	}
	var learners []membership.Slot
	start := func(s membership.Slot, settings bootstrap.Settings) {
		if s.Revision = cmp.Or(s.Revision, c.config.Revision); !slices.Contains(settings.Founders, s.Name) {
			settings.Action = bootstrap.Join
		}
		c.spawn(c.node(s.Name), s, &settings)
	}
	for _, s := range c.config.Members {
		if s.Role == membership.Learner {
			learners = append(learners, s)
		} else {
			start(s, settings)
		}
	}
	c.settle()
	c.Advance(30 * time.Second)
	for _, s := range learners {
		if err := c.addLearner(settings.Founders[0], s.Name, func(settings bootstrap.Settings) { start(s, settings) }); err != nil {
			c.err = fmt.Errorf("fake: Config.Members: adding %s: %w", s.Name, err)
			return
		}
		c.settle()
		c.Advance(time.Second)
	}
	c.Advance(time.Minute - c.now)
	for _, n := range c.nodes {
		if n.proc != nil {
			n.proc.baked = nil // from now on they start through the gate
		}
		if c.config.SelfHosted {
			c.mark(n)
		}
	}
}

// addLearner adds one through that voter, and starts it, in the engine's order.
func (c *Cluster) addLearner(voter, name string, start func(bootstrap.Settings)) error {
	if p, isPlain := c.engine.(*plain); isPlain {
		return p.addLearner(c.find(voter), name, start)
	}
	_, list, err := c.Etcd(voter).AddLearner(PeerURL(name))
	if err == nil {
		start(list.JoinSettings())
	}
	return err
}

const recordKey, recordOwner = "fake", "fake"

// ReconcilerConfig returns the config of a Reconciler for this cluster. Set its Policy, and pass it to [quorate.New].
// Call Step, and [Cluster.Advance] in between: Run would wait on the real clock.
func (c *Cluster) ReconcilerConfig() quorate.Config {
	return quorate.Config{Host: c.Host(), Driver: c.Driver(), Store: c.Store(), Key: recordKey, Owner: recordOwner, SelfHosted: c.config.SelfHosted,
		Now: c.Now, NewToken: func() string { return c.newID("token-") }}
}

// Now returns the virtual time.
func (c *Cluster) Now() time.Time {
	const start = 1767225600 // 2026-01-01
	return time.Unix(start, int64(c.now)).UTC()
}

// Advance lets time pass. Its cost depends on how much happens, not on how long it is.
func (c *Cluster) Advance(d time.Duration) {
	end := c.now + min(max(d, 0), never/2-c.now)
	for c.alarm <= end {
		c.now = c.alarm
		c.settle()
	}
	c.now = end
}

// due reports whether a moment has come, and otherwise sets the alarm for it.
func (c *Cluster) due(at time.Duration) bool {
	if at > c.now {
		c.alarm = min(c.alarm, at)
	}
	return at <= c.now
}

func (c *Cluster) settle() {
	c.alarm = never
	for _, n := range c.nodes {
		c.tend(n)
	}
	c.engine.settle()
}

// Write has a client make n writes, and reports whether they were acknowledged. Those that were must never be lost.
func (c *Cluster) Write(n int) bool { return n > 0 && len(c.alarms) == 0 && c.engine.write(n) }

// Members returns the true list of members, which no controller could be sure of. It is nil until a cluster has formed.
func (c *Cluster) Members() []membership.Member { return c.engine.members() }

// HasQuorum reports whether the cluster can commit a write, or needs only the time for an election.
func (c *Cluster) HasQuorum() bool { return c.engine.quorum() }

// Log adds a line to those that Config.Log gets, with the time in front.
func (c *Cluster) Log(text string) { c.note(text) }

func (c *Cluster) note(parts ...string) {
	if c.config.Log != nil {
		c.config.Log(fmt.Sprintf("%8.2fs  %s", c.now.Seconds(), strings.Join(parts, "")))
	}
}

func (c *Cluster) newID(prefix string) string {
	c.serial++
	return prefix + strconv.Itoa(c.serial)
}
