package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// The tests in this file run etcd with its default flags, and so with fsync.

func durable(t *testing.T, names ...string) *cluster {
	c := newCluster(t, func(c *cluster) { c.host.Flags = nil })
	c.reach(goal(names...))
	c.write()
	return c
}

func healsAfter(d time.Duration) func(*quorate.Config) {
	return func(c *quorate.Config) { c.Policy.ReplaceAfter = d }
}

func (c *cluster) instance(name string) quorate.Instance {
	list, err := c.host.Observe(c.t.Context())
	c.must(err)
	return list[slices.IndexFunc(list, func(i quorate.Instance) bool { return i.Name == name })]
}

func (c *cluster) database(name string) string {
	return filepath.Join(c.host.DataDir(name), "member", "snap", "db")
}

func member(r quorate.Result, name string) membership.Member {
	if at := slices.IndexFunc(r.Cluster.Members, func(m membership.Member) bool { return m.Name == name }); at >= 0 {
		return r.Cluster.Members[at]
	}
	return membership.Member{}
}

func warns(kind membership.WarningKind, name string) func(quorate.Result) bool {
	return func(r quorate.Result) bool {
		return slices.ContainsFunc(r.Warnings, func(w membership.Warning) bool { return w.Kind == kind && w.Member == name })
	}
}

func TestRealEtcdReplacesAMemberInACrashLoop(t *testing.T) {
	t.Parallel()
	c := durable(t, abc...)
	c.lead("a")
	c.must(c.host.Kill("c"))
	c.must(os.WriteFile(c.database("c"), make([]byte, 1<<20), 0o600))
	processes := 0
	c.until(goal(abc...), func(r quorate.Result) bool {
		if took("remove c")(r) {
			return true
		}
		// This is the supervisor. No two observations see the same process, unless one is still starting.
		if inst := c.instance("c"); inst.State == quorate.Failed {
			processes++
			c.must(c.host.Apply(t.Context(), membership.Step{Op: membership.OpRestart, Member: "c", Process: inst.Process, Revision: "v1"}))
			time.Sleep(time.Second)
		}
		return false
	}, healsAfter(10*time.Second))
	if processes < 2 {
		t.Errorf("c had only %d processes", processes)
	}
	c.reach(goal(abc...))
}

func TestRealEtcdKeepsAMemberThatOnlyTheControllerCannotReach(t *testing.T) {
	t.Parallel()
	for _, hidden := range []string{"follower", "leader"} {
		t.Run(hidden, func(t *testing.T) {
			t.Parallel()
			names := []string{"follower", "leader", "c"}
			c := durable(t, names...)
			c.lead("leader")
			c.client.DialOptions = []grpc.DialOption{grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				if strings.HasSuffix(c.host.ClientURL(hidden), address) {
					return nil, errors.New("the firewall says no")
				}
				return new(net.Dialer).DialContext(ctx, "tcp", address)
			})}
			c.connect()
			c.client.DialOptions = nil
			roll := goal(names...)
			roll.Revision = "v2"
			result := c.until(roll, func(r quorate.Result) bool {
				return r.Decision.Reason == membership.ReasonMemberUnreachable && member(r, hidden).For > 12*time.Second
			}, healsAfter(8*time.Second))
			c.says(result, membership.Wait, membership.ReasonMemberUnreachable, hidden, "the leader hears it")
			if !result.Ready || !warns(membership.WarnUnreachable, hidden)(result) {
				t.Errorf("ready is %v, with the warnings %+v", result.Ready, result.Warnings)
			}
			c.neverTook("remove")
			c.neverTook("restart")
			c.connect()
			c.reach(goal(names...))
		})
	}
}

// A frozen member's connections stay open, and the leader goes on replicating to it.
func TestRealEtcdLeaderDoesNotVouchForAFrozenMember(t *testing.T) {
	t.Parallel()
	c := durable(t, abc...)
	c.lead("a")
	c.freeze("c")
	c.until(goal(abc...), func(r quorate.Result) bool { return member(r, "c").Witness == membership.Unheard })
	c.until(goal(abc...), took("delete c"), healsAfter(5*time.Second))
	c.frozen = nil
	c.reach(goal(abc...))
}

// throttle forwards each connection, at no more than so many bytes a second toward the target.
func throttle(t *testing.T, from, to string, rate int64) {
	listener, err := net.Listen("tcp", strings.TrimPrefix(from, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	t.Cleanup(func() { listener.Close(); wg.Wait() })
	forward := func(in net.Conn) {
		defer in.Close()
		defer context.AfterFunc(t.Context(), func() { in.Close() })()
		out, err := net.Dial("tcp", strings.TrimPrefix(to, "http://"))
		if err != nil {
			return
		}
		defer out.Close()
		wg.Go(func() { _, _ = io.Copy(in, out); in.Close() })
		for err == nil {
			_, err = io.CopyN(out, in, rate/20)
			time.Sleep(time.Second / 20)
		}
	}
	wg.Go(func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			wg.Go(func() { forward(in) })
		}
	})
}

// fill writes 40 MB, in more entries than etcd keeps in its log, so that a newcomer needs a snapshot.
func (c *cluster) fill(name string) {
	const writers, each = 50, 210
	client, value := c.dial(name), strings.Repeat("x", 3300)
	defer client.Close()
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for i := 0; i < each && c.t.Context().Err() == nil; {
				if _, err := client.Put(c.t.Context(), fmt.Sprint("fill/", w, "/", i), value); err == nil {
					i++
				}
			}
		})
	}
	wg.Wait()
}

