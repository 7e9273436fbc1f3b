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
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
)

// withTLS gives servers, peers and clients one certificate, and makes each demand it of the others.
func withTLS(c *cluster) {
	c.client.TLS = c.issue("both", time.Hour)
	c.host.Flags = slices.Concat(c.host.Flags, c.tlsFlags("--", "both"), c.tlsFlags("--peer-", "both"), []string{"--bcrypt-cost=4"})
	c.host.TLS = true
}

func (c *cluster) certificateFiles(name string) (cert, key string) {
	return filepath.Join(c.host.Dir, name+"-cert.pem"), filepath.Join(c.host.Dir, name+"-key.pem")
}

func (c *cluster) tlsFlags(side, name string) []string {
	cert, key := c.certificateFiles(name)
	authority, _ := c.certificateFiles("authority")
	return []string{side + "cert-file=" + cert, side + "key-file=" + key, side + "trusted-ca-file=" + authority, side + "client-cert-auth"}
}

// issue writes a certificate of that name, which has expired already if its life is negative, and returns a client's config with it.
// All come from one authority.
func (c *cluster) issue(name string, life time.Duration) *tls.Config {
	if c.authority.Leaf == nil && name != "authority" {
		c.issue("authority", time.Hour)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	c.must(err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(time.Now().UnixNano()), NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(life),
		IsCA: name == "authority", BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	template.Subject.Organization = []string{name}
	issuer := c.authority
	if template.IsCA {
		issuer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, &key.PublicKey, issuer.PrivateKey)
	c.must(err)
	keyBytes, err := x509.MarshalECPrivateKey(key)
	c.must(err)
	certFile, keyFile := c.certificateFiles(name)
	c.must(os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	c.must(os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyBytes}), 0o600))
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if c.must(err); template.IsCA {
		c.authority = pair
	}
	roots := x509.NewCertPool()
	roots.AddCert(c.authority.Leaf)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}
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

// Each of the three certificates expires in turn, and is renewed.
func TestRealEtcdExpiredCertificates(t *testing.T) {
	t.Parallel()
	for _, expired := range []string{"server", "client", "peer"} {
		t.Run(expired, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, func(c *cluster) {
				c.issue("server", time.Hour)
				c.issue("peer", time.Hour)
				c.client.TLS, c.host.TLS = c.issue("client", time.Hour), true
				c.host.Flags = slices.Concat(c.host.Flags, c.tlsFlags("--", "server"), c.tlsFlags("--peer-", "peer"))
			})
			three := goal(abc...)
			c.reach(three)
			c.write()
			c.lead("a")
			valid := c.client.TLS
			if config := c.issue(expired, -time.Hour); expired == "client" {
				c.client.TLS = config
			}
			// Only a new connection meets the certificate.
			if c.connect(); expired == "peer" {
				c.must(c.host.Evict("c"))
			}
			c.config.Policy.ReplaceAfter = 100 * time.Millisecond
			namesTheCause := func(r quorate.Result) bool {
				return r.Decision.Verdict == membership.Wait && strings.Contains(r.Decision.Message, "expired")
			}
			c.until(three, namesTheCause)
			if r := c.staysPut(three, 3); !namesTheCause(r) {
				t.Fatalf("got %+v", r.Decision)
			}
			if expired == "peer" {
				c.must(c.host.Evict("b"))
				c.until(three, func(r quorate.Result) bool { return !r.Ready && namesTheCause(r) })
			}
			plan, err := c.reconciler().PlanRecovery(t.Context())
			c.must(err)
			approved := three
			approved.Recover = membership.Approval{Outage: plan.Outage, Member: "a"}
			c.says(c.staysPut(approved, 1), membership.Blocked, quorate.ReasonRecoveryRefused, "expired")

			c.issue(expired, time.Hour)
			c.client.TLS, c.config.Policy.ReplaceAfter = valid, 0
			c.connect()
			c.reach(three)
			c.neverTook("remove")
		})
	}
}
