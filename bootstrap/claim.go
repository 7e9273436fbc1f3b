package bootstrap

import (
	"maps"
	"slices"

	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// claimOnlyEmptyDisks is founding rule 1: a cluster is claimed only if there is no record, and every disk is known to be
// empty. An operator that takes "nobody answers" for "nothing is there" founds a second cluster over real data.
func (r *record) claimOnlyEmptyDisks(ev evidenceSet, id string, req *Request) Decision {
	withData, unknown := r.sortDisks(ev, req)
	switch {
	case len(withData) > 0:
		return r.adopt(id, req.Token, withData, unknown)
	case len(unknown) > 0:
		decision := wait(ReasonDisksUnknown, "nothing is founded, because the disks of "+list(unknown)+
			" may hold data. Let them start and show it, delete them, or vouch that they are empty.")
		decision.Start = unknown
		return decision
	}
	founders := slices.SortedFunc(slices.Values(req.Founders), membership.CompareNames)
	var seats []seat.Seat
	for _, name := range founders {
		seats = append(seats, seat.Reserve(name, membership.Voter, false))
	}
	claim := Record{Phase: Claimed, Token: req.Token, Founders: founders, Recoveries: r.Recoveries}
	return Decision{Action: Found, Reason: ReasonFounding, Record: claim.withSeats(seats), Start: founders,
		Message: "every disk is empty, so a cluster is founded with " + list(founders) + "."}
}

// sortDisks returns the names whose disks have data, and those whose disks may have.
func (r *record) sortDisks(ev evidenceSet, req *Request) (withData, unknown []string) {
	for i := range ev {
		if e := &ev[i]; e.hasData() {
			withData = append(withData, e.Name)
		} else if !e.empty() {
			unknown = append(unknown, e.Name)
		}
	}
	for _, name := range slices.Concat(req.Founders, req.Others) {
		if noEvidence := *ev.about(name) == (Evidence{Name: name}); noEvidence && !slices.Contains(unknown, name) {
			unknown = append(unknown, name)
		}
	}
	// A gate has found data on these, which a host that cannot read disks does not know of.
	for i := range r.seats {
		s, e := &r.seats[i], ev.about(r.seats[i].Name)
		if hasEarlierData(s) && e.Disk.Contents == Unknown && !e.hasData() {
			withData = append(withData, s.Name)
			unknown = slices.DeleteFunc(unknown, func(name string) bool { return name == s.Name })
		}
	}
	return withData, unknown
}

// adopt is founding rule 5, with oneIdentity: data, or a live cluster, that has no record is taken over as it is. A record
// is lost whenever a resource is deleted and created again, and the volumes outlive that.
func (r *record) adopt(id, token string, withData, unknown []string) Decision {
	names := slices.Concat(withData, unknown)
	var seats []seat.Seat
	for _, name := range names {
		seats = append(seats, seat.Adopt(name, membership.Voter, false))
	}
	adoption := Record{Phase: Formed, ClusterID: id, Token: token, Seen: maps.Clone(r.Seen), Recoveries: r.Recoveries}
	// A disk that a gate has seen empty is about to get data.
	maps.DeleteFunc(adoption.Seen, func(_ string, seen SeenDisk) bool { return seen.Contents == Empty })
	return Decision{Action: Adopt, Reason: ReasonAdopting, Record: adoption.withSeats(seats), Start: names,
		Message: "there is no record, and a cluster's data is on " + list(withData) + ", so it is adopted."}
}

// goOnOrAbandon is founding rule 2: a claim goes on with the same list and token until it forms, or is sure not to. An engine
// waits for ever for founders that will not come; but a new list beside one that has formed unseen makes two clusters.
func (r *record) goOnOrAbandon(ev evidenceSet, req *Request) Decision {
	able, started := r.countFounders(ev, req)
	var withEarlierData []string
	for i := range r.seats {
		if hasEarlierData(&r.seats[i]) {
			withEarlierData = append(withEarlierData, r.seats[i].Name)
		}
	}
	switch check := founderCheck(r.Founders, able); {
	case check.CanForm && len(withEarlierData) == 0:
		return Decision{Action: Found, Reason: ReasonFounding, Start: able, Message: "waiting for the founders " + list(r.Founders) + " to form a cluster."}
	case started < check.Needed:
		return r.abandon(ev)
	case len(withEarlierData) > 0:
		return splitBrain("a new one has been started, and " + list(withEarlierData) + " holds the data of another")
	default:
		// Enough founders were started for a cluster to have formed and taken writes, so this is lost quorum.
		return refuse(ReasonFoundersLost, "the founders "+list(check.Missing)+" have lost their disks, after enough had started to form a cluster. "+
			"Follow the recovery plan; or, if it held nothing of worth, delete every disk and then forget the record.")
	}
}

// countFounders returns the founders that can still take part, and how many have passed the gate.
func (r *record) countFounders(ev evidenceSet, req *Request) (able []string, started int) {
	for i := range r.seats {
		s := &r.seats[i]
		if !r.isFounder(s.Name) {
			continue
		}
		passedGate := s.Stamp() != ""
		if passedGate {
			started++
		}
		willExist := passedGate || slices.Contains(req.Founders, s.Name) || slices.Contains(req.Others, s.Name)
		if willExist && !hasEarlierData(s) && !hasLostDisk(s, ev.about(s.Name)) {
			able = append(able, s.Name)
		}
	}
	return able, started
}

// abandon gives the claim up, and keeps a seat for each disk that must go or that has earlier data. It is safe because too
// few seats are bound to form a cluster, and the gate binds no more once this is stored.
func (r *record) abandon(ev evidenceSet) Decision {
	var kept []seat.Seat
	for _, s := range r.seats {
		e := ev.about(s.Name)
		s.Remains = seat.Remains{Disk: e.Disk.ID, Process: e.Process}
		if e.hasData() && !mayHaveWritten(&s, &e.Disk) {
			s.Finding = seat.EarlierData
		}
		// A disk that nobody has read, and no founder has started on, is left for the next claim to look into.
		unread := s.Stamp() == "" && e.Disk.Contents == Unknown
		if hasEarlierData(&s) || remainsLinger(&s, e) && !unread {
			kept = append(kept, s)
		}
	}
	decision := abandoning(disksToDelete(kept, ev))
	decision.Record = r.withSeats(kept)
	decision.Record.Phase = Abandoned
	return decision
}

// mayHaveWritten reports whether the founder has started on that disk, as far as its stamp can be read.
func mayHaveWritten(s *seat.Seat, disk *Disk) bool {
	return s.Stamp() != "" && (disk.Stamp == "" || disk.Stamp == s.Stamp())
}

func abandoning(names []string) Decision {
	decision := wait(ReasonAbandoning, "the founder list cannot form, so it is abandoned.")
	if decision.Delete = names; len(names) > 0 {
		decision.Message += " The disks of " + list(names) + " are deleted before a new one is made."
	}
	return decision
}

// disksToDelete returns the names under which an abandoned founding has left a disk.
func disksToDelete(seats []seat.Seat, ev evidenceSet) []string {
	var names []string
	for i := range seats {
		if s := &seats[i]; !hasEarlierData(s) && remainsLinger(s, ev.about(s.Name)) {
			names = append(names, s.Name)
		}
	}
	return names
}
