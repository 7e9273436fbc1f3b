package etcdfront

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/fake"
)

type kv struct {
	clientv3.KV // nil: it stands in for the calls that only some versions of the client have
	*conn
}

func (k kv) Put(ctx context.Context, key, value string, opts ...clientv3.OpOption) (*clientv3.PutResponse, error) {
	if len(opts) > 0 {
		return nil, unsupported("Put with options")
	}
	if err := k.send(ctx, func(e fake.Endpoint) error { return e.Put(key, value) }); err != nil {
		return nil, err
	}
	return &clientv3.PutResponse{Header: &pb.ResponseHeader{}}, nil
}

func (k kv) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	op := clientv3.OpGet(key, opts...)
	if len(op.RangeBytes()) > 0 || op.Rev() != 0 {
		return nil, unsupported("Get of a range or of a past revision")
	}
	var value string
	var found bool
	if err := k.send(ctx, func(e fake.Endpoint) (err error) {
		value, found, err = e.Get(key, consistency(op))
		return err
	}); err != nil {
		return nil, err
	}
	resp := &clientv3.GetResponse{Header: &pb.ResponseHeader{}}
	if found {
		resp.Count = 1
	}
	if found && !op.IsCountOnly() {
		if resp.Kvs = []*mvccpb.KeyValue{{Key: []byte(key)}}; !op.IsKeysOnly() {
			resp.Kvs[0].Value = []byte(value)
		}
	}
	return resp, nil
}

func (kv) Delete(context.Context, string, ...clientv3.OpOption) (*clientv3.DeleteResponse, error) {
	return nil, unsupported("Delete")
}

func (kv) Compact(context.Context, int64, ...clientv3.CompactOption) (*clientv3.CompactResponse, error) {
	return nil, unsupported("Compact")
}

func (kv) Do(context.Context, clientv3.Op) (clientv3.OpResponse, error) {
	return clientv3.OpResponse{}, unsupported("Do")
}

func (kv) Txn(context.Context) clientv3.Txn { return txn{} }

type txn struct{}

func (t txn) If(...clientv3.Cmp) clientv3.Txn      { return t }
func (t txn) Then(...clientv3.Op) clientv3.Txn     { return t }
func (t txn) Else(...clientv3.Op) clientv3.Txn     { return t }
func (txn) Commit() (*clientv3.TxnResponse, error) { return nil, unsupported("Txn") }