func TestRealEtcdTakesASnapshotInFlightForProgress(t *testing.T) {
	t.Parallel()
	c := durable(t, "a")
	c.fill("a")
	behind := c.host.PeerURL("behind the throttle")
	c.host.Revisions = map[string][]string{"slow": {"--listen-peer-urls=" + behind}}
	throttle(t, c.host.PeerURL("b"), behind, 1<<20)
	g := goal("a", "b")
	g.Members[1].Revision = "slow"
	var longest time.Duration
	c.until(g, func(r quorate.Result) bool {
		c.neverTook("remove")
		if m := member(r, "b"); m.Snapshot.Sending {
			longest = max(longest, m.Failure.Excused+m.Failure.For)
		}
		return r.Decision.Verdict == membership.Done
	}, func(c *quorate.Config) { c.Policy.JoinTimeout = 20 * time.Second })
	if longest < 25*time.Second {
		t.Errorf("the snapshot was in flight for only %v", longest)
	}
}

func TestRealEtcdNewcomerJoinsAfterItsFirstStartHasFailed(t *testing.T) {
	t.Parallel()
	c := durable(t, "a")
	c.until(goal("a", "b"), took("start b"), interpose(func(ctx context.Context, step membership.Step, apply func(context.Context) error) error {
		if step.Op == membership.OpStart {
			c.must(c.host.Evict("a"))
		}
		return apply(ctx)
	}))
	c.eventually("b has failed", func() bool { return c.instance("b").State == quorate.Failed })
	if disk := c.instance("b").Disk; !disk.NoLog {
		t.Fatalf("the failed start left %+v", disk)
	}
	c.must(c.startsItself("a"))
	id := c.id("b")
	c.must(c.host.Evict("b"))
	c.reach(goal("a", "b"))
	c.startedBy(bootstrap.Join, "b")
	if c.neverTook("remove"); c.id("b") != id {
		t.Errorf("b was added as %s, and is %s", id, c.id("b"))
	}
}

func TestRealEtcdMemberIsRefusedOnAnOldCopy(t *testing.T) {
	t.Parallel()
	c := durable(t, abc...)
	c.lead("a")
	dir, old := c.host.DataDir("c"), filepath.Join(t.TempDir(), "copy")
	c.must(c.host.Evict("c"))
	c.must(os.CopyFS(old, os.DirFS(dir)))
	for range 2 { // at the second start the gate sees a longer log than the copy has
		c.reach(goal(abc...))
		c.writesGoOn()
		c.reach(goal(abc...))
		c.must(c.host.Evict("c"))
	}
	id := c.id("c")
	c.must(errors.Join(os.RemoveAll(dir), os.Rename(old, dir)))
	c.gateSays("c", bootstrap.ReasonOldCopy)
	if c.reach(goal(abc...)); c.id("c") == id {
		t.Errorf("c came back under its old ID %s", id)
	}
}

// alarm raises or clears an alarm for a member, as etcd's own checks do.
func (c *cluster) alarm(action pb.AlarmRequest_AlarmAction, kind pb.AlarmType, id string) {
	number, err := strconv.ParseUint(id, 16, 64)
	c.must(err)
	client := c.dial("b")
	defer client.Close()
	c.eventually("the alarm is set", func() bool {
		_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(c.t.Context(), &pb.AlarmRequest{Action: action, MemberID: number, Alarm: kind})
		return err == nil
	})
}

func TestRealEtcdReportsNoSpaceAndReplacesNobody(t *testing.T) {
	t.Parallel()
	c := durable(t, abc...)
	id := c.id("a")
	c.alarm(pb.AlarmRequest_ACTIVATE, pb.AlarmType_NOSPACE, id)
	c.until(goal(abc...), func(r quorate.Result) bool {
		return r.Decision.Verdict == membership.Done && warns(membership.WarnNoSpace, "a")(r)
	}, healsAfter(time.Minute))
	c.neverTook("")
	c.alarm(pb.AlarmRequest_DEACTIVATE, pb.AlarmType_NOSPACE, id)
	c.until(goal(abc...), func(r quorate.Result) bool { return r.Decision.Verdict == membership.Done && len(r.Warnings) == 0 })
}

func TestRealEtcdDoesNotShrinkOntoACorruptMember(t *testing.T) {
	t.Parallel()
	c := durable(t, abc...)
	c.lead("a")
	id := c.id("a")
	c.alarm(pb.AlarmRequest_ACTIVATE, pb.AlarmType_CORRUPT, id)
	result := c.until(goal("a"), func(r quorate.Result) bool { return r.Decision.Verdict == membership.Blocked })
	c.says(result, membership.Blocked, membership.ReasonMemberCorrupt, id, "Replace")
	c.neverTook("")

	replace := goal(abc...)
	replace.Replace = []string{id}
	c.until(replace, took("delete a"))
	c.alarm(pb.AlarmRequest_DEACTIVATE, pb.AlarmType_CORRUPT, id)
	c.reach(replace)
	c.neverTook("remove b")
	c.neverTook("remove c")
}
