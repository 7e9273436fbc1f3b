package aistore_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/aistore"
	"github.com/quorate-go/quorate/internal/httpcall/httpcalltest"
	"github.com/quorate-go/quorate/membership"
)

func twoAndTwo() *wireMap { return newMap("U", 8, "proxy-0", "proxy-1", "target-0", "target-1") }

func (r *rig) apply(op membership.Op, id string, v quorate.View) quorate.Outcome {
	var refused *quorate.RefusedError
	switch err := r.driver.Apply(r.t.Context(), membership.Step{Op: op, Member: id, ID: id}, v); {
	case err == nil:
		return quorate.OutcomeApplied
	case errors.As(err, &refused):
		return quorate.OutcomeRefused
	}
	return quorate.OutcomeUnknown
}

func TestAIStoreFindPrimary(t *testing.T) {
	r := newRig(t, twoAndTwo())
	for _, candidates := range [][]string{{"service"}, {"target-1"}, {"dead", "proxy-1"}} {
		if p, err := r.find("", candidates...); err != nil || p.URL != url("proxy-0") || p.ClusterID != "U" || p.Version != 8 {
			t.Errorf("through %v: %+v, %v", candidates, p, err)
		}
	}
	for _, self := range []string{"proxy-0", url("proxy-0")} {
		if p, err := r.find(self, "proxy-0", "proxy-1"); !errors.Is(err, aistore.ErrNoPrimary) {
			t.Errorf("%s found %+v, %v", self, p, err)
		}
	}
	if p, err := r.find("", "dead"); !errors.Is(err, bootstrap.ErrNoCluster) || !strings.Contains(err.Error(), "connection refused") {
		t.Errorf("through nobody: %+v, %v", p, err)
	}
	r.load(newMap("other", 900, "proxy-8", "target-8"))
	if p, err := r.find("", "proxy-1", "proxy-8"); !errors.Is(err, bootstrap.ErrSplitBrain) {
		t.Errorf("with two clusters: %+v, %v", p, err)
	}
	s := aistore.Search{Candidates: []string{url("proxy-1"), url("proxy-8")}, ClusterID: "U", Client: r.client, Timeout: time.Minute}
	if p, err := aistore.FindPrimary(t.Context(), s); err != nil || p.ID != "proxy-0" {
		t.Errorf("versions were compared across clusters: %+v, %v", p, err)
	}
}

func TestAIStorePrimaryThatJoinedAfterTheStaleOneFroze(t *testing.T) {
	r := newRig(t, twoAndTwo())
	r.load(newMap("U", 210, "proxy-5", "proxy-1", "target-0", "target-1"))
	if p, err := r.find("", "proxy-0"); err != nil || p.ID != "proxy-5" {
		t.Errorf("found %+v, %v", p, err)
	}
	r.query = quorate.Query{Ask: []string{"proxy-0"}}
	if v := r.observe(); !v.Authoritative || !member(v, "proxy-5").Leader {
		t.Errorf("got %+v", v)
	}
}

func TestAIStoreEachNodeTellsItsOwnCluster(t *testing.T) {
	r := newRig(t, twoAndTwo())
	r.daemons["proxy-1"].smap, r.daemons["target-1"].smap = newMap("other", 900, "proxy-1"), &wireMap{}
	v := r.observe()
	if _, told := v.Identities["target-1"]; told || v.ClusterID != "U" || v.Identities["proxy-1"] != "other" ||
		member(v, "proxy-1").Health != membership.Lagging || member(v, "target-1").Health != membership.Lagging {
		t.Errorf("got %+v", v)
	}
}

func TestAIStoreMarginLeavesOutProxiesThatCannotStand(t *testing.T) {
	for flags, want := range map[int]int{2: 1, 1: 0, maintenance: 0} {
		m := newMap("U", 8, "proxy-0", "proxy-1", "target-0", "target-1", "target-2")
		n := m.Proxies["proxy-1"]
		n.Flags = flags
		m.put(n)
		if r := newRig(t, m); r.margin(r.observe()) != want {
			t.Errorf("with the flags %d the margin is %d, want %d", flags, r.margin(r.observe()), want)
		}
	}
}

func TestAIStoreBadReplyIsNeverAGuess(t *testing.T) {
	replies := httpcalltest.BadReplies()
	partial := twoAndTwo()
	partial.Targets = nil
	replies["no targets"] = httpcalltest.Reply(marshal(partial))
	for name, reply := range replies {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, twoAndTwo())
			for _, call := range []string{"/v1/health", "/v1/daemon?what=snode", "/v1/daemon?what=smap"} {
				r.broken = map[string]http.HandlerFunc{"proxy-0 GET " + call: reply}
				if v, err := r.driver.Observe(t.Context(), r.query); err == nil || v.Authoritative {
					t.Errorf("from the primary, on %s: %+v, %v", call, v, err)
				}
			}
			if p, err := r.find("", "proxy-1"); err == nil {
				t.Errorf("found %+v", p)
			}
			r.broken = map[string]http.HandlerFunc{"target-1 GET": reply}
			if m := member(r.observe(), "target-1"); m.Health != membership.Unknown || m.Detail == "" {
				t.Errorf("from a target: %+v", m)
			}
			r.broken, r.noRebalance = map[string]http.HandlerFunc{"proxy-0 GET /v1/cluster": reply}, true
			r.apply(membership.OpDrain, "target-1", r.observe())
			if v := r.observe(); member(v, "target-1").Drain != membership.Draining || v.Busy == "" {
				t.Errorf("on the rebalance: %+v", v)
			}
		})
	}
}

