package etcdstore_test

import (
	"context"
	"fmt"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/statemachine/etcdstore"
)

// echoKV stands in for a *clientv3.Client. Each key holds its own name.
type echoKV struct{ clientv3.KV }

func (echoKV) Get(_ context.Context, key string, _ ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return &clientv3.GetResponse{Kvs: []*mvccpb.KeyValue{{Value: []byte(key), ModRevision: 42}}}, nil
}

func ExampleNew() {
	var client clientv3.KV = echoKV{} // yours comes from clientv3.New
	store, err := etcdstore.New(client, etcdstore.Config{})
	if err != nil {
		panic(err)
	}
	value, version, _ := store.Load(context.Background(), "default/db")
	fmt.Printf("%s at revision %s\n", value, version)
	// Output: /quorate/default/db at revision 42
}

func TestStoreRefusesNilClient(t *testing.T) {
	for _, kv := range []clientv3.KV{nil, (*clientv3.Client)(nil)} {
		if _, err := etcdstore.New(kv, etcdstore.Config{}); err == nil {
			t.Errorf("%#v was accepted", kv)
		}
	}
}
