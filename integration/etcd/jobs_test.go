package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/membership"
)

// Three jobs each defragment one member, as soon as they may, while a controller rolls the cluster.
func TestRealEtcdRollingDefragmentation(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	var holders atomic.Int32
	defragment := func(name string) error {
		r, holder := c.reconciler(), "defrag-"+name
		for {
			var refusal *membership.Refusal
			if _, err := r.Reserve(t.Context(), name, holder, time.Minute); err == nil {
				break
			} else if !errors.As(err, &refusal) || refusal.Verdict != membership.Wait {
				return err
			}
			time.Sleep(50 * time.Millisecond)
		}
		if holders.Add(1) > 1 {
			return errors.New("two jobs hold a member each")
		}
		client := c.dial(name)
		defer client.Close()
		// Whatever is up as the job begins must stay up until it ends. A member that was down may come back.
		others := func() []string {
			return slices.DeleteFunc(c.processes(), func(p string) bool { return strings.HasPrefix(p, name) })
		}
		before := others()
		_, err := client.Defragment(t.Context(), c.host.ClientURL(name))
		time.Sleep(300 * time.Millisecond)
		if after := others(); !slices.Equal(before, after) {
			err = errors.Join(err, fmt.Errorf("while %s was reserved, %v became %v", name, before, after))
		}
		holders.Add(-1)
		return errors.Join(err, r.Release(t.Context(), name, holder))
	}
	var jobs sync.WaitGroup
	errs := make([]error, len(abc))
	for i, name := range abc {
		jobs.Go(func() { errs[i] = defragment(name) })
	}
	defer func() { jobs.Wait(); c.must(errors.Join(errs...)) }()
	next := goal(abc...)
	next.Revision = "v2"
	c.reach(next)
}

// processes returns the name and the process of each member, in order.
func (c *cluster) processes() (all []string) {
	list, _ := c.host.Observe(context.Background())
	for _, inst := range list {
		all = append(all, inst.Name+" "+inst.Process)
	}
	slices.Sort(all)
	return all
}

func TestRealEtcdSleepsAndWakesBeforeItShrinks(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	asleep := goal(abc...)
	asleep.Asleep = true
	if r := c.until(asleep, reason(membership.ReasonAsleep)); r.Decision.Verdict != membership.Done || r.Ready || len(c.host.Running()) > 0 {
		t.Fatalf("%v run, and the result is %+v", c.host.Running(), r)
	}
	c.steps = nil
	c.config.Policy.ReplaceAfter = time.Minute
	c.config.Now = func() time.Time { return time.Now().Add(72 * time.Hour) }
	c.reach(goal("a", "b"))
	c.tookInOrder("start a", "start b", "start c", "remove c")
	c.writesGoOn()
}

func (c *cluster) moved(scheme, revision string) membership.Goal {
	g := goal(abc...)
	g.Revision = revision
	for i, slot := range g.Members {
		g.Members[i].Address = c.host.OtherPeerURL(scheme, slot.Name)
	}
	return g
}

func TestRealEtcdPeersMoveFromHTTPToHTTPS(t *testing.T) {
	t.Parallel()
	c := newCluster(t, func(c *cluster) {
		c.issue("peer", time.Hour)
		c.host.Flags = append(c.host.Flags, c.tlsFlags("--peer-", "peer")...)
	})
	c.reach(goal(abc...))
	c.write()
	c.lead("a")

	c.adjust = func(config *etcd.Config) {
		config.PeerURL = func(name string) string { return c.host.OtherPeerURL("https", name) }
	}
	c.connect()
	if r := c.reach(goal(abc...)); len(r.Warnings) != 3 || r.Warnings[0].Kind != membership.WarnOldAddress {
		t.Fatalf("the warnings are %+v", r.Warnings)
	}
	// Without a new revision nobody listens there.
	c.says(c.until(c.moved("https", "v1"), reason(membership.ReasonStepRefused)), membership.Wait, membership.ReasonStepRefused, "does not listen")

	if r := c.reach(c.moved("https", "v2")); len(r.Warnings) > 0 {
		t.Fatalf("the warnings are %+v", r.Warnings)
	}
	c.tookInOrder("restart c", "readdress c", "restart b", "readdress b", "transfer b", "restart a", "readdress a")
	for _, m := range c.list().Members {
		if want := c.host.OtherPeerURL("https", m.Name); !slices.Equal(m.PeerURLs, []string{want}) {
			t.Errorf("%s is listed under %v, want %s", m.Name, m.PeerURLs, want)
		}
	}
	replaced := c.moved("https", "v2")
	replaced.Replace = []string{c.last.Cluster.Members[2].ID}
	c.reach(replaced)
	c.writesGoOn()
}

// It follows the runbook for when the old addresses cannot be had again.
func TestRealEtcdAllAddressesChangeAtOnce(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	c.stopWriting()
	moved := c.moved("http", "v1")
	for _, slot := range moved.Members {
		c.must(c.host.Evict(slot.Name))
	}
	for _, slot := range moved.Members {
		c.must(c.host.Apply(t.Context(), membership.Step{Op: membership.OpStart, Member: slot.Name, Revision: "v1", Address: slot.Address}))
	}
	c.until(moved, func(r quorate.Result) bool {
		return strings.Contains(r.Decision.Message, "all addresses have changed at once")
	})

	asleep := moved
	asleep.Asleep = true
	c.until(asleep, reason(membership.ReasonAsleep))
	moved.Recover = c.approve()
	c.reach(moved)
	c.tookInOrder("rebuild "+moved.Recover.Member, "readdress "+moved.Recover.Member)
}

