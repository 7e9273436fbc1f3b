package fake_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/membership"
)

// A bed is a running cluster, with short ways to say what a test does to it.
type bed struct {
	*fake.Cluster
	t *testing.T
}

func running(t *testing.T, config fake.Config, names ...string) bed {
	t.Helper()
	for _, name := range names {
		slot := membership.Slot{Name: name, Zone: "zone-" + name}
		if strings.HasPrefix(name, "data") {
			slot.Role = membership.DataOnly
		}
		config.Members = append(config.Members, slot)
	}
	config.Log = func(line string) { t.Log(line) }
	b := bed{fake.New(config), t}
	b.is(b.Err(), nil)
	return b
}

func (b bed) is(got, want error) {
	b.t.Helper()
	if !errors.Is(got, want) {
		b.t.Fatalf("got %v, want %v", got, want)
	}
}

func (b bed) holds(ok bool, what string) {
	b.t.Helper()
	if !ok {
		b.t.Fatalf("want: %s; the members are %+v", what, b.Members())
	}
}

func (b bed) broke(want fake.Invariant) {
	b.t.Helper()
	if v := (*fake.Violation)(nil); !errors.As(b.Err(), &v) || v.Invariant != want {
		b.t.Fatalf("got %v, want a violation of %q", b.Err(), want)
	}
}

func (b bed) member(name string) membership.Member {
	for _, m := range b.Members() {
		if m.Name == name {
			return m
		}
	}
	return membership.Member{}
}

func (b bed) leader() string {
	for _, m := range b.Members() {
		if m.Leader {
			return m.Name
		}
	}
	return ""
}

func (b bed) id(name string) uint64 {
	b.t.Helper()
	status, err := b.Etcd(name).Status()
	b.is(err, nil)
	return status.MemberID
}

// etcd returns a cluster that its first name leads.
func etcd(t *testing.T, names ...string) bed {
	t.Helper()
	b := running(t, fake.Config{}, names...)
	b.is(b.Etcd(b.leader()).MoveLeader(b.id(names[0])), nil)
	return b
}

func (b bed) add(name string, want error) fake.EtcdList {
	b.t.Helper()
	_, list, err := b.Etcd("a").AddLearner(fake.PeerURL(name))
	b.is(err, want)
	return list
}

func (b bed) start(name string, settings bootstrap.Settings) {
	b.t.Helper()
	b.is(b.Host().Start(b.t.Context(), membership.Slot{Name: name}, settings), nil)
	b.Advance(time.Second)
}

func failure(_ fake.EtcdList, err error) error { return err }

func TestAddNeedsFiveSecondsOfConnection(t *testing.T) {
	b := etcd(t, "a", "b", "c")
	b.Restart("c")
	b.add("d", fake.ErrUnhealthy)
	b.start("c", bootstrap.Settings{})
	b.add("d", fake.ErrUnhealthy)
	b.Advance(5 * time.Second)
	b.add("d", nil)
	b.add("e", fake.ErrTooManyLearners)
}

func TestIDsCollideWithinOneSecond(t *testing.T) {
	b := etcd(t, "a")
	m, _, err := b.Etcd("a").AddLearner(fake.PeerURL("b"))
	b.is(err, nil)
	b.add("b", fake.ErrMemberExist)
	b.is(failure(b.Etcd("a").Remove(m.ID)), nil)
	b.add("b", fake.ErrMemberNotFound)
	b.Advance(time.Second)
	b.add("b", nil)
	b.Advance(time.Second)
	b.add("b", fake.ErrPeerURLExist)
}

func TestFrozenPeerCountsAsConnected(t *testing.T) {
	b := etcd(t, "a", "b", "c")
	victim := b.id("b")
	b.Crash("c")
	b.is(failure(b.Etcd("a").Remove(victim)), fake.ErrUnhealthy)
	b.is(b.Err(), nil)

	b = etcd(t, "a", "b", "c")
	b.Freeze("c")
	b.is(failure(b.Etcd("a").Remove(victim)), nil)
	b.broke(fake.KeepQuorum)
	b.Heal()
	b.Advance(2 * time.Second)
	b.holds(b.Write(1), "the thaw brings quorum back")
}

