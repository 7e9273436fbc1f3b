package statemachine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/lifecycle"
)

// twoServers returns two Machines that share a store, in which "db" is running.
func twoServers() (a, b *statemachine.Machine[lifecycle.State, lifecycle.Event]) {
	store := new(statemachine.MemoryStore)
	a, _ = statemachine.New(lifecycle.Table(), store, statemachine.Config{Owner: "server-a"})
	b, _ = statemachine.New(lifecycle.Table(), store, statemachine.Config{Owner: "server-b"})
	_ = a.Adopt(context.Background(), "db", lifecycle.Running)
	return a, b
}

func succeed(context.Context, statemachine.Lease) error { return nil }

func Example() {
	ctx := context.Background()
	m, err := statemachine.New(lifecycle.Table(), new(statemachine.MemoryStore), statemachine.Config{Owner: "server-a"})
	if err != nil {
		panic(err)
	}
	err = m.Run(ctx, "db", lifecycle.Start, func(_ context.Context, lease statemachine.Lease) error {
		fmt.Println("starting, with fencing token", lease.Token)
		return nil
	})
	if err != nil {
		panic(err)
	}
	seen, _ := m.Load(ctx, "db")
	for _, e := range seen.History {
		fmt.Println(e.Owner, e.Action, e.Event, "->", e.To)
	}
	// Output:
	// starting, with fencing token 1
	// server-a began Start -> Starting
	// server-a finished Start -> Running
}

func ExampleMachine_Run() {
	a, _ := twoServers()
	err := a.Run(context.Background(), "db", lifecycle.Scale, func(context.Context, statemachine.Lease) error {
		return errors.New("no capacity")
	})
	seen, _ := a.Load(context.Background(), "db")
	fmt.Println(err, "->", seen.State)
	// Output: no capacity -> Alert
}

func ExampleMachine_Begin() {
	ctx := context.Background()
	a, b := twoServers()
	scale, _ := a.Begin(ctx, "db", lifecycle.Scale)

	var busy *statemachine.BusyError
	if _, err := b.Begin(ctx, "db", lifecycle.Upgrade); errors.As(err, &busy) {
		fmt.Println(busy.Holder.Owner, "is", busy.State)
	}
	fmt.Println(scale.Finish(ctx))
	// Output:
	// server-a is Scaling
	// <nil>
}

