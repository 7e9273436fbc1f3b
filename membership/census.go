package membership

// A census counts the voters, for rule 4.
type census struct {
	want      int // the goal's count
	voters    int
	kept      int // voters, less those that go without waiting for a replacement
	joining   int // newcomers on their way to a vote
	vacant    int // slots for a voter that no voter has
	returning int // voters that are up and will be replaced under their own name
	short     int // candidates that are missing
}

func (p *planner) takeCensus() {
	n := &p.census
	for k, at := range p.places {
		if !at.unused && p.goal.Members[k].role() == Voter {
			n.want++
			n.vacant += count(at.holder < 0 || p.c.Members[at.holder].Role != Voter)
		}
	}
	if p.goal.Voters > 0 {
		n.want, n.short = p.goal.Voters, p.goal.Voters-n.want
	}
	for i := range p.c.Members {
		switch m := &p.c.Members[i]; {
		case m.Role != Voter:
			onItsWay := m.Role == Learner || p.entering(m)
			n.joining += count(onItsWay && p.stays(i) && p.role(i) == Voter)
		case p.stays(i):
			n.voters++
			n.kept++
		default:
			awaitsReplacement := m.Health == Up && !p.intents[i].removalPending
			n.voters++
			n.kept += count(awaitsReplacement)
			n.returning += count(awaitsReplacement && p.returns(i))
		}
	}
}

// full reports whether the cluster has, or is about to have, one voter more than the goal wants. That is the most.
func (n *census) full() bool { return n.voters+n.joining > n.want }
