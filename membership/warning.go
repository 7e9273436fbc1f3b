package membership

import (
	"cmp"
	"slices"
)

// A Warning is something that is known to be wrong, whatever the verdict. A cluster can be done and have warnings.
type Warning struct {
	Kind WarningKind
	// Member is the name of the member that it is about, if it is about one.
	Member string
	// Message gives the cause and the way out. It is for people, and its wording may change.
	Message string
}

// A WarningKind is a stable CamelCase code for a warning. Later releases may add kinds.
type WarningKind string

// The kinds of warning, the gravest first.
const (
	WarnCorrupt        WarningKind = "Corrupt"        // the engine has raised [AlarmCorrupt]
	WarnNoSpace        WarningKind = "NoSpace"        // the engine has raised [AlarmNoSpace]
	WarnBadCertificate WarningKind = "BadCertificate" // members cannot connect to each other
	WarnDataUnplaced   WarningKind = "DataUnplaced"   // a member's disk has data that may not be its own
	WarnMemberNotUp    WarningKind = "MemberNotUp"    // a voter or a holder of data is not up
	WarnUnreachable    WarningKind = "Unreachable"    // the leader hears a member that we cannot reach
	WarnNoWitness      WarningKind = "NoWitness"      // a voter is on its way to being replaced, and nobody could confirm that it is down
	WarnMemberStopping WarningKind = "MemberStopping" // a member has been asked to stop, and still runs
	WarnLongDrain      WarningKind = "LongDrain"      // a drain has taken longer than StallAfter
	WarnOldAddress     WarningKind = "OldAddress"     // a member is listed under another address than its name has
	WarnCriticalZone   WarningKind = "CriticalZone"   // the loss of one zone would lose quorum
)

func (k WarningKind) gravity() int {
	return slices.Index([]WarningKind{WarnCorrupt, WarnNoSpace, WarnBadCertificate, WarnDataUnplaced, WarnMemberNotUp, WarnUnreachable,
		WarnNoWitness, WarnMemberStopping, WarnLongDrain, WarnOldAddress, WarnCriticalZone}, k)
}

// Warnings returns what is known to be wrong with a cluster, the gravest first.
func Warnings(c Cluster, p Policy) []Warning {
	p.fillDefaults()
	var all []Warning
	for _, alarm := range slices.Compact(slices.SortedFunc(slices.Values(c.Alarms), compareAlarms)) {
		all = append(all, c.alarmWarning(alarm))
	}
	for i := range c.Members {
		if m := &c.Members[i]; m.inCluster() || m.Unplaced {
			all = appendWarnings(all, m, &c, &p)
		}
	}
	if c.BadCertificate != "" {
		all = append(all, Warning{Kind: WarnBadCertificate, Message: badCertificate(&c).Message})
	}
	if zone := c.criticalZone(&p.Engine); zone != "" {
		all = append(all, Warning{Kind: WarnCriticalZone, Message: "the loss of the zone " + zone +
			" would lose quorum. Give the goal candidates or slots in other zones."})
	}
	slices.SortStableFunc(all, func(a, b Warning) int {
		return cmp.Or(a.Kind.gravity()-b.Kind.gravity(), CompareNames(a.Member, b.Member), cmp.Compare(a.Message, b.Message))
	})
	return all
}

func (c *Cluster) alarmWarning(alarm Alarm) Warning {
	var w Warning
	who := "a member that the engine cannot name"
	if alarm.ID != "" {
		who = "the former member " + alarm.ID
		if at := c.find(&Step{ID: alarm.ID}); at >= 0 {
			w.Member, who = c.Members[at].Name, c.Members[at].label()
		}
	}
	if alarm.Kind == AlarmCorrupt {
		w.Kind, w.Message = WarnCorrupt, "an alarm says that the data of "+who+" is corrupt. Clear it once that member has been replaced."
	} else {
		w.Kind, w.Message = WarnNoSpace, "the cluster takes no writes, because "+who+" has run out of space. Free some or raise the quota, and clear the alarm."
	}
	return w
}

func appendWarnings(all []Warning, m *Member, c *Cluster, p *Policy) []Warning {
	warn := func(kind WarningKind, message string) {
		all = append(all, Warning{Kind: kind, Member: m.Name, Message: message})
	}
	switch {
	case m.Unplaced:
		warn(WarnDataUnplaced, dataUnplaced(m).Message)
	case m.Health == Up && m.Exit == Stopping:
		warn(WarnMemberStopping, m.condition()+". If that lasts, find out what keeps it from ending.")
	case m.Health != Up && m.Witness == Heard:
		warn(WarnUnreachable, m.condition()+". "+mendTheRoute)
	case m.Health == Unknown && c.Stale: // that says nothing about this member
	case m.Health != Up && m.Role != Learner:
		warn(WarnMemberNotUp, m.condition()+".")
	}
	if p.ReplaceAfter > 0 && !c.Stale && m.downUnconfirmed() {
		warn(WarnNoWitness, "the leader could not be asked whether it still hears "+m.label()+
			", which is replaced if it stays down. Check that it is not merely cut off from this controller.")
	}
	if m.Drain == Draining && p.StallAfter > 0 && m.DrainFor >= p.StallAfter {
		warn(WarnLongDrain, m.label()+" has been draining for "+brief(m.DrainFor)+". Check that its data is still moving.")
	}
	if addressesDiffer(m.Address, m.HostAddress) {
		warn(WarnOldAddress, m.label()+" is listed under "+m.Address+", and its name has the address "+m.HostAddress+
			". Give its slot the right one as its Address.")
	}
	return all
}

// downUnconfirmed reports whether m is a voter that is taken for down on our word alone.
func (m *Member) downUnconfirmed() bool {
	confirmed := m.Witness != NoWitness || m.diskLost() || m.Exit == Ended
	onTheClock := m.Role == Voter && m.Health == Down && m.Reserved == ""
	return onTheClock && !confirmed
}

const mendTheRoute = "Check the route to it, and its certificates."

func dataUnplaced(m *Member) *Refusal {
	return blocked(ReasonDataUnplaced, m.condition()+". The disk is kept. Put the right disk or its stamp back, and restart the member; "+
		"or give the data up, by Replace or by deleting the disk.")
}

// badCertificate is a wait, since the members go on by themselves once their certificates have been renewed.
func badCertificate(c *Cluster) *Refusal {
	return wait(ReasonBadCertificate, "members cannot connect to each other: "+c.BadCertificate+
		". Nobody is replaced for that, and no recovery is needed. Renew the certificates.")
}
