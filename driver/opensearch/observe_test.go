package opensearch_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/opensearch"
	"github.com/quorate-go/quorate/internal/httpcall/httpcalltest"
	"github.com/quorate-go/quorate/membership"
)

func TestObserve(t *testing.T) {
	const a, b, c = "A voter up votes leads holds; ", "B voter up votes holds; ", "C voter up votes holds"
	const stale = "A voter lagging votes leads holds; B voter lagging votes holds; C voter lagging votes holds; stale"
	for _, test := range []struct {
		name  string
		setup func(r *rig)
		want  string
	}{
		{"healthy", func(*rig) {}, a + b + c},
		{"a dead voter keeps its vote", func(r *rig) { r.kill("c") }, a + b + "C down votes dropped"},
		{"a dead voter that nobody knows", func(r *rig) { r.kill("c"); r.query.Known = r.query.Known[:2] }, a + b + "C voter down votes holds dropped"},
		{"a dead node without a vote", func(r *rig) { r.know("d", "D") }, a + b + c + "; D down dropped"},
		{"a silent node that is still listed", func(r *rig) { r.nodes["c"].down = true }, a + b + "C down votes"},
		{"a manager whose followers are silent", func(r *rig) { r.nodes["b"].down, r.nodes["c"].down = true, true },
			"A voter lagging votes leads holds; B unknown votes; C unknown votes; stale"},
		{"a spare is no part of the majority", func(r *rig) { r.config = []string{"C"}; r.nodes["c"].down = true },
			"A voter lagging leads holds; B voter lagging holds; C unknown votes; stale"},
		{"a follower that has lost the manager", func(r *rig) { r.nodes["c"].lost = true }, a + b + "C voter lagging votes holds"},
		{"followers in an earlier term", func(r *rig) { r.nodes["b"].term, r.nodes["c"].term = 1, 1 }, stale},
		{"a state that is not yet read from disk", func(r *rig) { r.blocks = `{"global":{"1":{}}}` }, stale},
		{"a manager under a name that we were not given", func(r *rig) { r.query.Known, r.query.Ask = r.query.Known[1:], r.query.Ask[1:] }, a + b + c},
		{"a founder that has yet to join", func(r *rig) {
			r.kill("c")
			r.config[2], r.query.Known[2].ID = "{bootstrap-placeholder}-c", ""
		}, a + b + "{bootstrap-placeholder}-c voter down votes dropped"},
		{"a founder that has joined, and whose placeholder still votes", func(r *rig) {
			r.config[2], r.query.Known[2].ID = "{bootstrap-placeholder}-c", "{bootstrap-placeholder}-c"
		}, a + b + "C voter lagging votes holds"},
		{"a founder that has joined as a data node", func(r *rig) {
			r.add("c", `"data"`)
			r.config[2] = "{bootstrap-placeholder}-c"
		}, a + b + "C data up; {bootstrap-placeholder}-c voter down votes dropped"},
		{"a founder that has joined", func(r *rig) { r.query.Known[2].ID = "{bootstrap-placeholder}-c" }, a + b + c},
		{"an exclusion by name binds to a listed node", func(r *rig) { r.exclusions = []string{`{"node_id":"_absent_","node_name":"c"}`} }, a + b + c + " excluded"},
		{"an exclusion by name misses a dead node", func(r *rig) {
			r.kill("c")
			r.exclusions = []string{`{"node_id":"_absent_","node_name":"c"}`}
		}, a + b + "C down votes dropped; leftovers"},
		{"an exclusion of a predecessor", func(r *rig) { r.exclusions = []string{`{"node_id":"OLD","node_name":"c"}`} }, a + b + c + "; leftovers"},
		{"someone else's drain", func(r *rig) { r.set("persistent", `"c,gone"`) }, a + b + c},
		{"our drain of a member that is gone", func(r *rig) { r.set("persistent", `"c,quorate=OLD=c"`) }, a + b + c + "; leftovers"},
		{"our drain, whose name someone took out", func(r *rig) { r.set("persistent", `"quorate=C=c"`) }, a + b + c},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t)
			test.setup(r)
			if got := describe(r.observe()); got != test.want {
				t.Errorf("\n got %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestIdentities(t *testing.T) {
	r := newRig(t)
	r.nodes["b"].restarted, r.nodes["c"].uuid, r.nodes["c"].term = true, "other", 7
	if v := r.observe(); v.Authoritative || v.ClusterID != "U" || !maps.Equal(v.Identities, map[string]string{"a": "U", "c": "other"}) {
		t.Errorf("got %+v", v)
	}
	r.nodes["a"].restarted, r.nodes["c"].restarted = true, true
	if v := r.observe(); v.ClusterID != "" || len(v.Identities) > 0 || describe(v) != "A voter lagging holds; B voter lagging holds; C voter lagging holds; stale" {
		t.Errorf("_na_ was taken for something: %+v", v)
	}
}

func TestAnUnreachableManagerIsAnErrorWithItsCause(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"a", "b", "c"} {
		r.nodes[name].down = true
		if v, err := r.driver.Observe(t.Context(), r.query); v.Authoritative || !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("with %s down too: %s, %v", name, describe(v), err)
		}
	}
}

