package fake

import "cmp"

// Besides a partition, two things keep etcd members that run from talking to each other.

// isLinkedTo reports whether the two could talk if both were active. It is enough that one can call the other.
func (n *node) isLinkedTo(o *node) bool {
	neitherCanCall := n.misaddressed && o.misaddressed
	shutOut := n.shunned || o.shunned
	return n == o || n.side == o.side && !neitherCanCall && !shutOut
}

// address returns the peer URL at which the node's process listens: Step.Address, if its start had one.
func (n *node) address() string { return cmp.Or(n.slot.Address, PeerURL(n.name)) }

// compareAddresses finds the members that listen at another address than they are listed under.
func (r *raft) compareAddresses() {
	if r.head == nil || !r.c.addressed {
		return
	}
	for _, n := range r.c.nodes {
		n.misaddressed = r.belongs(n) && r.head.roster.seat(n.disk.raft.id).PeerURL != n.address()
	}
}

// ExpireCertificates has etcd's peer certificates expire, until [Cluster.Heal]. The links that are up stay up, and a process that
// starts from now on gets none.
func (c *Cluster) ExpireCertificates() {
	c.note("FAULT the peer certificates expire")
	c.expired = c.config.Engine == Etcd
	c.upset()
}

func (c *Cluster) renewCertificates() {
	c.expired = false
	for _, n := range c.nodes {
		n.shunned = false
	}
}
