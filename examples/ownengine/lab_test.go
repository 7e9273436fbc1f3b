package ownengine

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// A lab is the made-up engine, and a Host for it. Its nodes share one list, and the first voter that runs leads.
type lab struct {
	gate    quorate.Gate
	now     time.Time
	nodes   map[string]*node
	members []Member
	version int
}

type node struct {
	quorate.Instance
	runs bool
}

func newLab(gate quorate.Gate) *lab {
	return &lab{gate: gate, nodes: map[string]*node{}, now: time.Unix(1e9, 0)}
}

func (l *lab) Now() time.Time        { return l.now }
func (l *lab) Sleep(d time.Duration) { l.now = l.now.Add(d) }

func (l *lab) Crash(name string) error {
	l.nodes[name].runs, l.nodes[name].State = false, quorate.Failed
	return nil
}

func (l *lab) Observe(context.Context) (all []quorate.Instance, _ error) {
	for _, n := range l.nodes {
		all = append(all, n.Instance)
	}
	return all, nil
}

func (l *lab) Apply(ctx context.Context, step membership.Step) error {
	switch n := l.nodes[step.Member]; {
	case step.Op == membership.OpStart && n == nil:
		n = &node{Instance: quorate.Instance{Name: step.Member, Disk: bootstrap.Disk{ID: rand.Text(), Stamp: rand.Text(), Contents: bootstrap.Empty}}}
		l.nodes[n.Name] = n
		l.start(ctx, n, step.Revision)
	case step.Op == membership.OpRestart && n != nil && n.Process == step.Process:
		l.start(ctx, n, step.Revision)
	case step.Op == membership.OpDelete && n != nil && n.Disk.ID == step.Disk:
		delete(l.nodes, n.Name)
	}
	return nil
}

func (l *lab) start(ctx context.Context, n *node, revision string) {
	n.Process, n.Revision, n.State, n.runs = rand.Text(), revision, quorate.Ended, false
	settings, err := l.gate.Admit(ctx, n.Name, n.Disk)
	if err != nil {
		return // the process exits
	}
	switch settings.Action {
	case bootstrap.Found: // with settings.Founders, under a name made from settings.Token
		n.Disk.ClusterID = settings.Token
		for _, name := range settings.Founders[len(l.members):] {
			l.members = append(l.members, Member{Name: name, ID: rand.Text(), Votes: true})
		}
	case bootstrap.Join: // through any of settings.Peers
		n.Disk.ClusterID = settings.ClusterID
	default: // from what is on its disk
	}
	if at := slices.IndexFunc(l.members, func(m Member) bool { return m.Name == n.Name }); n.Disk.MemberID == "" && at >= 0 {
		n.Disk.MemberID = l.members[at].ID
	}
	n.Disk.Contents, n.State, n.runs = bootstrap.Data, quorate.Running, true
}

func (l *lab) Status(_ context.Context, name string) (Status, error) {
	n := l.nodes[name]
	if n == nil || !n.runs {
		return Status{}, errors.New(name + " does not answer")
	}
	s := Status{Cluster: n.Disk.ClusterID, ID: n.Disk.MemberID, CaughtUp: true, Version: l.version, Members: slices.Clone(l.members)}
	var voters int
	var up []string
	for i, m := range s.Members {
		o := l.nodes[m.Name]
		if s.Members[i].Heard = o != nil && o.runs && o.Disk.MemberID == m.ID; m.Votes {
			if voters++; s.Members[i].Heard {
				up = append(up, m.ID)
			}
		}
	}
	s.Confirmed = len(up) > voters/2 && up[0] == s.ID
	return s, nil
}

func (l *lab) Change(ctx context.Context, leader string, version int, op, name, id string) error {
	if s, err := l.Status(ctx, leader); err != nil || !s.Confirmed || version != l.version {
		return ErrRejected
	}
	at := slices.IndexFunc(l.members, func(m Member) bool { return m.ID == id })
	switch l.version++; op {
	case "add":
		l.members = append(l.members, Member{Name: name, ID: rand.Text()})
	case "promote":
		l.members[at].Votes = true
	default:
		l.members = slices.Delete(l.members, at, at+1)
	}
	return nil
}
