// Raftkv is a key-value service on hashicorp/raft that manages its own membership. A member's name is its HTTP address, and the
// cluster is whatever -members lists.
//
//	go run . -name 127.0.0.1:8001 -raft 127.0.0.1:9001 -dir data/1 -members members.txt -founders 127.0.0.1:8001
//	curl -L -X PUT -d blue 127.0.0.1:8001/kv/colour
//
// To grow it or shrink it, edit the file, which has one name on each line. It has no TLS and no auth, so keep it on loopback.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/quorate-go/quorate/driver/hashiraft"
	"github.com/quorate-go/quorate/membership"
)

var (
	name     = flag.String("name", "", "this member's HTTP `address`")
	address  = flag.String("raft", "", "its raft `address`")
	dir      = flag.String("dir", "", "its data `directory`")
	members  = flag.String("members", "", "a `file` with the names of all members")
	founders = flag.String("founders", "", "the `names` that found a new cluster, with spaces between them")
	stable   = flag.Duration("stable-for", 10*time.Second, "how long a newcomer must be up to get a vote")
	replace  = flag.Duration("replace-after", 10*time.Minute, "how long a member may be down before it is removed")
)

func main() {
	if flag.Parse(); *name == "" || *address == "" || *dir == "" || *members == "" {
		log.Fatal("-name, -raft, -dir and -members are required")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	config, data := raft.DefaultConfig(), &store{values: map[string][]byte{}}
	config.LocalID, config.LogLevel = raft.ServerID(*name), "error"
	snapshots, snapshotsErr := raft.NewFileSnapshotStore(*dir, 2, os.Stderr)
	transport, transportErr := raft.NewTCPTransport(*address, nil, 3, 10*time.Second, io.Discard)
	listener, listenErr := net.Listen("tcp", *name)
	if err := errors.Join(snapshotsErr, transportErr, listenErr); err != nil {
		return err
	}
	db, err := raftboltdb.NewBoltStore(filepath.Join(*dir, "raft.db"))
	if err != nil {
		return err
	}
	defer db.Close()
	node, err := hashiraft.NewNode(ctx, hashiraft.Config{Raft: config, FSM: data, Logs: db, Stable: db, Snapshots: snapshots, Transport: transport})
	if err != nil {
		return err
	}
	defer node.Close()

	data.raft = node.Raft()
	http.Handle("/raft", node)
	http.Handle("/kv/{key}", data)
	go func() { log.Print(http.Serve(listener, nil)) }()

	var last membership.Reason
	return node.Run(ctx, hashiraft.Pilot{
		Driver:   hashiraft.Driver{URL: func(name string) string { return "http://" + name + "/raft" }},
		Goal:     readGoal,
		Policy:   membership.Policy{StableFor: *stable, ReplaceAfter: *replace},
		Founders: strings.Fields(*founders),
		OnDecision: func(d membership.Decision) {
			if d.Verdict == membership.Act || d.Reason != last {
				log.Printf("%s: %s", d.Verdict, d.Message)
			}
			last = d.Reason
		},
	})
}

// readGoal returns an empty goal if it cannot read the file. Nothing is done toward that.
func readGoal() membership.Goal {
	text, err := os.ReadFile(*members)
	if err != nil {
		log.Print(err)
	}
	return membership.Goal{Members: membership.Named(strings.Fields(string(text))...)}
}

// A store is the state machine, and its HTTP face.
type store struct {
	raft   *raft.Raft
	mu     sync.Mutex
	values map[string][]byte
}

func (s *store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, leader := s.raft.LeaderWithID(); leader != "" && string(leader) != *name {
		http.Redirect(w, r, "http://"+string(leader)+r.URL.EscapedPath(), http.StatusTemporaryRedirect)
		return
	}
	value, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	change := map[string][]byte{} // a read goes through the log too, so that it is never stale
	if r.Method == http.MethodPut {
		change[r.PathValue("key")] = value
	}
	entry, _ := json.Marshal(change) // it cannot fail
	if err = s.raft.Apply(entry, time.Second).Error(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	s.mu.Lock()
	value, found := s.values[r.PathValue("key")]
	s.mu.Unlock()
	if !found {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = w.Write(value) // the client has gone
}

func (s *store) Apply(entry *raft.Log) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	return json.Unmarshal(entry.Data, &s.values)
}

func (s *store) Snapshot() (raft.FSMSnapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return snapshot(maps.Clone(s.values)), nil
}

func (s *store) Restore(from io.ReadCloser) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.values)
	return json.NewDecoder(from).Decode(&s.values)
}

type snapshot map[string][]byte

func (s snapshot) Persist(to raft.SnapshotSink) error {
	if err := json.NewEncoder(to).Encode(s); err != nil {
		return errors.Join(err, to.Cancel())
	}
	return to.Close()
}

func (snapshot) Release() {}
