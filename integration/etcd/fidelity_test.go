package etcd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/etcdfront"
	"github.com/quorate-go/quorate/membership"
)

// A side is the fake or real etcd, as a script of calls sees it.
type side struct {
	client             func(name string) *clientv3.Client
	peerURL, clientURL func(name string) string
	ids                map[string]uint64
}

// call makes one call, such as "a remove c", and describes its outcome without IDs, URLs or indexes.
func (s *side) call(ctx context.Context, words []string) string {
	client, op, arg := s.client(words[0]), words[1], words[len(words)-1]
	id, known := s.ids[words[min(2, len(words)-1)]]
	if !known {
		id = 12345
	}
	name := func(id uint64) string {
		for name, known := range s.ids {
			if known == id {
				return name
			}
		}
		return "nobody"
	}
	var options []clientv3.OpOption
	if arg == "local" {
		options = append(options, clientv3.WithSerializable())
	}
	var err error
	switch op {
	case "status":
		var resp *clientv3.StatusResponse
		if resp, err = client.Status(ctx, s.clientURL(words[0])); err == nil {
			return fmt.Sprint(name(resp.Header.MemberId), " follows ", name(resp.Leader), " learner ", resp.IsLearner, resp.Errors)
		}
	case "list":
		var resp *clientv3.MemberListResponse
		if resp, err = client.MemberList(ctx, options...); err == nil {
			var list []string
			for _, m := range resp.Members {
				list = append(list, fmt.Sprintf("%s:%q,learner=%v,started=%v", name(m.ID), m.Name, m.IsLearner, len(m.ClientURLs) > 0))
			}
			slices.Sort(list)
			return strings.Join(list, " ")
		}
	case "get":
		var resp *clientv3.GetResponse
		if resp, err = client.Get(ctx, "key", options...); err == nil {
			return fmt.Sprint("found ", resp.Count)
		}
	case "put":
		_, err = client.Put(ctx, "key", "value")
	case "alarms":
		_, err = client.AlarmList(ctx)
	case "add-voter", "add-learner":
		add := map[string]func(context.Context, []string) (*clientv3.MemberAddResponse, error){"add-voter": client.MemberAdd, "add-learner": client.MemberAddAsLearner}[op]
		var resp *clientv3.MemberAddResponse
		if resp, err = add(ctx, []string{s.peerURL(arg)}); err == nil {
			s.ids[arg] = resp.Member.ID
		}
	case "remove":
		_, err = client.MemberRemove(ctx, id)
	case "promote":
		_, err = client.MemberPromote(ctx, id)
	case "update":
		_, err = client.MemberUpdate(ctx, id, []string{s.peerURL(arg)})
	case "transfer":
		_, err = client.MoveLeader(ctx, id)
	default:
		panic("no such call: " + op)
	}
	switch {
	case err == nil:
		return "ok"
	case ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded):
		return "hangs"
	}
	return fmt.Sprintf("%T %v", err, err)
}

func (s *side) learnIDs(c *cluster, via string) bootstrap.Settings {
	list, err := s.client(via).MemberList(c.t.Context())
	c.must(err)
	settings := bootstrap.Settings{Action: bootstrap.Join}
	for _, m := range list.Members {
		peer := bootstrap.Peer{Name: m.Name, Address: m.PeerURLs[0]}
		if m.Name != "" {
			s.ids[m.Name] = m.ID
		}
		for name, id := range s.ids {
			if id == m.ID {
				peer.Name = name
			}
		}
		settings.Peers = append(settings.Peers, peer)
	}
	return settings
}

// twins are a fake and a real cluster that the same things happen to.
type twins struct {
	*cluster
	fake       *fake.Cluster
	ours, real side
	undo       map[string]func()
}

func newTwins(t *testing.T, names []string) *twins {
	w := &twins{cluster: newCluster(t), fake: fake.New(fake.Config{Members: membership.Named(names...)}), undo: map[string]func(){}}
	w.reach(goal(names...))
	w.lead(names[0])
	front, clients := etcdfront.New(w.fake), map[string]*clientv3.Client{}
	w.ours = side{func(name string) *clientv3.Client { return front.Client(fake.ClientURL(name)) }, fake.PeerURL, fake.ClientURL, map[string]uint64{}}
	w.real = side{func(name string) *clientv3.Client {
		if clients[name] == nil {
			client := w.dial(name)
			t.Cleanup(func() { client.Close() })
			clients[name] = client
		}
		clients[name].ActiveConnection().ResetConnectBackoff()
		return clients[name]
	}, w.host.PeerURL, w.host.ClientURL, map[string]uint64{}}
	w.ours.learnIDs(w.cluster, names[0])
	w.real.learnIDs(w.cluster, names[0])
	for _, via := range names {
		_ = w.fake.Etcd(via).MoveLeader(w.ours.ids[names[0]]) // only the leader takes it
	}
	w.wait(6 * time.Second)
	return w
}