func ExampleMachine_TakeUp() {
	ctx := context.Background()
	api, worker := twoServers()
	h, _ := api.Begin(ctx, "db", lifecycle.Upgrade)
	job, _ := json.Marshal(h.Lease()) // goes through a queue, which delivers it twice

	for range 2 {
		var lease statemachine.Lease
		_ = json.Unmarshal(job, &lease)
		h, err := worker.TakeUp(ctx, "db", lease)
		if err == nil {
			err = h.Run(ctx, succeed)
		}
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// db: lease lost by "server-a" (token 1): its operation is over, and the state is "Running"
}

func ExampleMachine_FireAt() {
	ctx := context.Background()
	scanner, other := twoServers()
	seen, _ := scanner.Load(ctx, "db")

	// The scanner finds a node down, but only because an upgrade restarted it.
	_ = other.Run(ctx, "db", lifecycle.Upgrade, succeed)

	_, err := scanner.FireAt(ctx, seen, lifecycle.FaultDetected)
	fmt.Println(err)
	// Output: db: the record is not as it was seen: version conflict
}

// Two scanners see the same fault. One repairs it, and the other is refused even though the repair is over.
func ExampleMachine_BeginAt() {
	ctx := context.Background()
	a, b := twoServers()
	seenByA, _ := a.Load(ctx, "db")
	seenByB, _ := b.Load(ctx, "db")

	handle, _ := a.BeginAt(ctx, seenByA, lifecycle.AddNodes)
	fmt.Println(handle.Run(ctx, succeed))
	_, err := b.BeginAt(ctx, seenByB, lifecycle.AddNodes)
	fmt.Println(errors.Is(err, statemachine.ErrConflict))
	// Output:
	// <nil>
	// true
}

// A cluster that your old server left in "Scaling" is adopted as an orphan, and so recovered.
func ExampleMachine_Adopt() {
	ctx := context.Background()
	m, _ := twoServers()
	fmt.Println(m.Adopt(ctx, "stuck", lifecycle.Scaling))
	recovered, err := m.Recover(ctx, []string{"stuck"}, statemachine.RecoverOptions{})
	fmt.Println(recovered[0].State, err)
	// Output:
	// <nil>
	// Alert <nil>
}

func ExampleMachine_Recover() {
	ctx := context.Background()
	a, b := twoServers()
	_, _ = a.Begin(ctx, "db", lifecycle.Stop) // and then server-a dies

	// Without Gone, this would find nothing until the lease has run out.
	recovered, err := b.Recover(ctx, []string{"db"}, statemachine.RecoverOptions{
		Gone: func(l statemachine.Lease) bool { return l.Owner == "server-a" },
	})
	if err != nil {
		fmt.Println("some keys were not swept:", err)
	}
	for _, r := range recovered {
		fmt.Println(r.Key, "was left in the midst of", r.Event, "by", r.Orphan.Owner)
		if r.Handle != nil {
			fmt.Println("resumed:", r.Handle.Run(ctx, succeed))
		}
	}
	// Output:
	// db was left in the midst of Stop by server-a
	// resumed: <nil>
}

func ExampleNewTable() {
	_, err := statemachine.NewTable(statemachine.Spec[string, string]{
		Initial: "Idle",
		Operations: []statemachine.Operation[string, string]{
			{Event: "Backup", From: []string{"Idle"}, During: "BackingUp", Done: "Idle"},
		},
	})
	fmt.Println(err)
	// Output: invalid table: event "Backup", state "BackingUp": Failed (the way out when it fails or its owner dies) is empty
}

func ExampleTable_Mermaid() {
	table, _ := statemachine.NewTable(statemachine.Spec[string, string]{
		Initial: "Idle",
		Operations: []statemachine.Operation[string, string]{
			{Event: "Backup", From: []string{"Idle"}, During: "BackingUp", Done: "Idle", Failed: "Broken"},
		},
	})
	fmt.Print(table.Mermaid())
	// Output:
	// stateDiagram-v2
	//     state "Idle" as s0
	//     state "BackingUp" as s1
	//     state "Broken" as s2
	//     [*] --> s0
	//     s0 --> s1: Backup
	//     s1 --> s0: done
	//     s1 --> s2: failed or orphaned
	//     s2 --> [*]
}

// To keep the state in your own table, read the row under a lock, apply a
// transition, and write the result back in the same transaction.
func ExampleTable_Begin() {
	row := statemachine.Record[lifecycle.State, lifecycle.Event]{State: lifecycle.Running}
	call := statemachine.Call{Owner: "server-a", Now: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)}

	row, _ = lifecycle.Table().Begin(row, lifecycle.Scale, call)
	_, err := lifecycle.Table().Begin(row, lifecycle.Upgrade, call)
	fmt.Println(err)
	// Output: "Upgrade" refused: busy in state "Scaling", held by "server-a" (token 1) until 2030-01-01T12:00:30Z
}

func ExampleMemoryStore() {
	ctx, store := context.Background(), new(statemachine.MemoryStore)
	first, _ := store.CompareAndSwap(ctx, "default/db", "", []byte("one"))
	_, _ = store.CompareAndSwap(ctx, "default/db", first, []byte("two"))
	_, err := store.CompareAndSwap(ctx, "default/db", first, []byte("three"))
	value, _, _ := store.Load(ctx, "default/db")
	fmt.Printf("%s; %v\n", value, err)
	// Output: two; version conflict
}
