package fake

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// etcd's errors, with its texts. After any of these the call has had no effect.
var (
	ErrUnhealthy              = errors.New("etcdserver: unhealthy cluster")
	ErrMemberNotEnoughStarted = errors.New("etcdserver: re-configuration failed due to not enough started members")
	ErrTooManyLearners        = errors.New("etcdserver: too many learner members in cluster")
	ErrMemberLearnerNotReady  = errors.New("etcdserver: can only promote a learner member which is in sync with leader")
	ErrMemberNotLearner       = errors.New("etcdserver: can only promote a learner member")
	ErrPeerURLExist           = errors.New("etcdserver: Peer URLs already exists")
	ErrMemberExist            = errors.New("etcdserver: member ID already exist")
	ErrMemberNotFound         = errors.New("etcdserver: member not found")
	ErrMemberBadURLs          = errors.New("etcdserver: given member URLs are invalid")
	ErrNotLeader              = errors.New("etcdserver: not leader")
	ErrBadLeaderTransferee    = errors.New("etcdserver: bad leader transferee")
	ErrNotSupportedForLearner = errors.New("etcdserver: rpc not supported for learner")
	ErrEmptyKey               = errors.New("etcdserver: key is not provided")
)

// ErrAlarm stands for etcd's refusal of a write while one of [Cluster.Alarms] is raised.
var ErrAlarm = errors.New("fake: an alarm is raised")

// An Endpoint takes etcd's calls for the member of one name, with etcd's checks in etcd's order. Besides etcd's errors,
// any call may return [ErrConnectionRefused] or [ErrHang]. Get one from [Cluster.Etcd].
type Endpoint struct {
	c    *Cluster
	name string
}

// Etcd returns the endpoint of the named member, which need not exist. If the engine is not etcd, nothing listens there.
func (c *Cluster) Etcd(name string) Endpoint { return Endpoint{c, name} }

// An EtcdMember is one entry in etcd's list. Its ClientURL is empty until it has run, and so is its Name, unless it is
// a founder.
type EtcdMember struct {
	ID                       uint64
	Name, PeerURL, ClientURL string
	IsLearner                bool
}

// An EtcdList is the list of members, by ID, and who gave it.
type EtcdList struct {
	ClusterID, MemberID, Term uint64
	Members                   []EtcdMember
}

// JoinSettings returns the settings with which a member of the list that has yet to start can join.
func (l EtcdList) JoinSettings() bootstrap.Settings {
	s := bootstrap.Settings{Action: bootstrap.Join, ClusterID: hex(l.ClusterID)}
	for _, m := range l.Members {
		s.Peers = append(s.Peers, bootstrap.Peer{Name: m.Name, ID: hex(m.ID), Address: m.PeerURL})
	}
	return s
}

// An EtcdStatus is what one member believes. Leader is 0 if it knows of none.
type EtcdStatus struct {
	ClusterID, MemberID, Leader     uint64
	Term, CommitIndex, AppliedIndex uint64
	IsLearner                       bool
}

// Consistency is how fresh a read must be.
type Consistency string

// The kinds of read.
const (
	Linearizable Consistency = ""             // it needs quorum
	Serializable Consistency = "serializable" // the member answers from what it has
)

// serving returns the member's node if it answers clients.
func (e Endpoint) serving() (*raft, *node, error) {
	r, ok := e.c.engine.(*raft)
	if !ok {
		return nil, nil, ErrConnectionRefused
	}
	n, err := r.serving(e.name)
	return r, n, err
}

// voter is serving for the calls that a learner refuses.
func (e Endpoint) voter() (*raft, *node, error) {
	r, n, err := e.serving()
	if err == nil && !n.roster().votes(n.disk.raft.id) {
		err = ErrNotSupportedForLearner
	}
	return r, n, err
}

func (e Endpoint) read(op string) (stale bool, _ error) {
	return e.c.read(context.Background(), Call{To: ToEngine, Op: op, Member: e.name})
}

// Whoami returns the IDs and indexes that head the member's replies. It is no call, so nothing intercepts it, and it is zero
// unless the member answers clients.
func (e Endpoint) Whoami() EtcdStatus {
	_, n, err := e.serving()
	if err != nil {
		return EtcdStatus{}
	}
	d := &n.disk.raft
	return EtcdStatus{ClusterID: d.cluster, MemberID: d.id, Leader: n.proc.raft.lead, Term: d.term,
		CommitIndex: d.commit.index, AppliedIndex: n.disk.applied(), IsLearner: !n.roster().votes(d.id)}
}

// Status returns the member's own state. It needs no quorum, but a member that has started without one never answers.
func (e Endpoint) Status() (EtcdStatus, error) {
	if _, err := e.read("status"); err != nil {
		return EtcdStatus{}, err
	}
	_, _, err := e.serving()
	return e.Whoami(), err
}

// List returns the members. The dead are listed like the living.
func (e Endpoint) List(consistency Consistency) (EtcdList, error) {
	stale, err := e.read("list")
	if err != nil {
		return EtcdList{}, err
	}
	_, n, err := e.voter()
	switch {
	case err != nil:
		return EtcdList{}, err
	case consistency != Serializable && !n.current():
		return EtcdList{}, ErrHang
	case consistency == Serializable && stale && n.roster().before != nil:
		return n.disk.raft.list(n.roster().before), nil
	}
	return n.disk.raft.list(n.roster()), nil
}

// PeerList is GET /members on the peer URL, which any running member answers, with or without quorum.
func (e Endpoint) PeerList() (EtcdList, error) {
	if _, err := e.read("peer-list"); err != nil {
		return EtcdList{}, err
	}
	_, _, err := e.serving()
	if n := e.c.find(e.name); !errors.Is(err, ErrConnectionRefused) && e.c.answers(n) {
		return n.disk.raft.list(n.roster()), nil
	}
	return EtcdList{}, err
}

