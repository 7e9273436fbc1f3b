package reroute

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"sync"
	_ "unsafe" // for go:linkname

	"google.golang.org/grpc"
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/serviceconfig"
	"google.golang.org/protobuf/protoadapt"
)

// An operator calls clientv3.New with a config of its own, so there is nowhere to pass a dial option. gRPC can add options to every
// client, and exports that only to its own packages. These two variables are those of grpc/internal; hookGRPC checks their types.

//go:linkname addOptionsForEveryTarget google.golang.org/grpc/internal.AddGlobalPerTargetDialOptions
var addOptionsForEveryTarget any

//go:linkname joinOptions google.golang.org/grpc/internal.JoinDialOptions
var joinOptions any

const balancerName = "kubetest"

var hookGRPC = sync.OnceFunc(func() {
	add, canAdd := addOptionsForEveryTarget.(func(any))
	join, canJoin := joinOptions.(func(...grpc.DialOption) grpc.DialOption)
	if !canAdd || !canJoin {
		panic("kubetest: gRPC " + grpc.Version + " has no hook for dial options that this release knows")
	}
	balancer.Register(listener{})
	add(options{join})
})

// A Message is a request or a reply, in the form of either etcd 3.6 or 3.7.
type Message = protoadapt.MessageV1

// A Conn stands for one gRPC client.
type Conn struct {
	mu    sync.Mutex
	hosts []string
}

// Hosts returns those of the client's endpoints.
func (c *Conn) Hosts() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hosts
}

type options struct {
	join func(...grpc.DialOption) grpc.DialOption
}

// DialOptionForTarget is called for each new client. The interceptors come last, so clientv3's own retries still run.
func (o options) DialOptionForTarget(url.URL) grpc.DialOption {
	n := current()
	if n == nil {
		return grpc.EmptyDialOption{}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	conn := &Conn{}
	n.conns = append(n.conns, conn)
	var connect sync.Once
	unary := func(ctx context.Context, method string, request, reply any, client *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
		connect.Do(func() { n.track(client) })
		in, _ := request.(Message)
		out, _ := reply.(Message)
		return n.GRPC(ctx, conn, method, in, out)
	}
	stream := func(_ context.Context, _ *grpc.StreamDesc, _ *grpc.ClientConn, method string, _ grpc.Streamer, _ ...grpc.CallOption) (grpc.ClientStream, error) {
		return nil, n.Stream(method)
	}
	return o.join(grpc.WithChainUnaryInterceptor(unary), grpc.WithChainStreamInterceptor(stream), grpc.WithIdleTimeout(0),
		grpc.WithDisableServiceConfig(), grpc.WithDefaultServiceConfig(fmt.Sprintf(`{"loadBalancingConfig":[{%q:{"Conn":%d}}]}`, balancerName, len(n.conns)-1)))
}

// track has the client resolve its endpoints, and keeps it for Close.
func (n *Network) track(client *grpc.ClientConn) {
	n.mu.Lock()
	n.clients = append(n.clients, client)
	n.mu.Unlock()
	client.Connect()
}

// Close closes the clients that have made a call. Call it inside the bubble.
func (n *Network) Close() {
	n.mu.Lock()
	clients := n.clients
	n.clients = nil
	n.mu.Unlock()
	for _, client := range clients {
		_ = client.Close() // most are closed already
	}
}

// A listener is a balancer that opens no connection. It only learns the endpoints, which a client tells nothing else.
type listener struct {
	network *Network
	client  balancer.ClientConn
}

type listenerConfig struct {
	serviceconfig.LoadBalancingConfig `json:"-"`
	Conn                              int
}

func (listener) Name() string { return balancerName }

func (listener) ParseConfig(text json.RawMessage) (serviceconfig.LoadBalancingConfig, error) {
	config := &listenerConfig{}
	return config, json.Unmarshal(text, config)
}

func (listener) Build(client balancer.ClientConn, _ balancer.BuildOptions) balancer.Balancer {
	return listener{network: current(), client: client}
}

func (l listener) UpdateClientConnState(state balancer.ClientConnState) error {
	var hosts []string
	for _, endpoint := range state.ResolverState.Endpoints {
		for _, address := range endpoint.Addresses {
			host, _, _ := net.SplitHostPort(address.Addr) // one without a port reaches nothing
			hosts = append(hosts, host)
		}
	}
	config, _ := state.BalancerConfig.(*listenerConfig)
	l.network.mu.Lock()
	conn := l.network.conns[config.Conn]
	l.network.mu.Unlock()
	conn.mu.Lock()
	conn.hosts = hosts
	conn.mu.Unlock()
	l.client.UpdateState(balancer.State{ConnectivityState: connectivity.Ready, Picker: base.NewErrPicker(errNoNetwork)})
	return nil
}

func (listener) ResolverError(error)                                        {}
func (listener) UpdateSubConnState(balancer.SubConn, balancer.SubConnState) {}
func (listener) ExitIdle()                                                  {}
func (listener) Close()                                                     {}
