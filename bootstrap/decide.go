package bootstrap

import (
	"cmp"
	"maps"
	"slices"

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
	d, err := compile(req.Evidence)
	if err = cmp.Or(err, r.Validate(), checkNames("founders", req.Founders)); err != nil {
		return Decision{}, err
	}
	switch d = r.recall(d); r.Phase {
	case Recovering:
		return refuse(ReasonRecovering, "recovery "+r.incident()+" is under way, and nothing is started until it is finished."), nil
	case Abandoned:
		if names := r.lingering(d); len(names) > 0 {
			return abandoning(names), nil
		}
	default:
	}
	id, conflict := d.identity(&r)
	switch {
	case conflict != "":
		return splitBrain(conflict), nil
	case r.Phase == Formed:
		return r.carryOn(d, id), nil
	case r.Phase == Claimed:
		return r.found(d, id, &req), nil
	}
	decision := r.claim(d, id, &req)
	if decision.Action == Found && (req.Token == "" || req.Token == r.Token) {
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

func splitBrain(conflict string) Decision {
	return refuse(ReasonSplitBrain, "there are two clusters: "+conflict+". Decide which to keep, then stop the other's members and delete their disks.")
}

// claim is rules 1 and 5.
func (r *Record) claim(d dossier, id string, req *Request) Decision {
	var held, unknown []string
	for i := range d {
		if e := &d[i]; e.hasData() {
			held = append(held, e.Name)
		} else if !e.empty() {
			unknown = append(unknown, e.Name)
		}
	}
	for _, name := range slices.Concat(req.Founders, req.Others) {
		if e := d.about(name); e == (Evidence{Name: name}) && !slices.Contains(unknown, name) {
			unknown = append(unknown, name)
		}
	}
	for _, s := range r.Seats {
		if e := d.about(s.Name); s.Occupied && e.Disk.Contents == Unknown && !e.hasData() {
			held, unknown = append(held, s.Name), slices.DeleteFunc(unknown, func(n string) bool { return n == s.Name })
		}
	}
	next := Record{Recoveries: r.Recoveries}
	switch {
	case len(held) > 0:
		next.Phase, next.ClusterID, next.Token, next.Seen = Formed, id, req.Token, maps.Clone(r.Seen)
		maps.DeleteFunc(next.Seen, func(_ string, seen SeenDisk) bool { return seen.Contents == Empty }) // soon it will not be
		for _, name := range slices.Concat(held, unknown) {
			next.Seats = append(next.Seats, Seat{Name: name, Role: membership.Voter, Used: true, Adopted: true})
		}
		return Decision{Action: Adopt, Reason: ReasonAdopting, Record: &next, Start: slices.Concat(held, unknown),
			Message: "there is no record, and a cluster's data is on " + list(held) + ", so it is adopted."}
	case len(unknown) > 0:
		decision := wait(ReasonDisksUnknown, "nothing is founded, because the disks of "+list(unknown)+
			" may hold data. Let them start and show it, delete them, or vouch that they are empty.")
		decision.Start = unknown
		return decision
	}
	next.Phase, next.Token = Claimed, req.Token
	next.Founders = slices.SortedFunc(slices.Values(req.Founders), membership.CompareNames)
	for _, name := range next.Founders {
		next.Seats = append(next.Seats, Seat{Name: name, Role: membership.Voter})
	}
	return Decision{Action: Found, Reason: ReasonFounding, Record: &next, Start: next.Founders,
		Message: "every disk is empty, so a cluster is founded with " + list(next.Founders) + "."}
}

// found is rules 2 and 4: a claim goes on with the same list and token until it forms, or cannot.
func (r *Record) found(d dossier, id string, req *Request) Decision {
	if slices.ContainsFunc(d, func(e Evidence) bool { return e.Quorate }) {
		next := *r
		next.Phase, next.ClusterID = Formed, id
		next.Seats, _ = r.arrivals(d)
		return Decision{Action: Resume, Reason: ReasonResuming, Record: &next, Message: "cluster " + id + " has formed."}
	}
	var able, occupied []string
	bound := 0
	for _, s := range r.Seats {
		e, founder := d.about(s.Name), slices.Contains(r.Founders, s.Name)
		if founder && s.Stamp != "" {
			bound++
		}
		switch {
		case s.Occupied:
			occupied = append(occupied, s.Name)
		case !founder || s.DiskLost(e):
		case s.Stamp != "" || slices.Contains(req.Founders, s.Name) || slices.Contains(req.Others, s.Name):
			able = append(able, s.Name)
		}
	}
	check := founderCheck(r.Founders, able)
	switch {
	case check.CanForm && len(occupied) == 0:
		return Decision{Action: Found, Reason: ReasonFounding, Start: able, Message: "waiting for the founders " + list(r.Founders) + " to form a cluster."}
	case bound < check.Needed:
		return r.abandon(d)
	case len(occupied) > 0:
		return splitBrain("a new one has been started, and " + list(occupied) + " holds the data of another")
	}
	// Enough founders were started for a cluster to have formed and taken writes, so this is lost quorum.
	return refuse(ReasonFoundersLost, "the founders "+list(check.Missing)+" have lost their disks, after enough had started to form a cluster. "+
		"Follow the recovery plan; or, if it held nothing of worth, delete every disk and then forget the record.")
}

// abandon notes which disks must go. It is safe because too few seats are bound to form, and the gate binds no more
// once this is stored.
func (r *Record) abandon(d dossier) Decision {
	next := *r
	next.Phase, next.Seats = Abandoned, nil
	for _, s := range r.Seats {
		e := d.about(s.Name)
		foreign := e.hasData() && (s.Stamp == "" || e.Disk.Stamp != "" && e.Disk.Stamp != s.Stamp)
		s.Disk, s.Process, s.Occupied = e.Disk.ID, e.Process, s.Occupied || foreign
		// A disk that nobody has read, and no founder has started on, is left for the next claim to look into.
		if unread := s.Stamp == "" && e.Disk.Contents == Unknown; s.Occupied || s.Lingers(e) && !unread {
			next.Seats = append(next.Seats, s)
		}
	}
	decision := abandoning(next.lingering(d))
	decision.Record = &next
	return decision
}

func abandoning(names []string) Decision {
	decision := wait(ReasonAbandoning, "the founder list cannot form, so it is abandoned.")
	if decision.Delete = names; len(names) > 0 {
		decision.Message += " The disks of " + list(names) + " are deleted before a new one is made."
	}
	return decision
}

func (r *Record) lingering(d dossier) []string {
	var names []string
	for _, s := range r.Seats {
		if !s.Occupied && s.Lingers(d.about(s.Name)) {
			names = append(names, s.Name)
		}
	}
	return names
}

// arrivals returns the seats, with Founding cleared for the members that say they are in the cluster, and for the removed
// ones whose process is gone. One that is only being shut down may run on, where the host has lost touch with its machine.
func (r *Record) arrivals(d dossier) (seats []Seat, changed bool) {
	seats = r.Seats
	for i := range seats {
		if !seats[i].Founding {
			continue
		}
		if e := d.about(seats[i].Name); e.ClusterID != "" || seats[i].Removed && (e.Process == "" || e.Process != seats[i].Process) {
			if !changed {
				seats, changed = slices.Clone(seats), true
			}
			seats[i].Founding = false
		}
	}
	return seats, changed
}

// carryOn is rules 4 and 7 for a cluster that has formed.
func (r *Record) carryOn(d dossier, id string) Decision {
	decision := Decision{Action: Resume, Reason: ReasonResuming, Message: "the cluster has been founded already."}
	if seats, changed := r.arrivals(d); changed || r.ClusterID != id {
		next := *r
		next.ClusterID, next.Seats = id, seats
		decision.Record = &next
	}
	if slices.ContainsFunc(d, func(e Evidence) bool { return e.Quorate }) ||
		slices.ContainsFunc(r.Seats, func(s Seat) bool {
			e := d.about(s.Name)
			return !s.Removed && (s.Used || s.Stamp != "") && e.Disk.Contents != Empty && !s.DiskLost(e)
		}) ||
		len(r.Seats) == 0 && slices.ContainsFunc(d, func(e Evidence) bool { return !e.empty() }) {
		return decision
	}
	return refuse(ReasonAllDisksEmpty, "cluster "+cmp.Or(r.ClusterID, "data")+" existed, and all its disks are now empty, so none is founded in its place. "+
		"Bring the disks back, restore a snapshot by the recovery plan, or forget the record to start afresh.")
}
