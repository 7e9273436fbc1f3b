package hashiraft

import (
	"crypto/rand"
	"encoding/json"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/quorate-go/quorate/bootstrap"
)

// An identity is what raft does not keep: which disk this is, and which cluster it belongs to. It is in the stable store, so a
// wipe takes it too.
type identity struct {
	Stamp string `json:"stamp"`
	// Cluster is set once the node has founded one, or has been admitted to one.
	Cluster string `json:"cluster,omitempty"`
	// Claim is the cluster that a founder has set this node aside for.
	Claim string `json:"claim,omitempty"`
}

const (
	identityKey = "quorate-identity"
	// hasIdentityKey is 1 once there is one. The stores disagree on how they answer for a key that they lack, so raft itself goes by
	// the text of the error; but each gives 0 for a number.
	hasIdentityKey = "quorate-has-identity"
	// adopted is the ID of every cluster that was founded without this package.
	adopted = "adopted"
)

type disk struct {
	logs      raft.LogStore
	stable    raft.StableStore
	snapshots raft.SnapshotStore
}

// identify returns the disk's identity, and gives it one if it has none.
func (d disk) identify() (identity, error) {
	hasData, err := raft.HasExistingState(d.logs, d.stable, d.snapshots)
	if err != nil {
		return identity{}, err
	}
	id := identity{Stamp: rand.Text()}
	if has, _ := d.stable.GetUint64([]byte(hasIdentityKey)); has == 1 { // a store that is failing has just said so
		data, err := d.stable.Get([]byte(identityKey))
		if err == nil {
			err = json.Unmarshal(data, &id)
		}
		if err != nil {
			return identity{}, fmt.Errorf("reading %s from the stable store: %w", identityKey, err)
		}
	}
	if hasData && id.Cluster == "" {
		id.Cluster = adopted
	}
	return id, d.store(id)
}

func (d disk) store(id identity) error {
	data, err := json.Marshal(id)
	if err == nil {
		err = d.stable.Set([]byte(identityKey), data)
	}
	if err == nil {
		err = d.stable.SetUint64([]byte(hasIdentityKey), 1)
	}
	return err
}

// describe returns the disk as a gate needs it.
func (d disk) describe(name string, id identity) (bootstrap.Disk, error) {
	hasData, err := raft.HasExistingState(d.logs, d.stable, d.snapshots)
	if err != nil || !hasData {
		return bootstrap.Disk{Stamp: id.Stamp, Contents: bootstrap.Empty}, err
	}
	end, err := d.end()
	return bootstrap.Disk{Stamp: id.Stamp, Contents: bootstrap.Data, ClusterID: id.Cluster, MemberID: name, Term: end.Term, Index: end.Index}, err
}

// end returns the term and the index of the last entry, which may be only in a snapshot.
func (d disk) end() (raft.Log, error) {
	snapshot, last, err := d.extent()
	end := raft.Log{Term: snapshot.Term, Index: snapshot.Index}
	if err == nil && last > snapshot.Index {
		err = d.logs.GetLog(last, &end)
	}
	return end, err
}

// extent returns the latest snapshot, which is zero if there is none, and the index of the last entry in the log.
func (d disk) extent() (snapshot raft.SnapshotMeta, last uint64, _ error) {
	all, err := d.snapshots.List()
	if err != nil {
		return snapshot, 0, err
	}
	if len(all) > 0 {
		snapshot = *all[0]
	}
	last, err = d.logs.LastIndex()
	return snapshot, last, err
}

// latestList returns the latest configuration, and the index that raft's compare-and-set wants. It has to search the log for that,
// since raft's own GetConfiguration always gives the index 0.
func (d disk) latestList() (raft.Configuration, uint64, error) {
	snapshot, last, err := d.extent()
	for index := last; err == nil && index > snapshot.Index; index-- {
		var entry raft.Log
		if err = d.logs.GetLog(index, &entry); err == nil && entry.Type == raft.LogConfiguration {
			return raft.DecodeConfiguration(entry.Data), index, nil
		}
	}
	return snapshot.Configuration, snapshot.ConfigurationIndex, err
}
