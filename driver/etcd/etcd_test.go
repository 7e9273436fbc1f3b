package etcd

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/quorate-go/quorate/bootstrap"
)

// The driver's behaviour on a cluster is tested on real servers, in the module integration, and on the fake.

func peerURL(name string) string { return "http://" + name + ":2380" }

func TestNewInitial(t *testing.T) {
	peers := []bootstrap.Peer{{Name: "a", ID: "1", Address: "http://x:1,http://y:1"}, {ID: "2", Address: "http://z:1"}, {Name: "b"}}
	for _, test := range []struct {
		settings bootstrap.Settings
		want     string
	}{
		{bootstrap.Settings{Action: bootstrap.Found, Name: "b", Token: "t", Founders: []string{"a", "b"}}, "a=http://a:2380,b=http://b:2380 new t"},
		{bootstrap.Settings{Action: bootstrap.Join, Name: "b", Peers: peers}, "a=http://x:1,a=http://y:1,member-2=http://z:1,b=http://b:2380 existing "},
		{bootstrap.Settings{Action: bootstrap.Resume, Name: "b", Peers: peers, Founders: []string{"a"}}, "b=http://b:2380 existing "},
		{bootstrap.Settings{Action: bootstrap.Wait, Name: "b"}, "starts no process"},
		{bootstrap.Settings{Action: bootstrap.Found, Name: "b", Founders: []string{"b"}}, "need a token"},
		{bootstrap.Settings{Action: bootstrap.Join, Name: "c", Peers: peers}, "not in its own list"},
		{bootstrap.Settings{Action: bootstrap.Resume, Name: "b,c=http://evil:1"}, "would break a list"},
		{bootstrap.Settings{Action: bootstrap.Resume, Name: "b/c"}, "scheme://host:port"},
	} {
		in, err := NewInitial(test.settings, Config{PeerURL: peerURL})
		if got := fmt.Sprint(in.Cluster, " ", in.State, " ", in.Token); err == nil && got != test.want || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %q, %v; want %q", test.settings, got, err, test.want)
		}
	}
}

func TestOnlyEtcdsOwnRefusalsAreDefinite(t *testing.T) {
	for err, want := range map[error]bool{
		rpctypes.ErrUnhealthy: true, rpctypes.ErrGRPCUnhealthy: true, rpctypes.ErrGRPCNotSupportedForLearner: true, rpctypes.ErrPermissionDenied: true,
		rpctypes.ErrNotLeader: false, rpctypes.ErrTimeout: false, rpctypes.ErrTimeoutDueToConnectionLost: false, rpctypes.ErrNoLeader: false, rpctypes.ErrStopped: false,
		context.DeadlineExceeded: false, io.EOF: false, errors.New("etcdserver: unhealthy"): false, nil: false,
	} {
		if definite(err) != want {
			t.Errorf("%v: definite is %v", err, !want)
		}
	}
}

func TestOldServersNeedTheStrictRule(t *testing.T) {
	for version, want := range map[string]bool{"3.4.40": true, "3.5.29": true, "3.5.30": false, "3.6.10": true, "3.6.11": false, "3.7.0-rc.1": false, "4.0.0": false, "": true} {
		if needsStrictRule(version) != want {
			t.Errorf("%q: got %v", version, !want)
		}
	}
}

func frame(kind byte, payload ...byte) []byte {
	record := append([]byte{1 << 3, kind, 3<<3 | 2, byte(len(payload))}, payload...)
	padding := (8 - len(record)%8) % 8
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(record))|uint64(0x80|padding)<<56), record...), make([]byte, padding)...)
}

var segment = bytes.Join([][]byte{frame(metadataRecord, 1<<3, 0x0a, 2<<3, 0x0c), frame(entryRecord, 2<<3, 2, 3<<3, 7), frame(entryRecord, 2<<3, 3, 3<<3, 8)}, nil)

func TestInspectDisk(t *testing.T) {
	used := bootstrap.Disk{Contents: bootstrap.Data, MemberID: "a", ClusterID: "c", Term: 3, Index: 8}
	torn := used
	torn.Term, torn.Index = 2, 7
	for name, test := range map[string]struct {
		files map[string][]byte
		want  bootstrap.Disk
	}{
		"nothing":         {nil, bootstrap.Disk{Contents: bootstrap.Empty}},
		"a failed start":  {map[string][]byte{"snap/db": make([]byte, 20480), "wal.tmp/0.wal": segment}, bootstrap.Disk{Contents: bootstrap.Empty}},
		"a lost log":      {map[string][]byte{"snap/db": make([]byte, 1<<20)}, bootstrap.Disk{Contents: bootstrap.Data, NoLog: true}},
		"a log":           {map[string][]byte{"wal/0.wal": append(segment[:len(segment):len(segment)], make([]byte, 64)...)}, used},
		"a fresh segment": {map[string][]byte{"wal/0.wal": segment, "wal/1.wal": segment[:16]}, used},
		"a torn end":      {map[string][]byte{"wal/0.wal": segment[:len(segment)-3]}, torn},
		"garbage":         {map[string][]byte{"wal/0.wal": bytes.Repeat([]byte{0xff}, 99)}, bootstrap.Disk{Contents: bootstrap.Data}},
	} {
		dir := filepath.Join(t.TempDir(), "data")
		for path, data := range test.files {
			path = filepath.Join(dir, "member", path)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := InspectDisk(dir); got != test.want || err != nil {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, test.want)
		}
	}
	for _, dir := range []string{"etcd_test.go", ""} {
		if disk, err := StampDisk(dir); err == nil || disk != (bootstrap.Disk{}) {
			t.Errorf("the directory %q is %+v", dir, disk)
		}
	}
}

func FuzzReadSegment(f *testing.F) {
	f.Add(segment)
	f.Fuzz(func(t *testing.T, data []byte) {
		var disk bootstrap.Disk
		if readSegment(bytes.NewReader(data), &disk); len(data) < 8 && disk != (bootstrap.Disk{}) {
			t.Errorf("%+v out of %d bytes", disk, len(data))
		}
	})
}
