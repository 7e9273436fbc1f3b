// Machines runs a self-hosted control plane: etcd on machines that someone else creates under random names and deletes at will, a
// kube-apiserver on top, and quorate's record inside that same etcd.
//
//	go run ./examples/machines -etcd PATH -apiserver PATH
//
// It founds the cluster, replaces a dead machine and a live one, goes to five and back, and stops and starts everything, while a client
// writes through the API server. controller.go, found below and runEtcd in provider.go are the parts to copy.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
	"github.com/quorate-go/quorate/statemachine/etcdstore"
)

func main() {
	etcdProgram, apiProgram := flag.String("etcd", "etcd", "the etcd `program`"), flag.String("apiserver", "kube-apiserver", "the API server's `program`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := play(ctx, *etcdProgram, *apiProgram)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "machines:", err)
		os.Exit(1)
	}
}

func say(format string, args ...any) { fmt.Printf(format+"\n", args...) }

const mostMachines = 7

func play(ctx context.Context, etcdProgram, apiProgram string) error {
	_, noEtcd := exec.LookPath(etcdProgram)
	_, noAPI := exec.LookPath(apiProgram)
	if err := errors.Join(noEtcd, noAPI); err != nil {
		return fmt.Errorf("%w\nscripts/install-servers kubernetes installs both; name them with -etcd and -apiserver", err)
	}
	dir, err := os.MkdirTemp("", "quorate-machines-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	free := freeAddresses(2*mostMachines + 1)
	s := &story{provider: &provider{dir: dir, etcd: etcdProgram}, api: &apiServer{dir: dir, program: apiProgram, address: free[2*mostMachines]}}
	for i := range mostMachines {
		s.addresses = append(s.addresses, address{client: "http://" + free[2*i], peer: "http://" + free[2*i+1]})
		s.api.endpoints = append(s.api.endpoints, s.addresses[i].client)
	}
	silent := clientv3.NewCtxClient(ctx).GetLogger()
	client, err := clientv3.New(clientv3.Config{Endpoints: s.api.endpoints, Logger: silent})
	if err != nil {
		return err
	}
	defer client.Close()
	if s.driver, err = etcd.New(s.driverConfig()); err != nil {
		return err
	}
	defer s.driver.Close()
	inside, err := etcdstore.New(client, etcdstore.Config{})
	if err = cmp.Or(err, s.api.writeCredentials()); err != nil {
		return err
	}
	var cancel func()
	s.ctx, cancel = context.WithTimeout(ctx, 6*time.Minute)
	defer cancel()
	defer s.stopMachines()
	s.found(inside)
	s.tell()
	return s.err
}

// freeAddresses are below the ports that the system gives to outgoing connections, one of which could take a stopped member's.
func freeAddresses(n int) (free []string) {
	for port := 10000 + os.Getpid()%9000; len(free) < n; port++ {
		if l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil && l.Close() == nil {
			free = append(free, l.Addr().String())
		}
	}
	return free
}

// found founds the cluster with a temporary Store, and then moves the record into it.
func (s *story) found(inside statemachine.Store) {
	store := statemachine.Moving{From: new(statemachine.MemoryStore), To: inside}
	s.gate = quorate.Gate{Store: store, Key: "control-plane", Owner: "example"}
	s.startController(store)
	s.voters = 3
	for _, zone := range []string{"a", "b", "c"} {
		s.create(zone)
	}
	s.settle("Three machines are created.", membership.ReasonGoalReached)
	s.err = cmp.Or(s.err, store.Move(s.ctx, s.gate.Key))
	s.inside = inside
	s.startController(inside)
}

func (s *story) startController(store statemachine.Store) {
	var err error
	s.controller, err = quorate.New(quorate.Config{Host: host{s.provider}, Driver: s.driver, Store: store, Key: s.gate.Key, Owner: s.gate.Owner,
		SelfHosted: true, Policy: membership.Policy{StableFor: 2 * time.Second}})
	s.err = cmp.Or(s.err, err)
}
