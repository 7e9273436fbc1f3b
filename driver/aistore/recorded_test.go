package aistore_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/aistore"
	"github.com/quorate-go/quorate/membership"
)

type exchange struct {
	ID, Node, Method, Path string
	Body, Reply            json.RawMessage
	Status                 int
}

func recording(t *testing.T) []exchange {
	t.Helper()
	data, err := os.ReadFile("testdata/recorded.jsonl")
	must(t, err)
	var all []exchange
	for line := range bytes.Lines(data) {
		all = append(all, exchange{})
		must(t, json.Unmarshal(line, &all[len(all)-1]))
	}
	return all
}

func recordedMap(t *testing.T, id string) *wireMap {
	t.Helper()
	m := new(wireMap)
	for _, x := range recording(t) {
		if x.ID == id {
			must(t, json.Unmarshal(x.Reply, m))
			return m
		}
	}
	t.Fatalf("%s is not recorded", id)
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a server with a driver, and the query that a Reconciler which knows every node would make.
type rig struct {
	*server
	t      *testing.T
	driver *aistore.Driver
	query  quorate.Query
}

func newRig(t *testing.T, m *wireMap) *rig {
	r := &rig{server: newServer(), t: t}
	t.Cleanup(r.stop)
	if m != nil {
		r.load(m)
		r.query.ClusterID = m.UUID
		for id := range m.all() {
			r.query.Known, r.query.Ask = append(r.query.Known, bootstrap.Peer{Name: id, ID: id}), append(r.query.Ask, id)
		}
	}
	var err error
	r.driver, err = aistore.New(aistore.Config{URL: url, Client: r.client, Timeout: time.Minute})
	must(t, err)
	return r
}

func (r *rig) observe() quorate.View {
	r.t.Helper()
	v, err := r.driver.Observe(r.t.Context(), r.query)
	must(r.t, err)
	return v
}

func (r *rig) find(self string, candidates ...string) (aistore.Primary, error) {
	s := aistore.Search{Self: self, Client: r.client, Timeout: time.Minute}
	for _, name := range candidates {
		s.Candidates = append(s.Candidates, url(name))
	}
	return aistore.FindPrimary(r.t.Context(), s)
}

func (r *rig) margin(v quorate.View) int {
	r.t.Helper()
	var c membership.Cluster
	for _, n := range v.Nodes {
		if !n.Dropped {
			c.Members = append(c.Members, n.Member)
		}
	}
	margin, err := membership.Margin(c, membership.Policy{Engine: r.driver.Engine()})
	must(r.t, err)
	return margin
}

// The test server is worth only as much as it is like the real one. Versions may rise by another amount.
func TestAIStoreTestServerRepliesAsRecorded(t *testing.T) {
	r := newRig(t, recordedMap(t, "a19"))
	for _, x := range recording(t) {
		if x.ID[0] != 'a' {
			continue
		}
		req, err := http.NewRequestWithContext(t.Context(), x.Method, url(x.Node)+x.Path, bytes.NewReader(x.Body))
		must(t, err)
		resp, err := r.client.Do(req)
		must(t, err)
		got, err := io.ReadAll(resp.Body)
		must(t, errors.Join(err, resp.Body.Close()))
		if x.ID > "a59" && x.Reply != nil {
			var a, b wireMap
			must(t, errors.Join(json.Unmarshal(got, &a), json.Unmarshal(x.Reply, &b)))
			a.Version = b.Version
			_, text := marshal(&a)
			got = []byte(text)
		}
		if resp.StatusCode != x.Status || x.Status == http.StatusOK && !bytes.Equal(got, x.Reply) {
			t.Errorf("%s: got %d %s\nwant %d %s", x.ID, resp.StatusCode, got, x.Status, x.Reply)
		}
	}
}

func TestAIStoreRecordedElections(t *testing.T) {
	// Only the end of this one was recorded. A node's digest follows from its ID.
	twoAndTwo := recordedMap(t, "e01")
	twoAndTwo.Primary = recordedMap(t, "d01").Primary
	twoAndTwo.put(twoAndTwo.Primary)
	for _, test := range []struct {
		name   string
		before *wireMap
		killed []string
		margin int // before the failure
		votes  string
		after  string // the recorded map
	}{
		{"3 proxies, 1 target", recordedMap(t, "b01"), []string{"proxy-00"}, 1, "2:1", "b12"},
		{"2 proxies, 2 targets", twoAndTwo, []string{"proxy-00"}, 1, "2:1", "e01"},
		{"2 proxies, 1 target", recordedMap(t, "d01"), []string{"proxy-00"}, 0, "1:1", "d01"},
		{"3 proxies, 1 target in maintenance", recordedMap(t, "j02"), []string{"proxy-00"}, 0, "1:1", "j02"},
		{"3 proxies, 1 target, two killed", recordedMap(t, "i01"), []string{"proxy-00", "proxy-01"}, 1, "1:2", "i01"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r, winner := newRig(t, test.before), recordedMap(t, test.after).Primary.ID
			elected := winner != "proxy-00"
			r.running = true // or else the driver would look twice at the target in maintenance
			if got := r.margin(r.observe()); got != test.margin {
				t.Errorf("the margin is %d, want %d", got, test.margin)
			}
			r.kill(test.killed...)
			v, err := r.driver.Observe(t.Context(), r.query)
			if err == nil || v.Authoritative || r.margin(v) >= 0 != elected {
				t.Errorf("with the primary dead the margin is %d (%v), and an election succeeded: %v", r.margin(v), err, elected)
			}
			if p, err := r.find("", "target-00"); !errors.Is(err, aistore.ErrNoPrimary) {
				t.Errorf("a dead primary was found: %+v, %v", p, err)
			}
			if yes, no := r.elect(test.before); fmt.Sprintf("%d:%d", yes, no) != test.votes {
				t.Errorf("the votes are %d:%d, want %s", yes, no, test.votes)
			}
			if p, err := r.find("", "proxy-00", "target-00"); elected != (err == nil) || elected && p.ID != winner {
				t.Errorf("found %+v, %v; the real cluster ended with %s", p, err, winner)
			}
		})
	}
}

func TestAIStoreDeposedPrimary(t *testing.T) {
	r := newRig(t, recordedMap(t, "c08"))
	r.load(recordedMap(t, "c06")) // the voters name proxy-02
	r.daemons["proxy-02"].smap = recordedMap(t, "c07")
	if p, err := r.find("", "proxy-00"); !errors.Is(err, aistore.ErrNoPrimary) || r.observe().Authoritative {
		t.Errorf("the winner does not know that it has won, and we found %+v, %v", p, err)
	}
	r.load(recordedMap(t, "c06"))
	if p, err := r.find("", "proxy-00"); err != nil || p.ID != "proxy-02" || p.ControlURL != "http://proxy-02.test:9080" {
		t.Errorf("asking only the deposed one, we found %+v, %v", p, err)
	}
	if v := r.observe(); !v.Authoritative || !member(v, "proxy-02").Leader || member(v, "proxy-00").Health != membership.Down {
		t.Errorf("got %+v", v)
	}
	r.kill("proxy-01", "proxy-02", "target-00") // out of our reach, that is
	if p, err := r.find("", "proxy-00"); !errors.Is(err, aistore.ErrNoPrimary) || r.observe().Authoritative {
		t.Errorf("with only the deposed one in reach, we found %+v, %v", p, err)
	}
}

func member(v quorate.View, id string) membership.Member {
	for _, n := range v.Nodes {
		if n.Member.ID == id {
			return n.Member
		}
	}
	return membership.Member{}
}
