package membership

// A Reason is a stable CamelCase code for a decision or a refusal, usable as the reason of a Kubernetes condition.
// Later releases may add reasons.
type Reason string

// Reasons to be done, or to act.
const (
	ReasonGoalReached         Reason = "GoalReached"
	ReasonAsleep              Reason = "Asleep" // the goal says so, and no process is left
	ReasonFallingAsleep       Reason = "FallingAsleep"
	ReasonMoveAddress         Reason = "MoveAddress"         // a member is listed under another address than its slot's
	ReasonReplaceFailedMember Reason = "ReplaceFailedMember" // a voter has been failing for ReplaceAfter
	ReasonReplaceWipedMember  Reason = "ReplaceWipedMember"  // a member's disk is gone
	ReasonReplaceMember       Reason = "ReplaceMember"       // the goal asks for it, or for a change that only a replacement can make
	ReasonRemoveMember        Reason = "RemoveMember"        // the goal has no place for it
	ReasonJoinTimedOut        Reason = "JoinTimedOut"        // a newcomer has made no progress for JoinTimeout
	ReasonAddMember           Reason = "AddMember"
	ReasonStartMember         Reason = "StartMember"
	ReasonRestartEndedMember  Reason = "RestartEndedMember" // its process has ended, and nothing else restarts it
	ReasonRestartStuckMember  Reason = "RestartStuckMember" // its engine says that only a new process brings it up
	ReasonRetryDrain          Reason = "RetryDrain"         // the engine has given a drain up for other work
	ReasonRetryLastRevision   Reason = "RetryLastRevision"  // the goal's revision has not cured a member that was failing before it
	ReasonPromoteLearner      Reason = "PromoteLearner"
	ReasonUpdateMember        Reason = "UpdateMember" // a member runs another revision
	ReasonHandOver            Reason = "HandOver"     // the leader is next to go
	ReasonDeleteRemains       Reason = "DeleteRemains"
	ReasonUndoDeparture       Reason = "UndoDeparture" // a drain or an exclusion is no longer wanted
	ReasonFinishPendingStep   Reason = "FinishPendingStep"
)

// Reasons to wait, or to be blocked.
const (
	ReasonNoQuorum            Reason = "NoQuorum"
	ReasonQuorumLost          Reason = "QuorumLost" // too few disks are left for quorum ever to return
	ReasonStaleObservation    Reason = "StaleObservation"
	ReasonWouldLoseQuorum     Reason = "WouldLoseQuorum"
	ReasonDowntimeRequired    Reason = "DowntimeRequired"
	ReasonMemberNotUp         Reason = "MemberNotUp"
	ReasonMemberNotStable     Reason = "MemberNotStable"
	ReasonMemberJoining       Reason = "MemberJoining"
	ReasonAwaitingReplacement Reason = "AwaitingReplacement"
	ReasonTooFewCandidates    Reason = "TooFewCandidates"
	ReasonBackingOff          Reason = "BackingOff"
	ReasonTooManyTries        Reason = "TooManyTries"
	ReasonHeld                Reason = "Held"
	ReasonPaused              Reason = "Paused"
	ReasonStepPending         Reason = "StepPending"
	ReasonStepRefused         Reason = "StepRefused" // the engine or the host refused the step a moment ago
	ReasonDraining            Reason = "Draining"
	ReasonDrainStuck          Reason = "DrainStuck"
	ReasonEngineBusy          Reason = "EngineBusy"
	ReasonEngineWouldRefuse   Reason = "EngineWouldRefuse"
	ReasonTooManyLearners     Reason = "TooManyLearners"
	ReasonLastMember          Reason = "LastMember" // the last voter, or the last member that can hold the data
	ReasonNameInUse           Reason = "NameInUse"
	ReasonMemberUnreachable   Reason = "MemberUnreachable" // the leader hears a member that we cannot reach
	ReasonRevisionFails       Reason = "RevisionFails"     // a member fails on a revision that runs nowhere
	ReasonMemberCorrupt       Reason = "MemberCorrupt"
	ReasonDataUnplaced        Reason = "DataUnplaced"        // a disk has data that may not be its member's
	ReasonCannotChangeInPlace Reason = "CannotChangeInPlace" // a member's zone, pool or share of the data is not its slot's
	ReasonReserved            Reason = "Reserved"            // somebody has reserved a member
	ReasonCannotSleep         Reason = "CannotSleep"         // a member's disk would go with its process
	ReasonRevisionForbidden   Reason = "RevisionForbidden"   // the goal's revision must not follow one that runs
	ReasonAddressesChanged    Reason = "AddressesChanged"    // there is no quorum, and every voter is listed under an old address
	ReasonBadCertificate      Reason = "BadCertificate"
)

// Reasons that only [Check] gives, for steps that [Next] does not propose.
const (
	ReasonNotApplicable      Reason = "NotApplicable" // the member is gone, has been succeeded, or is not at that point
	ReasonLeaderMustHandOver Reason = "LeaderMustHandOver"
	ReasonDiskLost           Reason = "DiskLost"
)
