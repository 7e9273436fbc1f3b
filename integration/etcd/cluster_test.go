package etcd

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/examples/etcd/local"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// example is examples/etcd, which is also an etcd server. It is built without the race detector, which would make
// every server several times dearer.
var example, program string

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // these tests mostly wait; the command line can still say otherwise
	dir, err := os.MkdirTemp("", "quorate-test-")
	if err != nil {
		panic(err)
	}
	example = filepath.Join(dir, "etcd")
	out, err := exec.Command("go", "build", "-o", example, "github.com/quorate-go/quorate/examples/etcd").CombinedOutput()
	code := 1
	if program = os.Getenv("QUORATE_ETCD"); program == "" {
		program = example
	}
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintf(os.Stderr, "building etcd: %v\n%s", err, out)
	}
	os.RemoveAll(dir)
	os.Exit(code)
}

const patience = 4 * time.Minute

type cluster struct {
	t         testing.TB
	host      *local.Host
	driver    *etcd.Driver
	client    clientv3.Config
	adjust    func(*etcd.Config) // if set, changes the config of each new driver
	config    quorate.Config
	writer    *local.Writer
	authority tls.Certificate

	mu      sync.Mutex
	began   time.Time
	history []string
	steps   []string // those that were not refused
	frozen  []string
	last    quorate.Result
}

func goal(names ...string) membership.Goal {
	return membership.Goal{Members: membership.Named(names...), Revision: "v1"}
}

// newCluster returns a host with nothing on it.
func newCluster(t testing.TB, options ...func(*cluster)) *cluster {
	gate := quorate.Gate{Store: new(statemachine.MemoryStore), Key: "test", Owner: "owner"}
	c := &cluster{t: t, began: time.Now(), client: clientv3.Config{Logger: zap.NewNop()}}
	c.host = &local.Host{Dir: t.TempDir(), Gate: gate, Program: program, Flags: []string{"--unsafe-no-fsync", "--log-level=warn"}}
	for _, option := range options {
		option(c)
	}
	c.config = quorate.Config{Host: c.host, Store: gate.Store, Key: gate.Key, Owner: gate.Owner, OnResult: c.record,
		Policy: membership.Policy{StableFor: 200 * time.Millisecond}}
	t.Cleanup(func() {
		c.host.Close()
		if t.Failed() {
			t.Log("\n" + strings.Join(c.history, "\n"))
		}
	})
	c.connect()
	return c
}

// connect makes a new driver from c.client.
func (c *cluster) connect() {
	config := etcd.Config{PeerURL: c.host.PeerURL, ClientURL: c.host.ClientURL, Client: c.client}
	if c.adjust != nil {
		c.adjust(&config)
	}
	driver, err := etcd.New(config)
	c.must(err)
	c.t.Cleanup(func() { driver.Close() })
	c.driver, c.config.Driver = driver, driver
}

// found returns a running cluster with a client that writes to it. When the test ends, no write may have been lost.
func found(t testing.TB, names ...string) *cluster {
	c := newCluster(t)
	c.reach(goal(names...))
	c.write()
	return c
}

func (c *cluster) write() {
	c.steps = nil
	c.writer = local.NewWriter(c.host, c.client, 50*time.Millisecond)
	c.t.Cleanup(func() {
		defer c.writer.Close()
		if !c.t.Failed() {
			c.readBack()
		}
	})
	c.writesGoOn()
}

func (c *cluster) readBack() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if report, err := c.writer.Finish(ctx); err != nil || report.Lost > 0 || report.Acknowledged == 0 {
		c.t.Errorf("writes: %+v, %v", report, err)
	}
}

func (c *cluster) writesGoOn() {
	c.t.Helper()
	before := c.writer.Progress().Acknowledged
	c.eventually("a write is acknowledged", func() bool { return c.writer.Progress().Acknowledged > before+2 })
}

func (c *cluster) eventually(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) record(r quorate.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := r.Decision
	line := fmt.Sprintf("%s %s %s %s: %s %v", d.Verdict, d.Step, r.Outcome, d.Reason, d.Message, r.Cause)
	if n := len(c.history); n == 0 || !strings.HasSuffix(c.history[n-1], line) {
		c.history = append(c.history, fmt.Sprintf("%6.1fs %s", time.Since(c.began).Seconds(), line))
	}
	if c.last = r; d.Verdict == membership.Act && r.Outcome != quorate.OutcomeRefused {
		c.steps = append(c.steps, d.Step.String())
	}
}

func (c *cluster) reconciler(changes ...func(*quorate.Config)) *quorate.Reconciler {
	config := c.config
	for _, change := range changes {
		change(&config)
	}
	r, err := quorate.New(config)
	c.must(err)
	return r
}

// until steps a new Reconciler until a result passes.
func (c *cluster) until(g membership.Goal, passes func(quorate.Result) bool, changes ...func(*quorate.Config)) quorate.Result {
	c.t.Helper()
	r := c.reconciler(changes...)
	for deadline := time.Now().Add(patience); ; {
		result, err := r.Step(c.t.Context(), g)
		c.must(err)
		if passes(result) {
			return result
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up at %+v", result.Decision)
		}
		time.Sleep(min(result.Decision.RetryAfter, time.Second))
	}
}

