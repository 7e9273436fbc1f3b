package bootstrap

import (
	"slices"

	"github.com/quorate-go/quorate/membership"
)

// A Mark is what a gate leaves on a disk when it admits it, so that the member can resume while the record is out of reach. It
// marshals to JSON, which every later release reads.
type Mark struct {
	Name  string `json:"name"`
	Stamp string `json:"stamp"`
	// ClusterID and MemberID are whose data the disk had or was to get, as far as that was known.
	ClusterID string `json:"clusterID,omitempty"`
	MemberID  string `json:"memberID,omitempty"`
	// Term and Index are where its log ended.
	Term  uint64 `json:"term,omitempty"`
	Index uint64 `json:"index,omitempty"`
	Peers []Peer `json:"peers,omitempty"`
}

// MarkFor returns the mark for a disk that [Admit] has given those settings. It is zero for a member that a recovery is
// rebuilding the cluster on, whose data is about to change.
func MarkFor(s Settings, disk Disk) Mark {
	if s.Action != Found && s.Action != Join && s.Action != Resume {
		return Mark{}
	}
	return Mark{Name: s.Name, Stamp: disk.Stamp, ClusterID: s.ClusterID, MemberID: disk.MemberID, Term: disk.Term, Index: disk.Index,
		Peers: slices.Clone(s.Peers)}
}

// AdmitByMark is [Admit] without the record. It says Resume if the disk is the one that was marked, and a member has run on it, and
// its log has not gone back since. It never says Found or Join, so it cannot begin a cluster. Otherwise it says Wait.
//
// It cannot know that the member has since been removed, so it is only for engines that keep such a member out by themselves. Nor can
// it know that a recovery has fenced the disk.
func AdmitByMark(m Mark, name string, disk Disk) Decision {
	contradicts := func(marked, found string) bool { return marked != "" && marked != found }
	var why string
	switch {
	case m.Stamp == "" || m.Stamp != disk.Stamp || m.Name != name:
		why = "no gate has admitted it on this disk"
	case disk.Contents != Data || disk.NoLog:
		why = "its disk has no log to resume from"
	case contradicts(m.ClusterID, disk.ClusterID), contradicts(m.MemberID, disk.MemberID):
		why = "its disk has other data than it was admitted with"
	case disk.Index < m.Index && disk.Term <= m.Term:
		why = "its disk is an old copy"
	default:
		return Decision{Action: Resume, Reason: ReasonResuming, Message: name + " resumes from its disk, by its mark.",
			Settings: Settings{Action: Resume, Name: name, ClusterID: m.ClusterID, Peers: slices.Clone(m.Peers)}}
	}
	return wait(ReasonRecordUnreachable, name+" cannot start without the record, since "+why+".")
}

// ReasonRecordUnreachable is given where the record lives in the cluster, and cannot be read.
const ReasonRecordUnreachable membership.Reason = "RecordUnreachable"
