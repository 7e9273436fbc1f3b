package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// A probe is what one endpoint said.
type probe struct {
	name, endpoint string

	client *clientv3.Client
	status *clientv3.StatusResponse // nil if it did not answer
	serves bool                     // it served a linearizable read
	list   []listed                 // authoritative if it serves
	err    error

	clusterID string // from the status, or else from its peer URL
	expired   string // the error of its peer certificate, if that has expired
}

// listed is one entry in a list of members, in the form that a peer URL gives it.
type listed struct {
	ID         uint64   `json:"id"`
	Name       string   `json:"name"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs"`
	IsLearner  bool     `json:"isLearner"`
}

func hex(id uint64) string { return strconv.FormatUint(id, 16) }

// ask probes a member on its own endpoint.
func (d *Driver) ask(ctx context.Context, p *probe) {
	if d.askThroughClient(ctx, p); p.status == nil && !ourFault(p.err) {
		p.err = cmp.Or(d.handshakeError(ctx, p.endpoint), p.err)
	}
}

func (d *Driver) askThroughClient(ctx context.Context, p *probe) {
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
	defer cancel()
	if p.client, p.err = d.clients.get(ctx, p.endpoint); p.err != nil {
		return
	}
	if p.setStatus(p.client.Status(ctx, p.endpoint)); p.err != nil || p.status.IsLearner {
		return
	}
	// A status is local, and a cut-off leader goes on naming itself. Only a linearizable read proves that the member is
	// in touch with a quorum. The list is such a read, except on 3.4, where another read must first bring the member up to date.
	if !listsLinearizably(p.status.Version) {
		if p.err = p.fromItself(func() (*pb.ResponseHeader, error) { return readOnce(ctx, p.client) }); p.err != nil {
			return
		}
	}
	var list *clientv3.MemberListResponse
	if p.err = p.fromItself(func() (_ *pb.ResponseHeader, err error) {
		if list, err = p.client.MemberList(ctx); err != nil {
			return nil, err
		}
		return list.Header, nil
	}); p.err != nil {
		return
	}
	p.serves, p.list = true, fromResponse(list)
	if p.status.Leader == 0 {
		// The election ended while the read was waiting.
		if status, err := p.client.Status(ctx, p.endpoint); err == nil && status.Header != nil {
			p.status = status
		}
	}
}

// readOnce makes a linearizable read. One that is refused has been ordered first, which is all that it is for.
func readOnce(ctx context.Context, client *clientv3.Client) (*pb.ResponseHeader, error) {
	resp, err := client.Get(ctx, "health", clientv3.WithCountOnly())
	switch {
	case is(err, rpctypes.ErrPermissionDenied, rpctypes.ErrCorrupt):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return resp.Header, nil
}

var errOtherMember = errors.New("other members answer in its place; have Dial return a client for that one endpoint")

// fromItself repeats a call until the member that gave the status answers it. A client from Dial may spread its calls over
// several endpoints, and then a member that is cut off would pass for up on another's reply.
func (p *probe) fromItself(call func() (*pb.ResponseHeader, error)) error {
	// The client takes its endpoints in turn, and one that has just connected may upset the order once.
	for range 2*len(p.client.Endpoints()) + 1 {
		header, err := call()
		if id := header.GetMemberId(); err != nil || id == 0 || id == p.status.Header.MemberId {
			return err
		}
	}
	return errOtherMember
}

func (p *probe) setStatus(status *clientv3.StatusResponse, err error) {
	if p.err = err; err == nil && status.Header == nil {
		p.err = errors.New("the status has no header")
	}
	if p.err == nil {
		p.status, p.clusterID = status, hex(status.Header.ClusterId)
	}
}

func fromResponse(list *clientv3.MemberListResponse) []listed {
	members := make([]listed, len(list.Members))
	for i, m := range list.Members {
		members[i] = listed{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs, IsLearner: m.IsLearner}
	}
	return members
}

// learnerStatus asks a learner for its status. A learner lets nobody log in, so with a password the call borrows the
// token of a voter's client.
func (d *Driver) learnerStatus(ctx context.Context, endpoint string, voter *clientv3.Client) (*clientv3.StatusResponse, error) {
	if voter.Username != "" {
		if err := d.clients.knock(ctx, endpoint); err != nil {
			return nil, err
		}
		return clientv3.NewMaintenance(voter).Status(ctx, endpoint)
	}
	client, err := d.clients.get(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	return client.Status(ctx, endpoint)
}

// freshIndex commits an entry that changes nothing, and returns an index that is at least that entry's. A learner that
// is cut off never notices, so on an idle cluster only a new entry tells it from one that is up.
func (d *Driver) freshIndex(ctx context.Context, voter *probe) (uint64, error) {
	if _, err := voter.client.AlarmList(ctx); err != nil {
		return 0, err
	}
	status, err := voter.client.Status(ctx, voter.endpoint)
	if err != nil {
		return 0, err
	}
	return status.RaftIndex, nil
}

// hasOvertaken reports whether a learner has applied an entry that the leader had not committed when it gave its status.
// That entry is as new as one of freshIndex.
func (p *probe) hasOvertaken(leader *probe) bool {
	if p.status == nil || !leader.leads() {
		return false
	}
	sameLeadership := p.clusterID == leader.clusterID && p.status.RaftTerm == leader.status.RaftTerm
	return sameLeadership && p.status.RaftAppliedIndex > leader.status.RaftIndex
}

// awaitLearner gives a learner a moment to apply the index, and sets p.serves if it does.
func (d *Driver) awaitLearner(ctx context.Context, p, voter *probe, index uint64) {
	for pause := time.Millisecond; ; pause *= 4 {
		if p.setStatus(d.learnerStatus(ctx, p.endpoint, voter.client)); p.err != nil {
			p.status = nil
			return
		}
		if p.serves = p.status.RaftAppliedIndex >= index; p.serves || pause > d.config.Timeout/8 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

const largestList = 1 << 20

// askPeer gets the identity and the stale list of a member without quorum. One that was restarted without it serves no
// client at all, and still answers its peers.
func (d *Driver) askPeer(ctx context.Context, peerURL string) (clusterID string, list []listed, err error) {
	if d.config.PeerClient == nil {
		return "", nil, errors.New("there is no PeerClient")
	}
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(peerURL, "/")+"/members", http.NoBody)
	if err != nil {
		return "", nil, err
	}
	resp, err := d.config.PeerClient.Do(req)
	if err != nil {
		return "", nil, err
	}
	defer resp.Body.Close()
	id, err := strconv.ParseUint(resp.Header.Get("X-Etcd-Cluster-ID"), 16, 64)
	if resp.StatusCode != http.StatusOK || err != nil {
		return "", nil, fmt.Errorf("%s answered %s without a cluster ID", req.URL, resp.Status)
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, largestList)).Decode(&list); err != nil {
		return "", nil, fmt.Errorf("reading %s: %w", req.URL, err)
	}
	return hex(id), list, nil
}

// is reports whether err is one of etcd's errors, as clientv3 or as gRPC returns it.
func is(err error, targets ...error) bool {
	return err != nil && slices.ContainsFunc(targets, func(target error) bool {
		return errors.Is(err, target) || errors.Is(rpctypes.Error(err), target)
	})
}

// ourFault reports whether a probe failed because of credentials, certificates or our client, which says nothing about the member.
func ourFault(err error) bool {
	return is(err, errClosed, errOtherMember, errHandshake, rpctypes.ErrAuthFailed, rpctypes.ErrPermissionDenied, rpctypes.ErrUserEmpty,
		rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision)
}
