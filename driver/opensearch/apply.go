package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

const exclusionsPath = "/_cluster/voting_config_exclusions"

// Apply implements [quorate.Driver]. It takes drain, undrain, exclude and clear.
func (d *Driver) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	at := slices.IndexFunc(v.Nodes, func(n quorate.Node) bool { return n.Member.Leader })
	if at < 0 || !v.Authoritative {
		return quorate.Refused(errors.New("the view shows no manager that could take the call"))
	}
	e, err := d.endpoint(v.Nodes[at].Endpoint)
	if err != nil {
		return quorate.Refused(err)
	}
	if step.Op != membership.OpClear && (step.ID == "" || strings.ContainsAny(step.ID, ",* \t\r\n")) {
		return quorate.Refused(fmt.Errorf("the node ID %q is empty, or would be read as a list or a wildcard", step.ID))
	}
	switch e = patient(e); step.Op {
	case membership.OpDrain:
		m, err := markFor(&step, v.Nodes)
		if err != nil {
			return quorate.Refused(err)
		}
		return editFilter(ctx, e, func(f *filter) []string { return f.with(m) })
	case membership.OpUndrain:
		return editFilter(ctx, e, func(f *filter) []string { return f.without(func(m mark) bool { return m.id == step.ID }) })
	case membership.OpExclude:
		return exclude(ctx, e, step.ID)
	case membership.OpClear:
		return clearLeftovers(ctx, e, v.Nodes)
	default:
		return quorate.Refused(fmt.Errorf("the engine has no step %q", step.Op))
	}
}

// markFor returns the mark of a member's drain. The setting goes by name, so it must not hit a namesake.
func markFor(step *membership.Step, nodes []quorate.Node) (mark, error) {
	m, node := mark{id: step.ID, name: step.Member}, find(nodes, step.ID)
	listed := node != nil && !node.Dropped
	if listed {
		m.name = node.Member.Name
	}
	shared := slices.ContainsFunc(nodes, func(n quorate.Node) bool { return !n.Dropped && n.Member.Name == m.name && n.Member.ID != m.id })
	switch {
	case listed && shared:
		return m, fmt.Errorf("two nodes are named %q, and a drain would empty both", m.name)
	case !listed && (shared || m.name == ""):
		return mark{id: step.ID}, nil // it has no shards to move, and is only to be watched
	}
	return m, checkName(m.name)
}

// editFilter reads the setting afresh, because each write replaces all of it.
func editFilter(ctx context.Context, e httpcall.Endpoint, edit func(*filter) []string) error {
	f, err := readFilter(ctx, e)
	if err != nil {
		return quorate.Refused(err)
	}
	entries := edit(&f)
	if slices.Equal(entries, f.persistent) && !f.unfinished {
		return nil
	}
	return f.write(ctx, e, entries)
}

// exclude goes by ID, since an exclusion by name takes no vote from a dead node, and binds to the next of that name.
// A 200 may have stored nothing, and a timeout leaves the exclusion in place, so the state has the last word.
func exclude(ctx context.Context, e httpcall.Endpoint, id string) error {
	query := url.Values{"node_ids": {id}, "timeout": {fmt.Sprintf("%dms", max(e.Timeout.Milliseconds()/2, 1))}}
	_, sent := e.Call(ctx, httpcall.Request{Method: http.MethodPost, Path: exclusionsPath + "?" + query.Encode()})
	if httpcall.Rejected(sent) {
		return quorate.Refused(sent)
	}
	s, err := readState(ctx, e, briefState)
	switch {
	case err == nil && s.excludes(id):
		return nil
	case sent != nil:
		return sent
	case err != nil:
		return fmt.Errorf("reading the exclusion back: %w", err)
	}
	return fmt.Errorf("the exclusion of %s was accepted and is not in the state; the node may not be manager-eligible", id)
}

// clearLeftovers drops the drains of nodes that are gone, and every exclusion: the engine cannot drop just one.
func clearLeftovers(ctx context.Context, e httpcall.Endpoint, nodes []quorate.Node) error {
	// Without wait_for_removal=false the call hangs, and then fails, for as long as an excluded node is in the cluster.
	if _, err := e.Call(ctx, httpcall.Request{Method: http.MethodDelete, Path: exclusionsPath + "?wait_for_removal=false"}); err != nil {
		return outcome(err)
	}
	err := editFilter(ctx, e, func(f *filter) []string { return f.without(func(m mark) bool { return find(nodes, m.id) == nil }) })
	var refused *quorate.RefusedError
	if errors.As(err, &refused) {
		return refused.Err // half of the step has landed
	}
	return err
}

func outcome(err error) error {
	if httpcall.Rejected(err) {
		return quorate.Refused(err)
	}
	return err
}
