package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

// ErrRecovery is wrapped by the error for a step of a recovery that is not allowed now.
var ErrRecovery = errors.New("recovery refused")

// A Recovery is a plan, for a person to carry out, for a cluster that has lost quorum for good.
type Recovery struct {
	// Incident names this loss of quorum. It changes when a recovery is finished, so an authorisation that is left
	// lying around cannot serve again.
	Incident string
	// Outage is for a [membership.Approval], with which a Reconciler carries the recovery out. It is set by the Reconciler's
	// PlanRecovery, once a Step has found the cluster without quorum.
	Outage string
	// Survivors are the voters that still have their disks, those that can be seen first, and then the most complete
	// log. Without any, only a snapshot can bring the cluster back.
	Survivors []Survivor
	// Keep are the members to go on with: the best survivor, and every other that holds a share of the data.
	Keep []string
	// Fence are all the others. Their disks never start again, and are deleted once the cluster is back.
	Fence []string
	// AtRisk says what may be lost, and Steps what to do, in order.
	AtRisk string
	Steps  []string
}

// An Authorization is a person's word that a recovery has been carried out.
type Authorization struct {
	Incident string
	// Keep are the members whose disks are now the cluster: the one that was forced, or those that a snapshot was
	// restored to. Every other is fenced.
	Keep []string
}

func (r *Record) incident() string {
	h := fnv.New32a()
	h.Write([]byte(r.Token))
	if r.Token == "" {
		h.Write([]byte(r.ClusterID))
	}
	return fmt.Sprintf("%08x-%d", h.Sum32(), r.Recoveries+1)
}

// PlanRecovery ranks the survivors and says what to do. It changes nothing, and refuses while the cluster has quorum.
func PlanRecovery(r Record, evidence []Evidence) (Recovery, error) {
	ev, err := r.recoverable(evidence)
	if err != nil {
		return Recovery{}, err
	}
	rec := open(r)
	plan, candidates := Recovery{Incident: r.incident()}, rec.candidates(ev)
	for _, c := range candidates {
		plan.Survivors = append(plan.Survivors, c.Survivor)
	}
	for _, s := range rec.seats {
		if s.Name != "" && s.HasData() && hasDisk(&s, ev.about(s.Name)) {
			plan.Keep = append(plan.Keep, s.Name)
		}
	}
	plan.AtRisk = "No voter has its disk. Every write since the snapshot is lost."
	rebuild, keep := "Restore a snapshot onto the disk of one member, as a cluster of one.", "that member"
	if len(plan.Survivors) > 0 {
		best := plan.Survivors[0].Name
		plan.Keep = slices.Insert(slices.DeleteFunc(plan.Keep, func(name string) bool { return name == best }), 0, best)
		plan.AtRisk = "Writes that only the lost members had are gone, though they were acknowledged. Writes in the log of " +
			best + " that were never acknowledged may appear, and its last ones may be dropped if it has not stored that they were committed."
		rebuild, keep = "Force a cluster of one on the disk of "+best+", once, and stop it again.", list(plan.Keep)
		if len(plan.Keep) > 1 {
			rebuild += " Detach " + list(plan.Keep[1:]) + " from the old cluster, where the engine needs that."
		}
	}
	plan.AtRisk += caveats(candidates)
	if r.Phase != Recovering && rec.mayHaveQuorum(ev) != nil {
		plan.AtRisk += " The cluster may have quorum out of sight, so the recovery cannot begin yet."
	}
	for _, s := range rec.seats {
		if s.Name != "" && !slices.Contains(plan.Keep, s.Name) && !slices.Contains(plan.Fence, s.Name) {
			plan.Fence = append(plan.Fence, s.Name)
		}
	}
	plan.Steps = []string{
		"Begin recovery " + plan.Incident + ", so that nothing starts.",
		"Stop every member, and copy every disk that is left to a safe place.",
		rebuild,
		"Finish recovery " + plan.Incident + ", keeping " + keep + ". The others are fenced, deleted and added anew.",
	}
	return plan, nil
}

