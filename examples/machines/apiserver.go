package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// An apiServer is a kube-apiserver on the machines' etcd, and a client that writes ConfigMaps through it.
type apiServer struct {
	dir, program, address, token string
	endpoints                    []string

	mu           sync.Mutex
	acknowledged []string
}

func (a *apiServer) writeCredentials() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	a.token = rand.Text()
	return errors.Join(err, os.WriteFile(filepath.Join(a.dir, "sa.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600),
		os.WriteFile(filepath.Join(a.dir, "tokens.csv"), []byte(a.token+",admin,admin,system:masters\n"), 0o600))
}

// start keeps it running until stop is called. It exits by itself if it starts while etcd is down.
func (a *apiServer) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	host, port, _ := net.SplitHostPort(a.address) // it came from a listener
	key := filepath.Join(a.dir, "sa.key")
	var supervisor sync.WaitGroup
	supervisor.Go(func() {
		for ; ctx.Err() == nil; sleep(ctx, time.Second) {
			_ = run(ctx, filepath.Join(a.dir, "apiserver.log"), a.program, "--etcd-servers="+strings.Join(a.endpoints, ","), // the log has the cause
				"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
				"--cert-dir="+a.dir, "--token-auth-file="+filepath.Join(a.dir, "tokens.csv"), "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
				"--service-account-issuer=https://"+a.address, "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
				"--watch-cache=false") // so that what is read back comes from etcd
		}
	})
	return func() { cancel(); supervisor.Wait() }
}

func (a *apiServer) call(ctx context.Context, method, body string) ([]byte, error) {
	certificate, err := os.ReadFile(filepath.Join(a.dir, "apiserver.crt"))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	req, err := http.NewRequestWithContext(ctx, method, "https://"+a.address+"/api/v1/namespaces/default/configmaps", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + a.token}, "Content-Type": {"application/json"}}
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return nil, errors.New(resp.Status)
	}
	return io.ReadAll(resp.Body)
}

func (a *apiServer) keepWriting(ctx context.Context) {
	for n := 0; ctx.Err() == nil; n++ {
		name := fmt.Sprint("write-", n)
		if _, err := a.call(ctx, http.MethodPost, `{"metadata":{"name":"`+name+`"}}`); err == nil {
			a.mu.Lock()
			a.acknowledged = append(a.acknowledged, name)
			a.mu.Unlock()
		}
		sleep(ctx, 50*time.Millisecond)
	}
}

func (a *apiServer) written() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.acknowledged)
}

// verify waits for one more write, and then reads all of them back. It returns how many there are.
func (a *apiServer) verify(ctx context.Context) (int, error) {
	type item struct{ Metadata struct{ Name string } }
	for before := len(a.written()); ctx.Err() == nil; sleep(ctx, 100*time.Millisecond) {
		var list struct{ Items []item }
		written := a.written()
		if body, err := a.call(ctx, http.MethodGet, ""); len(written) == before || err != nil || json.Unmarshal(body, &list) != nil {
			continue
		}
		for _, name := range written {
			if !slices.ContainsFunc(list.Items, func(i item) bool { return i.Metadata.Name == name }) {
				return 0, errors.New("the acknowledged " + name + " is lost")
			}
		}
		return len(written), nil
	}
	return 0, fmt.Errorf("the API server takes no writes: %w", ctx.Err())
}
