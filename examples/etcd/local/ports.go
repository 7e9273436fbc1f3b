package local

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// ports gives each listener a port of its own for as long as the host lives, also while its server is down. They lie
// below the range that the system hands to outgoing connections, and each is reserved against other hosts by holding
// the UDP port of the same number.
type ports struct {
	mu   sync.Mutex
	held map[string]net.PacketConn
}

const firstPort, portCount = 10000, 10000

// address returns the listener's host and port. If none is free it returns port 0, where no member can be reached.
func (p *ports) address(listener string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for try := 0; p.held[listener] == nil; try++ {
		if try == 1000 {
			return "127.0.0.1:0"
		}
		p.reserve(listener, "127.0.0.1:"+strconv.Itoa(firstPort+rand.IntN(portCount)))
	}
	return p.held[listener].LocalAddr().String()
}

func (p *ports) reserve(listener, address string) {
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return
	}
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		_ = udp.Close()
		return
	}
	_ = tcp.Close()
	if p.held == nil {
		p.held = map[string]net.PacketConn{}
	}
	p.held[listener] = udp
}

func (p *ports) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, udp := range p.held {
		_ = udp.Close()
	}
}
