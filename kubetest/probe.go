package kubetest

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quorate-go/quorate/membership"
)

// A check is what a probe asks of a member.
type check int

const (
	unknownCheck check = iota
	listens            // its process runs
	answers            // it serves clients, with or without quorum
	hasQuorum          // it serves a linearizable read
	votes              // that, and it is no learner
)

// checkAt returns the check that etcd makes for an HTTP path, with its query.
func checkAt(path string) check {
	u, err := url.Parse("/" + strings.TrimPrefix(path, "/"))
	switch {
	case err != nil:
		return unknownCheck
	case u.Path == "/livez", u.Path == "/version", u.Path == "/health" && u.Query().Get("serializable") == "true":
		return answers
	case u.Path == "/health":
		return hasQuorum
	case u.Path == "/readyz":
		return votes
	}
	return unknownCheck
}

func checkOf(p *corev1.Probe) check {
	switch {
	case p.HTTPGet != nil:
		return checkAt(p.HTTPGet.Path)
	case p.TCPSocket != nil:
		return listens
	case p.GRPC != nil:
		return answers
	case p.Exec != nil && strings.Contains(strings.Join(p.Exec.Command, " "), "endpoint health"):
		return votes
	}
	return unknownCheck
}

// passes reports whether a member whose process runs passes the check. The truth is asked, as a kubelet is not cut off from its pod.
func (w *world) passes(c check, member string, members []membership.Member) bool {
	at := slices.IndexFunc(members, func(m membership.Member) bool { return m.Name == member && m.Health == membership.Up })
	switch c {
	case answers:
		return at >= 0 || w.etcd.Etcd(member).Whoami().MemberID != 0
	case hasQuorum:
		return at >= 0
	case votes:
		return at >= 0 && members[at].Role == membership.Voter
	default:
		return true
	}
}

// A prober is the state of one probe of one process.
type prober struct {
	passing bool
	since   time.Time // when the check began to say otherwise, or zero
}

// runProbe returns what the kubelet makes of a probe. It is taken to be run just when it gives an operator the least warning: it
// passes as soon as it can, and fails as late.
func (k *kubelet) runProbe(w *worker, p *corev1.Probe, state *prober, members []membership.Member) bool {
	if p == nil {
		return true
	}
	c := cmp.Or(checkOf(p), checkAt(k.probe))
	if c == unknownCheck {
		k.giveUp(fmt.Errorf("a probe of the pod %s cannot be read. Set Operator.Probe to the path of etcd's that it stands for", w.pod.Name))
	}
	if !k.due(w.runningSince.Add(time.Duration(p.InitialDelaySeconds) * time.Second)) {
		return state.passing
	}
	passes := k.passes(c, w.member, members)
	if passes == state.passing {
		state.since = time.Time{}
		return passes
	}
	periods := cmp.Or(p.FailureThreshold, 3)
	if passes {
		periods = cmp.Or(p.SuccessThreshold, 1) - 1
	}
	if state.since.IsZero() {
		state.since = time.Now()
	}
	if k.due(state.since.Add(time.Duration(periods*cmp.Or(p.PeriodSeconds, 10)) * time.Second)) {
		*state = prober{passing: passes}
	}
	return state.passing
}
