// Package reroute takes the connections that code makes inside a synctest bubble, and hands its calls to a function instead. That is
// how an operator's own etcd clients reach the fake.
//
// It has to change what is global to the process, so only one bubble at a time can use it.
package reroute

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
)

// A Network answers the calls of one bubble. Its functions are called on the caller's goroutine.
type Network struct {
	// GRPC answers a unary call, and Stream refuses any other.
	GRPC   func(ctx context.Context, conn *Conn, method string, request, reply Message) error
	Stream func(method string) error
	// HTTP answers a request through http.DefaultTransport, or a clone of it. Nil drops the connection.
	HTTP func(ctx context.Context, host string, request *http.Request) *http.Response

	mu      sync.Mutex
	conns   []*Conn
	clients []*grpc.ClientConn
}

var (
	turn   sync.Mutex
	active atomic.Pointer[Network]
	// refusing keeps a connection that we cannot take over from finding its way out.
	refusing = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errNoNetwork }}

	errNoNetwork = errors.New("kubetest: only gRPC and http.DefaultTransport reach the fake cluster")
)

// The resolver makes channels when it is first used, and those must not belong to a bubble.
var warmUp = sync.OnceFunc(func() { _, _ = refusing.LookupHost(context.Background(), "kubetest.invalid") })

// Take has the network answer until the returned function is called. Call both outside the bubble.
//
// It also silences the standard error, on which clientv3 reports every call that fails.
func Take(n *Network) (release func(), _ error) {
	silence, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	turn.Lock()
	warmUp()
	hookGRPC()
	stderr, resolver, transport := os.Stderr, net.DefaultResolver, http.DefaultTransport
	os.Stderr, net.DefaultResolver = silence, refusing
	http.DefaultTransport = &http.Transport{DialContext: n.dialHTTP, DialTLSContext: n.dialHTTP}
	active.Store(n)
	return func() {
		active.Store(nil)
		os.Stderr, net.DefaultResolver, http.DefaultTransport = stderr, resolver, transport
		_ = silence.Close() // nothing was kept in it
		turn.Unlock()
	}, nil
}

// current returns the network of the calling goroutine, or nil. A bubble's clock starts in the year 2000, and nothing else tells
// that a goroutine is in one.
func current() *Network {
	if time.Now().Year() > 2010 {
		return nil
	}
	return active.Load()
}
