package etcd

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// withTLS gives servers, peers and clients one self-signed certificate, and makes each demand it of the others.
func withTLS(c *cluster) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	c.must(err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	template.Subject.Organization = []string{"test"}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	c.must(err)
	keyBytes, err := x509.MarshalECPrivateKey(key)
	c.must(err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	certFile, keyFile := filepath.Join(c.host.Dir, "cert.pem"), filepath.Join(c.host.Dir, "key.pem")
	c.must(os.WriteFile(certFile, certPEM, 0o600))
	c.must(os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyBytes}), 0o600))
	for _, side := range []string{"--", "--peer-"} {
		c.host.Flags = append(c.host.Flags, side+"cert-file="+certFile, side+"key-file="+keyFile, side+"trusted-ca-file="+certFile, side+"client-cert-auth")
	}
	c.host.Flags, c.host.TLS = append(c.host.Flags, "--bcrypt-cost=4"), true
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	c.client.TLS = &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}}
}

func (c *cluster) enableAuth(via, rootPassword string) {
	admin := c.dial(via)
	defer admin.Close()
	_, err := admin.UserAdd(c.t.Context(), "root", rootPassword)
	c.must(err)
	_, err = admin.UserGrantRole(c.t.Context(), "root", "root")
	c.must(err)
	_, err = admin.AuthEnable(c.t.Context())
	c.must(err)
}

func TestRealEtcdWithTLSAndAuth(t *testing.T) {
	t.Parallel()
	c := newCluster(t, withTLS)
	c.reach(goal("a"))
	c.enableAuth("a", "secret")

	c.client.Username, c.client.Password = "root", "wrong"
	c.connect()
	c.config.Policy.ReplaceAfter = time.Millisecond
	c.staysPut(goal("a", "b"), 3)
	result := c.until(goal("a", "b"), reason(quorate.ReasonEngineUnreachable))
	c.says(result, membership.Wait, quorate.ReasonEngineUnreachable, "authentication failed")
	if health := result.Cluster.Members[0].Health; health != membership.Unknown {
		t.Errorf("a wrong password makes the member %s", health)
	}
	plan, err := c.reconciler().PlanRecovery(t.Context())
	if c.must(err); !errors.Is(c.reconciler().BeginRecovery(t.Context(), plan.Incident), bootstrap.ErrRecovery) {
		t.Fatal("a wrong password lets a recovery begin")
	}

	c.client.Password, c.config.Policy.ReplaceAfter = "secret", 0
	c.connect()
	c.write()
	c.reach(goal("a", "b", "c"))
	c.lead("a")
	c.reach(goal("b", "c"))
	c.tookInOrder("add b", "promote b", "add c", "promote c", "transfer b", "remove a")
}
