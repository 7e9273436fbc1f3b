package etcd

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/membership"
)

// Each benchmark has two sides: ours, which is Reconciler.Run with no stabilisation delay, and bare, which is the
// shortest sequence of clientv3 calls, each repeated until etcd takes it. Both start from the same cluster with
// their connections open, and a race ends when every member votes and has served a linearizable read.

type bench struct {
	*cluster
	b      *testing.B
	client *clientv3.Client
	run    func(membership.Goal)
}

// newBench returns a settled cluster, in which c leads if there are several members.
func newBench(b *testing.B, names []string) bench {
	c := newCluster(b)
	c.config.Policy, c.config.OnResult = membership.Policy{}, nil
	c.reach(goal(names...))
	if len(names) > 1 {
		c.lead("c")
		time.Sleep(6 * time.Second) // until then etcd refuses changes
	}
	client, r := c.dial("a"), c.reconciler()
	_, err := client.MemberList(b.Context())
	c.must(err)
	return bench{c, b, client, func(g membership.Goal) { runToDone(c, r, g) }}
}

func (x bench) close() {
	x.client.Close()
	x.host.Close()
}

func benchSides(b *testing.B, names []string, ours, bare func(bench)) {
	for _, side := range []struct {
		name string
		do   func(bench)
	}{{"ours", ours}, {"bare", bare}} {
		b.Run(side.name, func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				x := newBench(b, names)
				side.do(x)
				b.StopTimer()
				x.close()
			}
		})
	}
}

func runToDone(c *cluster, r *quorate.Reconciler, g membership.Goal) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if result, err := r.Run(ctx, g); err != nil || result.Decision.Verdict != membership.Done {
		c.t.Fatal(result.Decision, err)
	}
}

func (x bench) insist(call func(context.Context) error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		err := call(ctx)
		if cancel(); err == nil {
			return
		}
		if time.Now().After(deadline) {
			x.b.Fatal(err)
		}
	}
}

func (x bench) join(name string) (kill func()) {
	var added *clientv3.MemberAddResponse
	x.insist(func(ctx context.Context) (err error) {
		added, err = x.client.MemberAddAsLearner(ctx, []string{x.host.PeerURL(name)})
		return err
	})
	settings := bootstrap.Settings{Action: bootstrap.Join, Name: name, Peers: []bootstrap.Peer{{Name: name}}}
	for _, m := range added.Members {
		if m.ID != added.Member.ID {
			settings.Peers = append(settings.Peers, bootstrap.Peer{Name: m.Name, Address: m.PeerURLs[0]})
		}
	}
	initial, err := etcd.NewInitial(settings, etcd.Config{PeerURL: x.host.PeerURL})
	x.must(err)
	kill, err = x.host.Bypass(initial)
	x.must(err)
	x.b.Cleanup(kill)
	x.insist(func(ctx context.Context) error { _, err := x.client.MemberPromote(ctx, added.Member.ID); return err })
	return kill
}

func (x bench) allServe(names ...string) {
	var probes sync.WaitGroup
	for _, name := range names {
		probes.Go(func() { x.insist(func(ctx context.Context) error { return x.driver.Ready(ctx, name) }) })
	}
	probes.Wait()
}

func (x bench) remover(name string) func() {
	list, err := x.client.MemberList(x.b.Context())
	x.must(err)
	id := list.Members[slices.IndexFunc(list.Members, func(m *pb.Member) bool { return m.Name == name })].ID
	return func() {
		x.insist(func(ctx context.Context) error { _, err := x.client.MemberRemove(ctx, id); return err })
	}
}

func BenchmarkGrow(b *testing.B) {
	benchSides(b, abc[:1], func(x bench) {
		x.b.StartTimer()
		x.run(goal(abc...))
	}, func(x bench) {
		x.b.StartTimer()
		x.join("b")
		x.join("c")
		x.allServe(abc...)
	})
}

// A replacer kills the member b, and returns the timed part: replacing it.
type replacer func() (replace func())

// One replacement differs from the next by a fifth, and the machine's speed drifts by as much. So the sides take turns, each on a
// cluster of its own, and report their medians. There are not many more turns, because etcd often takes 7 s to start a newcomer that
// has a longer log to replay.
func BenchmarkReplace(b *testing.B) {
	const turns = 13
	ours, bare := newBench(b, abc), newBench(b, abc)
	defer ours.close()
	defer bare.close()
	sides := []struct {
		name  string
		kill  replacer
		times []time.Duration
	}{{name: "ours", kill: ours.replacerByReconciler()}, {name: "bare", kill: bare.replacerByHand()}}
	for range turns {
		for i := range sides {
			// A side's turns must be a second apart, since etcd derives a member's ID from the second in which it is added.
			time.Sleep(250 * time.Millisecond)
			replace := sides[i].kill()
			time.Sleep(300 * time.Millisecond) // a few heartbeats, so that the member is dead, and not dying
			began := time.Now()
			replace()
			sides[i].times = append(sides[i].times, time.Since(began))
		}
	}
	for _, side := range sides {
		slices.Sort(side.times)
		b.Run(side.name, func(b *testing.B) { b.ReportMetric(float64(side.times[turns/2]), "ns/op") })
	}
}

func (x bench) replacerByReconciler() replacer {
	// Each member has served for an hour by the Reconciler's clock, which would back off from a name that keeps failing.
	var skipped time.Duration
	r := x.reconciler(func(c *quorate.Config) { c.Now = func() time.Time { return time.Now().Add(skipped) } })
	return func() func() {
		g := goal(abc...)
		skipped += time.Hour
		runToDone(x.cluster, r, g)
		g.Replace = []string{x.id("b")}
		x.must(x.host.Kill("b"))
		return func() { runToDone(x.cluster, r, g) }
	}
}

func (x bench) replacerByHand() replacer {
	kill := func() { x.must(x.host.Kill("b")) }
	return func() func() {
		x.allServe(abc...)
		remove := x.remover("b")
		kill()
		return func() {
			remove()
			x.must(x.host.Wipe("b"))
			kill = x.join("b")
			x.allServe(abc...)
		}
	}
}

// stall reports the longest time without an acknowledgement, while a write is sent every 5 ms whatever became of the last.
func (x bench) stall(during func()) {
	var (
		wg      sync.WaitGroup
		mu      sync.Mutex
		last    = time.Now()
		longest time.Duration
	)
	ctx, stop := context.WithCancel(context.Background())
	wg.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			wg.Go(func() {
				if _, err := x.client.Put(ctx, "key", "value"); err == nil {
					mu.Lock()
					defer mu.Unlock()
					longest, last = max(longest, time.Since(last)), time.Now()
				}
			})
		}
	})
	time.Sleep(200 * time.Millisecond)
	during()
	time.Sleep(4 * time.Second)
	stop()
	wg.Wait()
	x.b.ReportMetric(float64(max(longest, time.Since(last))), "ns/op")
}

func BenchmarkLeaderRemovalStall(b *testing.B) {
	benchSides(b, abc, func(x bench) { x.stall(func() { x.run(goal("a", "b")) }) }, func(x bench) { x.stall(x.remover("c")) })
}
