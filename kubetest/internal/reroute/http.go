package reroute

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
)

// dialHTTP returns a connection that answers one request. For https it skips the handshake.
func (n *Network) dialHTTP(_ context.Context, _, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go n.serveHTTP(host, far)
	return near, nil
}

func (n *Network) serveHTTP(host string, conn net.Conn) {
	defer conn.Close()
	incoming := bufio.NewReader(conn)
	request, err := http.ReadRequest(incoming)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, incoming) // it ends when either side closes
		hangUp()
	}()
	if response := n.HTTP(ctx, host, request); response != nil {
		defer response.Body.Close()
		response.ProtoMajor, response.ProtoMinor, response.Close = 1, 1, true
		_ = response.Write(conn) // the caller may have given up
	}
}
