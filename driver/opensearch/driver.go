package opensearch

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// Config says how to reach the nodes. URL is required.
type Config struct {
	// URL returns the HTTP URL that the node of that name has, or will have. It must reach that one node, not a load
	// balancer.
	URL func(name string) string

	// Client has your TLS and credentials. Nil means a plain one.
	Client *http.Client
	// Dial, if set, makes the client for one URL in place of Client; the driver keeps it, and closes it if it has a
	// Close. The official clients pick the host themselves, so give each that URL as its only address, and turn node discovery
	// and retries off.
	Dial func(url string) (Performer, error)

	// Timeout is how long a node has to answer a probe. The manager has three times as long to list the shards or to
	// take a step. Zero means 2 seconds.
	Timeout time.Duration
}

// A Driver observes and changes one cluster. It is safe for concurrent use.
type Driver struct {
	config  Config
	do      func(*http.Request) (*http.Response, error)
	clients clients
}

var _ quorate.Driver = (*Driver)(nil)

// New returns a Driver. It connects to nothing yet. With Config.Dial, close it when the cluster goes.
func New(c Config) (*Driver, error) {
	switch {
	case c.URL == nil:
		return nil, errors.New("opensearch: Config.URL is nil")
	case c.Client != nil && c.Dial != nil:
		return nil, errors.New("opensearch: Config has both Client and Dial")
	case c.Timeout < 0:
		return nil, errors.New("opensearch: Config.Timeout is negative")
	}
	c.Timeout = cmp.Or(c.Timeout, 2*time.Second)
	return &Driver{config: c, do: httpcall.Direct(c.Client).Do, clients: clients{dial: c.Dial}}, nil
}

// Engine returns [membership.Zen2].
func (d *Driver) Engine() membership.Engine { return membership.Zen2() }

// Close closes the clients that Config.Dial has made. After it, every call that needs one fails. Config.Client is yours, and
// is left open.
func (d *Driver) Close() error { return d.clients.close() }

func (d *Driver) endpoint(address string) (httpcall.Endpoint, error) {
	base, err := httpcall.Base(address)
	if err != nil {
		return httpcall.Endpoint{}, err
	}
	e := httpcall.Endpoint{URL: base, Do: d.do, Timeout: d.config.Timeout}
	if d.config.Dial == nil {
		return e, nil
	}
	performer, err := d.clients.get(base)
	if err != nil {
		return httpcall.Endpoint{}, fmt.Errorf("making a client: %w", err)
	}
	u, _ := url.Parse(base) // Base has parsed it
	e.Do = func(req *http.Request) (*http.Response, error) {
		// The client puts its own address in front, with any path that this has.
		req.URL, req.Host = &url.URL{Path: strings.TrimPrefix(req.URL.Path, u.Path), RawQuery: req.URL.RawQuery}, ""
		return performer.Perform(req)
	}
	return e, nil
}

// patient is the endpoint for calls that make the manager work.
func patient(e httpcall.Endpoint) httpcall.Endpoint {
	e.Timeout *= 3
	return e
}
