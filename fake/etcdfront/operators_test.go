package etcdfront_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/quorate-go/quorate/fake"
	"github.com/quorate-go/quorate/fake/etcdfront"
	"github.com/quorate-go/quorate/membership"
)

func threeMembers() (*fake.Cluster, *clientv3.Client) {
	c := fake.New(fake.Config{Members: membership.Named("a", "b", "c"), Strict: true})
	return c, etcdfront.New(c).SpendDeadlines().Client(fake.ClientURL("a"))
}

func TestEveryCallOfLeaseAndAuthSaysThatItIsUnsupported(t *testing.T) {
	_, client := threeMembers()
	for _, part := range []reflect.Value{reflect.ValueOf(&client.Lease).Elem(), reflect.ValueOf(&client.Auth).Elem()} {
		for i := range part.NumMethod() {
			name, method := part.Type().Method(i).Name, part.Method(i)
			var args []reflect.Value
			for k := range method.Type().NumIn() {
				if !method.Type().IsVariadic() || k < method.Type().NumIn()-1 {
					args = append(args, reflect.Zero(method.Type().In(k)))
				}
			}
			results := method.Call(args)
			err, _ := results[len(results)-1].Interface().(error)
			if name != "Close" && (!errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), name)) {
				t.Errorf("%s gives %v", name, err)
			}
		}
	}
	if first := <-client.Watch(t.Context(), "k"); first.Err() == nil {
		t.Error("a watch was begun")
	}
}

func TestAHealthReadOfARangeSaysWhoAnswered(t *testing.T) {
	_, client := threeMembers()
	for _, key := range []string{"/b", "/a", "x", "/b"} {
		if _, err := client.Put(t.Context(), key, "v"); err != nil {
			t.Fatal(err)
		}
	}
	got, err := client.Get(t.Context(), "/", clientv3.WithPrefix())
	if err != nil || got.Count != 2 || string(got.Kvs[0].Key) != "/a" || got.Header.MemberId == 0 || got.Header.Revision == 0 {
		t.Fatalf("%v, %v", got, err)
	}
}

func TestAnAlarmIsDisarmed(t *testing.T) {
	c, client := threeMembers()
	c.FillUp("b")
	if _, err := client.Defragment(t.Context(), fake.ClientURL("b")); err != nil {
		t.Fatal(err)
	}
	if got, err := client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{}); err != nil || len(got.Alarms) != 1 || !c.Write(1) {
		t.Fatalf("%v, %v", got, err)
	}
}

func TestAFrozenMemberCostsTheCallerItsDeadline(t *testing.T) {
	c, client := threeMembers()
	c.Freeze("a")
	before := c.Now()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	if _, err := client.MemberList(ctx); !errors.Is(err, context.DeadlineExceeded) || c.Now().Sub(before).Round(time.Minute) != time.Hour {
		t.Fatalf("%v, after %v", err, c.Now().Sub(before))
	}
}
