//go:build real

package clients

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v9"
	opensearch4 "github.com/opensearch-project/opensearch-go/v4"
	opensearch5 "github.com/opensearch-project/opensearch-go/v5"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/opensearch"
	"github.com/quorate-go/quorate/integration/internal/loopback"
	"github.com/quorate-go/quorate/integration/internal/searchserver"
	"github.com/quorate-go/quorate/membership"
)

// asElasticsearch adds the header without which go-elasticsearch talks to no server.
type asElasticsearch struct{}

func (asElasticsearch) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil {
		resp.Header.Set("X-Elastic-Product", "Elasticsearch")
	}
	return resp, err
}

var dials = map[string]func(url string) (opensearch.Performer, error){
	"opensearch-go 5": func(url string) (opensearch.Performer, error) {
		client, err := opensearch5.NewClient(opensearch5.Config{Addresses: []string{url}, DisableRetry: true, DiscoverNodesOnStart: new(false)})
		return opensearch.Streaming(client), err
	},
	"opensearch-go 4": func(url string) (opensearch.Performer, error) {
		return opensearch4.NewClient(opensearch4.Config{Addresses: []string{url}, DisableRetry: true, DiscoverNodesOnStart: new(false)})
	},
	"go-elasticsearch 9": func(url string) (opensearch.Performer, error) {
		return elasticsearch.NewBase(elasticsearch.WithAddresses(url),
			elasticsearch.WithTransportOptions(elastictransport.WithDisableRetry(), elastictransport.WithTransport(asElasticsearch{})))
	},
}

// startPair starts the manager a and the data node b, and returns their URLs and a way to kill b.
func startPair(t *testing.T) (urls map[string]string, killB func()) {
	launcher := searchserver.New(t, "opensearch-3")
	ports, err := loopback.Ports(4)
	must(t, err)
	urls = map[string]string{}
	for i, name := range []string{"a", "b"} {
		settings := fmt.Sprintf("node.name: %s\nnode.roles: [%s]\nhttp.port: %s\ntransport.port: %s\n"+
			"discovery.seed_hosts: [\"%s:%s\"]\ncluster.initial_cluster_manager_nodes: [a]\n",
			name, []string{"cluster_manager, data", "data"}[i], ports[2*i], ports[2*i+1], loopback.Host, ports[1])
		urls[name] = "http://" + loopback.Host + ":" + ports[2*i]
		ctx, cancel := context.WithCancel(context.Background())
		exited := make(chan struct{})
		go func() {
			_ = launcher.Run(ctx, name, settings, nil, func(*os.Process) {}) // it ends by being killed
			close(exited)
		}()
		killB = func() { cancel(); <-exited }
		t.Cleanup(killB)
	}
	return urls, killB
}

func TestRealOpenSearchThroughTheOfficialClients(t *testing.T) {
	urls, killB := startPair(t)
	drivers := map[string]*opensearch.Driver{}
	for client, dial := range dials {
		driver, err := opensearch.New(opensearch.Config{URL: func(name string) string { return urls[name] }, Dial: dial, Timeout: 10 * time.Second})
		must(t, err)
		drivers[client] = driver
	}
	query := quorate.Query{Ask: []string{"a", "b"}}
	// await observes until the data node passes the test.
	await := func(t *testing.T, driver *opensearch.Driver, holds func(b membership.Member) bool) (quorate.View, membership.Member) {
		t.Helper()
		for deadline := time.Now().Add(4 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
			v, err := driver.Observe(t.Context(), query)
			for _, n := range v.Nodes {
				if v.Authoritative && n.Member.Name == "b" && holds(n.Member) {
					return v, n.Member
				}
			}
			if time.Now().After(deadline) {
				t.Fatalf("the view is %+v, %v", v, err)
			}
		}
	}
	for client, driver := range drivers {
		t.Run(client, func(t *testing.T) {
			v, b := await(t, driver, func(b membership.Member) bool { return b.Health == membership.Up })
			query.Known = []bootstrap.Peer{{Name: "b", ID: b.ID}}
			must(t, driver.Apply(t.Context(), membership.Step{Op: membership.OpDrain, Member: "b", ID: b.ID}, v))
			await(t, driver, func(b membership.Member) bool { return b.Drain == membership.Drained })
			must(t, driver.Apply(t.Context(), membership.Step{Op: membership.OpUndrain, Member: "b", ID: b.ID}, v))
			await(t, driver, func(b membership.Member) bool { return b.Drain == membership.NotDraining })
			// The server refuses an exclusion of more than ten, which shows that a status gets through the client.
			var refusal error
			for i := 0; i <= 10 && refusal == nil; i++ {
				refusal = driver.Apply(t.Context(), membership.Step{Op: membership.OpExclude, ID: fmt.Sprint("gone-", i)}, v)
			}
			if !errors.As(refusal, new(*quorate.RefusedError)) {
				t.Errorf("the eleventh exclusion: %v", refusal)
			}
			must(t, driver.Apply(t.Context(), membership.Step{Op: membership.OpClear}, v))
		})
	}
	killB()
	for client, driver := range drivers {
		t.Run(client+" with a node dead", func(t *testing.T) {
			await(t, driver, func(b membership.Member) bool { return b.Health == membership.Down })
			if _, err := driver.Observe(t.Context(), quorate.Query{Ask: []string{"b"}}); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("the cause is %v", err)
			}
			must(t, driver.Close())
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
