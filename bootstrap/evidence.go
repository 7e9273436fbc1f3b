package bootstrap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/membership"
)

// Contents is what a disk holds. The zero value is Unknown.
type Contents string

// What a disk can hold.
const (
	Unknown Contents = ""      // nobody has looked
	Empty   Contents = "empty" // no data of the engine's; so is a volume that does not exist yet
	Data    Contents = "data"  // a member has run on it
)

// A Disk is what is known of one member's disk. Leave out what you do not know.
type Disk struct {
	// ID is the host's incarnation of it, such as the UID of a volume claim.
	ID       string   `json:"id,omitempty"`
	Contents Contents `json:"contents,omitempty"`
	// NoLog says that the Data is a database without the log that a member needs to run on it. A first start that fails
	// leaves that behind too, so only the record can tell whether such a disk is blank.
	NoLog bool `json:"noLog,omitempty"`
	// Stamp is a random mark that is kept on the disk itself, and so vanishes when it is wiped.
	Stamp string `json:"stamp,omitempty"`

	// ClusterID and MemberID say whose data it is. Term and Index are those of the last entry in its log.
	ClusterID string `json:"clusterID,omitempty"`
	MemberID  string `json:"memberID,omitempty"`
	Term      uint64 `json:"term,omitempty"`
	Index     uint64 `json:"index,omitempty"`
}

// Evidence is what is known about one name. A name without any counts as having an unknown disk.
type Evidence struct {
	Name string `json:"name"`
	Disk Disk   `json:"disk"`
	// Vouched says that a person has sworn that a disk of unknown contents is empty.
	Vouched bool `json:"vouched,omitempty"`
	// Process is the host's incarnation of its process, if one has been asked for, and Running says that the engine
	// may be running in it.
	Process string `json:"process,omitempty"`
	Running bool   `json:"running,omitempty"`
	// Unobserved says that it may be running, and that we could not look: it is being shut down, or we are shut out.
	Unobserved bool `json:"unobserved,omitempty"`
	// ClusterID is the cluster that the running member says it is in. Quorate says that this cluster has quorum.
	ClusterID string `json:"clusterID,omitempty"`
	Quorate   bool   `json:"quorate,omitempty"`
}

func (e *Evidence) hasData() bool { return e.Disk.Contents == Data || e.ClusterID != "" || e.Quorate }

func (e *Evidence) empty() bool {
	return !e.hasData() && (e.Disk.Contents == Empty || e.Vouched)
}

// An evidenceSet is valid evidence, in the order of its names.
type evidenceSet []Evidence

func newEvidenceSet(evidence []Evidence) (evidenceSet, error) {
	if len(evidence) > membership.MaxMembers {
		return nil, &membership.InputError{Field: "evidence", Problem: fmt.Sprintf("has %d entries, and the limit is %d", len(evidence), membership.MaxMembers)}
	}
	byName := func(a, b Evidence) int { return strings.Compare(a.Name, b.Name) }
	if !slices.IsSortedFunc(evidence, byName) {
		evidence = slices.SortedFunc(slices.Values(evidence), byName)
	}
	for i := range evidence {
		e := &evidence[i]
		if err := checkName("evidence.name", e.Name); err != nil {
			return nil, err
		}
		if i > 0 && e.Name == evidence[i-1].Name {
			return nil, &membership.InputError{Field: "evidence.name", Problem: fmt.Sprintf("%q is given twice", e.Name)}
		}
		if err := e.Disk.validate(); err != nil {
			return nil, err
		}
	}
	return evidence, nil
}

func (d *Disk) validate() error {
	if d.Contents != Unknown && d.Contents != Empty && d.Contents != Data {
		return &membership.InputError{Field: "disk.contents", Problem: fmt.Sprintf("%q is not empty or data", d.Contents)}
	}
	return nil
}

func checkName(field, name string) error {
	if err := membership.CheckName(name); err != nil {
		return &membership.InputError{Field: field, Problem: strings.TrimPrefix(err.Error(), "name: ")}
	}
	return nil
}

// about returns the evidence about a name, which the caller must not change.
func (ev evidenceSet) about(name string) *Evidence {
	at, found := slices.BinarySearchFunc(ev, name, func(e Evidence, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return &Evidence{Name: name}
	}
	return &ev[at]
}

func (ev evidenceSet) hasQuorum() bool {
	return slices.ContainsFunc(ev, func(e Evidence) bool { return e.Quorate })
}

// list joins names for a message, and cuts a long list short.
func list(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
