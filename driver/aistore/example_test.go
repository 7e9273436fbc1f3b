package aistore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/aistore"
	"github.com/quorate-go/quorate/membership"
)

// standIn returns a cluster in which proxy-0 has died, and proxy-1 has been elected.
func standIn() *server {
	s := newServer()
	s.load(twoAndTwo())
	s.kill("proxy-0")
	s.pass()
	return s
}

func ExampleFindPrimary() {
	cluster := standIn()
	defer cluster.stop()
	primary, err := aistore.FindPrimary(context.Background(), aistore.Search{
		Candidates: []string{"http://proxy-0.test:8080", "http://service.test:8080"},
		Client:     cluster.client,
		Timeout:    time.Minute,
	})
	fmt.Println(primary.ID, primary.URL, err)
	// Output: proxy-1 http://proxy-1.test:8080 <nil>
}

// A Reconciler makes these calls itself, when the driver is in its Config.
func ExampleDriver() {
	cluster := standIn()
	defer cluster.stop()
	driver, err := aistore.New(aistore.Config{
		URL:     func(name string) string { return "http://" + name + ".test:8080" },
		Client:  cluster.client,
		Timeout: time.Minute,
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx, query := context.Background(), quorate.Query{Ask: []string{"proxy-1", "target-0", "target-1"}}
	view, err := driver.Observe(ctx, query)
	if err != nil {
		log.Fatal(err)
	}
	if err = driver.Apply(ctx, membership.Step{Op: membership.OpDrain, Member: "target-1", ID: view.Nodes[2].Member.ID}, view); err != nil {
		log.Fatal(err)
	}
	if view, err = driver.Observe(ctx, query); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("target-1 is %s: %s\n", view.Nodes[2].Member.Drain, view.Busy)
	// Output: target-1 is draining: a rebalance is running
}

func ExampleNewInitial() {
	cluster := standIn()
	defer cluster.stop()
	config := aistore.Config{URL: url, Client: cluster.client, Timeout: time.Minute}
	// What a quorate.Gate returns for a newcomer.
	admitted := bootstrap.Settings{Action: bootstrap.Join, Name: "proxy-2", Peers: []bootstrap.Peer{{Name: "proxy-0"}, {Name: "proxy-1"}, {Name: "proxy-2"}}}
	initial, err := aistore.NewInitial(context.Background(), admitted, config)
	fmt.Println(initial.Env(), err)
	// Output: [AIS_PRIMARY_EP=http://proxy-1.test:8080] <nil>
}

func ExampleDriver_Ask() {
	cluster := standIn()
	defer cluster.stop()
	driver, err := aistore.New(aistore.Config{URL: url, Client: cluster.client, Timeout: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	report, err := driver.Ask(context.Background(), "http://target-0.test:8080")
	fmt.Println(report.From.ID, "names", report.Leader.ID, "in version", report.Version, err)
	// Output: target-0 names proxy-1 in version 109 <nil>
}

func ExampleInspectDisk() {
	disk, err := aistore.InspectDisk("testdata/never-used")
	fmt.Println(disk.Contents, err)
	// Output: empty <nil>
}

// A stamp lasts as long as the disk's contents do. That is how a gate tells a wiped member from a new one.
func ExampleStampDisk() {
	dir, _ := os.MkdirTemp("", "disk")
	defer os.RemoveAll(dir)
	first, _ := aistore.StampDisk(dir)
	again, _ := aistore.StampDisk(dir)
	_ = os.RemoveAll(dir)
	wiped, err := aistore.StampDisk(dir)
	fmt.Println(again.Contents, again.Stamp == first.Stamp, wiped.Stamp == first.Stamp, err)
	// Output: empty true false <nil>
}
