package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/membership"
)

// A certificate that has expired looks like a member that is dead: clientv3 tries again until its deadline, and reports only that.

var errHandshake = errors.New("the TLS handshake fails")

// tryHTTPS returns the error of one plain call to an https URL, or nil for any other.
func (d *Driver) tryHTTPS(ctx context.Context, client *http.Client, url string) error {
	if client == nil || !strings.HasPrefix(url, "https://") {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout/2)
	defer cancel()
	// It has to be a whole call. Under TLS 1.3 a server objects to our certificate only after the handshake.
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(url, "/")+"/version", http.NoBody)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return errors.Unwrap(err)
	}
	return resp.Body.Close()
}

// handshakeError returns the TLS error, if that is why an endpoint has not answered.
func (d *Driver) handshakeError(ctx context.Context, endpoint string) error {
	err := d.tryHTTPS(ctx, d.config.WitnessClient, endpoint)
	var alert *net.OpError
	theyObject := errors.As(err, &alert) && alert.Op == "remote error"
	if theyObject || errors.As(err, new(*tls.CertificateVerificationError)) {
		return fmt.Errorf("%w: %w", errHandshake, err)
	}
	return nil
}

// blameCertificates returns the error of a peer certificate that has expired, if any member is not up. Those that are connected
// stay so, and only one that restarts is shut out: its own certificate may be as good as its disk.
//
// Any other error says nothing, since peers may trust other authorities than we do.
func (d *Driver) blameCertificates(ctx context.Context, probes []*probe, nodes []quorate.Node) string {
	if len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n quorate.Node) bool { return n.Member.Health != membership.Up }) {
		return ""
	}
	named := slices.DeleteFunc(slices.Clone(probes), func(p *probe) bool { return p.name == "" })
	each(named, func(p *probe) {
		url := d.peerURLs(p.name)[0]
		var invalid x509.CertificateInvalidError
		if err := d.tryHTTPS(ctx, d.config.PeerClient, url); errors.As(err, &invalid) && invalid.Reason == x509.Expired {
			p.expired = fmt.Sprintf("the peer URL of %s, %s: %v", p.name, url, err)
		}
	})
	if at := slices.IndexFunc(named, func(p *probe) bool { return p.expired != "" }); at >= 0 {
		return named[at].expired
	}
	return ""
}
