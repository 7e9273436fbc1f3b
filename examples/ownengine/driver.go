// Package ownengine is the driver that docs/own-engine.md builds, for an engine that is made up.
package ownengine

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// Admin is the engine's own client.
type Admin interface {
	// Status asks one node about itself.
	Status(ctx context.Context, node string) (Status, error)
	// Change has the leader add a learner, promote it or remove a member, if the list is still at that version.
	Change(ctx context.Context, leader string, version int, op, name, id string) error
}

// A Status is what one node says.
type Status struct {
	Cluster, ID string
	CaughtUp    bool
	// Confirmed is set by a leader that a majority has just answered.
	Confirmed bool
	Version   int
	Members   []Member
}

// A Member is one entry of a node's list. Heard is the leader's word on it.
type Member struct {
	Name, ID     string
	Votes, Heard bool
}

// ErrRejected is the engine's word that it has not made a change.
var ErrRejected = errors.New("the change was rejected")

// Traits describe the engine: it adds a newcomer as a learner before that is started, and has no call to hand the lead over.
var Traits = membership.Traits{Learners: true}

// A Driver is a [quorate.Driver].
type Driver struct{ Admin Admin }

// Engine returns the rule set.
func (Driver) Engine() membership.Engine { return membership.Majority("mine", Traits) }

// Observe asks every node, and goes by the list of a leader that has quorum.
func (d Driver) Observe(ctx context.Context, q quorate.Query) (quorate.View, error) {
	view, answers := quorate.View{Identities: map[string]string{}}, map[string]Status{}
	var leader Status
	var silence error
	for _, name := range q.Ask { // ask them all at once if a dead node is slow to fail
		s, err := d.Admin.Status(ctx, name)
		if err != nil {
			silence = err
			continue
		}
		answers[s.ID], view.Identities[name] = s, s.Cluster
		if s.Confirmed && (q.ClusterID == "" || q.ClusterID == s.Cluster) {
			leader = s
		}
	}
	if len(answers) == 0 {
		return view, silence
	}
	view.Authoritative, view.ClusterID, view.ConfigVersion = leader.Confirmed, leader.Cluster, strconv.Itoa(leader.Version)
	for _, listed := range leader.Members {
		m := membership.Member{Name: listed.Name, ID: listed.ID, Role: membership.Learner, Leader: listed.ID == leader.ID}
		if listed.Votes {
			m.Role = membership.Voter
		}
		s, answered := answers[listed.ID]
		switch {
		case answered && listed.Heard && s.CaughtUp:
			m.Health = membership.Up
		case answered && listed.Heard:
			m.Health = membership.Lagging
		case listed.Heard:
			m.Health, m.Witness = membership.Down, membership.Heard // we are the blind one, so it is kept
		default:
			m.Health, m.Witness = membership.Down, membership.Unheard
		}
		view.Nodes = append(view.Nodes, quorate.Node{Member: m, Started: answered})
	}
	return view, nil
}

// Apply sends the step with the version that it was decided on.
func (d Driver) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	at := slices.IndexFunc(v.Nodes, func(n quorate.Node) bool { return n.Member.Leader })
	version, err := strconv.Atoi(step.ConfigVersion)
	if at < 0 || err != nil {
		return quorate.Refused(errors.New("the view has no leader, or the step no version"))
	}
	err = d.Admin.Change(ctx, v.Nodes[at].Member.Name, version, string(step.Op), step.Member, step.ID)
	if errors.Is(err, ErrRejected) {
		return quorate.Refused(err)
	}
	return err // it may yet land
}
