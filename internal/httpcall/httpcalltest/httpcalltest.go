// Package httpcalltest serves many hosts from one server on loopback, for the tests of the drivers that speak HTTP.
package httpcalltest

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
)

// Serve starts a server, and returns a client that reaches it under any host name without looking one up. Connections to
// a host that does not listen are refused.
func Serve(h http.Handler, listens func(host string) bool) (client *http.Client, stop func()) {
	server := httptest.NewServer(h)
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, _, _ := net.SplitHostPort(address); !listens(host) {
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
		}
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}, server.Close
}

// Reply returns a handler that gives one reply to everything.
func Reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// BadReplies returns, by name, the replies that must never pass for an answer.
func BadReplies() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"401":        Reply(http.StatusUnauthorized, `{"message":"token required"}`),
		"503":        Reply(http.StatusServiceUnavailable, ""),
		"empty":      Reply(http.StatusOK, ""),
		"null":       Reply(http.StatusOK, "null"),
		"no fields":  Reply(http.StatusOK, "{}"),
		"wrong type": Reply(http.StatusOK, "[1]"),
		"html":       Reply(http.StatusOK, "<html>\x00Sign in</html>"),
		"cut short": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, `{"nodes":`)
		},
		"huge": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000000000")
			_, _ = io.WriteString(w, strings.Repeat(" ", 8<<10))
		},
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
	}
}