func (c *cluster) reach(g membership.Goal, changes ...func(*quorate.Config)) quorate.Result {
	c.t.Helper()
	result := c.until(g, func(r quorate.Result) bool {
		return r.Decision.Verdict == membership.Done || r.Decision.Verdict == membership.Blocked
	}, changes...)
	if result.Decision.Verdict != membership.Done || !result.Ready {
		c.t.Fatalf("ended at %+v", result.Decision)
	}
	var want []string
	for _, s := range g.Members {
		want = append(want, s.Name)
	}
	if slices.Sort(want); !slices.Equal(c.voters(), want) || !slices.Equal(c.host.Running(), want) {
		c.t.Fatalf("done with voters %v and processes %v, want %v", c.voters(), c.host.Running(), want)
	}
	return result
}

func reason(want membership.Reason) func(quorate.Result) bool {
	return func(r quorate.Result) bool { return r.Decision.Reason == want }
}

func took(step string) func(quorate.Result) bool {
	return func(r quorate.Result) bool {
		return r.Decision.Step.String() == step && r.Outcome == quorate.OutcomeApplied
	}
}

// staysPut steps a few times, and fails if anything is done.
func (c *cluster) staysPut(g membership.Goal, times int) quorate.Result {
	c.t.Helper()
	return c.until(g, func(r quorate.Result) bool {
		if r.Decision.Verdict == membership.Act {
			c.t.Fatalf("took the step %s", r.Decision.Step)
		}
		times--
		return times == 0
	})
}

func (c *cluster) dial(name string) *clientv3.Client {
	config := c.client
	config.Endpoints = []string{c.host.ClientURL(name)}
	client, err := clientv3.New(config)
	c.must(err)
	return client
}

// list asks etcd itself for its members, without the driver.
func (c *cluster) list() (list *clientv3.MemberListResponse) {
	c.t.Helper()
	c.eventually("a member lists the members", func() bool {
		for _, name := range c.live() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			config := c.client
			config.Endpoints, config.Context = []string{c.host.ClientURL(name)}, ctx
			client, err := clientv3.New(config)
			if err == nil {
				if _, err = client.Get(ctx, "any"); err == nil {
					list, err = client.MemberList(ctx)
				}
				client.Close()
			}
			if cancel(); err == nil {
				return true
			}
		}
		return false
	})
	return list
}

func (c *cluster) live() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(c.host.Running(), func(name string) bool { return slices.Contains(c.frozen, name) })
}

func (c *cluster) voters() (names []string) {
	for _, m := range c.list().Members {
		if !m.IsLearner {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (c *cluster) id(name string) string {
	for _, m := range c.list().Members {
		if strings.Contains(c.host.PeerURL(name), m.PeerURLs[0]) {
			return strconv.FormatUint(m.ID, 16)
		}
	}
	return ""
}

// margin is worked out from etcd's list and the live processes, not by the code under test.
func (c *cluster) margin() int {
	voters, live := c.voters(), c.live()
	return len(slices.DeleteFunc(slices.Clone(voters), func(v string) bool { return !slices.Contains(live, v) })) - (len(voters)/2 + 1)
}

// lead makes a member the leader.
func (c *cluster) lead(name string) {
	id, err := strconv.ParseUint(c.id(name), 16, 64)
	c.must(err)
	c.eventually(name+" leads", func() bool {
		return slices.ContainsFunc(c.live(), func(via string) bool {
			client := c.dial(via)
			defer client.Close()
			ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
			defer cancel()
			_, err := client.MoveLeader(ctx, id)
			return err == nil
		})
	})
}

func (c *cluster) freeze(name string) (thaw func()) {
	c.must(c.host.Signal(name, syscall.SIGSTOP))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen = append(c.frozen, name)
	return func() {
		c.must(c.host.Signal(name, syscall.SIGCONT))
		c.mu.Lock()
		defer c.mu.Unlock()
		c.frozen = nil
	}
}

// tookInOrder checks that the steps were taken in this order, with any others between them.
func (c *cluster) tookInOrder(want ...string) {
	c.t.Helper()
	rest := want
	for _, step := range c.steps {
		if len(rest) > 0 && step == rest[0] {
			rest = rest[1:]
		}
	}
	if len(rest) > 0 {
		c.t.Fatalf("took %q, want %q among them", c.steps, want)
	}
}

func (c *cluster) neverTook(prefix string) {
	c.t.Helper()
	if slices.ContainsFunc(c.steps, func(s string) bool { return strings.HasPrefix(s, prefix) }) {
		c.t.Fatalf("took %q, want no %q", c.steps, prefix)
	}
}

func (c *cluster) says(r quorate.Result, verdict membership.Verdict, why membership.Reason, words ...string) {
	c.t.Helper()
	if d := r.Decision; d.Verdict != verdict || d.Reason != why || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(d.Message, w) }) {
		c.t.Fatalf("got %s %s %q, want %s %s with %q", d.Verdict, d.Reason, d.Message, verdict, why, words)
	}
}

// interposed lets a test come between the storing of a step and its applying.
type applier func(ctx context.Context, step membership.Step, apply func(context.Context) error) error

type interposedDriver struct {
	quorate.Driver
	around applier
}

func (d interposedDriver) Apply(ctx context.Context, s membership.Step, v quorate.View) error {
	return d.around(ctx, s, func(ctx context.Context) error { return d.Driver.Apply(ctx, s, v) })
}

type interposedHost struct {
	quorate.Host
	around applier
}

func (h interposedHost) Apply(ctx context.Context, s membership.Step) error {
	return h.around(ctx, s, func(ctx context.Context) error { return h.Host.Apply(ctx, s) })
}

func interpose(around applier) func(*quorate.Config) {
	return func(c *quorate.Config) {
		c.Driver, c.Host = interposedDriver{c.Driver, around}, interposedHost{c.Host, around}
	}
}
