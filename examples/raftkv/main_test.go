package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/hashiraft"
	"github.com/quorate-go/quorate/membership"
)

func TestMain(m *testing.M) {
	if os.Getenv("RAFTKV_SERVE") == "" {
		os.Exit(m.Run())
	}
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); os.Exit(1) }() // it ends with the test, however that ends
	main()
}

// A service is real processes, over TCP.
type service struct {
	t         *testing.T
	dir       string
	names     []string
	addresses map[string]string
	processes map[string]*exec.Cmd
	client    http.Client
}

func newService(t *testing.T, size int) *service {
	s := &service{t: t, dir: t.TempDir(), addresses: map[string]string{}, processes: map[string]*exec.Cmd{}, client: http.Client{Timeout: 3 * time.Second}}
	var free []string
	// Below the range that the system gives to outgoing connections, which could take a port while its member is down.
	for port := 21000 + os.Getpid()%5000; len(free) < 2*size; port++ {
		if l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			free = append(free, l.Addr().String())
			l.Close()
		}
	}
	s.names = free[:size]
	for i, name := range s.names {
		s.addresses[name] = free[size+i]
	}
	t.Cleanup(func() {
		for name := range s.processes {
			s.stop(name, syscall.SIGKILL)
		}
	})
	return s
}

func (s *service) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *service) start(names ...string) {
	for _, name := range names {
		cmd := exec.Command(os.Args[0], "-name", name, "-raft", s.addresses[name], "-dir", filepath.Join(s.dir, name),
			"-members", filepath.Join(s.dir, "members"), "-founders", s.names[0], "-stable-for", "500ms", "-replace-after", "5s")
		cmd.Env, cmd.Stderr = append(os.Environ(), "RAFTKV_SERVE=1"), s.t.Output()
		_, err := cmd.StdinPipe()
		s.must(errors.Join(err, cmd.Start()))
		s.processes[name] = cmd
	}
}

func (s *service) stop(name string, signal os.Signal) {
	s.must(s.processes[name].Process.Signal(signal))
	if err := s.processes[name].Wait(); signal == syscall.SIGTERM {
		s.must(err)
	}
	delete(s.processes, name)
}

func (s *service) want(names ...string) {
	file := filepath.Join(s.dir, "members")
	s.must(errors.Join(os.WriteFile(file+".new", []byte(strings.Join(names, "\r\n")), 0o600), os.Rename(file+".new", file)))
}

// await waits until those are the members, and all are voters that are up.
func (s *service) await(names ...string) {
	s.t.Helper()
	driver := hashiraft.Driver{URL: func(name string) string { return "http://" + name + "/raft" }}
	for end := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		v, err := driver.Observe(s.t.Context(), quorate.Query{Ask: names})
		isAmiss := func(n quorate.Node) bool {
			return n.Member.Role != membership.Voter || n.Member.Health != membership.Up || !slices.Contains(names, n.Member.Name)
		}
		if len(v.Nodes) == len(names) && !slices.ContainsFunc(v.Nodes, isAmiss) {
			return
		}
		if time.Now().After(end) {
			s.t.Fatalf("want %v, have %+v, %v", names, v, err)
		}
	}
}

func (s *service) call(method, name, key string) (int, string) {
	req, _ := http.NewRequest(method, "http://"+name+"/kv/"+key, strings.NewReader(key))
	resp, err := s.client.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(body)
}

func TestTheServiceLosesNoWrite(t *testing.T) {
	s := newService(t, 6)
	n := s.names
	reach := func(names ...string) { s.want(names...); s.await(names...) }
	s.want(n[0])
	s.start(n[0])
	s.await(n[0])

	var acknowledged []string
	var writer sync.WaitGroup
	writing, stopWriting := context.WithCancel(t.Context())
	writer.Go(func() {
		for i := 0; writing.Err() == nil; i++ {
			if code, _ := s.call(http.MethodPut, n[i%len(n)], strconv.Itoa(i)); code == http.StatusOK {
				acknowledged = append(acknowledged, strconv.Itoa(i))
			}
			time.Sleep(10 * time.Millisecond)
		}
	})

	s.start(n[1:3]...)
	reach(n[:3]...)
	s.start(n[3:5]...)
	reach(n[:5]...)
	reach(n[2:5]...) // without the founder, which leads
	s.stop(n[0], syscall.SIGTERM)
	s.stop(n[1], syscall.SIGTERM)

	s.stop(n[2], syscall.SIGKILL)
	s.await(n[3:5]...)
	s.start(n[5])
	reach(n[3:]...)

	s.stop(n[3], syscall.SIGKILL)
	s.must(os.RemoveAll(filepath.Join(s.dir, n[3])))
	s.start(n[3])
	s.await(n[3:]...)

	for _, name := range n[3:] {
		s.stop(name, syscall.SIGTERM)
		s.start(name)
		s.await(n[3:]...)
	}

	stopWriting()
	writer.Wait()
	for _, key := range acknowledged {
		code, value := s.call(http.MethodGet, n[3], key)
		for try := 0; try < 100 && code != http.StatusOK && code != http.StatusNotFound; try++ {
			time.Sleep(100 * time.Millisecond)
			code, value = s.call(http.MethodGet, n[3], key)
		}
		if value != key {
			t.Fatalf("the write %s is lost: %d %q", key, code, value)
		}
	}
	if t.Log(len(acknowledged), "writes were acknowledged"); len(acknowledged) < 100 {
		t.Error("that is too few to show anything")
	}
}
