package kubetest

import (
	"net"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/kubetest/internal/launch"
)

// The fake knows each member by one word, and makes its URLs from that. We take the word from the member's peer URL, and keep what
// the operator calls it.

// names has what is known of each member of the fake.
type names map[string]*naming

type naming struct {
	name                 string // etcd's --name
	peerURLs, clientURLs []string
}

// memberAt returns the fake's word for a peer URL, or "": the first label of its host, so that the short and the long name of a pod
// are one member.
func memberAt(peerURL string) string {
	host := launch.Host(peerURL)
	if net.ParseIP(host) != nil {
		return host
	}
	label, _, _ := strings.Cut(host, ".")
	return label
}

func (n names) of(member string) *naming {
	if n[member] == nil {
		n[member] = &naming{}
	}
	return n[member]
}

// toFake returns the fake's peer URL for the operator's. One that is malformed stays so.
func toFake(peerURLs []string) []string {
	if len(peerURLs) == 0 || memberAt(peerURLs[0]) == "" {
		return []string{""}
	}
	return []string{fake.PeerURL(memberAt(peerURLs[0]))}
}

// fromFake gives members of the fake's list the names and the URLs that the operator knows.
func (n names) fromFake(members ...*pb.Member) {
	for _, m := range members {
		known := n.of(memberAt(m.PeerURLs[0]))
		if m.PeerURLs = known.peerURLs; m.Name != "" {
			m.Name = known.name
		}
		if len(m.ClientURLs) > 0 {
			m.ClientURLs = known.clientURLs
		}
	}
}
