package membership_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/quorum"
)

// observe stands for your own look at the cluster: three voters, of which c has died.
func observe() membership.Cluster {
	return membership.Cluster{Members: []membership.Member{
		{Name: "a", ID: "1", Role: membership.Voter, Health: membership.Up, For: time.Hour, Leader: true},
		{Name: "b", ID: "2", Role: membership.Voter, Health: membership.Up, For: time.Hour},
		{Name: "c", ID: "3", Role: membership.Voter, Health: membership.Down, For: 4 * time.Minute},
	}}
}

func ExampleNext() {
	goal := membership.Goal{Members: membership.Named("a", "b", "c")}
	d, err := membership.Next(observe(), goal, membership.Policy{ReplaceAfter: 5 * time.Minute})
	if err != nil {
		panic(err)
	}
	fmt.Println(d.Verdict, d.Reason)
	fmt.Println(d.Message)
	// Output:
	// wait MemberNotUp
	// c has been down for 4m. It is replaced after 5m, unless it comes back.
}

func ExamplePlan() {
	forecast, err := membership.Plan(observe(), membership.Goal{Members: membership.Named("a", "b", "d")}, membership.Policy{})
	if err != nil {
		panic(err)
	}
	for _, step := range forecast.Steps {
		fmt.Println(step, "leaves margin", step.Margin)
	}
	fmt.Println(forecast.End)
	// Output:
	// remove c leaves margin 0
	// delete c leaves margin 0
	// add d leaves margin 0
	// start d leaves margin 0
	// promote d leaves margin 1
	// done
}

func ExampleCheck() {
	err := membership.Check(observe(), membership.Step{Op: membership.OpRestart, Member: "b"}, membership.Policy{})
	var refusal *membership.Refusal
	if errors.As(err, &refusal) {
		fmt.Println(refusal.Verdict, refusal.Reason)
		fmt.Println(refusal.Message)
	}
	// Output:
	// wait WouldLoseQuorum
	// restarting b would leave 1 of 3 voters up, because c has been down for 4m. Bring it back, or set ReplaceAfter.
}

func ExampleMargin() {
	fmt.Println(membership.Margin(observe(), membership.Policy{}))
	// Output: 0 <nil>
}

// Track works out Member.For, and keeps a step that has been sent from being sent again at once.
func ExampleTrack() {
	goal := membership.Goal{Members: membership.Named("a", "b", "c")}
	policy := membership.Policy{ReplaceAfter: time.Minute}
	var memory membership.Memory // load it from your store
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, pause := range []time.Duration{0, time.Minute, time.Millisecond} {
		now = now.Add(pause)
		var cluster membership.Cluster
		memory, cluster = membership.Track(memory, observe(), now)
		d, err := membership.Next(cluster, goal, policy)
		if err != nil {
			panic(err)
		}
		if d.Verdict == membership.Act {
			memory = memory.Begin(d.Step) // store it by compare-and-set, and only then send the step
		}
		fmt.Println(d.Verdict, d.Reason)
	}
	// Output:
	// wait MemberNotUp
	// act ReplaceFailedMember
	// wait StepPending
}

// ZooKeeper with dynamic reconfiguration: a server is started first, and is added, straight to a vote, once it has
// synced. There is no call that moves the leader.
func ExampleEngine() {
	zookeeper := membership.Engine{
		Name: "zookeeper",
		Quorum: func(c membership.Cluster) quorum.Rule {
			var voters []int
			for i, m := range c.Members {
				if m.Role == membership.Voter {
					voters = append(voters, i)
				}
			}
			return quorum.MajorityOf(voters...)
		},
		Join: func(m membership.Member, _ membership.Role) membership.Op {
			switch {
			case m.Role == membership.None && m.Health == membership.Absent:
				return membership.OpStart
			case m.Role == membership.None && m.Health == membership.Up:
				return membership.OpAdd
			}
			return ""
		},
		Leave: func(membership.Member) membership.Op { return membership.OpRemove },
	}
	forecast, err := membership.Plan(observe(), membership.Goal{Members: membership.Named("b", "d", "e")}, membership.Policy{Engine: zookeeper})
	if err != nil {
		panic(err)
	}
	for _, step := range forecast.Steps {
		fmt.Println(step, "leaves margin", step.Margin)
	}
	// Output:
	// remove c leaves margin 0
	// delete c leaves margin 0
	// start d leaves margin 0
	// add d leaves margin 1
	// start e leaves margin 1
	// add e leaves margin 1
	// remove a leaves margin 1
	// delete a leaves margin 1
}

// A call that timed out may still land, and one that was refused cannot. The memory keeps them apart.
func ExampleMemory_Fail() {
	step := membership.Step{Op: membership.OpRemove, Member: "c", ID: "3"}
	for _, refused := range []bool{false, true} {
		var memory membership.Memory
		first := !memory.MayLand(step) // the refusal of a second attempt says nothing of the first
		memory = memory.Begin(step)
		memory = memory.Fail(step, "the error", refused && first)
		fmt.Println("refused:", refused, "- may land:", memory.MayLand(step))
	}
	// Output:
	// refused: false - may land: true
	// refused: true - may land: false
}
