package membership_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// This file holds a second reading of the rules for etcd. It shares no code with the planner: it lists every legal move,
// and searches all their orders.

type (
	kind  uint8
	state uint8
	fate  uint8
)

const (
	isVoter kind = iota
	isLearner
	isRemains
	isVacant
	isGone
)

const (
	isUp state = iota
	isLagging
	isDown
	isAbsent
	isUnknown
	isWiped
)

const (
	kept fate = iota
	outdated
	dropped
	replaced
)

type node struct {
	kind  kind
	state state
	fate  fate
}

type world struct {
	nodes    []node
	want     int
	degraded bool
}

func (w world) count() (voters, up, learners int) {
	for _, n := range w.nodes {
		switch {
		case n.kind == isLearner:
			learners++
		case n.kind == isVoter && n.state == isUp:
			voters, up = voters+1, up+1
		case n.kind == isVoter:
			voters++
		}
	}
	return voters, up, learners
}

func (w world) margin() int {
	voters, up, _ := w.count()
	return up - (voters/2 + 1)
}

// move returns what op makes of node i and the margin after it, if the rules allow it. Handing over is left to the
// caller: it is always possible, and changes no margin.
func (w world) move(op membership.Op, i int) (next node, margin int, legal bool) {
	n := w.nodes[i]
	voters, up, learners := w.count()
	margin = up - (voters/2 + 1)
	quorum, steady := margin >= 0, w.degraded || up == voters
	member, live := n.kind == isVoter || n.kind == isLearner, n.kind == isVoter && n.state == isUp
	running := node{n.kind, isUp, n.fate}
	if n.fate == outdated {
		running.fate = kept
	}
	switch op {
	case membership.OpStart:
		return running, margin, member && n.state == isAbsent
	case membership.OpRestart:
		if live {
			margin--
		}
		return running, margin, member && n.fate == outdated &&
			(n.state == isDown || n.state == isLagging && quorum || n.state == isUp && (!live || margin >= 0 && steady))
	case membership.OpAdd:
		return node{isLearner, isAbsent, kept}, margin,
			n.kind == isVacant && quorum && voters <= w.want && learners == 0 && (voters == 1 || up >= (voters+1)/2+1)
	case membership.OpPromote:
		return node{isVoter, isUp, n.fate}, up + 1 - ((voters+1)/2 + 1),
			n.kind == isLearner && n.state == isUp && n.fate <= outdated && quorum && voters <= w.want
	case membership.OpDelete:
		if n.fate == dropped {
			return node{kind: isGone}, margin, n.kind == isRemains && quorum
		}
		return node{kind: isVacant}, margin, n.kind == isRemains && quorum
	case membership.OpRemove:
		next = node{kind: isRemains}
		floor := w.want - 1
		if n.fate == dropped {
			next.fate, floor = dropped, w.want
		}
		leaving := n.fate >= dropped || n.state == isWiped || n.kind == isLearner && n.state == isDown
		if n.kind == isVoter {
			if voters--; live {
				up--
			}
			margin = up - (voters/2 + 1)
		}
		return next, margin, member && leaving && quorum && margin >= 0 && (!live || steady && voters >= floor)
	}
	return n, 0, false
}

const unreachable = math.MinInt8

type search map[[12]byte]int8

// best returns the highest lowest margin of any legal order that reaches the goal.
func (s search) best(w world) int {
	key := [12]byte{byte(w.want)}
	if w.degraded {
		key[0] += 128
	}
	done, resizing := true, false
	for i, n := range w.nodes {
		if n.kind != isGone {
			key[i+1] = 1 + byte(n.kind)*24 + byte(n.state)*4 + byte(n.fate)
			done = done && n == node{isVoter, isUp, kept}
			resizing = resizing || n.kind != isVoter || n.fate >= dropped
		}
	}
	if done {
		return w.margin()
	}
	slices.Sort(key[1:])
	if known, ok := s[key]; ok {
		return int(known)
	}
	best := unreachable
	for i, n := range w.nodes {
		if slices.Contains(w.nodes[:i], n) {
			continue
		}
		for _, op := range []membership.Op{"start", "restart", "add", "promote", "remove", "delete"} {
			next, margin, legal := w.move(op, i)
			// Rule 2: restarts come after growth and shrinking, unless the goal is too small for them.
			if !legal || op == membership.OpRestart && n.kind == isVoter && n.state == isUp && resizing && w.want > 2 {
				continue
			}
			// Rule 4: a leaving voter that is not up goes first, so it is revived only for want of quorum.
			if op != membership.OpRemove && n.fate >= dropped && n.kind == isVoter && w.margin() >= 0 {
				continue
			}
			w.nodes[i] = next
			best = max(best, min(margin, s.best(w)))
			w.nodes[i] = n
		}
	}
	s[key] = int8(best)
	return best
}

var nodeNames = []string{"m0", "m1", "m2", "m3", "m4", "m5", "m6", "m7", "m8", "m9"}