func (r *Record) recoverable(evidence []Evidence) (evidenceSet, error) {
	ev, err := newEvidenceSet(evidence)
	if err = cmp.Or(err, r.Validate()); err != nil {
		return nil, err
	}
	if r.Phase == Unclaimed || r.Phase == Abandoned {
		return nil, fmt.Errorf("%w: there is no cluster on record", ErrRecovery)
	}
	if i := slices.IndexFunc(ev, func(e Evidence) bool { return e.Quorate }); i >= 0 && r.Phase != Recovering {
		return nil, fmt.Errorf("%w: the cluster has quorum, says %s; to restore a snapshot, stop its members first", ErrRecovery, ev[i].Name)
	}
	return ev, nil
}

func (r *Record) checkIncident(incident string) error {
	if incident != r.incident() {
		return fmt.Errorf("%w: %q is spent or mistaken; take the incident from a fresh plan", ErrRecovery, incident)
	}
	return nil
}

// BeginRecovery returns the record to store before anything else is done. While it stands, nothing is started. It
// refuses while the cluster has quorum, or may have: a majority of its voters may be running, or one is Unobserved.
func BeginRecovery(r Record, incident string, evidence []Evidence) (Record, error) {
	ev, err := r.recoverable(evidence)
	rec := open(r)
	if err = cmp.Or(err, r.checkIncident(incident)); err == nil && r.Phase != Recovering {
		err = rec.mayHaveQuorum(ev)
	}
	if err != nil {
		return Record{}, err
	}
	// The members are stopped next, and then a host that cannot read disks has nothing to rank them by.
	for i := range rec.seats {
		noteLog(&rec.seats[i], &ev.about(rec.seats[i].Name).Disk)
	}
	if !r.Rebuilding() {
		r.Rebuild = Rebuild{}
	}
	r.Phase = Recovering
	return *r.withSeats(rec.seats), nil
}

// FinishRecovery returns the record that adopts the disks of a.Keep as the cluster, whatever its identity now is, and
// fences all others. It refuses while one of those may be running.
func FinishRecovery(r Record, a Authorization, evidence []Evidence) (Record, error) {
	ev, err := r.recoverable(evidence)
	if err = cmp.Or(checkNames("keep", a.Keep), r.checkIncident(a.Incident), err); err != nil {
		return Record{}, err
	}
	if r.Phase != Recovering {
		return Record{}, fmt.Errorf("%w: recovery %s has not been begun", ErrRecovery, a.Incident)
	}
	kept, keepErr := open(r).keep(a.Keep, ev)
	fenced, fenceErr := fenceOthers(a.Keep, ev)
	if err = cmp.Or(keepErr, fenceErr); err != nil {
		return Record{}, err
	}
	next := Record{Phase: Formed, Token: r.Token, Recoveries: r.Recoveries + 1}
	return *next.withSeats(slices.Concat(kept, fenced)), nil
}

// keep returns a new seat for each of the disks that are now the cluster.
func (r *record) keep(names []string, ev evidenceSet) ([]seat.Seat, error) {
	var seats []seat.Seat
	for _, name := range names {
		onHost := slices.ContainsFunc(ev, func(e Evidence) bool { return e.Name == name })
		if !onHost || ev.about(name).Disk.Contents == Empty {
			return nil, fmt.Errorf("%w: %s has no disk, or it is empty", ErrRecovery, name)
		}
		s := seat.Adopt(name, membership.Voter, false)
		if at := r.find(name); at >= 0 && r.seats[at].HasData() {
			s.Role, s.HoldsData = r.seats[at].Role, r.seats[at].HoldsData
		}
		seats = append(seats, s)
	}
	return seats, nil
}

// fenceOthers returns a fenced seat for each disk that is not kept. A forced etcd keeps its cluster ID, so two of its old
// peers could otherwise form a quorum of their own under the same identity.
func fenceOthers(keep []string, ev evidenceSet) ([]seat.Seat, error) {
	var seats []seat.Seat
	for _, e := range ev {
		switch {
		case slices.Contains(keep, e.Name):
		case e.Running || e.ClusterID != "":
			return nil, fmt.Errorf("%w: %s may be running, and would not be fenced; stop it first", ErrRecovery, e.Name)
		case e.Disk.ID != "" || e.Disk.Contents != Empty:
			seats = append(seats, seat.Fence(e.Name, seat.Remains{Disk: e.Disk.ID, Process: e.Process}))
		}
	}
	return seats, nil
}
