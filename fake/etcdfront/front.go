// Package etcdfront puts clientv3's interfaces in front of a fake cluster, so that code written for etcd, and
// driver/etcd itself, run on it unchanged.
//
// A client from here has all of Cluster; Status, MoveLeader, AlarmList, AlarmDisarm and Defragment of Maintenance; and Put and
// Get of KV. Any other call returns [errors.ErrUnsupported], with its name, and a watch is cancelled at once. Only the calls that
// clientv3 has gained since 3.6, such as GetStream, panic.
//
// Errors are those of clientv3. A call that would hang, or wait for a connection, returns [context.DeadlineExceeded] at
// once; see [Front.SpendDeadlines].
package etcdfront

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/fake"
)

// A Front makes clients for one fake cluster. They may be used from many goroutines, and take turns; but use the
// cluster itself only while none of their calls is running.
type Front struct {
	cluster *fake.Cluster
	mu      sync.Mutex
	spends  bool
}

// SpendDeadlines makes a call that hangs, as one to a frozen member does, cost its caller the time to its deadline: the cluster's
// clock is advanced by that, to a tenth of a second. Calls that run side by side each pay. It returns the front.
func (f *Front) SpendDeadlines() *Front {
	f.spends = true
	return f
}

// New returns a front for the cluster. Nil means an empty one, on which nothing listens.
func New(c *fake.Cluster) *Front {
	if c == nil {
		c = fake.New(fake.Config{})
	}
	return &Front{cluster: c}
}

// Client returns a client for the endpoints, which are made by [fake.ClientURL]. Each call goes to the first of them
// that listens and is not a learner.
func (f *Front) Client(endpoints ...string) *clientv3.Client {
	c := clientv3.NewCtxClient(context.Background())
	conn := &conn{front: f, endpoints: append([]string(nil), endpoints...)}
	c.Cluster, c.KV, c.Maintenance = cluster{conn}, kv{conn: conn}, maintenance{conn}
	c.Lease, c.Watcher, c.Auth = noLease{}, noWatcher{}, noAuth{}
	return c
}

// DriverConfig returns the config with which driver/etcd reaches the cluster.
func (f *Front) DriverConfig() etcd.Config {
	return etcd.Config{
		PeerURL: fake.PeerURL, ClientURL: fake.ClientURL,
		Dial:       func(_ context.Context, endpoint string) (*clientv3.Client, error) { return f.Client(endpoint), nil },
		PeerClient: &http.Client{Transport: peers{f}}, WitnessClient: &http.Client{Transport: witness{f}},
	}
}

type conn struct {
	front     *Front
	endpoints []string
}

// send makes one call as clientv3 would: it moves on to another endpoint only when the call cannot have had an effect.
func (c *conn) send(ctx context.Context, call func(fake.Endpoint) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(c.endpoints) == 0 {
		return clientv3.ErrNoAvailableEndpoints
	}
	c.front.mu.Lock()
	defer c.front.mu.Unlock()
	outcome := fake.ErrConnectionRefused
	for _, endpoint := range c.endpoints {
		switch err := call(c.front.cluster.Etcd(nameAt(endpoint, fake.ClientURL))); {
		case errors.Is(err, fake.ErrNotSupportedForLearner):
			outcome = err
		case !errors.Is(err, fake.ErrConnectionRefused):
			return c.front.charge(ctx, translate(err))
		}
	}
	return c.front.charge(ctx, translate(outcome))
}

// charge passes on a call's error, after the time that it would have taken.
func (f *Front) charge(ctx context.Context, err error) error {
	if deadline, limited := ctx.Deadline(); f.spends && limited && errors.Is(err, context.DeadlineExceeded) {
		f.cluster.Advance(time.Until(deadline).Round(100 * time.Millisecond))
	}
	return err
}

// nameAt returns the name whose URL this is, with or without its scheme, or "".
func nameAt(address string, urlOf func(name string) string) string {
	before, after, _ := strings.Cut(urlOf("NAME"), "NAME")
	name, ok := strings.CutSuffix(strings.TrimPrefix(address, before), after)
	if !ok {
		return ""
	}
	return name
}

func translate(err error) error {
	for _, pair := range [...][2]error{
		{fake.ErrHang, context.DeadlineExceeded},
		{fake.ErrConnectionRefused, context.DeadlineExceeded},
		{fake.ErrUnhealthy, rpctypes.ErrUnhealthy},
		{fake.ErrMemberNotEnoughStarted, rpctypes.ErrMemberNotEnoughStarted},
		{fake.ErrTooManyLearners, rpctypes.ErrTooManyLearners},
		{fake.ErrMemberLearnerNotReady, rpctypes.ErrMemberLearnerNotReady},
		{fake.ErrMemberNotLearner, rpctypes.ErrMemberNotLearner},
		{fake.ErrPeerURLExist, rpctypes.ErrPeerURLExist},
		{fake.ErrMemberExist, rpctypes.ErrMemberExist},
		{fake.ErrMemberNotFound, rpctypes.ErrMemberNotFound},
		{fake.ErrMemberBadURLs, rpctypes.ErrMemberBadURLs},
		{fake.ErrNotLeader, rpctypes.ErrNotLeader},
		{fake.ErrBadLeaderTransferee, rpctypes.ErrBadLeaderTransferee},
		{fake.ErrNotSupportedForLearner, rpctypes.Error(rpctypes.ErrGRPCNotSupportedForLearner)},
		{fake.ErrAlarm, rpctypes.ErrNoSpace},
		{fake.ErrEmptyKey, rpctypes.ErrEmptyKey},
	} {
		if errors.Is(err, pair[0]) {
			return pair[1]
		}
	}
	return err
}

// peers answers GET /members on the peer URLs.
type peers struct{ front *Front }

func (p peers) RoundTrip(req *http.Request) (*http.Response, error) {
	resp := &http.Response{StatusCode: http.StatusNotFound, Status: "404 Not Found", Header: http.Header{}, Body: http.NoBody, Request: req}
	if req.URL.Path != "/members" {
		return resp, nil
	}
	p.front.mu.Lock()
	defer p.front.mu.Unlock()
	list, err := p.front.cluster.Etcd(nameAt((&url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host}).String(), fake.PeerURL)).PeerList()
	if err != nil {
		return nil, err
	}
	// etcd's names for the fields differ from these only in case.
	body, err := json.Marshal(members(list))
	resp.StatusCode, resp.Status, resp.Body = http.StatusOK, "200 OK", io.NopCloser(bytes.NewReader(body))
	resp.Header.Set("X-Etcd-Cluster-ID", strconv.FormatUint(list.ClusterID, 16))
	return resp, err
}