func (w world) input(leader int) (c membership.Cluster, g membership.Goal, p membership.Policy) {
	healths := [...]membership.Health{membership.Up, membership.Lagging, membership.Down, membership.Absent, membership.Unknown, membership.Absent}
	g.Revision = "new"
	c.Members, g.Members = make([]membership.Member, 0, len(w.nodes)), make([]membership.Slot, 0, len(w.nodes))
	for i, n := range w.nodes {
		name := nodeNames[i]
		if n.fate != dropped {
			g.Members = append(g.Members, membership.Slot{Name: name})
		}
		if n.kind == isVacant {
			continue
		}
		m := membership.Member{Name: name, ID: name, Role: membership.Voter, Health: healths[n.state], For: time.Minute,
			Wiped: n.state == isWiped, Leader: i == leader, Revision: "new"}
		if n.kind == isLearner {
			if m.Role = membership.Learner; n.state == isDown {
				m.For = time.Hour // past the join timeout
			}
		}
		if n.fate == outdated {
			m.Revision = "old"
		}
		if n.fate == replaced {
			g.Replace = append(g.Replace, name)
		}
		c.Members = append(c.Members, m)
	}
	return c, g, membership.Policy{StableFor: time.Second, AllowDegraded: w.degraded}
}

// judge replays our plan in the second reading, and compares it with the best there is.
func (s search) judge(w world, leader int) (reached bool, _ error) {
	f, err := membership.Plan(w.input(leader))
	if err != nil {
		return false, err
	}
	start, best := w.margin(), s.best(w)
	w.nodes = slices.Clone(w.nodes)
	lowest := start
	for _, step := range f.Steps {
		i := int(step.Member[1] - '0')
		next, margin, legal := w.move(step.Op, i)
		if _, up, _ := w.count(); step.Op == membership.OpTransfer {
			next, margin, legal, leader = w.nodes[i], w.margin(), w.margin() >= 0 && w.nodes[i].kind == isVoter && w.nodes[i].state == isUp, i
		} else if i == leader && up > 1 {
			legal = false
		}
		if !legal || margin != step.Margin {
			return false, fmt.Errorf("%s is legal: %v, with margin %d, in %s", step.Step, legal, margin, describePlan(f))
		}
		w.nodes[i], lowest = next, min(lowest, margin)
	}
	switch reached = f.End == membership.Done; {
	case reached && slices.ContainsFunc(w.nodes, func(n node) bool { return n.kind != isGone && n != node{isVoter, isUp, kept} }):
		return false, fmt.Errorf("done at %v, after %s", w.nodes, describePlan(f))
	case !reached && best != unreachable:
		return false, fmt.Errorf("the goal can be reached, and %s ends in %s: %s", describePlan(f), f.EndReason, f.EndMessage)
	case reached && lowest < min(start, best):
		return false, fmt.Errorf("a lowest margin of %d is possible, and not in %s", min(start, best), describePlan(f))
	}
	return reached, nil
}

// Members that differ only in name are the same to both readings, so each mix is listed once. By default the bound is
// 3 voters; QUORATE_LONG makes it 7, and QUORATE_VOTERS anything up to that.
func TestExhaustiveEtcd(t *testing.T) {
	bound := 3
	if long() {
		bound = 7
	}
	if n, err := strconv.Atoi(os.Getenv("QUORATE_VOTERS")); err == nil {
		bound = min(n, 7)
	}
	kinds := []node{{isVoter, isWiped, kept}}
	for state := isUp; state <= isUnknown; state++ {
		for fate := kept; fate <= replaced; fate++ {
			kinds = append(kinds, node{isVoter, state, fate})
		}
	}
	learners := [][]node{nil, {{isLearner, isUp, dropped}}}
	for state := isUp; state <= isUnknown; state++ {
		learners = append(learners, []node{{isLearner, state, kept}})
	}
	s, states, reachable, failures := search{}, 0, 0, 0
	visit := func(w world) {
		leaders := []int{-1}
		if w.margin() >= 0 {
			leaders = nil
			for i, n := range w.nodes {
				if n.kind == isVoter && n.state == isUp && !slices.Contains(w.nodes[:i], n) {
					leaders = append(leaders, i)
				}
			}
		}
		for _, leader := range leaders {
			states++
			if reached, err := s.judge(w, leader); reached {
				reachable++
			} else if err != nil {
				c, g, _ := w.input(leader)
				t.Errorf("%v\nallowDegraded %v, goal %+v, replace %v, cluster %s", err, w.degraded, g.Members, g.Replace, describeCluster(c))
				if failures++; failures == 5 {
					t.FailNow()
				}
			}
		}
	}
	var grow func(voters []node, from int)
	grow = func(voters []node, from int) {
		for _, learner := range learners {
			nodes := slices.Concat(voters, learner)
			want := len(slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return n.fate == dropped }))
			for newcomers := 0; newcomers <= 2 && len(voters) > 0; newcomers++ {
				if want > 0 {
					visit(world{nodes, want, false})
					visit(world{nodes, want, true})
				}
				nodes, want = append(nodes, node{kind: isVacant}), want+1
			}
		}
		for k := from; k < len(kinds) && len(voters) < bound; k++ {
			grow(append(voters, kinds[k]), k)
		}
		if len(s) > 20_000_000 {
			clear(s)
		}
	}
	grow(nil, 0)
	t.Logf("up to %d voters: %d states, of which %d can reach their goal", bound, states, reachable)
	if reachable == 0 {
		t.Error("no state reached its goal")
	}
}

func describeCluster(c membership.Cluster) (text string) {
	for _, m := range c.Members {
		text += fmt.Sprintf("\n  %s %s %s %s leader=%v wiped=%v", m.Name, m.Role, m.Health, m.Revision, m.Leader, m.Wiped)
	}
	return text
}
