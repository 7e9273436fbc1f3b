// Package quorum does the arithmetic of quorums: majorities, rules, margins, zones and disruption budgets.
//
// It is pure: no I/O, clock, randomness or global state, and no change to its arguments.
//
// A [Rule] says which members must be up. It refers to members by their position in a slice of [Member], so one
// rule can be asked about many states of health without a lookup or an allocation:
//
//	rule := quorum.MajorityOf(0, 1, 2)
//	rule.Margin([]quorum.Member{{State: quorum.Up}, {State: quorum.Up}, {State: quorum.Down}}) // 0
//
// The margin is the number of further failures that the cluster survives. Below 0 there is no quorum. Only members
// known to be up count; [Rule.Status] tells a quorum that is lost from one that cannot be confirmed.
package quorum
