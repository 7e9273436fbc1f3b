package bootstrap_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

type (
	Record   = bootstrap.Record
	Seat     = bootstrap.Seat
	Disk     = bootstrap.Disk
	Evidence = bootstrap.Evidence
)

var abc = []string{"a", "b", "c"}

func empty(name string) Evidence { return Evidence{Name: name, Disk: Disk{Contents: bootstrap.Empty}} }

func data(name, cluster string) Evidence {
	return Evidence{Name: name, Disk: Disk{ID: "disk-" + name, Contents: bootstrap.Data, ClusterID: cluster}}
}

func claimed(seats ...Seat) Record {
	for _, name := range abc[len(seats):] {
		seats = append(seats, Seat{Name: name})
	}
	return Record{Phase: bootstrap.Claimed, Token: "old", Founders: abc, Seats: seats}
}

func formed(seats ...Seat) Record {
	for _, name := range abc[len(seats):] {
		seats = append(seats, Seat{Name: name, ID: name, Role: membership.Voter, Stamp: name, Used: true})
	}
	return Record{Phase: bootstrap.Formed, Token: "old", ClusterID: "one", Seats: seats}
}

// astray is a formed cluster whose founder b has not joined it.
func astray(a Seat) Record {
	r := formed(a, Seat{Name: "b", Stamp: "b", Founding: true})
	r.Founders = abc
	return r
}

