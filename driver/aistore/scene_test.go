package aistore_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/aistore"
)

// A scene is every call of one observation of a real cluster. The tests in integration/aistore record them.
type scene struct {
	URLs  map[string]string
	Query quorate.Query

	t         *testing.T
	mu        sync.Mutex
	Exchanges []reply
}

type reply struct {
	URL    string
	Status int
	Reply  json.RawMessage
}

// RoundTrip gives the replies to one URL in the order in which they were recorded.
func (s *scene) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	at := slices.IndexFunc(s.Exchanges, func(x reply) bool { return x.URL == req.URL.String() })
	if at < 0 {
		s.t.Errorf("%s is not recorded; run integration/aistore with QUORATE_RECORD=1", req.URL)
		return nil, refused
	}
	x := s.Exchanges[at]
	if s.Exchanges = slices.Delete(s.Exchanges, at, at+1); x.Status == 0 {
		return nil, refused
	}
	return &http.Response{StatusCode: x.Status, Body: io.NopCloser(bytes.NewReader(x.Reply))}, nil
}

func TestAIStoreRecordedScenes(t *testing.T) {
	for name, want := range map[string]struct {
		member, state string
		busy, unready string
	}{
		"settled":     {member: "t-3", state: "up"},
		"starting":    {member: "p-0", state: "up", busy: "not ready to rebalance", unready: "not ready to rebalance"},
		"bucketless":  {member: "t-1", state: "lagging needs-restart", unready: "t-1 has no bucket map"},
		"joining":     {member: "t-2", state: "up", busy: "a rebalance is running"},
		"draining":    {member: "t-3", state: "up draining", busy: "a rebalance is running"},
		"drained":     {member: "t-3", state: "up drained"},
		"shut-down":   {member: "t-3", state: "down dropped"},
		"interrupted": {member: "t-2", state: "up interrupted"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile("testdata/scenes/" + name + ".json")
			must(t, err)
			s := &scene{t: t}
			must(t, json.Unmarshal(data, s))
			driver, err := aistore.New(aistore.Config{URL: func(name string) string { return s.URLs[name] }, Client: &http.Client{Transport: s}})
			must(t, err)
			v, err := driver.Observe(t.Context(), s.Query)
			must(t, err)
			says := func(text, part string) bool { return strings.Contains(text, part) && (text == "") == (part == "") }
			if got := stateOf(v, want.member); !v.Authoritative || got != want.state || !says(v.Busy, want.busy) || !says(v.Unready, want.unready) {
				t.Errorf("want %+v; the member is %q in %+v", want, got, v)
			}
		})
	}
}

func stateOf(v quorate.View, name string) string {
	for _, n := range v.Nodes {
		if m := n.Member; m.Name == name {
			words := fmt.Sprintln(m.Health, m.Drain, map[bool]string{true: "needs-restart"}[m.NeedsRestart], map[bool]string{true: "dropped"}[n.Dropped])
			return strings.Join(strings.Fields(words), " ")
		}
	}
	return ""
}