func TestAIStoreToken(t *testing.T) {
	r := newRig(t, twoAndTwo())
	r.token = "jwt"
	if v, err := r.driver.Observe(t.Context(), r.query); v.Authoritative || err == nil || !strings.Contains(err.Error(), "401: token required") {
		t.Errorf("without a token: %+v, %v", v, err)
	}
	var err error
	r.driver, err = aistore.New(aistore.Config{URL: url, Client: r.client, BearerToken: "jwt\n", Timeout: time.Minute})
	must(t, err)
	if got := r.apply(membership.OpTransfer, "proxy-1", r.observe()); got != quorate.OutcomeApplied {
		t.Errorf("with one, a handover is %s", got)
	}
}

// Each of these steps was decided on a view that was right at the time, or is one that the server would take.
func TestAIStoreStepsThatAreNeverSent(t *testing.T) {
	for _, test := range []struct {
		name   string
		before []membership.Step
		op     membership.Op
		id     string
	}{
		{"the primary", nil, membership.OpRemove, "proxy-0"},
		{"a target that is not drained", nil, membership.OpRemove, "target-1"},
		{"the last target", []membership.Step{{Op: membership.OpDrain, ID: "target-0"}}, membership.OpDrain, "target-1"},
		{"a handover to a stranger", nil, membership.OpTransfer, "x?frc=true"},
		{"a handover to a target", nil, membership.OpTransfer, "target-0"},
		{"a step for the last primary", []membership.Step{{Op: membership.OpTransfer, ID: "proxy-1"}}, membership.OpDrain, "target-1"},
		{"no ID", nil, membership.OpRemove, ""},
		{"another engine's step", nil, membership.OpExclude, "proxy-1"},
	} {
		r := newRig(t, twoAndTwo())
		v := r.observe()
		for _, step := range test.before {
			must(t, r.driver.Apply(t.Context(), step, v))
			r.pass()
		}
		if got := r.apply(test.op, test.id, v); got != quorate.OutcomeRefused || len(r.writes) > len(test.before) {
			t.Errorf("%s: %s, after %q", test.name, got, r.writes)
		}
	}
}

func TestAIStoreOutcomes(t *testing.T) {
	for _, test := range []struct {
		op     membership.Op
		status int
		want   quorate.Outcome
	}{
		{membership.OpTransfer, 200, quorate.OutcomeUnknown}, // and nothing was done
		{membership.OpTransfer, 400, quorate.OutcomeRefused},
		{membership.OpTransfer, 503, quorate.OutcomeUnknown},
		{membership.OpRemove, 400, quorate.OutcomeUnknown},
		{membership.OpRemove, 403, quorate.OutcomeRefused},
		{membership.OpRemove, 404, quorate.OutcomeApplied},
		{membership.OpRemove, 409, quorate.OutcomeRefused},
		{membership.OpRemove, 502, quorate.OutcomeUnknown},
	} {
		r := newRig(t, twoAndTwo())
		r.broken["proxy-0 PUT"] = httpcalltest.Reply(test.status, "")
		if got := r.apply(test.op, "proxy-1", r.observe()); got != test.want {
			t.Errorf("%s answered with %d is %s, want %s", test.op, test.status, got, test.want)
		}
	}
}

func TestAIStoreOnlyAFounderIsItsOwnPrimary(t *testing.T) {
	r := newRig(t, twoAndTwo())
	r.kill("proxy-0")
	config := aistore.Config{URL: url, Client: r.client, Timeout: time.Minute}
	s := bootstrap.Settings{Action: bootstrap.Join, Name: "proxy-0", ClusterID: "U", Peers: []bootstrap.Peer{{Name: "proxy-0"}, {Name: "proxy-1"}}}
	if in, err := aistore.NewInitial(t.Context(), s, config); !errors.Is(err, aistore.ErrNoPrimary) {
		t.Errorf("a newcomer, before the election: %+v, %v", in, err)
	}
	s.Action = bootstrap.Resume
	if in, err := aistore.NewInitial(t.Context(), s, config); err != nil || in != (aistore.Initial{PrimaryURL: url("proxy-1"), OriginalURL: url("proxy-1"), DiscoveryURL: url("proxy-1"), OwnMap: true}) {
		t.Errorf("the old primary, before the election: %+v, %v", in, err)
	}
	for _, bad := range []bootstrap.Settings{
		{Name: "proxy-0"}, {Action: bootstrap.Resume, Name: "proxy-0"}, {Action: bootstrap.Join, Name: "proxy-0", Founders: []string{"proxy-0"}},
		{Action: bootstrap.Found, Name: "proxy-0"}, {Action: bootstrap.Found, Name: "proxy-0", Founders: []string{"proxy-0", "proxy-1"}},
	} {
		if in, err := aistore.NewInitial(t.Context(), bad, config); err == nil {
			t.Errorf("%+v gives %+v", bad, in)
		}
	}
}

