package bootstrap_test

import (
	"fmt"
	"testing"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

func TestWhatIsOnADiskOutranksItsStamp(t *testing.T) {
	voter := Seat{Name: "a", ID: "1", Role: membership.Voter, Stamp: "s", Used: true, Term: 3, Index: 12_000}
	holder, newcomer := voter, Seat{Name: "a", ID: "1", Role: membership.Learner, Stamp: "s"}
	holder.HoldsData = true
	log := func(volume string, term, index uint64) Disk {
		return Disk{ID: volume, Contents: bootstrap.Data, Stamp: "s", MemberID: "1", Term: term, Index: index}
	}
	for name, test := range map[string]struct {
		seat Seat
		disk Disk
		want string // the answer, and then whether the disk is lost and whether it is unplaced
	}{
		"a new stamp, on data that names its member": {holder, Disk{Contents: bootstrap.Data, Stamp: "new", MemberID: "1"}, "Resuming false false"},
		"a new stamp, on data that names nobody":     {holder, Disk{Contents: bootstrap.Data, Stamp: "new"}, "DataUnplaced false true"},
		"a new stamp, and nothing else":              {holder, Disk{Contents: bootstrap.Empty, Stamp: "new"}, "DiskLost true false"},
		"an old copy":                                {voter, log("same", 3, 2000), "OldCopy true false"},
		"an old copy on a new volume":                {voter, log("new", 2, 2000), "OldCopy true false"},
		"an old copy of a share of the data":         {holder, log("same", 3, 2000), "OldCopy false true"},
		"a log that a later leader has cut short":    {voter, log("same", 4, 11_990), "Resuming false false"},
		"what a failed first start has left":         {newcomer, Disk{Contents: bootstrap.Data, NoLog: true, Stamp: "s"}, "Joining false false"},
		"the same, once the member has run":          {voter, Disk{Contents: bootstrap.Data, NoLog: true, Stamp: "s"}, "DiskLost true false"},
	} {
		d, err := bootstrap.Admit(formed(test.seat), "a", test.disk)
		seat := test.seat
		if d.Record != nil {
			seat = d.Record.Seats[0]
		}
		unread := Evidence{Name: "a"} // a controller that cannot read disks goes by the seat
		if got := fmt.Sprint(d.Reason, " ", seat.DiskLost(unread), " ", seat.DiskUnplaced(unread)); err != nil || got != test.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, test.want)
		}
	}
}

func TestOldCopiesAreSurvivorsOfLastResort(t *testing.T) {
	r := formed(Seat{Name: "a", ID: "1", Role: membership.Voter, Stamp: "s", Used: true, Term: 3, Index: 5000})
	r.Seats = r.Seats[:1]
	disk := Disk{Contents: bootstrap.Data, Stamp: "s", MemberID: "1", Term: 3, Index: 4900}
	d, _ := bootstrap.Admit(r, "a", disk)
	plan, err := bootstrap.PlanRecovery(*d.Record, []Evidence{{Name: "a", Disk: disk}})
	if got := fmt.Sprint(plan.Survivors); err != nil || got != "[{a 3 4900}]" {
		t.Errorf("%s, %v", got, err)
	}
}
