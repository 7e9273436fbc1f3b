package opensearch_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/internal/httpcall/httpcalltest"
	"github.com/quorate-go/quorate/membership"
)

const zoneKey, ipKey = "cluster.routing.allocation.exclude.zone", "cluster.routing.allocation.exclude._ip"

// A forgetfulFilter takes updates of the settings as Elasticsearch does: the filter is made of the keys that have changed.
type forgetfulFilter struct {
	*rig
	inForce map[string]json.RawMessage
	failAt  int // the number of the update that fails, if any
	updates int
}

func newForgetfulFilter(t *testing.T) *forgetfulFilter {
	f := &forgetfulFilter{rig: newRig(t)}
	f.settings["persistent"][zoneKey], f.settings["transient"][ipKey] = json.RawMessage(`["x","y"]`), json.RawMessage(`"10.0.0.1"`)
	f.inForce = f.effective()
	f.broken["a PUT /_cluster/settings"] = f.update
	return f
}

func (f *forgetfulFilter) effective() map[string]json.RawMessage {
	all := maps.Clone(f.settings["persistent"])
	maps.Copy(all, f.settings["transient"])
	return all
}

func (f *forgetfulFilter) update(w http.ResponseWriter, _ *http.Request) {
	if f.updates++; f.updates == f.failAt {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	var put map[string]map[string]json.RawMessage
	_ = json.Unmarshal([]byte(strings.TrimPrefix(f.writes[len(f.writes)-1], "PUT /_cluster/settings ")), &put)
	before := f.effective()
	for layer, values := range put {
		maps.Copy(f.settings[layer], values)
		maps.DeleteFunc(f.settings[layer], func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	}
	f.inForce = f.effective()
	maps.DeleteFunc(f.inForce, func(key string, value json.RawMessage) bool { return slices.Equal(before[key], value) })
	if f.inForce[zoneKey] == nil || f.inForce[ipKey] == nil {
		f.t.Errorf("after %s the filter is %s", f.writes[len(f.writes)-1], f.inForce)
	}
	fmt.Fprint(w, `{"acknowledged":true}`)
}

func TestTheUsersOtherExclusionsStayInForce(t *testing.T) {
	f := newForgetfulFilter(t)
	before := fmt.Sprintf("%s", f.settings)
	if f.must(f.apply(membership.OpDrain, "c")); string(f.inForce[filterKey]) != `"c,quorate=C=c"` {
		t.Errorf("the filter is %s", f.inForce)
	}
	f.must(f.apply(membership.OpUndrain, "c"))
	if after := fmt.Sprintf("%s", f.settings); after != before {
		t.Errorf("the settings were %s, and are now %s", before, after)
	}
}

func TestAnEditThatStopsHalfwayIsFinished(t *testing.T) {
	f := newForgetfulFilter(t)
	f.failAt = 2
	if got := outcome(f.apply(membership.OpDrain, "c")); got != quorate.OutcomeUnknown || !f.observe().Leftovers {
		t.Fatalf("the drain is %s, and the view %s", got, describe(f.observe()))
	}
	f.must(f.apply(membership.OpClear, ""))
	if got := fmt.Sprintf("%s %s %s", f.inForce[filterKey], f.inForce[zoneKey], f.inForce[ipKey]); got != `"c,quorate=C=c" "x,y" "10.0.0.1"` || f.observe().Leftovers {
		t.Errorf("the filter is %s", got)
	}
}

func TestADrainThatTheUsersEditHasSwitchedOffIsInterrupted(t *testing.T) {
	f := newForgetfulFilter(t)
	f.must(f.apply(membership.OpDrain, "c"))
	f.routing = `{"unassigned":[],"nodes":{"C":[{"index":"i","primary":true,"state":"STARTED"}]}}`
	f.explain = `{"current_state":"started","can_remain_on_current_node":"yes"}`
	if m := member(f.observe(), "C"); m.Drain != membership.DrainInterrupted {
		t.Errorf("got %+v", m)
	}
}

func TestElasticsearch9sTimeoutIsNoRefusal(t *testing.T) {
	for _, op := range []membership.Op{membership.OpDrain, membership.OpExclude, membership.OpClear} {
		r := newRig(t)
		timeout := httpcalltest.Reply(http.StatusTooManyRequests, `{"error":{"type":"process_cluster_event_timeout_exception"}}`)
		r.broken = map[string]http.HandlerFunc{"a PUT": timeout, "a POST": timeout, "a DELETE": timeout}
		if got := outcome(r.apply(op, "c")); got != quorate.OutcomeUnknown {
			t.Errorf("%s is %s", op, got)
		}
	}
}