func TestAIStoreEnvironmentNamesOnlyAConfirmedPrimary(t *testing.T) {
	r := newRig(t, twoAndTwo())
	config := aistore.Config{URL: url, Client: r.client, Timeout: time.Minute}
	s := bootstrap.Settings{Action: bootstrap.Resume, Name: "proxy-1", ClusterID: "U", Peers: []bootstrap.Peer{{Name: "target-0"}, {Name: "proxy-0"}}}
	if in, err := aistore.NewInitial(t.Context(), s, config); err != nil || !slices.Equal(in.Env(), []string{"AIS_PRIMARY_EP=" + url("proxy-0")}) {
		t.Errorf("with a live primary: %q, %v", in.Env(), err)
	}
	r.kill("proxy-0", "proxy-1", "target-0", "target-1")
	if in, err := aistore.NewInitial(t.Context(), s, config); err != nil || in.Env() != nil {
		t.Errorf("after a full stop: %q, %v", in.Env(), err)
	}
}

func TestAIStoreNobodyEntersTheMapBeforeThePrimaryIsReady(t *testing.T) {
	r := newRig(t, twoAndTwo())
	config := aistore.Config{URL: url, Client: r.client, Timeout: time.Minute}
	peers := []bootstrap.Peer{{Name: "proxy-0"}}
	for _, test := range []struct {
		settings bootstrap.Settings
		listed   bool
	}{
		{bootstrap.Settings{Action: bootstrap.Join, Name: "target-2", Peers: peers}, false},
		{bootstrap.Settings{Action: bootstrap.Join, Name: "target-2", Founders: []string{"proxy-0"}}, false},
		{bootstrap.Settings{Action: bootstrap.Resume, Name: "target-2", Peers: peers}, false},
		{bootstrap.Settings{Action: bootstrap.Resume, Name: "target-1", Peers: peers}, true},
	} {
		for _, r.unready = range []bool{true, false} {
			if _, err := aistore.NewInitial(t.Context(), test.settings, config); (err == nil) != (test.listed || !r.unready) {
				t.Errorf("%+v, with the primary unready (%t): %v", test.settings, r.unready, err)
			}
		}
	}
	v := r.observe()
	r.unready = true
	if got := r.apply(membership.OpDrain, "target-1", v); got != quorate.OutcomeRefused || len(r.writes) > 0 {
		t.Errorf("a drain is %s, after %q", got, r.writes)
	}
}

func TestAIStoreBadConfig(t *testing.T) {
	for _, c := range []aistore.Config{{}, {URL: url, Timeout: -1}, {URL: url, BearerToken: "a\nb"}, {URL: url, DiscoveryURL: "service"}} {
		if _, err := aistore.New(c); err == nil {
			t.Errorf("%+v is accepted", c)
		}
		if in, err := aistore.NewInitial(t.Context(), bootstrap.Settings{Action: bootstrap.Found, Name: "a", Founders: []string{"a"}}, c); err == nil {
			t.Errorf("%+v gives %+v", c, in)
		}
	}
	for _, s := range []aistore.Search{{}, {Candidates: []string{"service"}}, {Candidates: []string{"service"}, Timeout: -1}} {
		if _, err := aistore.FindPrimary(t.Context(), s); err == nil {
			t.Errorf("%+v is accepted", s)
		}
	}
}

func TestAIStoreInspectDisk(t *testing.T) {
	for file, want := range map[string]bootstrap.Contents{
		"conf/ais.json": bootstrap.Empty, "conf/quorate-stamp": bootstrap.Empty, "conf/.ais.smap": bootstrap.Data,
		"mount/.ais.vmd": bootstrap.Data, "mount/@ais/bucket/x": bootstrap.Data,
	} {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, fstest.MapFS{file: {}}))
		if disk, err := aistore.InspectDisk(filepath.Join(dir, "conf"), filepath.Join(dir, "mount")); err != nil || disk.Contents != want {
			t.Errorf("with %s: %+v, %v", file, disk, err)
		}
	}
	for _, path := range []string{"", "testdata/recorded.jsonl"} {
		if disk, err := aistore.InspectDisk(path); err == nil {
			t.Errorf("%q: %+v", path, disk)
		}
	}
}
