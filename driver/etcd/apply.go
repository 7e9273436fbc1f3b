package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"syscall"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// Apply implements [quorate.Driver].
func (d *Driver) Apply(ctx context.Context, step membership.Step, v quorate.View) error {
	// etcd puts no time limit on a proposal, and drops one in silence while another is pending.
	ctx, cancel := context.WithTimeout(ctx, 3*d.config.Timeout)
	defer cancel()
	client, err := d.receiver(ctx, &step, &v)
	if err != nil {
		return quorate.Refused(err)
	}
	id, err := strconv.ParseUint(step.ID, 16, 64)
	switch {
	case step.Op == membership.OpAdd:
		urls, bad := checkedURLs(cmp.Or(step.Address, d.config.PeerURL(step.Member)))
		if bad != nil {
			return quorate.Refused(bad)
		}
		_, err = client.MemberAddAsLearner(ctx, urls)
	case err != nil:
		return quorate.Refused(fmt.Errorf("%q is not an etcd member ID", step.ID))
	case step.Op == membership.OpPromote:
		if err := d.stillAnswers(ctx, client, id, &v); err != nil {
			return quorate.Refused(err)
		}
		_, err = client.MemberPromote(ctx, id)
	case step.Op == membership.OpReaddress:
		urls, bad := checkedURLs(step.Address)
		if bad = cmp.Or(bad, keepsLearnerFlag(step.ID, &v), d.listensAt(ctx, urls, &step, &v)); bad != nil {
			return quorate.Refused(bad)
		}
		_, err = client.MemberUpdate(ctx, id, urls)
	case step.Op == membership.OpRemove:
		_, err = client.MemberRemove(ctx, id)
	case step.Op == membership.OpTransfer:
		_, err = client.MoveLeader(ctx, id)
	default:
		return quorate.Refused(fmt.Errorf("etcd has no step %q", step.Op))
	}
	if definite(err) {
		return quorate.Refused(err)
	}
	return err
}

// receiver returns the client of the member to send a step to. That is the leader, which alone takes a transfer and
// need not forward the rest; but never a member that the step removes, which would exit before it replied.
func (d *Driver) receiver(ctx context.Context, step *membership.Step, v *quorate.View) (*clientv3.Client, error) {
	var to *quorate.Node
	for i := range v.Nodes {
		m := &v.Nodes[i].Member
		removed := step.Op == membership.OpRemove && m.ID == step.ID
		if m.Role == membership.Voter && m.Health == membership.Up && !removed && (m.Leader || to == nil && step.Op != membership.OpTransfer) {
			to = &v.Nodes[i]
		}
	}
	if to == nil || !v.Authoritative {
		return nil, errors.New("the view shows no voter that could take the call")
	}
	return d.clients.get(ctx, to.Endpoint)
}

func checkedURLs(address string) ([]string, error) {
	urls := splitURLs(address)
	for _, url := range urls {
		if err := checkURL(url); err != nil {
			return nil, err
		}
	}
	return urls, nil
}

// keepsLearnerFlag refuses to update a learner on servers before 3.5.31 and 3.6.12, which would then list it as a voter.
func keepsLearnerFlag(id string, v *quorate.View) error {
	isLearner := slices.ContainsFunc(v.Nodes, func(n quorate.Node) bool { return n.Member.ID == id && n.Member.Role == membership.Learner })
	if isLearner && slices.ContainsFunc(v.Nodes, func(n quorate.Node) bool { return n.Member.Version != "" && isBefore(n.Member.Version, 31, 12) }) {
		return errors.New("this version of etcd makes a voter of a learner whose peer URLs change; list its ID under Replace")
	}
	return nil
}

// listensAt returns an error if a member that is up plainly is not at its new peer URLs. etcd would take them, and the member would
// go on working by calling the others, so nothing would show the mistake until the next had moved too.
//
// Silence or a refused certificate proves nothing: peer URLs need not be open to a controller.
func (d *Driver) listensAt(ctx context.Context, urls []string, step *membership.Step, v *quorate.View) error {
	if !slices.ContainsFunc(v.Nodes, func(n quorate.Node) bool { return n.Member.ID == step.ID && n.Member.Health == membership.Up }) {
		return nil
	}
	for _, url := range urls {
		var dns *net.DNSError
		switch cluster, _, err := d.askPeer(ctx, url); {
		case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, http.ErrSchemeMismatch), errors.As(err, &dns) && dns.IsNotFound:
			return fmt.Errorf("%s does not listen at %s (%w); give it a revision with which it does", step.Member, url, err)
		case err == nil && cluster != v.ClusterID:
			return fmt.Errorf("a member of cluster %s answers at %s", cluster, url)
		}
	}
	return nil
}

// stillAnswers looks at a learner one last time, since etcd would promote it even if it had just died.
func (d *Driver) stillAnswers(ctx context.Context, voter *clientv3.Client, id uint64, v *quorate.View) error {
	at := slices.IndexFunc(v.Nodes, func(n quorate.Node) bool { return n.Member.ID == hex(id) && n.Endpoint != "" })
	if at < 0 {
		return errors.New("the view shows no such learner")
	}
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
	defer cancel()
	var p probe
	if p.setStatus(d.learnerStatus(ctx, v.Nodes[at].Endpoint, voter)); p.err != nil {
		return fmt.Errorf("the learner does not answer: %w", p.err)
	}
	if !p.answeredBy(id, v.ClusterID) {
		return errors.New("another member answers in the learner's place")
	}
	return nil
}

// definite reports whether etcd refused before proposing, or rejected the proposal when it applied it. The gRPC code
// cannot tell: Unavailable covers "unhealthy cluster" and a lost connection alike.
//
// "Not leader" is no refusal: clientv3 repeats a transfer whose reply is lost, and the repeat reaches the former leader.
func definite(err error) bool {
	return ourFault(err) || is(err,
		rpctypes.ErrUnhealthy, rpctypes.ErrMemberNotEnoughStarted, rpctypes.ErrTooManyLearners, rpctypes.ErrMemberLearnerNotReady,
		rpctypes.ErrMemberNotLearner, rpctypes.ErrPeerURLExist, rpctypes.ErrMemberExist, rpctypes.ErrMemberNotFound,
		rpctypes.ErrMemberBadURLs, rpctypes.ErrBadLeaderTransferee, rpctypes.Error(rpctypes.ErrGRPCNotSupportedForLearner))
}
