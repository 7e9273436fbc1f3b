package etcdfront

import (
	"context"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/fake"
)

type kv struct {
	clientv3.KV // nil: it stands in for the calls that only some versions of the client have
	*conn
}

// statusHeader takes the applied index for the revision. Like a revision it only rises, and is the same on members that are level.
func statusHeader(s fake.EtcdStatus) *pb.ResponseHeader {
	return &pb.ResponseHeader{ClusterId: s.ClusterID, MemberId: s.MemberID, RaftTerm: s.Term, Revision: int64(s.AppliedIndex)}
}

func (k kv) Put(ctx context.Context, key, value string, opts ...clientv3.OpOption) (*clientv3.PutResponse, error) {
	if len(opts) > 0 {
		return nil, unsupported("Put with options")
	}
	resp := &clientv3.PutResponse{}
	if err := k.send(ctx, func(e fake.Endpoint) error {
		err := e.Put(key, value)
		resp.Header = statusHeader(e.Whoami())
		return err
	}); err != nil {
		return nil, err
	}
	return resp, nil
}

// Get returns every key of a range, in ascending order: an Op does not tell its limit or its order in every version of clientv3.
func (k kv) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	op := clientv3.OpGet(key, opts...)
	if op.Rev() != 0 {
		return nil, unsupported("Get of a past revision")
	}
	resp := &clientv3.GetResponse{}
	var values map[string]string
	if err := k.send(ctx, func(e fake.Endpoint) (err error) {
		values, err = read(e, op)
		resp.Header = statusHeader(e.Whoami())
		return err
	}); err != nil {
		return nil, err
	}
	if resp.Count = int64(len(values)); op.IsCountOnly() {
		return resp, nil
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		found := &mvccpb.KeyValue{Key: []byte(key)}
		if resp.Kvs = append(resp.Kvs, found); !op.IsKeysOnly() {
			found.Value = []byte(values[key])
		}
	}
	return resp, nil
}

func read(e fake.Endpoint, op clientv3.Op) (map[string]string, error) {
	key := string(op.KeyBytes())
	switch end := string(op.RangeBytes()); end {
	case "":
		value, found, err := e.Get(key, consistency(op))
		if !found {
			return nil, err
		}
		return map[string]string{key: value}, err
	case "\x00": // etcd's way to say "to the end"
		return e.Range(key, "", consistency(op))
	default:
		return e.Range(key, end, consistency(op))
	}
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
