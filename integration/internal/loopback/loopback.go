// Package loopback picks ports for test servers.
package loopback

import (
	"net"
	"strconv"
)

// Host is the only address that a test server listens on.
const Host = "127.0.0.1"

// Ports returns n different ports that were free a moment ago. Another process
// may take one first, so a server that fails to start deserves another try.
func Ports(n int) ([]string, error) {
	ports := make([]string, n)
	for i := range ports {
		l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(Host)})
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }() // held until all are chosen
		addr, _ := l.Addr().(*net.TCPAddr)
		ports[i] = strconv.Itoa(addr.Port)
	}
	return ports, nil
}