func TestBootstrapAFoundersNameIsFreeOnceTheOthersHaveJoined(t *testing.T) {
	r, blank := astray(Seat{Name: "a"}), Disk{Contents: bootstrap.Empty, Stamp: "a"}
	decide := func(b Evidence) *Record {
		d, err := bootstrap.Decide(r, bootstrap.Request{Founders: abc, Evidence: []Evidence{b, {Name: "c", ClusterID: "one", Quorate: true}}})
		if err != nil {
			t.Fatal(err)
		}
		return d.Record
	}
	if next := decide(Evidence{Name: "b", Running: true}); next != nil {
		t.Errorf("a silent founder changed the record: %+v", next)
	}
	next := decide(Evidence{Name: "b", ClusterID: "one"})
	if next == nil || !r.Seats[1].Founding {
		t.Fatalf("got %+v from %+v", next, r)
	}
	if d, err := bootstrap.Admit(*next, "a", blank); err != nil || d.Action != bootstrap.Join {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestBootstrapARemovedFounderIsAstrayUntilItsProcessIsGone(t *testing.T) {
	r, blank := astray(Seat{Name: "a"}), Disk{Contents: bootstrap.Empty, Stamp: "a"}
	r.Seats[1].Removed, r.Seats[1].Process = true, "first"
	admit := func(d bootstrap.Decision, err error) membership.Reason {
		now := r
		if d.Record != nil {
			now = *d.Record
		}
		d, again := bootstrap.Admit(now, "a", blank)
		if err != nil || again != nil {
			t.Fatal(err, again)
		}
		return d.Reason
	}
	for process, want := range map[string]membership.Reason{"first": bootstrap.ReasonFounderAstray, "second": bootstrap.ReasonJoining, "": bootstrap.ReasonJoining} {
		evidence := []Evidence{{Name: "b", Process: process}, {Name: "c", ClusterID: "one", Quorate: true}}
		if got := admit(bootstrap.Decide(r, bootstrap.Request{Founders: abc, Evidence: evidence})); got != want {
			t.Errorf("with the process %q: got %s, want %s", process, got, want)
		}
	}
	if got := admit(bootstrap.Admit(r, "b", Disk{Stamp: "b"})); got != bootstrap.ReasonJoining {
		t.Errorf("once it has come to the gate again: got %s", got)
	}
}

func TestBootstrapDecide(t *testing.T) {
	allEmpty := []Evidence{empty("a"), empty("b"), empty("c")}
	a, b := Seat{Name: "a", Stamp: "a"}, Seat{Name: "b", Stamp: "b"}
	for name, test := range map[string]struct {
		record   Record
		founders []string
		evidence []Evidence
		want     string // action, reason, the phase to store, and whom to start and to delete
	}{
		"all empty": {Record{}, abc, allEmpty, "found Founding claimed [a b c] []"},
		"a gate has seen it empty": {Record{Seen: map[string]bootstrap.SeenDisk{"b": {ID: "b1", Contents: "empty"}, "c": {ID: "c1", Contents: "empty"}}}, abc,
			[]Evidence{empty("a"), {Name: "b", Disk: Disk{ID: "b1"}}, {Name: "c", Disk: Disk{ID: "c2"}}}, "wait DisksUnknown - [c] []"},
		"silence":             {Record{}, abc, allEmpty[:2], "wait DisksUnknown - [c] []"},
		"an unknown stranger": {Record{}, abc, append(allEmpty[:3:3], Evidence{Name: "old"}), "wait DisksUnknown - [old] []"},
		"vouched":             {Record{}, abc, []Evidence{empty("a"), empty("b"), {Name: "c", Vouched: true}}, "found Founding claimed [a b c] []"},
		"vouched, and alive":  {Record{}, abc, []Evidence{empty("a"), empty("b"), {Name: "c", Vouched: true, ClusterID: "one"}}, "adopt Adopting formed [c] []"},
		"data":                {Record{}, abc, []Evidence{empty("a"), data("b", "one"), {Name: "c"}}, "adopt Adopting formed [b c] []"},
		"two identities":      {Record{}, abc, []Evidence{data("a", "one"), data("b", "two")}, "refuse SplitBrain - [] []"},
		"a claim goes on":     {claimed(a), []string{"b", "x", "y"}, allEmpty, "found Founding - [a b] []"},
		"a claim forms":       {claimed(a, b), abc, []Evidence{{Name: "a", ClusterID: "one", Quorate: true}}, "resume Resuming formed [] []"},
		"a claim cannot form": {claimed(a), []string{"a", "x", "y"}, []Evidence{data("a", ""), empty("b"), empty("c")}, "wait Abandoning abandoned [] [a]"},
		"another's data is spared": {claimed(a, Seat{Name: "b", Occupied: true}), abc, []Evidence{data("a", ""), {Name: "b"}, empty("c")},
			"wait Abandoning abandoned [] [a]"},
		"an unread disk is spared": {claimed(), []string{"x"}, []Evidence{{Name: "b", Disk: Disk{ID: "restored"}}}, "wait Abandoning abandoned [] []"},
		"it may have formed":       {claimed(Seat{Name: "a", Stamp: "a", Lost: true}, Seat{Name: "b", Stamp: "b", Lost: true}), abc, allEmpty, "refuse FoundersLost - [] []"},
		"a disk lingers": {Record{Phase: bootstrap.Abandoned, Seats: []Seat{{Name: "a", Disk: "disk-a"}}}, abc,
			[]Evidence{{Name: "a", Disk: Disk{ID: "disk-a", Contents: bootstrap.Empty}}, empty("b"), empty("c")}, "wait Abandoning - [] [a]"},
		"it is gone":          {Record{Phase: bootstrap.Abandoned, Seats: []Seat{{Name: "a", Disk: "disk-a"}}}, abc, allEmpty, "found Founding claimed [a b c] []"},
		"formed":              {formed(), abc, []Evidence{empty("a"), empty("b"), data("c", "one")}, "resume Resuming - [] []"},
		"formed, all empty":   {formed(), abc, allEmpty, "refuse AllDisksEmpty - [] []"},
		"formed, and another": {formed(), abc, []Evidence{{Name: "a", ClusterID: "two", Quorate: true}}, "refuse SplitBrain - [] []"},
		"a fenced view":       {formed(Seat{Name: "a", Removed: true, Fenced: true}), abc, []Evidence{data("a", "two")}, "resume Resuming - [] []"},
		"recovering":          {Record{Phase: bootstrap.Recovering}, abc, allEmpty, "refuse Recovering - [] []"},
	} {
		before := fmt.Sprint(test)
		d, err := bootstrap.Decide(test.record, bootstrap.Request{Founders: test.founders, Token: "new", Evidence: test.evidence})
		phase := bootstrap.Phase("-")
		if d.Record != nil {
			phase = d.Record.Phase
		}
		if got := fmt.Sprint(d.Action, " ", d.Reason, " ", phase, " ", d.Start, " ", d.Delete); err != nil || got != test.want || d.Message == "" || before != fmt.Sprint(test) {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, test.want)
		}
		if err := bootstrap.MayFound(test.record, test.founders, test.evidence); (err == nil) != (phase == bootstrap.Claimed) {
			t.Errorf("%s: MayFound: %v", name, err)
		}
	}
}

func TestBootstrapAdmit(t *testing.T) {
	blank, used := Disk{Contents: bootstrap.Empty, Stamp: "a"}, Disk{Contents: bootstrap.Data, Stamp: "a"}
	recovered := formed(Seat{Name: "x"})
	recovered.Recoveries = 1
	for name, test := range map[string]struct {
		record Record
		disk   Disk
		want   string
		seat   *Seat // as it must be stored
	}{
		"no record, empty":                             {Record{}, blank, "wait NotClaimed", nil},
		"no record, unknown":                           {Record{}, Disk{Stamp: "a"}, "resume Resuming", nil},
		"a founder":                                    {claimed(), blank, "found Founding", &Seat{Name: "a", Stamp: "a", Founding: true}},
		"a founder, again":                             {claimed(Seat{Name: "a", Stamp: "a", Founding: true}), blank, "found Founding", nil},
		"a founder, once it has formed":                {formed(Seat{Name: "a", Stamp: "a", Founding: true}), blank, "join Joining", &Seat{Name: "a", Stamp: "a"}},
		"a founder's namesake, beside a stray founder": {astray(Seat{Name: "a"}), blank, "wait FounderAstray", nil},
		"a late founder, beside a stray one":           {astray(Seat{Name: "a", ID: "placeholder"}), blank, "join Joining", &Seat{Name: "a", ID: "placeholder", Stamp: "a"}},
		"wiped while it leaves":                        {formed(Seat{Name: "a", ID: "a", Stamp: "z", Leaving: true}), blank, "wait MemberRemoved", &Seat{Name: "a", ID: "a", Stamp: "z", Leaving: true, Lost: true}},
		"a founder, unknown":                           {claimed(), Disk{Stamp: "a"}, "wait DisksUnknown", nil},
		"a wiped founder":                              {claimed(Seat{Name: "a", Stamp: "z"}), blank, "refuse DiskLost", &Seat{Name: "a", Stamp: "z", Lost: true}},
		"a founder on old data":                        {claimed(), used, "refuse ForeignDisk", &Seat{Name: "a", Occupied: true}},
		"a founder beside old data":                    {claimed(Seat{Name: "a"}, Seat{Name: "b", Occupied: true}), blank, "wait Abandoning", nil},
		"a late founder":                               {formed(Seat{Name: "a"}), blank, "join Joining", &Seat{Name: "a", Stamp: "a"}},
		"a member":                                     {formed(), used, "resume Resuming", nil},
		"data wiped, the stamp kept":                   {formed(Seat{Name: "a", Stamp: "a", Used: true}), blank, "refuse DiskLost", &Seat{Name: "a", Stamp: "a", Used: true, Lost: true}},
		"the disk comes back":                          {formed(Seat{Name: "a", Stamp: "a", Lost: true}), used, "resume Resuming", &Seat{Name: "a", Stamp: "a", Used: true}},
		"an adopted member":                            {formed(Seat{Name: "a", Used: true}), used, "resume Resuming", &Seat{Name: "a", Stamp: "a", Used: true}},
		"a newcomer on an old disk":                    {formed(Seat{Name: "a", ID: "new"}), used, "refuse ForeignDisk", &Seat{Name: "a", ID: "new", Unplaced: true}},
		"a learner under its predecessor's ID": {formed(Seat{Name: "a", ID: "new", Role: "learner", Stamp: "a"}), Disk{Contents: bootstrap.Data, Stamp: "a", MemberID: "old"},
			"refuse DiskLost", &Seat{Name: "a", ID: "new", Role: "learner", Stamp: "a", Lost: true}},
		"another cluster's disk": {formed(), Disk{Contents: bootstrap.Data, Stamp: "a", ClusterID: "two"}, "refuse ForeignDisk", nil},
		"not added":              {formed(Seat{Name: "x"}), blank, "wait NoSeat", nil},
		"removed":                {formed(Seat{Name: "a"}, Seat{Name: "a", Removed: true}), blank, "wait MemberRemoved", nil},
		"fenced":                 {formed(Seat{Name: "a", Removed: true, Fenced: true}), used, "refuse Fenced", nil},
		"back after a recovery":  {recovered, used, "refuse Fenced", nil},
		"recovering":             {Record{Phase: bootstrap.Recovering}, used, "wait Recovering", nil},
	} {
		d, err := bootstrap.Admit(test.record, "a", test.disk)
		var seat *Seat
		if d.Record != nil {
			seat = &d.Record.Seats[0]
		}
		if got := fmt.Sprint(d.Action, " ", d.Reason); err != nil || got != test.want || !cmp.Equal(seat, test.seat) || (d.Settings.Token != "") != (d.Action == bootstrap.Found) {
			t.Errorf("%s: got %s, %+v, %+v, %v; want %s, %+v", name, got, seat, d.Settings, err, test.want, test.seat)
		}
	}
}

func TestBootstrapGateTellsOfABlankDiskUntilItHasData(t *testing.T) {
	var r Record
	evidence := []Evidence{{Name: "a", Disk: Disk{ID: "volume"}}}
	for _, contents := range []bootstrap.Contents{bootstrap.Empty, bootstrap.Data} {
		d, err := bootstrap.Admit(r, "a", Disk{ID: "volume", Stamp: "a", Contents: contents})
		if err != nil || d.Record == nil {
			t.Fatal(d, err)
		}
		if r = *d.Record; (bootstrap.MayFound(r, []string{"a"}, evidence) == nil) != (contents == bootstrap.Empty) {
			t.Errorf("after the gate saw %s: %+v", contents, r)
		}
	}
}

func TestBootstrapGateTellsOfAnotherClustersDiskUntilItIsGone(t *testing.T) {
	for _, r := range []Record{{}, formed()} {
		evidence := []Evidence{{Name: "a", ClusterID: "one", Quorate: true}, {Name: "d", Disk: Disk{ID: "volume"}}}
		for _, disk := range []Disk{{Contents: bootstrap.Data, ClusterID: "two"}, {Contents: bootstrap.Empty}} {
			disk.ID, disk.Stamp = "volume", "d"
			admitted, _ := bootstrap.Admit(r, "d", disk)
			r = *admitted.Record
			if d, err := bootstrap.Decide(r, bootstrap.Request{Founders: abc, Evidence: evidence}); (d.Reason == bootstrap.ReasonSplitBrain) != (disk.ClusterID != "") {
				t.Errorf("phase %q, after the gate saw %+v: %+v, %v", r.Phase, disk, d, err)
			}
		}
	}
}

func TestBootstrapEachAdoptionHasItsOwnIncidents(t *testing.T) {
	incident := func(token string) string {
		d, _ := bootstrap.Decide(Record{}, bootstrap.Request{Founders: abc, Token: token, Evidence: []Evidence{data("a", "one")}})
		plan, _ := bootstrap.PlanRecovery(*d.Record, nil)
		return plan.Incident
	}
	if incident("first") == incident("second") {
		t.Error("an authorisation would serve again after the record is lost")
	}
}

func TestBootstrapRefusesBadInput(t *testing.T) {
	decide := func(r Record, req bootstrap.Request) error { _, err := bootstrap.Decide(r, req); return err }
	_, noStamp := bootstrap.Admit(Record{}, "a", Disk{})
	_, twice := bootstrap.CheckFounders([]string{"b", "a", "b"}, nil)
	for want, err := range map[string]error{
		"founders: has 0":    decide(Record{}, bootstrap.Request{}),
		`founders: "a,b"`:    decide(Record{}, bootstrap.Request{Founders: []string{"a,b"}}),
		"token":              decide(Record{}, bootstrap.Request{Founders: abc[:1], Evidence: []Evidence{empty("a")}}),
		"record.phase":       decide(Record{Phase: "done"}, bootstrap.Request{Founders: abc}),
		"lacks its token":    decide(Record{Phase: bootstrap.Claimed}, bootstrap.Request{Founders: abc}),
		"evidence.name":      decide(Record{}, bootstrap.Request{Founders: abc, Evidence: []Evidence{empty("a"), data("a", "")}}),
		"disk.contents":      decide(Record{}, bootstrap.Request{Founders: abc, Evidence: []Evidence{{Name: "a", Disk: Disk{Contents: "blank"}}}}),
		"disk.stamp":         noStamp,
		`"b" is given twice`: twice,
	} {
		if bad := new(membership.InputError); !errors.As(err, &bad) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestBootstrapLocate(t *testing.T) {
	peer := func(id string) bootstrap.Peer { return bootstrap.Peer{Name: "name-" + id, ID: id, Address: "at-" + id} }
	report := func(from, cluster string, term uint64, leader string, members ...string) bootstrap.Report {
		r := bootstrap.Report{From: peer(from), ClusterID: cluster, Term: term, Leader: peer(leader)}
		for _, id := range members {
			r.Members = append(r.Members, peer(id))
		}
		return r
	}
	reports := []bootstrap.Report{
		report("a", "one", 1, "a", "a", "b", "c", "gone"), report("gone", "one", 1, "a"), report("b", "one", 2, "c", "a", "b", "c"),
		report("c", "one", 2, "c", "a", "b", "c"), report("x", "two", 9, "x"), report("y", "", 9, "y"), report("self", "one", 9, "self"),
	}
	at, err := bootstrap.Locate(reports, "name-self", "one")
	if err != nil || at.Leader != peer("c") || !at.LeaderAlive || !slices.Equal(at.Addresses, []string{"at-c", "at-a", "at-b"}) {
		t.Errorf("got %+v, %v", at, err)
	}
	if at, _ := bootstrap.Locate(reports[:3], "", ""); at.Leader != peer("c") || at.LeaderAlive {
		t.Errorf("a leader that did not answer: %+v", at)
	}
	if _, err := bootstrap.Locate(reports, "", ""); !errors.Is(err, bootstrap.ErrSplitBrain) {
		t.Errorf("two clusters: %v", err)
	}
	if _, err := bootstrap.Locate(reports[5:], "self", ""); !errors.Is(err, bootstrap.ErrNoCluster) {
		t.Errorf("only itself: %v", err)
	}
}

func TestBootstrapRecovery(t *testing.T) {
	r := formed()
	r.Seats = append(r.Seats, Seat{Name: "l", Role: membership.Learner, Used: true}, Seat{Name: "d", Role: membership.DataOnly, Used: true})
	log := func(name string, term, index uint64) Evidence {
		e := data(name, "one")
		e.Disk.Term, e.Disk.Index = term, index
		return e
	}
	evidence := []Evidence{log("a", 2, 90), log("b", 3, 50), empty("c"), log("l", 3, 99), data("d", "one")}
	plan, err := bootstrap.PlanRecovery(r, evidence)
	if got := fmt.Sprint(plan.Survivors, plan.Keep, plan.Fence); err != nil || got != "[{b 3 50} {a 2 90}] [b d] [a c l]" {
		t.Fatal(got, err)
	}
	refused := func(why string, _ Record, err error) {
		t.Helper()
		if !errors.Is(err, bootstrap.ErrRecovery) || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	begin := func(why string, r Record, incident string, evidence ...Evidence) {
		t.Helper()
		next, err := bootstrap.BeginRecovery(r, incident, evidence)
		refused(why, next, err)
	}
	finish := func(why string, r Record, keep string, evidence ...Evidence) {
		t.Helper()
		next, err := bootstrap.FinishRecovery(r, bootstrap.Authorization{Incident: plan.Incident, Keep: []string{keep}}, evidence)
		refused(why, next, err)
	}
	begin("has quorum", r, plan.Incident, Evidence{Name: "a", Quorate: true})
	begin("mistaken", r, "other")
	begin("no cluster", Record{}, plan.Incident)
	finish("not been begun", r, "b")
	if r, err = bootstrap.BeginRecovery(r, plan.Incident, evidence); err != nil {
		t.Fatal(err)
	}
	finish("a may be running", r, "b", data("b", "one"), Evidence{Name: "a", Running: true})
	finish("is empty", r, "c", evidence...)
	finish("typo has no disk", r, "typo", evidence...)
	if r, err = bootstrap.FinishRecovery(r, bootstrap.Authorization{Incident: plan.Incident, Keep: plan.Keep}, evidence); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bootstrap.Action{"a": bootstrap.Refuse, "b": bootstrap.Resume, "c": bootstrap.Refuse, "d": bootstrap.Resume} {
		if d, _ := bootstrap.Admit(r, name, Disk{Contents: bootstrap.Data, Stamp: name}); d.Action != want {
			t.Errorf("%s: %s, want %s", name, d.Action, want)
		}
	}
	begin("spent", r, plan.Incident)
	finish("spent", r, "b")
}
