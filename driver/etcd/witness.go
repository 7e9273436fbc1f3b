package etcd

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// A member that does not serve us may be dead, or merely out of our reach. The leader knows which: it tracks how far each
// member has acknowledged its log, and publishes that in /debug/vars. Followers talk to nobody but the leader.

// raftStatus is the leader's account of its members, by their IDs in hex.
type raftStatus struct {
	ID       string `json:"id"`
	State    string `json:"raftState"`
	Progress map[string]struct {
		Match uint64 `json:"match"`
		State string `json:"state"`
	} `json:"progress"`
}

const (
	stateLeader    = "StateLeader"
	stateReplicate = "StateReplicate"
	stateSnapshot  = "StateSnapshot"
	largestPage    = 16 << 20
)

// askWitness corrects the health of the members that are not up, by what the leader knows of them.
func (d *Driver) askWitness(ctx context.Context, nodes []quorate.Node, probes []*probe, source *probe) {
	var notUp []*membership.Member
	for i := range nodes {
		if m := &nodes[i].Member; m.Health != membership.Up && nodes[i].Started {
			notUp = append(notUp, m)
		}
	}
	if len(notUp) == 0 {
		return
	}
	at := slices.IndexFunc(probes, func(p *probe) bool { return p.leads() && p.clusterID == source.clusterID })
	if at < 0 {
		excuseAll(notUp)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
	defer cancel()
	if err := d.testify(ctx, probes[at], notUp); err != nil {
		for _, m := range notUp {
			if m.Health == membership.Down && m.Witness == membership.NoWitness {
				m.Detail = strings.TrimPrefix(m.Detail+"; the leader could not be asked about it: "+err.Error(), "; ")
			}
		}
	}
}

// excuseAll is for a cluster that serves reads under a leader that does not serve ours. That shows that we are partly
// blind, so nobody's silence is held against it.
func excuseAll(notUp []*membership.Member) {
	if !slices.ContainsFunc(notUp, func(m *membership.Member) bool { return m.Leader }) {
		return
	}
	for _, m := range notUp {
		if m.Leader {
			m.Health, m.Witness = membership.Unknown, membership.Heard // the others have just had a read ordered by it
		} else if m.Health == membership.Down {
			m.Health = membership.Unknown
		}
	}
}

func (d *Driver) testify(ctx context.Context, leader *probe, notUp []*membership.Member) error {
	// A voter that answers and has applied all there is may only be slow to serve us. New entries tell it from a wedged one.
	for _, m := range notUp {
		if m.Role == membership.Voter && m.Health == membership.Lagging && m.Progress >= leader.status.RaftIndex {
			if _, err := d.freshIndex(ctx, leader); err != nil {
				return err
			}
			break
		}
	}
	silent := slices.DeleteFunc(slices.Clone(notUp), func(m *membership.Member) bool { return m.Health == membership.Lagging })
	status, fresh, err := d.awaitAcknowledgements(ctx, leader, silent)
	if err != nil {
		return err
	}
	for _, m := range notUp {
		switch progress, listed := status.Progress[m.ID]; {
		case !listed:
		case progress.State == stateSnapshot:
			d.describeSnapshot(ctx, leader, m) // one that answers applies nothing until it has all of it
		case m.Health == membership.Lagging:
		case progress.State == stateReplicate && progress.Match >= fresh:
			m.Health, m.Witness = membership.Unknown, membership.Heard
		default:
			m.Witness, m.Progress = membership.Unheard, progress.Match
		}
	}
	return nil
}

func (d *Driver) describeSnapshot(ctx context.Context, leader *probe, m *membership.Member) {
	snapshot, err := d.readSnapshot(ctx, leader, m.ID)
	if err != nil {
		m.Health, m.Detail = membership.Unknown, "the leader is sending it a snapshot, and could not be asked how that goes: "+err.Error()
		return
	}
	m.Health, m.Snapshot, m.Detail = membership.Lagging, snapshot, "the leader is sending it a snapshot"
}

// awaitAcknowledgements returns the leader's status, and an index that only a member which is alive now can have reached.
// A frozen member's connection stays open, so on an idle cluster only a new entry tells it from one that is well.
func (d *Driver) awaitAcknowledgements(ctx context.Context, leader *probe, silent []*membership.Member) (status raftStatus, fresh uint64, err error) {
	trailing := func(index uint64) bool {
		return slices.ContainsFunc(silent, func(m *membership.Member) bool {
			return status.Progress[m.ID].State == stateReplicate && status.Progress[m.ID].Match < index
		})
	}
	const unreachable = 1<<64 - 1
	if status, err = d.readRaftStatus(ctx, leader); err != nil || !trailing(unreachable) {
		return status, unreachable, err
	}
	if fresh, err = d.freshIndex(ctx, leader); err != nil {
		return status, 0, err
	}
	for pause := time.Millisecond; ; pause *= 4 {
		if status, err = d.readRaftStatus(ctx, leader); err != nil || !trailing(fresh) || pause > d.config.Timeout/8 {
			return status, fresh, err
		}
		select {
		case <-ctx.Done():
			return status, fresh, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (d *Driver) readRaftStatus(ctx context.Context, leader *probe) (raftStatus, error) {
	var vars struct {
		Status raftStatus `json:"raft.status"`
	}
	err := d.readPage(ctx, leader, "/debug/vars", func(body io.Reader) error { return json.NewDecoder(body).Decode(&vars) })
	if err == nil && (vars.Status.State != stateLeader || vars.Status.ID != hex(leader.status.Header.MemberId)) {
		err = errors.New("its /debug/vars are not a leader's")
	}
	return vars.Status, err
}

// readSnapshot returns the two counters that tell a snapshot which flows from one that has stalled. A counter that has
// never risen is not on the page.
func (d *Driver) readSnapshot(ctx context.Context, leader *probe, id string) (membership.Snapshot, error) {
	snapshot := membership.Snapshot{Sending: true}
	counters := map[string]*uint64{
		`etcd_network_snapshot_send_failures{To="` + id + `"}`:      &snapshot.Failures,
		`etcd_network_peer_received_bytes_total{From="` + id + `"}`: &snapshot.Heard,
	}
	err := d.readPage(ctx, leader, "/metrics", func(body io.Reader) error {
		lines := bufio.NewScanner(body)
		for lines.Scan() {
			series, value, _ := strings.Cut(lines.Text(), " ")
			if n, err := strconv.ParseFloat(value, 64); counters[series] != nil && err == nil && n >= 0 {
				*counters[series] = uint64(n)
			}
		}
		return lines.Err()
	})
	return snapshot, err
}

func (d *Driver) readPage(ctx context.Context, leader *probe, path string, read func(io.Reader) error) error {
	if d.config.WitnessClient == nil {
		return errors.New("there is no WitnessClient")
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(leader.endpoint, "/")+path, http.NoBody)
	if err != nil {
		return err
	}
	resp, err := d.config.WitnessClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", req.URL, resp.Status)
	}
	if err := read(io.LimitReader(resp.Body, largestPage)); err != nil {
		return fmt.Errorf("reading %s: %w", req.URL, err)
	}
	return nil
}
