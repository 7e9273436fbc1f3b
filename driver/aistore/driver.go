package aistore

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/membership"
)

// Config says how to reach the nodes. URL is required.
type Config struct {
	// URL returns the public URL that the node of that name has, or will have, spelt as the node advertises it.
	URL func(name string) string
	// DiscoveryURL, if set, is that of a service in front of the proxies. [NewInitial] looks there too.
	DiscoveryURL string

	// Client has your TLS. Nil means a plain one.
	Client *http.Client
	// BearerToken is sent with every call, if auth is on. It needs the admin right.
	BearerToken string
	// Timeout is how long a node has to answer a probe. The primary has three times as long to take a step. Zero means
	// 2 seconds.
	Timeout time.Duration
}

// A Driver observes and changes one cluster. It keeps no state, and is safe for concurrent use.
type Driver struct {
	config Config
	caller caller
}

var _ quorate.Driver = (*Driver)(nil)

// New returns a Driver. It connects to nothing yet.
func New(c Config) (*Driver, error) {
	if c.URL == nil {
		return nil, errors.New("aistore: Config.URL is nil")
	}
	caller, err := newCaller(c.Client, c.BearerToken, c.Timeout)
	if err == nil && c.DiscoveryURL != "" {
		c.DiscoveryURL, err = httpcall.Base(c.DiscoveryURL)
	}
	if err != nil {
		return nil, fmt.Errorf("aistore: Config: %w", err)
	}
	return &Driver{config: c, caller: caller}, nil
}

// Engine returns [membership.AIStore].
func (d *Driver) Engine() membership.Engine { return membership.AIStore() }

// A caller makes the calls of one user to any node.
type caller struct {
	do      func(*http.Request) (*http.Response, error)
	timeout time.Duration
}

func newCaller(client *http.Client, token string, timeout time.Duration) (caller, error) {
	token = strings.TrimSpace(token) // one that is read from a file ends in a newline
	switch {
	case timeout < 0:
		return caller{}, errors.New("the timeout is negative")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return caller{}, errors.New("the token has a character that no bearer token has")
	}
	client = httpcall.Direct(client)
	return caller{timeout: cmp.Or(timeout, 2*time.Second), do: func(req *http.Request) (*http.Response, error) {
		if token != "" {
			req.Header.Set("Authorization", "Bearer "+token)
		}
		return client.Do(req)
	}}, nil
}

func (c caller) endpoint(address string) (httpcall.Endpoint, error) {
	base, err := httpcall.Base(address)
	return httpcall.Endpoint{URL: base, Do: c.do, Timeout: c.timeout}, err
}

// patient is the endpoint for calls that make the primary call others.
func patient(e httpcall.Endpoint) httpcall.Endpoint {
	e.Timeout *= 3
	return e
}