func TestABadReplyIsNeverAGuess(t *testing.T) {
	for name, reply := range httpcalltest.BadReplies() {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.set("persistent", `"c,quorate=C=c"`)
			for _, call := range []string{"/_nodes", "/_cluster/state", "/_cluster/settings", "/_cluster/state/version,master_node,blocks,metadata,nodes"} {
				r.broken = map[string]http.HandlerFunc{"a GET " + call: reply}
				if v, err := r.driver.Observe(t.Context(), r.query); err == nil || v.Authoritative || member(v, "C").Drain != membership.NotDraining {
					t.Errorf("from the manager, on %s: %s, %v", call, describe(v), err)
				}
			}
			for _, call := range []string{"/_nodes", "/_cluster/state"} {
				r.broken = map[string]http.HandlerFunc{"b GET " + call: reply}
				if m := member(r.observe(), "B"); m.Health != membership.Unknown || m.Detail == "" {
					t.Errorf("from a follower, on %s: %+v", call, m)
				}
			}
			r.broken, r.routing = map[string]http.HandlerFunc{"a POST": reply}, routing("", "C STARTED")
			if m := member(r.observe(), "C"); m.Drain != membership.Draining {
				t.Errorf("on explain: %+v", m)
			}
		})
	}
}

func TestAPartialListOfShardsIsNotAnEmptyOne(t *testing.T) {
	for _, partial := range []string{"", "null", "{}", `{"unassigned":[]}`, `{"nodes":{}}`, `{"unassigned":[{}],"nodes":{}}`} {
		r := newRig(t)
		r.set("persistent", `"c,quorate=C=c"`)
		r.routing = partial
		if v, err := r.driver.Observe(t.Context(), r.query); err == nil || v.Authoritative {
			t.Errorf("%q: %s, %v", partial, describe(v), err)
		}
	}
}

