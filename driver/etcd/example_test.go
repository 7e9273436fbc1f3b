package etcd_test

import (
	"context"
	"fmt"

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
	initial, err := etcd.NewInitial(settings, func(name string) string { return "https://" + name + ":2380" })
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
