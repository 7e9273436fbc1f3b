package conformance

import (
	"errors"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// answers are all that a rule set says about one cluster, in a form that does not depend on the order of the members.
type answers struct {
	margins []int             // now, and in each state of its reaction
	words   map[string]string // by the question
}

// An interview puts the questions to a rule set, each time with a fresh copy of the members.
type interview struct {
	answers
	engine  *membership.Engine
	members []membership.Member
	err     error
}

func answersOf(e *membership.Engine, members []membership.Member) (answers, error) {
	iv := &interview{answers: answers{words: map[string]string{}}, engine: e, members: members}
	iv.askQuorum()
	iv.askRefusal(membership.OpClear, -1)
	for i := range members {
		iv.askOps(members[i])
		for _, op := range []membership.Op{membership.OpAdd, membership.OpStart, membership.OpPromote, membership.OpTransfer, membership.OpDrain,
			membership.OpExclude, membership.OpRemove, membership.OpStop, membership.OpDelete, membership.OpRestart} {
			iv.askRefusal(op, i)
		}
	}
	iv.askVersions()
	return iv.answers, iv.err
}

// ask blames a panic on the rule. It spoils the copy afterwards, so that a function which has kept it answers otherwise next time.
func (iv *interview) ask(r rule, question func(membership.Cluster) error) {
	if iv.err != nil {
		return
	}
	c := membership.Cluster{Members: slices.Clone(iv.members)}
	defer func() {
		if p := recover(); p != nil {
			iv.err = r.broken(fmt.Sprint("it panics: ", p))
		}
	}()
	if err := question(c); err != nil {
		iv.err = r.broken(err.Error())
	} else if !slices.Equal(c.Members, iv.members) {
		iv.err = isPure.broken("the members have been changed")
	}
	clear(c.Members)
}

func (iv *interview) askQuorum() {
	noteMargin := func(c membership.Cluster) error {
		quorum := iv.engine.Quorum(c)
		err := quorum.Validate(len(c.Members))
		if err == nil {
			iv.margins = append(iv.margins, quorum.MarginFunc(func(i int) bool { return c.Members[i].Health == membership.Up }))
		}
		return err
	}
	iv.ask(ruleIsValid, noteMargin)
	if iv.engine.React == nil {
		return
	}
	iv.ask(reactsInPlace, func(c membership.Cluster) (err error) {
		for _, next := range iv.engine.React(c) {
			if !slices.EqualFunc(next.Members, iv.members, func(a, b membership.Member) bool { return a.Name == b.Name }) {
				return errors.New("it returned " + describe(next.Members))
			}
			err = errors.Join(err, noteMargin(next))
		}
		return err
	})
}

func (iv *interview) askOps(m membership.Member) {
	askOp := func(r rule, call func() membership.Op, allowed ...membership.Op) {
		iv.ask(r, func(membership.Cluster) error {
			op := call()
			if iv.words[string(r)+m.Name] = string(op); !slices.Contains(allowed, op) {
				return fmt.Errorf("it returned %q for %s", op, m.Name)
			}
			return nil
		})
	}
	e := iv.engine
	askOp(joinsInOrder, func() membership.Op { return e.Join(m, membership.Voter) }, "", membership.OpAdd, membership.OpStart, membership.OpPromote)
	if m.Role != membership.None {
		askOp(leavesInOrder, func() membership.Op { return e.Leave(m) }, membership.OpExclude, membership.OpRemove, membership.OpStop)
	}
	if e.HandOver != nil {
		askOp(handsOver, func() membership.Op { return e.HandOver(m) }, "", membership.OpTransfer)
	}
}

func (iv *interview) askRefusal(op membership.Op, i int) {
	if iv.engine.Refuse == nil {
		return
	}
	iv.ask(refusesInWords, func(c membership.Cluster) error {
		r, question := iv.engine.Refuse(c, op, i), string(op)
		if i >= 0 {
			question += " " + iv.members[i].Name
		}
		if r == nil {
			return nil
		}
		iv.words[question] = string(r.Verdict) + " " + string(r.Reason)
		if hasVerdict := r.Verdict == membership.Wait || r.Verdict == membership.Blocked; !hasVerdict || r.Reason == "" {
			return fmt.Errorf("it returned %+v for %s", *r, question)
		}
		return nil
	})
}

func (iv *interview) askVersions() {
	if iv.engine.MayFollow == nil {
		return
	}
	iv.ask(isPure, func(membership.Cluster) error {
		running := []string{"1.10.0", "1.9.0"}
		iv.words["MayFollow"] = fmt.Sprint(iv.engine.MayFollow(running, "2.0.0"))
		if !slices.Equal(running, []string{"1.10.0", "1.9.0"}) {
			return errors.New("MayFollow has changed the versions")
		}
		return nil
	})
}
