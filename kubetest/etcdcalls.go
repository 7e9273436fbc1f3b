package kubetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/kubetest/internal/reroute"
)

// longestHang ends a change that hangs and has no deadline, as etcd's own timeout would.
const longestHang = time.Minute

// A connection is the world's state for one gRPC client.
type connection struct {
	hasMissed bool              // a name has failed to resolve, and the timeline says so
	turn      int               // of its round robin
	links     map[string]string // the process of each member that it has connected to
}

// An etcdCall is one on its way to a member.
type etcdCall struct {
	*world
	conn   *reroute.Conn
	method etcdMethod
	reply  reroute.Message

	member, process string    // whom it was sent to, once a connection was there
	hangsUntil      time.Time // set once no answer will come
}

func (w *world) refuseMethod(name string) error {
	err := status.Errorf(codes.Unimplemented, "kubetest: the fake cluster has no call %s", name)
	w.lacked.Store(&err)
	return err
}

// carryGRPC takes a call of the operator's to the fake. As with clientv3's own options, it waits for a connection until its deadline.
func (w *world) carryGRPC(ctx context.Context, conn *reroute.Conn, name string, request, reply reroute.Message) error {
	c := &etcdCall{world: w, conn: conn, method: w.methodFor(name, request), reply: reply}
	err := w.board.place(ctx, &call{label: func() string { return strings.Join(conn.Hosts(), ",") + name }, writes: c.method.change != "", try: c.try})
	var known rpctypes.EtcdError
	switch {
	case errors.As(err, &known):
		return status.Error(known.Code(), known.Error())
	case errors.Is(err, errors.ErrUnsupported):
		return w.refuseMethod(name + " (" + err.Error() + ")")
	case errors.Is(err, errCrashed):
		return status.Error(codes.Aborted, err.Error())
	case err != nil && errors.Is(err, ctx.Err()):
		return status.FromContextError(err).Err()
	}
	return err
}

func (c *etcdCall) try() (finished bool, _ error) {
	switch {
	case !c.hangsUntil.IsZero():
		return c.due(c.hangsUntil), rpctypes.ErrTimeout
	case c.member == "" && !c.connect():
		return false, nil
	case c.processOf(c.member) != c.process:
		return true, status.Error(codes.Unavailable, "the connection was closed")
	case c.etcd.Etcd(c.member).Whoami().MemberID == 0:
		return false, nil // it is frozen, and may yet read the call
	case c.method.change != "" && c.script.springs(DropCall):
		c.log("FAULT a call to %s is lost", c.method.change)
		return c.hang()
	}
	if c.method.change != "" {
		c.lastChange, c.stirred = c.method.change, time.Now()
	}
	var response reroute.Message
	err := c.send(c.member, func() (err error) {
		response, err = c.method.send(c.front.Client(fake.ClientURL(c.member)), c.member)
		return err
	})
	hangs := errors.Is(err, context.DeadlineExceeded)
	switch {
	case hangs && c.method.change == "":
		return false, nil // a read is answered when quorum returns
	case hangs:
		return c.hang()
	case err == nil && c.method.change != "" && c.script.springs(LoseReply):
		c.log("FAULT the reply is lost")
		return c.hang()
	case err == nil:
		proto.Merge(protoadapt.MessageV2Of(c.reply), protoadapt.MessageV2Of(response))
	case errors.Is(err, errors.ErrUnsupported):
		c.log("the operator makes a call that the fake lacks: %v", err)
	}
	return true, err
}

func (c *etcdCall) hang() (finished bool, _ error) {
	c.hangsUntil = time.Now().Add(longestHang)
	return c.due(c.hangsUntil), nil
}

// processOf returns the member's process if it runs, or "".
func (w *world) processOf(member string) string {
	if inst := w.kubelet.instance(member); inst != nil && (inst.State == quorate.Running || inst.State == quorate.Stopping) {
		return inst.Process
	}
	return ""
}

// membersAt returns those whose processes run at a host.
func (w *world) membersAt(host string) []string {
	var members []string
	for _, pod := range w.api.Resolve(host, w.resource.GetNamespace()) {
		if worker := w.kubelet.worker(pod.UID); worker != nil && worker.hasProcess && w.processOf(worker.member) != "" {
			members = append(members, worker.member)
		}
	}
	return members
}

// connect picks the next of the members that the client is connected to. A new connection needs a member that answers, and an old one
// lasts as long as the process. A learner is passed over for a call that it would refuse, as clientv3 would try again.
func (c *etcdCall) connect() bool {
	state := c.conns[c.conn]
	if state == nil {
		state = &connection{turn: int(c.scenario.Seed%16) + c.reconciles, links: map[string]string{}}
		c.conns[c.conn] = state
	}
	var connected []string
	for _, host := range c.conn.Hosts() {
		if c.api.Resolve(host, c.resource.GetNamespace()) == nil && !state.hasMissed {
			state.hasMissed = true
			c.log("the name %s does not resolve", host)
		}
		for _, member := range c.membersAt(host) {
			if c.etcd.Etcd(member).Whoami().MemberID != 0 {
				state.links[member] = c.processOf(member)
			}
			if state.links[member] == c.processOf(member) {
				connected = append(connected, member)
			}
		}
	}
	voters := slices.DeleteFunc(slices.Clone(connected), func(member string) bool { return c.etcd.Etcd(member).Whoami().IsLearner })
	if !c.method.servedByLearner && (len(voters) > 0 || len(c.conn.Hosts()) > 1) {
		connected = voters
	}
	if len(connected) == 0 {
		return false
	}
	state.turn++
	c.member = connected[state.turn%len(connected)]
	c.process = c.processOf(c.member)
	return true
}

// carryHTTP answers etcd's paths for health and for the version.
func (w *world) carryHTTP(ctx context.Context, host string, request *http.Request) *http.Response {
	var response *http.Response
	try := func() (finished bool, _ error) {
		members := w.membersAt(host)
		if len(members) == 0 {
			return true, nil
		}
		if w.etcd.Etcd(members[0]).Whoami().MemberID == 0 {
			return false, nil
		}
		code, body := w.answerHTTP(members[0], request)
		response = &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body))}
		return true, nil
	}
	if w.board.place(ctx, &call{label: func() string { return host + request.URL.Path }, try: try}) != nil {
		return nil
	}
	return response
}

func (w *world) answerHTTP(member string, request *http.Request) (code int, body string) {
	c, path := checkAt(request.URL.RequestURI()), request.URL.Path
	if c == unknownCheck {
		w.log("the operator asks for %s, which the fake lacks", path)
		return http.StatusNotImplemented, "kubetest: the fake cluster has no path " + path
	}
	healthy := w.passes(c, member, w.etcd.Members())
	if code, body = http.StatusOK, "ok\n"; !healthy {
		code, body = http.StatusServiceUnavailable, "failed\n"
	}
	switch version := w.kubelet.instance(member).Revision; path {
	case "/version":
		body = fmt.Sprintf(`{"etcdserver":%q,"etcdcluster":%q}`, version, version)
	case "/health":
		body = fmt.Sprintf(`{"health":"%t","reason":""}`, healthy)
	}
	return code, body
}
