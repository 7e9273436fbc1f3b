package seat_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quorate-go/quorate/internal/seat"
	"github.com/quorate-go/quorate/membership"
)

var remains = seat.Remains{Disk: "disk"}

var constructors = map[string]seat.Seat{
	"Reserve": seat.Reserve("a", membership.Voter, false),
	"Adopt":   seat.Adopt("a", membership.Voter, false),
	"Fence":   seat.Fence("a", remains),
}

var transitions = map[string]func(*seat.Seat){
	"Bind":     func(s *seat.Seat) { s.Bind("stamp") },
	"Activate": (*seat.Seat).Activate,
	"Confirm":  (*seat.Seat).Confirm,
	"Leave":    (*seat.Seat).Leave,
	"Stay":     (*seat.Seat).Stay,
	"Remove":   func(s *seat.Seat) { s.Remove(remains) },
	"Rejoin":   (*seat.Seat).Rejoin,
}

// explore applies every transition to every seat that the transitions can make.
func explore(visit func(from, to seat.Seat, transition string)) {
	queue := slices.Collect(maps.Values(constructors))
	for i := 0; i < len(queue); i++ {
		for name, apply := range transitions {
			next := queue[i]
			apply(&next)
			if visit(queue[i], next, name); !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
	}
}

func TestEveryTransitionKeepsTheInvariantsAndSurvivesTheRecord(t *testing.T) {
	explore(func(from, to seat.Seat, transition string) {
		again := to
		transitions[transition](&again)
		switch {
		case to.Check() != nil:
			t.Errorf("after %s: %v", transition, to.Check())
		case seat.Read(to.Write()) != to:
			t.Errorf("%+v is read back as %+v", to, seat.Read(to.Write()))
		case again != to:
			t.Errorf("a second %s changes %+v", transition, to)
		case from.HasRun() && !to.HasRun():
			t.Errorf("%s forgets that the member has run, so a wipe would go unnoticed", transition)
		}
	})
}

func TestTheDiagramHasEveryTransition(t *testing.T) {
	// The diagram draws the four stages of a member that stays in one box, with one arrow out of it and one back.
	boxed := func(stage, other seat.Stage) string {
		leaving := []seat.Stage{seat.Leaving, seat.Removed}
		if slices.Contains(leaving, other) && !slices.Contains(leaving, stage) {
			return "Staying"
		}
		return string(stage)
	}
	want := map[string]bool{}
	for name, s := range constructors {
		want[fmt.Sprintf("[*] --> %s: %s", s.Stage(), name)] = true
	}
	explore(func(from, to seat.Seat, transition string) {
		if a, b := from.Stage(), to.Stage(); a != b {
			want[fmt.Sprintf("%s --> %s: %s", boxed(a, b), boxed(b, a), transition)] = true
		}
	})
	page, err := os.ReadFile("../../docs/architecture.md")
	section := regexp.MustCompile("(?s)## Seats.*?```mermaid(.*?)```").FindSubmatch(page)
	if err != nil || section == nil {
		t.Fatal("there is no diagram of a seat: ", err)
	}
	got := regexp.MustCompile(`\S+ --> \w+: \w+`).FindAllString(string(section[1]), -1)
	if slices.Sort(got); !cmp.Equal(slices.Sorted(maps.Keys(want)), got) {
		t.Error(cmp.Diff(slices.Sorted(maps.Keys(want)), got))
	}
}

// A user of package bootstrap may set any flags. None that shuts the gate may be lost on the way through.
func TestAnyFlagsAreReadAsTheirGravest(t *testing.T) {
	for bits := range 1 << 11 {
		f := seat.Stored{Name: "a"}
		for i, flag := range []*bool{&f.Used, &f.Founding, &f.Adopted, &f.Provisional, &f.Lost, &f.Unplaced, &f.Occupied, &f.Leaving, &f.Removed, &f.Fenced} {
			*flag = bits>>i&1 == 1
		}
		if bits>>10 == 1 {
			f.Stamp = "stamp"
		}
		s := seat.Read(f)
		w := s.Write()
		shut, found := w.Leaving || w.Removed, w.Lost || w.Unplaced || w.Occupied
		if seat.Read(w) != s || shut != (f.Leaving || f.Removed || f.Fenced) || found != (f.Lost || f.Unplaced || f.Occupied) ||
			w.Fenced != f.Fenced || f.Used && !w.Used || w.Founding != f.Founding || w.Stamp != f.Stamp {
			t.Fatalf("%+v is written as %+v", f, w)
		}
	}
}

func TestCheckFindsASeatThatMakesNoSense(t *testing.T) {
	for _, f := range []seat.Stored{{}, {Name: "a", Founding: true}, {Name: "a", Provisional: true}, {Name: "a", Index: 1}, {ID: "1", Fenced: true}} {
		if s := seat.Read(f); s.Check() == nil {
			t.Errorf("%+v passes", f)
		}
	}
}
