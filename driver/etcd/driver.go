package etcd

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// Config says how to reach the members. PeerURL and ClientURL are required.
type Config struct {
	// PeerURL and ClientURL return the URLs that the member of that name has, or will have. They must reach that one
	// member, not a load balancer. PeerURL may give several, with commas between them, as etcd's flag takes them. A
	// slot's Address outranks it.
	PeerURL, ClientURL func(name string) string

	// Client has your TLS, credentials and dial options. Its endpoints are ignored, and without a logger it is silent.
	Client clientv3.Config
	// Dial, if set, makes the client for one endpoint in place of Client. The driver closes it. The client must outlive
	// ctx. It should have only that endpoint: replies from other members are discarded, and the call is repeated.
	Dial func(ctx context.Context, endpoint string) (*clientv3.Client, error)
	// PeerClient asks a member that has no quorum for its identity, on its peer URL. Nil means a client with the TLS
	// of Client; or, if Dial is set, that peer URLs are not asked.
	PeerClient *http.Client
	// WitnessClient reads /debug/vars and /metrics on the leader's client URL, to learn whether it hears a member that does
	// not answer. Nil means a client with the TLS of Client; or, if Dial is set, that there is no witness.
	WitnessClient *http.Client

	// Timeout is how long a member has to answer a probe. Zero means 2 seconds.
	Timeout time.Duration
	// MaxLearners is the servers' --max-learners. Zero means 1, as in etcd.
	MaxLearners int
}

// A Driver observes and changes one etcd cluster. It keeps one connection to each member until it is closed, and is
// safe for concurrent use.
type Driver struct {
	config  Config
	clients pool
	strict  atomic.Bool
}

var (
	_ quorate.Driver   = (*Driver)(nil)
	_ quorate.OptIn    = (*Driver)(nil)
	_ quorate.Recaller = (*Driver)(nil)
)

// New returns a Driver. It connects to nothing yet.
func New(c Config) (*Driver, error) {
	switch {
	case c.PeerURL == nil || c.ClientURL == nil:
		return nil, errors.New("etcd: Config needs PeerURL and ClientURL")
	case c.Timeout < 0:
		return nil, errors.New("etcd: Config.Timeout is negative")
	case c.MaxLearners < 0:
		return nil, errors.New("etcd: Config.MaxLearners is negative")
	case c.Timeout == 0:
		c.Timeout = 2 * time.Second
	}
	if c.Dial == nil {
		plain := &http.Client{
			Transport:     &http.Transport{TLSClientConfig: c.Client.TLS.Clone(), DisableKeepAlives: true},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		c.PeerClient, c.WitnessClient = cmp.Or(c.PeerClient, plain), cmp.Or(c.WitnessClient, plain)
	}
	d := &Driver{config: c}
	d.clients.config = &d.config
	return d, nil
}

// Engine returns [membership.Etcd], or [membership.EtcdStrict] if a member that last answered is old enough to need it.
func (d *Driver) Engine() membership.Engine {
	if d.strict.Load() {
		return membership.EtcdStrict()
	}
	return membership.Etcd()
}

// Handles implements [quorate.OptIn]. The driver changes peer URLs, and [NewInitial] renders the settings of a recovery.
func (d *Driver) Handles(op membership.Op) bool {
	return op == membership.OpReaddress || op == membership.OpRebuild
}

// splitURLs returns the URLs of an address.
func splitURLs(address string) []string {
	urls := strings.Split(address, ",")
	for i := range urls {
		urls[i] = strings.TrimSuffix(strings.TrimSpace(urls[i]), "/")
	}
	return urls
}

// peerURLs returns the peer URLs of the member of that name.
func (d *Driver) peerURLs(name string) []string { return splitURLs(d.config.PeerURL(name)) }

// isAt reports whether a listed member has one of the peer URLs of a known name: those of the config, or those on record.
func (d *Driver) isAt(m *listed, known bootstrap.Peer) bool {
	has := func(url string) bool { return slices.Contains(m.PeerURLs, url) }
	return slices.ContainsFunc(d.peerURLs(known.Name), has) || known.Address != "" && slices.ContainsFunc(splitURLs(known.Address), has)
}

// Close closes the connections. The driver cannot be used afterwards.
func (d *Driver) Close() error {
	d.clients.close()
	return nil
}