func (w *twins) wait(d time.Duration) {
	w.fake.Advance(d)
	time.Sleep(d)
}

// happen does to both what is not a call. It reports whether the words were that.
func (w *twins) happen(words []string) bool {
	name := words[1]
	switch words[0] {
	case "wait":
		d, err := time.ParseDuration(name)
		w.must(err)
		w.wait(d)
	case "kill":
		if w.fake.Crash(name); w.undo[name] != nil {
			w.undo[name]()
		} else {
			w.must(w.host.Evict(name))
		}
	case "restart":
		w.fake.Recover(name)
		w.must(w.fake.Host().Start(w.t.Context(), membership.Slot{Name: name}, bootstrap.Settings{}))
		w.must(w.startsItself(name))
	case "freeze":
		w.fake.Freeze(name)
		w.undo[name] = w.freeze(name)
	case "join":
		settings := w.ours.learnIDs(w.cluster, words[2])
		w.must(w.fake.Host().Start(w.t.Context(), membership.Slot{Name: name}, settings))
		settings = w.real.learnIDs(w.cluster, words[2])
		settings.Name = name
		initial, err := etcd.NewInitial(settings, etcd.Config{PeerURL: w.host.PeerURL})
		w.must(err)
		w.undo[name], err = w.host.Bypass(initial)
		w.must(err)
		w.t.Cleanup(w.undo[name])
	case "await":
		w.fake.Advance(10 * time.Second)
		w.awaitRead(name, words[2:]...)
	default:
		return false
	}
	return true
}

func (w *twins) awaitRead(name string, options ...string) {
	w.eventually(name+" serves", func() bool {
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Second)
		defer cancel()
		return strings.HasPrefix(w.real.call(ctx, append([]string{name, "get"}, options...)), "found")
	})
}

// catchUp lets a change reach every real voter that it has reached on the fake, where that takes no time. Until then a
// real one ignores a transfer of the lead, and one that was promoted still answers as a learner.
func (w *twins) catchUp() {
	for name := range w.ours.ids {
		if strings.HasPrefix(w.ours.call(w.t.Context(), []string{name, "get"}), "found") {
			w.awaitRead(name) // the member has applied the change
			w.awaitRead(name) // and has told its raft so
		}
	}
}

// The calls of "survey NAME". None changes the membership, in any state that the scripts survey.
var survey = []string{"status", "list", "list local", "get", "get local", "put", "alarms", "promote nobody", "remove nobody", "transfer nobody"}

// expand spells out each survey, and "repeat N", which stands for N times the rest of the script.
func expand(script string) (lines [][]string) {
	rest := script
	for line := range strings.Lines(script) {
		rest = rest[len(line):]
		switch words := strings.Fields(strings.Split(line, "#")[0]); {
		case len(words) > 0 && words[0] == "repeat":
			times, err := strconv.Atoi(words[1])
			if err != nil {
				panic(err)
			}
			return append(lines, slices.Repeat(expand(rest), times)...)
		case len(words) > 0 && words[0] == "survey":
			for _, name := range words[1:] {
				for _, call := range survey {
					lines = append(lines, strings.Fields(name+" "+call))
				}
			}
		case len(words) > 0:
			lines = append(lines, words)
		}
	}
	return lines
}

func TestFidelity(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/fidelity.txt")
	if err != nil {
		t.Fatal(err)
	}
	calls := 0
	for script := range strings.SplitSeq(string(text), "\n\n") {
		title, _, _ := strings.Cut(script, "\n")
		lines := expand(script)
		for _, words := range lines {
			if len(words[0]) == 1 {
				calls++
			}
		}
		if len(lines) == 0 {
			continue
		}
		t.Run(strings.TrimPrefix(title, "# "), func(t *testing.T) {
			t.Parallel()
			w := newTwins(t, lines[0][1:])
			for _, words := range lines[1:] {
				if w.happen(words) {
					continue
				}
				// A call that should answer gets long enough on any machine, and one that should hang only a moment.
				ours, limit := w.ours.call(t.Context(), words), 20*time.Second
				if ours == "hangs" {
					limit = 400 * time.Millisecond
				}
				ctx, cancel := context.WithTimeout(t.Context(), limit)
				actual := w.real.call(ctx, words)
				if cancel(); ours != actual {
					t.Fatalf("%s\nthe fake: %s\netcd:     %s", strings.Join(words, " "), ours, actual)
				}
				t.Logf("%s: %s", strings.Join(words, " "), actual)
				if actual == "ok" {
					w.catchUp()
				}
			}
		})
	}
	if t.Log(calls, "calls"); calls < 200 {
		t.Error("that is too few")
	}
}
