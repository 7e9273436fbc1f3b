package etcd_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/etcd"
	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/etcdfront"
	"github.com/quorate-go/quorate/membership"
)

func ExampleNew() {
	cluster := fake.New(fake.Config{Members: membership.Named("a")})
	// For real servers: etcd.Config{PeerURL: ..., ClientURL: ..., Client: clientv3.Config{TLS: ...}}
	driver, err := etcd.New(etcdfront.New(cluster).DriverConfig())
	if err != nil {
		panic(err)
	}
	defer driver.Close()

	view, err := driver.Observe(context.Background(), quorate.Query{Ask: []string{"a"}})
	m := view.Nodes[0].Member
	fmt.Println(view.Authoritative, m.Name, m.Role, m.Health, err)
	// Output: true a voter up <nil>
}

func ExampleNewInitial() {
	settings := bootstrap.Settings{Action: bootstrap.Found, Name: "a", Token: "random", Founders: []string{"a", "b"}} // from a quorate.Gate
	initial, err := etcd.NewInitial(settings, etcd.Config{PeerURL: func(name string) string { return "https://" + name + ":2380" }})
	if err != nil {
		panic(err)
	}
	for _, flag := range initial.Flags() {
		fmt.Println(flag)
	}
	// Output:
	// --name=a
	// --initial-advertise-peer-urls=https://a:2380
	// --initial-cluster=a=https://a:2380,b=https://b:2380
	// --initial-cluster-state=new
	// --initial-cluster-token=random
}

func ExampleInspectDisk() {
	disk, err := etcd.InspectDisk("a-folder-that-does-not-exist")
	fmt.Println(disk.Contents, err)
	// Output: empty <nil>
}

// A stamp lasts as long as the disk's contents do. That is how a gate tells a wiped member from a new one.
func ExampleStampDisk() {
	dir, _ := os.MkdirTemp("", "disk")
	defer os.RemoveAll(dir)
	first, _ := etcd.StampDisk(dir)
	again, _ := etcd.StampDisk(dir)
	_ = os.RemoveAll(dir)
	wiped, err := etcd.StampDisk(dir)
	fmt.Println(again.Contents, again.Stamp == first.Stamp, wiped.Stamp == first.Stamp, err)
	// Output: empty true false <nil>
}

// A newcomer finds the cluster though the first member is dead.
func ExampleDriver_Ask() {
	cluster := fake.New(fake.Config{Members: membership.Named("a", "b", "c")})
	driver, err := etcd.New(etcdfront.New(cluster).DriverConfig())
	if err != nil {
		panic(err)
	}
	defer driver.Close()
	cluster.Kill("a")
	cluster.Advance(time.Minute)

	at, err := quorate.Discover(context.Background(), quorate.Search{Candidates: []string{fake.ClientURL("a"), fake.ClientURL("b")}, Ask: driver.Ask})
	fmt.Println(len(at.Addresses), "members answer; leader alive:", at.LeaderAlive, err)
	// Output: 2 members answer; leader alive: true <nil>
}
