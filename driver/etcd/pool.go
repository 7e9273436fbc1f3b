package etcd

import (
	"context"
	"errors"
	"net"
	"net/url"
	"sync"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

var errClosed = errors.New("the driver is closed")

// A pool keeps one client for each endpoint. A client with several would hide which member had answered.
type pool struct {
	config *Config

	mu      sync.Mutex
	clients map[string]*pooled
	closed  bool
}

type pooled struct {
	*clientv3.Client
	used time.Time
}

// isConnected also holds for a client from Dial that does without gRPC.
func (p *pooled) isConnected() bool {
	conn := p.ActiveConnection()
	return conn == nil || conn.GetState().String() == "READY"
}

// get returns the client for an endpoint, or an error if it is plain that nothing listens there.
func (p *pool) get(ctx context.Context, endpoint string) (*clientv3.Client, error) {
	p.mu.Lock()
	held, closed := p.clients[endpoint], p.closed
	if held != nil {
		held.used = time.Now()
	}
	p.mu.Unlock()
	if closed {
		return nil, errClosed
	}
	if held != nil && held.isConnected() {
		return held.Client, nil
	}
	if err := p.knock(ctx, endpoint); err != nil {
		return nil, err
	}
	if held != nil {
		// gRPC would notice a member's return only after its growing pause. Before the knock, its attempt could come too early.
		held.ActiveConnection().ResetConnectBackoff()
		return held.Client, nil
	}
	client, err := p.dial(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	return p.keep(endpoint, client)
}

// knock finds a dead member at once. clientv3 would wait for it until the deadline, and then not say why.
func (p *pool) knock(ctx context.Context, endpoint string) error {
	u, err := url.Parse(endpoint)
	direct := p.config.Dial == nil && len(p.config.Client.DialOptions) == 0
	if err != nil || !direct || u.Port() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil //nolint:nilerr // only clientv3 knows how to reach it
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", u.Host)
	if err == nil {
		return conn.Close()
	}
	var dns *net.DNSError
	if errors.Is(err, syscall.ECONNREFUSED) || errors.As(err, &dns) && dns.IsNotFound || ctx.Err() != nil {
		return err
	}
	return nil
}

func (p *pool) dial(ctx context.Context, endpoint string) (*clientv3.Client, error) {
	if p.config.Dial != nil {
		return p.dialCustom(ctx, endpoint)
	}
	c := p.config.Client
	c.Endpoints, c.AutoSyncInterval, c.RejectOldCluster, c.DialTimeout = []string{endpoint}, 0, false, 0
	if c.Logger == nil && c.LogConfig == nil {
		silent := clientv3.NewCtxClient(ctx)
		c.Logger = silent.GetLogger()
		_ = silent.Close()
	}
	// The client outlives this call, but logging in must not.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	c.Context = life
	stop := context.AfterFunc(ctx, end)
	client, err := clientv3.New(c)
	if !stop() {
		if err == nil {
			_ = client.Close()
		}
		return nil, ctx.Err()
	}
	if err != nil {
		end()
		return nil, err
	}
	// The usual Maintenance opens a connection for every Status.
	client.Maintenance = clientv3.NewMaintenanceFromMaintenanceClient(clientv3.RetryMaintenanceClient(client, client.ActiveConnection()), client)
	return client, nil
}

// dialCustom gives up when the context ends, even if Dial does not. With a password, clientv3.New tries to log in for as long
// as its DialTimeout allows, and a learner lets nobody log in.
func (p *pool) dialCustom(ctx context.Context, endpoint string) (*clientv3.Client, error) {
	type dialled struct {
		client *clientv3.Client
		err    error
	}
	done := make(chan dialled)
	go func() {
		client, err := p.config.Dial(ctx, endpoint)
		select {
		case done <- dialled{client, err}:
		case <-ctx.Done():
			if err == nil {
				_ = client.Close()
			}
		}
	}()
	select {
	case d := <-done:
		return d.client, d.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *pool) keep(endpoint string, client *clientv3.Client) (*clientv3.Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if other := p.clients[endpoint]; other != nil || p.closed {
		_ = client.Close()
		if p.closed {
			return nil, errClosed
		}
		return other.Client, nil
	}
	if p.clients == nil {
		p.clients = map[string]*pooled{}
	}
	p.clients[endpoint] = &pooled{client, time.Now()}
	return client, nil
}

// prune closes the clients of members that have not been asked for a while.
func (p *pool) prune(wanted func(endpoint string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for endpoint, held := range p.clients {
		if !wanted(endpoint) && time.Since(held.used) > time.Minute {
			_ = held.Close()
			delete(p.clients, endpoint)
		}
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, held := range p.clients {
		_ = held.Close()
	}
	p.clients, p.closed = nil, true
}