func TestACallThatHangsIsCutOff(t *testing.T) {
	r := newRig(t)
	frozen := &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	})}
	d, err := opensearch.New(opensearch.Config{URL: url, Client: frozen, Timeout: time.Millisecond})
	r.must(err)
	if v, err := d.Observe(t.Context(), r.query); v.Authoritative || err == nil || !strings.Contains(err.Error(), "deadline exceeded") {
		t.Errorf("got %s, %v", describe(v), err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// routing places copies of one shard, given as "NODE STATE [SOURCE]". The first, or the unassigned one if it is a
// recovery source, is the primary. Otherwise unassigned is a replica's reason.
func routing(unassigned string, copies ...string) string {
	lost := strings.HasSuffix(unassigned, "_STORE")
	var nodes []string
	for i, c := range copies {
		f := strings.Fields(c + " PEER")
		nodes = append(nodes, fmt.Sprintf(`%q:[{"index":"docs","shard":0,"state":%q,"primary":%t,"recovery_source":{"type":%q}}]`, f[0], f[1], i == 0 && !lost, f[2]))
	}
	if unassigned != "" {
		unassigned = fmt.Sprintf(`{"index":"docs","shard":0,"state":"UNASSIGNED","primary":%t,"recovery_source":{"type":%q},"unassigned_info":{"reason":%[2]q}}`, lost, unassigned)
	}
	return fmt.Sprintf(`{"unassigned":[%s],"nodes":{%s}}`, unassigned, strings.Join(nodes, ","))
}

func TestDrain(t *testing.T) {
	const (
		cannotMove = `{"current_state":"started","can_remain_on_current_node":"no","can_move_to_other_node":"no","move_explanation":"cannot move",
			"node_allocation_decisions":[{"node_name":"a","deciders":[{"decider":"same_shard","decision":"NO","explanation":"has a copy"}]}]}`
		throttled = `{"current_state":"started","can_remain_on_current_node":"no","can_move_to_other_node":"throttled"}`
		noCopy    = `{"current_state":"unassigned","can_allocate":"no_valid_shard_copy","allocate_explanation":"no copy found"}`
		fetching  = `{"current_state":"unassigned","can_allocate":"awaiting_info"}`
	)
	for _, test := range []struct {
		name, routing, explain, transient string
		dead                              bool
		want                              membership.Drain
		detail                            string
	}{
		{name: "empty", routing: routing("", "A STARTED"), want: membership.Drained},
		{name: "moving", routing: routing("", "C RELOCATING", "A INITIALIZING"), explain: cannotMove, want: membership.Draining},
		{name: "receiving", routing: routing("", "A RELOCATING", "C INITIALIZING"), explain: cannotMove, want: membership.Draining},
		{name: "the source of a recovery", routing: routing("", "C STARTED", "A INITIALIZING"), explain: cannotMove, want: membership.Draining},
		{name: "throttled", routing: routing("", "C STARTED"), explain: throttled, want: membership.Draining},
		{name: "impossible", routing: routing("", "C STARTED"), explain: cannotMove, want: membership.DrainStuck, detail: "[docs][0]: cannot move; on a, same_shard: has a copy"},
		{name: "masked by an empty value", routing: routing(""), transient: `""`, want: membership.DrainStuck, detail: "transient"},
		{name: "named by the transient value too", routing: routing(""), transient: `"x, c"`, want: membership.Drained},
		{name: "dead, with a copy elsewhere", dead: true, routing: routing("NODE_LEFT", "A STARTED"), want: membership.Drained},
		{name: "dead, with a copy on a silent node", dead: true, routing: routing("NODE_LEFT", "D STARTED"), want: membership.Draining},
		{name: "dead, with the only copy", dead: true, routing: routing("EXISTING_STORE"), explain: noCopy, want: membership.DrainStuck, detail: "no copy found"},
		{name: "dead, while copies are sought", dead: true, routing: routing("EXISTING_STORE"), explain: fetching, want: membership.Draining},
		{name: "dead, while a copy is read back", dead: true, routing: routing("", "A INITIALIZING EXISTING_STORE"), want: membership.Draining},
		{name: "dead, beside an index that never had data", dead: true, routing: routing("EMPTY_STORE"), want: membership.Drained},
		{name: "back, with a copy that is not yet found", routing: routing("EXISTING_STORE"), explain: fetching, want: membership.Draining},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t)
			if r.routing, r.explain = test.routing, test.explain; test.dead {
				r.kill("c")
			}
			if test.transient != "" {
				r.set("transient", test.transient)
			}
			r.must(r.apply(membership.OpDrain, "c"))
			if m := member(r.observe(), "C"); m.Drain != test.want || !strings.Contains(m.Detail, test.detail) {
				t.Errorf("got %q (%s), want %q (%s)", m.Drain, m.Detail, test.want, test.detail)
			}
		})
	}
}