func TestPromotionLooksAtTheLogAndNotAtLife(t *testing.T) {
	for writes, want := range map[int]error{15: nil, 25: fake.ErrMemberLearnerNotReady} {
		b := etcd(t, "a")
		b.Write(200)
		b.start("b", b.add("b", nil).JoinSettings())
		learner := b.id("b")
		b.Crash("b")
		b.Write(writes)
		b.is(failure(b.Etcd("a").Promote(learner)), want)
		b.holds(b.HasQuorum() == (want != nil), "a dead voter of two costs quorum")
	}
}

func TestChangeWithoutQuorumCommitsLater(t *testing.T) {
	b := etcd(t, "a", "b")
	dead := b.id("b")
	b.Crash("b")
	b.is(failure(b.Etcd("a").Remove(dead)), fake.ErrHang)
	b.Advance(time.Minute)
	b.is(failure(b.Etcd("a").List(fake.Linearizable)), fake.ErrHang)
	list, err := b.Etcd("a").List(fake.Serializable)
	b.holds(err == nil && len(list.Members) == 2, "the local list is as it was")
	b.Recover("b")
	b.start("b", bootstrap.Settings{})
	b.holds(len(b.Members()) == 1 && b.Write(1), "the removal has committed")
}

func TestCutOffLeaderGoesOnNamingItself(t *testing.T) {
	b := etcd(t, "a", "b", "c")
	b.Partition("a")
	b.Advance(1200 * time.Millisecond)
	status, _ := b.Etcd("a").Status()
	b.holds(status.Leader == status.MemberID && b.leader() != "a" && b.leader() != "", "two members say that they lead")
	b.is(b.Etcd("a").Put("key", "lost"), fake.ErrHang)
	b.Advance(time.Second)
	status, _ = b.Etcd("a").Status()
	b.holds(status.Leader == 0, "it has stepped down")
	b.Heal()
	_, found, err := b.Etcd("a").Get("key", fake.Linearizable)
	b.holds(err == nil && !found && b.Err() == nil, "the write that hung is discarded")
}

func TestSlowJoinerServesNobody(t *testing.T) {
	b := etcd(t, "a")
	b.Slow("b", time.Minute)
	b.start("b", b.add("b", nil).JoinSettings())
	_, err := b.Etcd("b").Status()
	b.is(err, fake.ErrHang)
	b.Advance(time.Minute)
	b.holds(b.member("b").Health == membership.Up, "it has caught up")
	b.is(failure(b.Etcd("b").List(fake.Serializable)), fake.ErrNotSupportedForLearner)
}

func TestFoundingSettingsWorkAgain(t *testing.T) {
	b := running(t, fake.Config{SelfStarting: true})
	for _, name := range []string{"a", "b", "c"} {
		b.start(name, bootstrap.Settings{Action: bootstrap.Found, Founders: []string{"a", "b", "c"}, Token: "baked"})
	}
	b.holds(b.Write(1), "the cluster has formed")
	b.Wipe("a")
	b.Advance(2 * time.Second)
	b.holds(strings.Contains(b.member("a").Detail, "already been bootstrapped"), "a peer that answers stops it")
	b.Crash("c")
	b.Wipe("b")
	b.Advance(time.Minute)
	b.broke(fake.OneCluster)
}

func TestWipedVoterUnderItsOldIDLosesWrites(t *testing.T) {
	b := etcd(t, "a", "b", "c")
	list, _ := b.Etcd("a").List(fake.Linearizable)
	b.Partition("c")
	b.is(b.Etcd("a").Put("key", "value"), nil)
	b.Crash("a")
	b.Wipe("b")
	b.Recover("c")
	b.start("b", list.JoinSettings())
	b.Advance(5 * time.Second)
	b.broke(fake.KeepWrites)
}
