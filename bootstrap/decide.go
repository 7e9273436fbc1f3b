package bootstrap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// A Request is what [Decide] is asked.
type Request struct {
	// Founders are the names to found a cluster with, should that be allowed.
	Founders []string
	// Others are the other names that will exist.
	Others []string
	// Token is used if a cluster is claimed or adopted. It must be random and never used before.
	Token string
	// Evidence should cover those names, and every other that the host has.
	Evidence []Evidence
}

// Decide says what to do about the cluster as a whole. The error, if any, is a [*membership.InputError].
func Decide(r Record, req Request) (Decision, error) {
	ev, err := newEvidenceSet(req.Evidence)
	if err = cmp.Or(err, r.Validate(), checkNames("founders", req.Founders)); err != nil {
		return Decision{}, err
	}
	rec, ev := open(r), r.addSeen(ev)
	if r.Phase == Recovering {
		return refuse(ReasonRecovering, "recovery "+r.incident()+" is under way, and nothing is started until it is finished."), nil
	}
	if r.Phase == Abandoned {
		if names := disksToDelete(rec.seats, ev); len(names) > 0 {
			return abandoning(names), nil
		}
	}
	id, conflict := rec.oneIdentity(ev)
	switch {
	case conflict != "":
		return splitBrain(conflict), nil
	case r.Phase == Formed:
		return rec.resume(ev, id), nil
	case r.Phase == Claimed && ev.hasQuorum():
		return rec.form(ev, id), nil
	case r.Phase == Claimed:
		return rec.goOnOrAbandon(ev, &req), nil
	}
	decision := rec.claimOnlyEmptyDisks(ev, id, &req)
	if staleToken := req.Token == "" || req.Token == r.Token; decision.Action == Found && staleToken {
		return Decision{}, &membership.InputError{Field: "token", Problem: "must be fresh for every claim"}
	}
	return decision, nil
}

// MayFound returns nil if a cluster may be founded with these names: there is no record, and every disk is known to be
// empty. Otherwise it returns a [*membership.Refusal] that says why not, or a [*membership.InputError].
//
// Two callers can both get nil. Only the one that stores the claim of [Decide] may go on.
func MayFound(r Record, founders []string, evidence []Evidence) error {
	d, err := Decide(r, Request{Founders: founders, Token: r.Token + "'", Evidence: evidence})
	switch {
	case err != nil:
		return err
	case d.Action == Found && r.Phase != Claimed:
		return nil
	case d.Action == Wait:
		return &membership.Refusal{Verdict: membership.Wait, Reason: d.Reason, Message: d.Message}
	case d.Action == Refuse:
		return &membership.Refusal{Verdict: membership.Blocked, Reason: d.Reason, Message: d.Message}
	}
	return &membership.Refusal{Verdict: membership.Blocked, Reason: ReasonClusterExists, Message: d.Message}
}

// oneIdentity is founding rule 5, with adopt: two identities block everything. Whichever of two clusters a controller worked
// on, it would take the other's members for strays, and delete their disks.
//
// It returns the one cluster that the record and the evidence speak of, or a description of two.
func (r *record) oneIdentity(ev evidenceSet) (id, conflict string) {
	id, source := r.ClusterID, "the record"
	for i := range ev {
		name := ev[i].Name
		for _, other := range [...]string{ev[i].ClusterID, ev[i].Disk.ClusterID} {
			if other == "" || other == id || r.isFenced(name) {
				continue
			}
			if id != "" {
				return "", fmt.Sprintf("%s has cluster %s, and %s has cluster %s", source, id, name, other)
			}
			id, source = other, name
		}
	}
	return id, ""
}

func splitBrain(conflict string) Decision {
	return refuse(ReasonSplitBrain, "there are two clusters: "+conflict+". Decide which to keep, then stop the other's members and delete their disks.")
}

// form is founding rule 4: the cluster counts as formed, and clients are let in, only once that is stored with its identity.
// Until then a founding may still be abandoned, and writes would be lost with it.
func (r *record) form(ev evidenceSet, id string) Decision {
	next := r.withSeats(r.withoutSpentLists(ev))
	next.Phase, next.ClusterID = Formed, id
	return Decision{Action: Resume, Reason: ReasonResuming, Record: next, Message: "cluster " + id + " has formed."}
}

// resume is the decision for a cluster that has formed.
func (r *record) resume(ev evidenceSet, id string) Decision {
	if r.allDisksEmpty(ev) {
		return refuse(ReasonAllDisksEmpty, "cluster "+cmp.Or(r.ClusterID, "data")+" existed, and all its disks are now empty, so none is founded in its place. "+
			"Bring the disks back, restore a snapshot by the recovery plan, or forget the record to start afresh.")
	}
	decision := Decision{Action: Resume, Reason: ReasonResuming, Message: "the cluster has been founded already."}
	if seats := r.withoutSpentLists(ev); r.ClusterID != id || !slices.Equal(seats, r.seats) {
		decision.Record = r.withSeats(seats)
		decision.Record.ClusterID = id
	}
	return decision
}

// allDisksEmpty is founding rule 7, with membership's quorumLost: a cluster whose disks are gone needs a person. A new one
// in its place would answer every read with "not found", and clients would act on that.
func (r *record) allDisksEmpty(ev evidenceSet) bool {
	if ev.hasQuorum() {
		return false
	}
	if len(r.seats) == 0 {
		return !slices.ContainsFunc(ev, func(e Evidence) bool { return !e.empty() })
	}
	return r.first(func(s *seat.Seat) bool { return s.Reached() != seat.Reserved && hasDisk(s, ev.about(s.Name)) }) == nil
}

// hasDisk reports whether the seat's member is in the cluster, and may still have its data.
func hasDisk(s *seat.Seat, e *Evidence) bool {
	return !s.IsOut() && e.Disk.Contents != Empty && !hasLostDisk(s, e)
}

// withoutSpentLists returns the seats, with HasFounderList cleared where no process can still found anything with it.
func (r *record) withoutSpentLists(ev evidenceSet) []seat.Seat {
	if r.first(hasFounderList) == nil {
		return r.seats
	}
	seats := slices.Clone(r.seats)
	for i := range seats {
		s, e := &seats[i], ev.about(seats[i].Name)
		// A process that is only being shut down may run on, where the host has lost touch with its machine.
		processGone := s.IsOut() && (e.Process == "" || e.Process != s.Remains.Process)
		if joined := e.ClusterID != ""; joined || processGone {
			s.HasFounderList = false
		}
	}
	return seats
}
