package opensearch_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/driver/opensearch"
)

func transport(name string) string { return name + ".test:9300" }

func TestOnlyAFounderGetsTheFounders(t *testing.T) {
	for _, action := range []bootstrap.Action{bootstrap.Join, bootstrap.Resume} {
		s := bootstrap.Settings{Action: action, Name: "a", Founders: []string{"a", "b"}, Peers: []bootstrap.Peer{{Name: "b", Address: "old"}, {Address: "x.test:1"}, {ID: "Y"}}}
		in, err := opensearch.NewInitial(s, opensearch.Discovery{Transport: transport})
		if want := []string{"-Enode.name=a", "-Ediscovery.seed_hosts=a.test:9300,b.test:9300,x.test:1"}; err != nil || !slices.Equal(in.Flags(), want) {
			t.Errorf("%s: got %q, %v", action, in.Flags(), err)
		}
	}
}

func TestANameStaysTextAndSeedsAreNeverEmpty(t *testing.T) {
	in, err := opensearch.NewInitial(bootstrap.Settings{Action: bootstrap.Resume, Name: `#"no`}, opensearch.Discovery{Transport: func(string) string { return "[::1]:9300" }})
	if want := "node.name: \"#\\\"no\"\ndiscovery.seed_hosts: [\"[::1]:9300\"]\n"; err != nil || in.YAML() != want {
		t.Errorf("got %q, %v", in.YAML(), err)
	}
}

func TestBadSettings(t *testing.T) {
	good, join := opensearch.Discovery{Transport: transport}, bootstrap.Settings{Action: bootstrap.Join, Name: "a"}
	for _, s := range []bootstrap.Settings{
		{Name: "a"}, {Action: bootstrap.Wait, Name: "a"}, {Action: bootstrap.Join}, {Action: bootstrap.Join, Name: "a*"}, {Action: bootstrap.Join, Name: "${HOME}"},
		{Action: bootstrap.Found, Name: "a"}, {Action: bootstrap.Found, Name: "a", Founders: []string{"a", "a"}},
		{Action: bootstrap.Found, Name: "a", Founders: []string{"a", "b,c"}},
	} {
		if in, err := opensearch.NewInitial(s, good); err == nil {
			t.Errorf("%+v gives %+v", s, in)
		}
	}
	for _, d := range []opensearch.Discovery{{}, {Transport: url}, {Transport: transport, Spelling: "boss"}, {Transport: transport, Seeds: []string{"a,b"}}} {
		if in, err := opensearch.NewInitial(join, d); err == nil {
			t.Errorf("%+v gives %+v", d, in)
		}
	}
}

func TestInspectDisk(t *testing.T) {
	commit, err := os.ReadFile("testdata/segments_9") // written by OpenSearch 3.5.0
	if err != nil {
		t.Fatal(err)
	}
	const nodeID = "eP75lWxNRvOemGGEJoofRw"
	empty, data := bootstrap.Disk{Contents: bootstrap.Empty}, bootstrap.Disk{Contents: bootstrap.Data}
	for name, test := range map[string]struct {
		files fstest.MapFS
		want  bootstrap.Disk
	}{
		"a new volume":     {fstest.MapFS{"quorate-stamp": {}, "lost+found/x": {}}, empty},
		"a failed start":   {fstest.MapFS{"nodes/0/node.lock": {}}, empty},
		"shards alone":     {fstest.MapFS{"nodes/0/indices/x/0": {}}, data},
		"a damaged commit": {fstest.MapFS{"nodes/0/_state/segments_1": {Data: []byte("\x07node_id\x16eP")}}, data},
		"OpenSearch": {fstest.MapFS{"nodes/0/_state/segments_z": {}, "nodes/0/_state/segments_10": {Data: commit}},
			bootstrap.Disk{Contents: bootstrap.Data, MemberID: nodeID, Index: 5}},
		"Elasticsearch 8": {fstest.MapFS{"nodes": {}, "_state/segments_1": {Data: []byte("\x0ccluster_uuid\x01U\x16cluster_uuid_committed\x04true")}},
			bootstrap.Disk{Contents: bootstrap.Data, ClusterID: "U"}},
	} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, test.files); err != nil {
			t.Fatal(err)
		}
		if got, err := opensearch.InspectDisk(dir); err != nil || got != test.want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if got, err := opensearch.InspectDisk(filepath.Join(t.TempDir(), "none")); err != nil || got != empty {
		t.Errorf("no directory: got %+v, %v", got, err)
	}
	for _, path := range []string{"", "testdata/segments_9"} {
		if got, err := opensearch.InspectDisk(path); err == nil {
			t.Errorf("%q: got %+v", path, got)
		}
	}
}
