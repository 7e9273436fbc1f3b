package bootstrap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// A Survivor is a voter that still has its disk. Term and Index are those of its last log entry, or 0 if not known.
type Survivor struct {
	Name        string
	Term, Index uint64
}

// A candidate is a survivor, with how much is known of it.
type candidate struct {
	Survivor
	// seen says that its member answers, or that its disk could be read just now. Otherwise all that is known of it is on
	// record, and its machine may be gone.
	seen    bool
	running bool
}

// candidates ranks the voters that have their disks. A log that nobody can get at is of no use, however long it was.
func (r *record) candidates(ev evidenceSet) []candidate {
	var all []candidate
	for _, s := range r.seats {
		e := ev.about(s.Name)
		// The gate refuses an old copy, since it has forgotten its votes. Forced, it needs none, and it may be all there is.
		hasOldCopy := !s.IsOut() && namesItsMember(&s, &e.Disk) && logWentBack(&s, &e.Disk)
		hasLog := s.Name != "" && (hasOldCopy || hasDisk(&s, e))
		// A learner that is forced has no voter left, and crashes.
		if s.Role != membership.Voter || !hasLog {
			continue
		}
		v := candidate{Survivor{s.Name, e.Disk.Term, e.Disk.Index}, e.ClusterID != "" || e.Disk.Index != 0, e.Running}
		if v.Index == 0 {
			v.Term, v.Index = s.Log.Term, s.Log.Index
		}
		all = append(all, v)
	}
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(trueFirst(a.seen, b.seen), trueFirst(!a.seen && a.running, !b.seen && b.running),
			cmp.Compare(b.Term, a.Term), cmp.Compare(b.Index, a.Index), membership.CompareNames(a.Name, b.Name))
	})
	return all
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// caveats says what a person should check before taking the first of the survivors.
func caveats(survivors []candidate) string {
	if len(survivors) < 2 {
		return ""
	}
	var unread, further []string
	for _, v := range survivors {
		if !v.seen || v.Index == 0 {
			unread = append(unread, v.Name)
		}
		if best := survivors[0]; cmp.Or(cmp.Compare(v.Term, best.Term), cmp.Compare(v.Index, best.Index)) > 0 {
			further = append(further, v.Name)
		}
	}
	var text string
	if len(unread) > 0 {
		text += " The logs of " + list(unread) + " could not be read; compare them yourself before you choose."
	}
	if len(further) > 0 {
		text += " Those of " + list(further) + " are on record as longer, so bring them back if you can."
	}
	return text
}

// mayHaveQuorum returns an error while the cluster may be working out of our sight. Forcing one member then makes a second
// cluster, and fences the first.
func (r *record) mayHaveQuorum(ev evidenceSet) error {
	var running, unobserved []string
	voters := 0
	for _, s := range r.seats {
		if s.IsOut() || s.Role != membership.Voter {
			continue
		}
		voters++
		if e := ev.about(s.Name); (e.Running || e.ClusterID != "") && !hasLostDisk(&s, e) {
			if running = append(running, s.Name); e.Unobserved {
				unobserved = append(unobserved, s.Name)
			}
		}
	}
	if len(running) > voters/2 {
		unobserved = running
	}
	if len(unobserved) == 0 {
		return nil
	}
	return fmt.Errorf("%w: the cluster may have quorum out of sight, since %s may be running; "+
		"mend what keeps them from being observed, stop them, or say of each that it has ended", ErrRecovery, list(unobserved))
}
