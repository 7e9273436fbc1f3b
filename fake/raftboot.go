package fake

import (
	"slices"
	"strings"

	"github.com/quorate-go/quorate/bootstrap"
)

// PeerURL returns the URL at which the other members reach the member of that name.
func PeerURL(name string) string { return "http://" + name + ":2380" }

// ClientURL returns the URL at which clients reach the member of that name.
func ClientURL(name string) string { return "http://" + name + ":2379" }

// nameAt returns the name that has the peer URL, under http or https, or "".
func nameAt(peerURL string) string {
	rest, scheme := strings.CutPrefix(strings.Replace(peerURL, "https://", "http://", 1), "http://")
	if name, port := strings.CutSuffix(rest, ":2380"); scheme && port {
		return name
	}
	return ""
}

func (r *raft) boot(n *node, s *bootstrap.Settings) string {
	switch {
	case s.Action == bootstrap.Force, s.Action == bootstrap.Restore:
		return r.rebuild(n, s)
	case n.disk.memberID != "":
		return "" // with a log on its disk, etcd ignores the settings
	case s.Action == bootstrap.Found:
		return r.found(n, s)
	default:
		return r.join(n, s)
	}
}

// found derives every identity from the URLs and the token, so the same settings found the same cluster again.
func (r *raft) found(n *node, s *bootstrap.Settings) string {
	first, cluster := &roster{}, uint64(0)
	for _, name := range s.Founders {
		id := hash(name + "\x00" + s.Token)
		first, cluster = first.with(EtcdMember{ID: id, Name: name, PeerURL: PeerURL(name)}), cluster+id
	}
	first.before = nil
	self := first.at(PeerURL(n.name))
	if self == nil {
		return "couldn't find local name in the initial cluster configuration"
	}
	if peer := r.firstToAnswer(n, s.Founders); peer != nil {
		if known := peer.roster().seat(self.ID); known != nil && known.ClientURL != "" {
			return "member " + self.hex + " has already been bootstrapped"
		}
	}
	r.format(n, self, cluster, &entry{index: uint64(len(first.seats)), term: 1, roster: first})
	return ""
}

// join takes its identity from the first peer that answers, whose list must match its own.
func (r *raft) join(n *node, s *bootstrap.Settings) string {
	urls, names := make([]string, len(s.Peers)), make([]string, len(s.Peers))
	for i, p := range s.Peers {
		if urls[i] = p.Address; p.Address == "" {
			urls[i] = PeerURL(p.Name)
		}
		names[i] = nameAt(urls[i])
	}
	peer := r.firstToAnswer(n, names)
	if peer == nil || s.Action != bootstrap.Join {
		return "cannot fetch cluster info from peer urls"
	}
	list := peer.roster()
	var self *seat
	if at := slices.Index(names, n.name); at >= 0 {
		self = list.at(urls[at])
	}
	switch {
	case len(list.seats) != len(urls):
		return "member count is unequal"
	case self == nil || slices.ContainsFunc(list.seats, func(s seat) bool { return !slices.Contains(urls, s.PeerURL) }):
		return "PeerURLs: no match found for existing member"
	}
	r.format(n, self, peer.disk.raft.cluster, &entry{roster: list})
	n.proc.raft.readyAt = r.c.now + n.slow
	return ""
}

func (r *raft) firstToAnswer(n *node, names []string) *node {
	for _, name := range slices.Sorted(slices.Values(names)) {
		if o := r.c.find(name); o != n && n.reaches(o) {
			return o
		}
	}
	return nil
}

func (r *raft) format(n *node, self *seat, cluster uint64, log *entry) {
	n.disk.memberID, n.disk.clusterID = self.hex, hex(cluster)
	n.disk.raft = raftDisk{id: self.ID, cluster: cluster, term: log.term, last: log, commit: log}
	r.ran = append(r.ran, self.ID)
}
