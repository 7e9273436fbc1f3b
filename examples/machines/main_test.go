package main

func Example() {
	main()
	// Output:
	// m-9927a1 is deleted while it is healthy, and the leader.
	//   wait, TooFewCandidates: the goal has 2 candidates for 3 voters. Add a machine.
	// m-cf83b1 is created.
	//   wait, Held: adding m-cf83b1 is on hold: its machine is booting. Lift the hold to go on.
	// m-cf83b1 has booted.
	//   add m-cf83b1 (margin 1)
	//   start m-cf83b1 (margin 1)
	//   promote m-cf83b1 (margin 1)
	//   wait, Held: removing m-9927a1 is on hold: its machine has the hook backup. Lift the hold to go on.
	// The backup of m-9927a1 is done.
	//   transfer m-b39800 (margin 1)
	//   remove m-9927a1 (margin 1)
	//   delete m-9927a1 (margin 1)
	//   done, GoalReached: the cluster matches the goal, and every member is up.
	// m-b72199 dies, and is deleted.
	//   remove m-b72199 (margin 0)
	//   delete m-b72199 (margin 0)
	//   wait, TooFewCandidates: the goal has 2 candidates for 3 voters. Add a machine.
	// m-4e58ac is created, and boots.
	//   add m-4e58ac (margin 0)
	//   start m-4e58ac (margin 0)
	//   promote m-4e58ac (margin 1)
	//   done, GoalReached: the cluster matches the goal, and every member is up.
}