func TestBusy(t *testing.T) {
	r := newRig(t)
	for shards, busy := range map[string]bool{
		routing("", "A STARTED"):                                        false,
		routing("", "A STARTED", "B INITIALIZING"):                      true,
		routing("EXISTING_STORE"):                                       true,
		routing("INDEX_CREATED", "A STARTED"):                           true,
		routing("INDEX_CREATED", "A STARTED", "B STARTED", "C STARTED"): false,
		routing("NODE_LEFT", "A STARTED", "B STARTED", "C STARTED"):     true,
	} {
		if r.routing = shards; (r.observe().Busy != "") != busy {
			t.Errorf("want busy %v with %s", busy, shards)
		}
	}
}

// Elasticsearch's documented differences. The server refuses the word cluster_manager in every test.
func TestElasticsearch(t *testing.T) {
	r := newRig(t)
	r.add("a", `"master"`)
	r.add("b", `"data_content","data_hot","master"`)
	r.add("c", `"master","voting_only"`)
	r.add("d", `"data_frozen"`)
	r.add("e", ``)
	r.set("persistent", `["theirs","others"]`)
	if got, want := describe(r.observe()), "A voter up votes leads; B voter up votes holds; C voter up votes; D data up; E data up"; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	r.must(r.apply(membership.OpDrain, "b"))
	r.must(r.apply(membership.OpExclude, "b"))
	if got := string(r.settings["persistent"][filterKey]); got != `"theirs,others,b,quorate=B=b"` {
		t.Errorf("the setting is %s", got)
	}
	if m := member(r.observe(), "B"); !m.Excluded || m.Vote != membership.VoteCounted {
		t.Errorf("a 200 was taken for the loss of the vote: %+v", m)
	}
	for _, n := range r.nodes {
		n.lost = true // from 9.2 on this is a 200, not a 503
	}
	if v := r.observe(); v.Authoritative {
		t.Errorf("authoritative without a master: %s", describe(v))
	}
}

// official does as the official clients do: it ignores the request's host, and puts its own address in front.
type official struct {
	client  *http.Client
	address string
}

func (o official) Perform(req *http.Request) (*http.Response, error) {
	u, err := req.URL.Parse(o.address + req.URL.RequestURI())
	if err != nil {
		return nil, err
	}
	req.URL = u
	return o.client.Do(req)
}

func TestPerformer(t *testing.T) {
	r := newRig(t)
	client, stop := httpcalltest.Serve(http.StripPrefix("/search", r.server), func(string) bool { return true })
	defer stop()
	made := 0
	var err error
	r.driver, err = opensearch.New(opensearch.Config{URL: func(name string) string { return url(name) + "/search/" }, Timeout: time.Minute,
		Dial: func(url string) (opensearch.Performer, error) {
			made++
			return official{client, url}, nil
		}})
	r.must(err)
	r.must(r.apply(membership.OpDrain, "c"))
	if v := r.observe(); member(v, "C").Drain != membership.Drained || made != 3 {
		t.Errorf("got %s, from %d clients", describe(v), made)
	}
}

func TestOneNodeCannotAnswerForAll(t *testing.T) {
	r := newRig(t)
	var err error
	r.driver, err = opensearch.New(opensearch.Config{URL: url, Timeout: time.Minute,
		Dial: func(string) (opensearch.Performer, error) { return official{r.client, url("a")}, nil }})
	r.must(err)
	if v := r.observe(); v.Authoritative || !strings.Contains(member(v, "B").Detail, `"a" answers in the place of b`) {
		t.Errorf("got %+v", v)
	}
}

func TestBadConfig(t *testing.T) {
	connect := func(string) (opensearch.Performer, error) { return nil, nil }
	for _, c := range []opensearch.Config{{}, {URL: url, Timeout: -1}, {URL: url, Client: &http.Client{}, Dial: connect}} {
		if _, err := opensearch.New(c); err == nil {
			t.Errorf("%+v is accepted", c)
		}
	}
	for _, c := range []opensearch.Config{{URL: url, Dial: connect}, {URL: func(string) string { return "a.test" }}} {
		d, _ := opensearch.New(c)
		if _, err := d.Observe(t.Context(), quorate.Query{Ask: []string{"a"}}); err == nil {
			t.Errorf("%+v observes", c)
		}
	}
}
