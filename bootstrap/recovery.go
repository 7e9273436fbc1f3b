package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// ErrRecovery is wrapped by the error for a step of a recovery that is not allowed now.
var ErrRecovery = errors.New("recovery refused")

// A Recovery is a plan, for a person to carry out, for a cluster that has lost quorum for good.
type Recovery struct {
	// Incident names this loss of quorum. It changes when a recovery is finished, so an authorisation that is left
	// lying around cannot serve again.
	Incident string
	// Survivors are the voters that still have their disks, the most complete log first. Without any, only a snapshot
	// can bring the cluster back.
	Survivors []Survivor
	// Keep are the members to go on with: the best survivor, and those that hold data and have no vote.
	Keep []string
	// Fence are all the others. Their disks never start again, and are deleted once the cluster is back.
	Fence []string
	// AtRisk says what may be lost, and Steps what to do, in order.
	AtRisk string
	Steps  []string
}

// A Survivor is a voter that still has its disk. Term and Index are those of its last log entry, or 0 if not known.
type Survivor struct {
	Name        string
	Term, Index uint64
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
	d, err := r.recoverable(evidence)
	if err != nil {
		return Recovery{}, err
	}
	plan := Recovery{Incident: r.incident()}
	var unranked []string
	for _, s := range r.Seats {
		switch e := d.about(s.Name); {
		case s.Removed || s.Name == "" || s.DiskLost(e) || e.Disk.Contents == Empty:
		case s.Role == membership.DataOnly:
			plan.Keep = append(plan.Keep, s.Name)
		case s.Role == membership.Voter: // a learner that is forced has no voter left, and crashes
			plan.Survivors = append(plan.Survivors, Survivor{Name: s.Name, Term: e.Disk.Term, Index: e.Disk.Index})
			if e.Disk.Index == 0 {
				unranked = append(unranked, s.Name)
			}
		}
	}
	slices.SortFunc(plan.Survivors, func(a, b Survivor) int {
		return cmp.Or(cmp.Compare(b.Term, a.Term), cmp.Compare(b.Index, a.Index), membership.CompareNames(a.Name, b.Name))
	})
	plan.AtRisk = "No voter has its disk. Every write since the snapshot is lost."
	rebuild, keep := "Restore a snapshot onto the disk of one member, as a cluster of one.", "that member"
	if len(plan.Survivors) > 0 {
		best := plan.Survivors[0].Name
		plan.Keep = slices.Insert(plan.Keep, 0, best)
		plan.AtRisk = "Writes that only the lost members had are gone, though they were acknowledged. Writes in the log of " +
			best + " that were never acknowledged may appear."
		rebuild, keep = "Force a cluster of one on the disk of "+best+", once, and stop it again.", list(plan.Keep)
	}
	if len(unranked) > 0 && len(plan.Survivors) > 1 {
		plan.AtRisk += " The logs of " + list(unranked) + " could not be read; compare them yourself before you choose."
	}
	for _, s := range r.Seats {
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

func (r *Record) recoverable(evidence []Evidence) (dossier, error) {
	d, err := compile(evidence)
	if err = cmp.Or(err, r.Validate()); err != nil {
		return nil, err
	}
	if r.Phase == Unclaimed || r.Phase == Abandoned {
		return nil, fmt.Errorf("%w: there is no cluster on record", ErrRecovery)
	}
	if i := slices.IndexFunc(d, func(e Evidence) bool { return e.Quorate }); i >= 0 && r.Phase != Recovering {
		return nil, fmt.Errorf("%w: the cluster has quorum, says %s; to restore a snapshot, stop its members first", ErrRecovery, d[i].Name)
	}
	return d, nil
}

func (r *Record) checkIncident(incident string) error {
	if incident != r.incident() {
		return fmt.Errorf("%w: %q is spent or mistaken; take the incident from a fresh plan", ErrRecovery, incident)
	}
	return nil
}

// BeginRecovery returns the record to store before anything else is done. While it stands, nothing is started.
func BeginRecovery(r Record, incident string, evidence []Evidence) (Record, error) {
	if _, err := r.recoverable(evidence); err != nil {
		return Record{}, err
	}
	if err := r.checkIncident(incident); err != nil {
		return Record{}, err
	}
	r.Phase = Recovering
	return r, nil
}

// FinishRecovery returns the record that adopts the disks of a.Keep as the cluster, whatever its identity now is, and
// fences all others. It refuses while one of those may be running.
func FinishRecovery(r Record, a Authorization, evidence []Evidence) (Record, error) {
	d, err := r.recoverable(evidence)
	if err = cmp.Or(checkNames("keep", a.Keep), r.checkIncident(a.Incident), err); err != nil {
		return Record{}, err
	}
	if r.Phase != Recovering {
		return Record{}, fmt.Errorf("%w: recovery %s has not been begun", ErrRecovery, a.Incident)
	}
	next := Record{Phase: Formed, Token: r.Token, Recoveries: r.Recoveries + 1}
	for _, name := range a.Keep {
		e, seat := d.about(name), Seat{Name: name, Role: membership.Voter, Used: true, Adopted: true}
		if e.Disk.Contents == Empty || !slices.ContainsFunc(d, func(e Evidence) bool { return e.Name == name }) {
			return Record{}, fmt.Errorf("%w: %s has no disk, or it is empty", ErrRecovery, name)
		}
		if at := r.seat(name); at >= 0 && r.Seats[at].Role == membership.DataOnly {
			seat.Role = membership.DataOnly
		}
		next.Seats = append(next.Seats, seat)
	}
	for _, e := range d {
		switch {
		case slices.Contains(a.Keep, e.Name):
		case e.Running || e.ClusterID != "":
			return Record{}, fmt.Errorf("%w: %s may be running, and would not be fenced; stop it first", ErrRecovery, e.Name)
		case e.Disk.ID != "" || e.Disk.Contents != Empty:
			next.Seats = append(next.Seats, Seat{Name: e.Name, Removed: true, Fenced: true, Disk: e.Disk.ID, Process: e.Process})
		}
	}
	return next, nil
}
