package opensearch_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/opensearch"
	"github.com/quorate-go/quorate/membership"
)

// A Reconciler makes these calls itself, when the driver is in its Config.
func ExampleDriver() {
	cluster := newServer() // a stand-in for the nodes a, b and c
	defer cluster.stop()
	driver, err := opensearch.New(opensearch.Config{
		URL:     func(name string) string { return "http://" + name + ".test:9200" },
		Client:  cluster.client,
		Timeout: time.Minute,
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx, query := context.Background(), quorate.Query{Ask: []string{"a", "b", "c"}}
	view, err := driver.Observe(ctx, query)
	if err != nil {
		log.Fatal(err)
	}
	if err = driver.Apply(ctx, membership.Step{Op: membership.OpDrain, Member: "c", ID: view.Nodes[2].Member.ID}, view); err != nil {
		log.Fatal(err)
	}
	if view, err = driver.Observe(ctx, query); err != nil {
		log.Fatal(err)
	}
	for _, node := range view.Nodes {
		fmt.Printf("%s is %s, drain %q\n", node.Member.Name, node.Member.Health, node.Member.Drain)
	}
	// Output:
	// a is up, drain ""
	// b is up, drain ""
	// c is up, drain "drained"
}

func ExampleDriver_Ask() {
	cluster := newServer() // a stand-in for the nodes a, b and c
	defer cluster.stop()
	driver, err := opensearch.New(opensearch.Config{URL: url, Client: cluster.client, Timeout: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	at, err := quorate.Discover(context.Background(), quorate.Search{Candidates: []string{"http://c.test:9200"}, Ask: driver.Ask, Timeout: time.Minute})
	fmt.Println(at.Leader.Name, at.LeaderAlive, err)
	// Output: a true <nil>
}

func ExampleNewInitial() {
	// What a quorate.Gate returns for a founder.
	admitted := bootstrap.Settings{Action: bootstrap.Found, Name: "m-0", Founders: []string{"m-0", "m-1", "m-2"}}
	for _, spelling := range []opensearch.Spelling{opensearch.ClusterManager, opensearch.Master} {
		initial, err := opensearch.NewInitial(admitted, opensearch.Discovery{
			Transport: func(name string) string { return name + ".search:9300" },
			Spelling:  spelling,
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(initial.YAML())
	}
	// Output:
	// node.name: "m-0"
	// discovery.seed_hosts: ["m-0.search:9300","m-1.search:9300","m-2.search:9300"]
	// cluster.initial_cluster_manager_nodes: ["m-0","m-1","m-2"]
	// node.name: "m-0"
	// discovery.seed_hosts: ["m-0.search:9300","m-1.search:9300","m-2.search:9300"]
	// cluster.initial_master_nodes: ["m-0","m-1","m-2"]
}

func ExampleInspectDisk() {
	disk, err := opensearch.InspectDisk("testdata/never-used")
	fmt.Println(disk.Contents, err)
	// Output: empty <nil>
}

// A stamp lasts as long as the disk's contents do. That is how a gate tells a wiped member from a new one.
func ExampleStampDisk() {
	dir, _ := os.MkdirTemp("", "disk")
	defer os.RemoveAll(dir)
	first, _ := opensearch.StampDisk(dir)
	again, _ := opensearch.StampDisk(dir)
	_ = os.RemoveAll(dir)
	wiped, err := opensearch.StampDisk(dir)
	fmt.Println(again.Contents, again.Stamp == first.Stamp, wiped.Stamp == first.Stamp, err)
	// Output: empty true false <nil>
}