func (d *raftDisk) list(r *roster) EtcdList {
	list := EtcdList{ClusterID: d.cluster, MemberID: d.id, Term: d.term, Members: make([]EtcdMember, len(r.seats))}
	for i := range r.seats {
		list.Members[i] = r.seats[i].EtcdMember
	}
	return list
}

// Get returns the value of a key, and whether it has one. A learner serves only a serializable read.
func (e Endpoint) Get(key string, consistency Consistency) (value string, found bool, _ error) {
	if _, err := e.read("get"); err != nil {
		return "", false, err
	}
	reach := e.voter
	if consistency == Serializable {
		reach = e.serving
	}
	_, n, err := reach()
	switch {
	case err != nil:
		return "", false, err
	case key == "":
		return "", false, ErrEmptyKey
	case consistency != Serializable && !n.current():
		return "", false, ErrHang
	}
	for at := n.disk.raft.commit; at != nil; at = at.prev {
		if at.key == key {
			return at.value, true, nil
		}
	}
	return "", false, nil
}

// Range returns the keys from start up to, and without, end, with their values. An empty end means no limit.
func (e Endpoint) Range(start, end string, consistency Consistency) (map[string]string, error) {
	if _, _, err := e.Get(cmp.Or(start, "\x00"), consistency); err != nil {
		return nil, err
	}
	values := map[string]string{}
	for at := e.c.find(e.name).disk.raft.commit; at != nil; at = at.prev {
		inRange := at.key != "" && at.key >= start && (end == "" || at.key < end)
		if _, overwritten := values[at.key]; inRange && !overwritten {
			values[at.key] = at.value
		}
	}
	return values, nil
}

// Disarm clears an alarm, and reports whether it was raised. The member's space counts as freed; corrupt data stays corrupt.
func (e Endpoint) Disarm(alarm membership.Alarm) (wasRaised bool, _ error) {
	_, err := e.send("disarm", alarm.ID, func(r *raft, n *node) error {
		_, err := r.propose(n, func(*entry) {})
		if at := slices.Index(e.c.alarms, alarm); err == nil && at >= 0 {
			e.c.alarms, wasRaised = slices.Delete(e.c.alarms, at, at+1), true
		}
		return err
	})
	return wasRaised, err
}

// Put writes a key. Once acknowledged, the write must never be lost.
func (e Endpoint) Put(key, value string) error {
	_, err := e.send("put", key, func(r *raft, n *node) error {
		if key == "" {
			return ErrEmptyKey
		}
		if len(e.c.alarms) > 0 {
			return ErrAlarm
		}
		written, err := r.propose(n, func(e *entry) { e.key, e.value = key, value })
		if err == nil {
			r.acked = written
		}
		return err
	})
	return err
}

// Barrier commits an entry that changes nothing, and so raises the index, as listing the alarms does.
func (e Endpoint) Barrier() error {
	if _, err := e.read("barrier"); err != nil {
		return err
	}
	r, n, err := e.voter()
	if err == nil {
		_, err = r.propose(n, func(*entry) {})
	}
	return err
}

// AddVoter adds a member that votes at once, though it has yet to start. It returns the member and the new list.
func (e Endpoint) AddVoter(peerURL string) (EtcdMember, EtcdList, error) {
	return e.add("add-voter", peerURL, false)
}

// AddLearner adds a learner. It returns the member and the new list.
func (e Endpoint) AddLearner(peerURL string) (EtcdMember, EtcdList, error) {
	return e.add("add", peerURL, true)
}

func (e Endpoint) add(op, peerURL string, learner bool) (EtcdMember, EtcdList, error) {
	list, err := e.send(op, nameAt(peerURL), func(r *raft, n *node) error { return r.add(n, peerURL, learner) })
	for _, m := range list.Members {
		if m.PeerURL == peerURL {
			return m, list, err
		}
	}
	return EtcdMember{}, list, err
}

// Remove removes a member, and returns the new list. Its ID stays banned.
func (e Endpoint) Remove(id uint64) (EtcdList, error) {
	return e.send("remove", e.label(id), func(r *raft, n *node) error { return r.remove(n, id) })
}

// Promote makes a learner a voter, and returns the new list. etcd does not check that the learner is alive.
func (e Endpoint) Promote(id uint64) (EtcdList, error) {
	return e.send("promote", e.label(id), func(r *raft, n *node) error { return r.promote(n, id) })
}

// Update changes a member's peer URL, and returns the new list.
func (e Endpoint) Update(id uint64, peerURL string) (EtcdList, error) {
	return e.send("update", e.label(id), func(r *raft, n *node) error { return r.update(n, id, peerURL) })
}

// MoveLeader hands the lead to a voter. Only the leader takes the call.
func (e Endpoint) MoveLeader(id uint64) error {
	_, err := e.send("transfer", e.label(id), func(r *raft, n *node) error { return r.transfer(n, id) })
	return err
}

func (e Endpoint) label(id uint64) string {
	if r, ok := e.c.engine.(*raft); ok && r.head != nil {
		if s := r.head.roster.seat(id); s != nil && nameAt(s.PeerURL) != "" {
			return nameAt(s.PeerURL)
		}
	}
	return hex(id)
}

func (e Endpoint) send(op, about string, do func(*raft, *node) error) (EtcdList, error) {
	var list EtcdList
	if err := e.c.change(context.Background(), Call{To: ToEngine, Op: op, Member: about}, func() error {
		r, n, err := e.voter()
		if err == nil {
			err = do(r, n)
			list = n.disk.raft.list(n.roster())
		}
		return err
	}); err != nil {
		return EtcdList{}, err
	}
	return list, nil
}
