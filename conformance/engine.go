package conformance

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"

	"github.com/quorate-go/quorate/membership"
)

const (
	isComplete     rule = "Name, Quorum, Join and Leave are required"
	hasOwnName     rule = "a built-in rule set that has been changed has another name"
	isPure         rule = "its functions are pure, and neither change nor keep their arguments"
	ignoresOrder   rule = "its functions do not depend on the order of the members"
	ruleIsValid    rule = "Quorum returns a valid rule"
	ignoresExtras  rule = "the cluster may hold extra members with the role None"
	ignoresData    rule = "under DataNeverVotes, Quorum and React take no notice of DataOnly members"
	joinsInOrder   rule = "Join returns add, start, promote or nothing, and takes a newcomer toward its role"
	leavesInOrder  rule = "Leave returns exclude, or the last op, which is remove or stop"
	handsOver      rule = "HandOver returns transfer or nothing"
	refusesInWords rule = "a refusal has the verdict wait or blocked, and a reason; and for a clear, i is -1"
	reactsInPlace  rule = "React returns states with the same members in the same positions"
)

// CheckEngine checks a rule set against the contract of [membership.Engine], on every cluster of up to three members.
func CheckEngine(e membership.Engine) error {
	if err := checkEngine(&e); err != nil {
		return fmt.Errorf("conformance: the Engine: %w", err)
	}
	return nil
}

func checkEngine(e *membership.Engine) error {
	for _, field := range []struct {
		name    string
		missing bool
	}{{"Name", e.Name == ""}, {"Quorum", e.Quorum == nil}, {"Join", e.Join == nil}, {"Leave", e.Leave == nil}} {
		if field.missing {
			return isComplete.broken(field.name + " is missing")
		}
	}
	builtIn, unknown := membership.EngineNamed(e.Name)
	for members := range clusters(e) {
		a, err := checkCluster(e, members)
		if err == nil && unknown == nil {
			if theirs, _ := answersOf(&builtIn, members); !reflect.DeepEqual(a, theirs) {
				err = hasOwnName.broken("it answers otherwise than " + e.Name)
			}
		}
		if err != nil {
			return fmt.Errorf("%w, for the members %s", err, describe(members))
		}
	}
	return checkProgress(e)
}

// clusters yields every list of up to three members, the first of which leads if it can.
func clusters(e *membership.Engine) iter.Seq[[]membership.Member] {
	var kinds []membership.Member
	for _, role := range []membership.Role{membership.Voter, membership.Learner, membership.DataOnly} {
		if role == membership.Voter || e.HasRole != nil && e.HasRole(role) {
			kinds = append(kinds, membership.Member{Role: role, Health: membership.Up}, membership.Member{Role: role, Health: membership.Down})
		}
	}
	var extend func(list []membership.Member, yield func([]membership.Member) bool) bool
	extend = func(list []membership.Member, yield func([]membership.Member) bool) bool {
		if !yield(list) {
			return false
		}
		return len(list) == 3 || !slices.ContainsFunc(kinds, func(m membership.Member) bool {
			n := strconv.Itoa(len(list))
			m.Name, m.ID, m.Leader = "m-"+n, "id-"+n, len(list) == 0 && m == kinds[0]
			return !extend(append(slices.Clip(list), m), yield)
		})
	}
	return func(yield func([]membership.Member) bool) { extend(nil, yield) }
}

func describe(members []membership.Member) string {
	words := make([]string, len(members))
	for i, m := range members {
		words[i] = m.Name + " (" + string(m.Role) + ", " + m.Health.String() + ")"
	}
	return fmt.Sprint(words)
}

func checkCluster(e *membership.Engine, members []membership.Member) (answers, error) {
	first, err := answersOf(e, members)
	if err != nil {
		return first, err
	}
	again, err := answersOf(e, members)
	if err != nil || !reflect.DeepEqual(first, again) {
		return first, isPure.broken("a second call had another answer")
	}
	reversed := slices.Clone(members)
	slices.Reverse(reversed)
	if other, err := answersOf(e, reversed); err != nil || !reflect.DeepEqual(first, other) {
		return first, ignoresOrder.broken("they answer otherwise when it is reversed")
	}
	ignores := func(r rule, extra membership.Member) error {
		other, err := answersOf(e, append([]membership.Member{extra}, members...))
		if err == nil && !slices.Equal(first.margins, other.margins) {
			return r.broken("one changes the margin")
		}
		return err
	}
	err = ignores(ignoresExtras, membership.Member{Name: "extra", Role: membership.None, Health: membership.Absent})
	if err == nil && e.DataNeverVotes {
		err = ignores(ignoresData, membership.Member{Name: "extra", ID: "extra", Role: membership.DataOnly, Health: membership.Up})
	}
	return first, err
}

// checkProgress takes one member in and out, by the engine's own ops.
func checkProgress(e *membership.Engine) error {
	m := membership.Member{Name: "m-0", Role: membership.None, Health: membership.Absent}
	for range 3 {
		op := e.Join(m, membership.Voter)
		isStarted := op == membership.OpStart || op == "" && m.Role != membership.None
		isPromoted := op == membership.OpPromote && m.Role == membership.Learner
		joinsByItself := op == "" && m.Role == membership.None
		switch {
		case isStarted && m.Health == membership.Absent:
			m.Health = membership.Up
		case op == membership.OpAdd && m.Role == membership.None:
			if m.ID, m.Role = "id-0", membership.Voter; e.HasRole != nil && e.HasRole(membership.Learner) {
				m.Role = membership.Learner
			}
		case (isPromoted || joinsByItself) && m.Health == membership.Up:
			m.ID, m.Role = "id-0", membership.Voter
		case isPromoted:
			m.Health = membership.Up // a member that is absent is started without asking
		}
	}
	if m.Role != membership.Voter || e.Join(m, membership.Voter) != "" {
		return joinsInOrder.broken("a newcomer gets no further than " + describe([]membership.Member{m}))
	}
	if m.Excluded, m.Vote = true, membership.VoteSpare; e.Leave(m) == membership.OpExclude {
		return leavesInOrder.broken("a member that has been excluded is excluded again")
	}
	return nil
}
