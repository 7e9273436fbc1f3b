//go:build real && linux

package aistore

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/aistore"
)

// A scene is every call of one observation, for the driver's own tests to replay where there is no aisnode.
type scene struct {
	URLs  map[string]string
	Query quorate.Query

	mu        sync.Mutex
	Exchanges []exchange
}

// An exchange has the status 0 if nothing answered.
type exchange struct {
	URL    string
	Status int
	Reply  json.RawMessage `json:",omitempty"`
}

func (s *scene) RoundTrip(req *http.Request) (*http.Response, error) {
	x := exchange{URL: req.URL.String()}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err == nil {
		x.Status = resp.StatusCode
		x.Reply, err = io.ReadAll(resp.Body)
		err = errors.Join(err, resp.Body.Close())
		resp.Body = io.NopCloser(bytes.NewReader(x.Reply))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Exchanges = append(s.Exchanges, x)
	return resp, err
}

// record observes the members of a result afresh and, if QUORATE_RECORD is set, writes that scene into the driver's testdata.
func (c *cluster) record(name string, known quorate.Result) {
	c.t.Helper()
	if os.Getenv("QUORATE_RECORD") == "" {
		return
	}
	s := &scene{URLs: map[string]string{}, Query: quorate.Query{ClusterID: c.id}}
	for _, m := range known.Cluster.Members {
		s.URLs[m.Name] = c.host.url(m.Name)
		s.Query.Known, s.Query.Ask = append(s.Query.Known, bootstrap.Peer{Name: m.Name, ID: m.ID}), append(s.Query.Ask, m.Name)
	}
	driver, err := aistore.New(aistore.Config{URL: c.host.url, Client: &http.Client{Transport: s}})
	must(c.t, err)
	_, _ = driver.Observe(c.t.Context(), s.Query) // what it makes of the replies is for the replay to judge
	data, err := json.Marshal(s)
	must(c.t, err)
	data = bytes.ReplaceAll(data, []byte(`{"URL":`), []byte("\n"+`{"URL":`))
	must(c.t, os.WriteFile(filepath.Join("..", "..", "driver", "aistore", "testdata", "scenes", name+".json"), append(data, '\n'), 0o644))
}
