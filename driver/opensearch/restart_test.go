package opensearch_test

import (
	"fmt"
	"strings"
	"testing"
)

// The only copy of a shard is on a, and the manager gives each of the others' reasons not to take its replica.
func TestAReplicaThatNoWaitCanPlaceHoldsNothingUp(t *testing.T) {
	for _, test := range []struct {
		verdict, reason string
		deciders        []string
		dead            string
		busy            bool
	}{
		{"no", "INDEX_CREATED", []string{"same_shard", "node_version", "node_version"}, "", false},
		{"no", "INDEX_CREATED", []string{"same_shard", "filter", "filter"}, "", false},
		{"no", "NODE_LEFT", []string{"same_shard", "node_version", "filter"}, "", false},
		{"no", "NODE_LEFT", []string{"same_shard", "filter"}, "c", true},
		{"no", "INDEX_CREATED", []string{"same_shard", "node_version", "disk_threshold"}, "", true},
		{"no", "INDEX_CREATED", []string{"same_shard", "enable", "enable"}, "", true},
		{"no", "INDEX_CREATED", nil, "", true},
		{"throttled", "INDEX_CREATED", []string{"same_shard", "node_version"}, "", true},
	} {
		r := newRig(t)
		if test.dead != "" {
			r.kill(test.dead)
		}
		var nodes []string
		for _, d := range test.deciders {
			nodes = append(nodes, fmt.Sprintf(`{"deciders":[{"decider":%q,"decision":"NO"}]}`, d))
		}
		r.explain = fmt.Sprintf(`{"current_state":"unassigned","can_allocate":%q,"node_allocation_decisions":[%s]}`, test.verdict, strings.Join(nodes, ","))
		r.routing = fmt.Sprintf(`{"unassigned":[{"index":"i","state":"UNASSIGNED","unassigned_info":{"reason":%q}}],
			"nodes":{"A":[{"index":"i","primary":true,"state":"STARTED"}]}}`, test.reason)
		if v := r.observe(); (v.Busy != "") != test.busy || member(v, "A").LastCopy == test.busy || member(v, "B").LastCopy {
			t.Errorf("%+v: got %+v", test, v)
		}
	}
}