func TestRealEtcdVotersMoveOutOfACrowdedZone(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	g := membership.Goal{Members: []membership.Slot{{Name: "a", Zone: "1"}, {Name: "b", Zone: "1"}, {Name: "c", Zone: "1"}}, Revision: "v1"}
	if r := c.reach(g); len(r.Warnings) != 1 || r.Warnings[0].Kind != membership.WarnCriticalZone {
		t.Fatalf("the warnings are %+v", r.Warnings)
	}
	c.write()
	c.lead("a")
	g.Members, g.Voters = append(g.Members, membership.Slot{Name: "d", Zone: "2"}, membership.Slot{Name: "e", Zone: "3"}), 3
	if r := c.until(g, reason(membership.ReasonGoalReached)); len(r.Warnings) > 0 || !slices.Equal(c.voters(), []string{"a", "d", "e"}) {
		t.Fatalf("the voters are %v, and the warnings %+v", c.voters(), r.Warnings)
	}
	c.tookInOrder("promote d", "remove c", "promote e", "remove b")
}

func TestRealEtcdIsNotRolledPastAVersion(t *testing.T) {
	t.Parallel()
	c := found(t, abc...)
	var major, minor int
	_, err := fmt.Sscanf(c.last.Cluster.Members[0].Version, "%d.%d", &major, &minor)
	c.must(err)
	next := goal(abc...)
	next.Revision = "v2"
	for by, words := range map[int]string{2: "cannot go straight to", -1: "cannot go back"} {
		next.Version = fmt.Sprintf("%d.%d.0", major, minor+by)
		c.says(c.until(next, reason(membership.ReasonRevisionForbidden)), membership.Blocked, membership.ReasonRevisionForbidden, words)
	}
	c.must(c.host.Evict("c"))
	c.until(next, took("start c"))
	if c.neverTook("restart"); c.last.Decision.Step.Revision != "v1" {
		t.Fatalf("a member that was evicted came back with %+v", c.last.Decision.Step)
	}
	next.Version = fmt.Sprintf("%d.%d.0", major, minor+1)
	c.reach(next)
	c.tookInOrder("restart c")
}

func TestRealEtcdIsLookedAtWithoutBeingTouched(t *testing.T) {
	t.Parallel()
	c := newCluster(t, withTLS)
	c.reach(goal(abc...))
	c.enableAuth("a", "secret")
	c.client.Username, c.client.Password = "root", "secret"
	c.connect()
	c.write()
	c.lead("a")
	c.must(c.reconciler().Forget(t.Context()))
	before := c.processes()

	_, forecast, err := c.reconciler().DryRun(t.Context(), goal("a", "b"))
	if c.must(err); len(forecast.Steps) != 2 || forecast.Steps[0].String() != "remove c" || forecast.End != membership.Done {
		t.Errorf("the forecast is %+v", forecast)
	}
	if _, version, _ := c.config.Store.Load(t.Context(), c.config.Key); version != "" || !slices.Equal(c.processes(), before) || len(c.voters()) != 3 {
		t.Errorf("the dry run has changed something")
	}

	program := filepath.Join(t.TempDir(), "inspect")
	c.must(exec.Command("go", "build", "-o", program, "github.com/quorate-go/quorate/examples/inspect").Run())
	authority, _ := c.certificateFiles("authority")
	cert, key := c.certificateFiles("both")
	inspect := func(flags ...string) (string, error) {
		out, err := exec.Command(program, append([]string{"--endpoints=" + c.host.ClientURL("b"), "--dial-timeout=5s"}, flags...)...).CombinedOutput()
		return string(out), err
	}
	access := []string{"--cacert", authority, "--cert", cert, "--key", key, "--user=root:secret"}
	for cause, flags := range map[string][]string{"unknown authority": nil, "authentication failed": append(access[:6:6], "--user=root:wrong")} {
		if out, err := inspect(flags...); err == nil || !strings.Contains(out, cause) || !strings.Contains(out, c.host.ClientURL("b")) {
			t.Errorf("want %q: %v\n%s", cause, err, out)
		}
	}
	c.must(c.host.Kill("c"))
	out, err := inspect(access...)
	if t.Log("\n" + out); err != nil || !strings.Contains(out, "margin: 0") {
		t.Errorf("%v\n%s", err, out)
	}
	var report struct {
		Members []struct {
			Name, Health    string
			Restart, Remove struct{ Safe bool }
		}
		Warnings []struct{ Member string }
	}
	out, err = inspect(append(access, "-w", "json")...)
	c.must(errors.Join(err, json.Unmarshal([]byte(out), &report)))
	if got, want := fmt.Sprint(report), "{[{a up {false} {false}} {b up {false} {false}} {c down {true} {true}}] [{c}]}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
