package decide

import "github.com/quorate-go/quorate/membership"

// sequelOp returns the op that follows another when a name is filled anew, or "".
func sequelOp(op membership.Op) membership.Op {
	switch op {
	case membership.OpRemove:
		return membership.OpDelete
	case membership.OpDelete:
		return membership.OpAdd
	case membership.OpAdd:
		return membership.OpStart
	default:
		return ""
	}
}

// MayHaveSequel reports whether the step after this one may be decided on recalled health. It may not while another step is
// pending, since that one could land in between.
func (p *Plan) MayHaveSequel() bool {
	return p.Acts() && sequelOp(p.Decision.Step.Op) != "" && len(p.Record.Memory.Pending) == 1
}

// IsSequelOf reports whether the plan only goes on with the member of the last step, and gives nobody a vote. Such a step costs
// no quorum, whoever has failed in the meantime. Any other decision, a wait included, needs every member probed.
func (p *Plan) IsSequelOf(last membership.Step) bool {
	step, engine := &p.Decision.Step, &p.policy.Engine
	switch {
	case !p.Acts() || step.Member != last.Member || step.Op != sequelOp(last.Op):
		return false
	case step.Op == membership.OpDelete:
		return step.ID == last.ID
	case step.Op == membership.OpAdd: // an engine that has learners adds every newcomer as one
		return engine.HasRole != nil && engine.HasRole(membership.Learner)
	default:
		return true
	}
}
