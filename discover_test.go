package quorate_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
)

func TestBootstrapDiscoverWaitsNoLongerThanItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, c := bootstrap.Peer{ID: "b", Address: "b:1"}, bootstrap.Peer{ID: "c", Address: "c:1"}
		search := quorate.Search{Candidates: []string{"deaf:1", "dead:1", "self:1", "service:1"}, Self: "self:1", Timeout: time.Second}
		search.Ask = func(_ context.Context, address string) (bootstrap.Report, error) {
			switch address {
			case "deaf:1":
				time.Sleep(time.Hour)
			case "self:1":
				t.Error("it asked itself")
			case "service:1":
				return bootstrap.Report{From: b, ClusterID: "one", Leader: c}, nil
			case "c:1":
				return bootstrap.Report{From: c, ClusterID: "one", Leader: c}, nil
			}
			return bootstrap.Report{}, errors.New("connection refused")
		}
		began := time.Now()
		at, err := quorate.Discover(t.Context(), search)
		if err != nil || !at.LeaderAlive || !slices.Equal(at.Addresses, []string{"c:1", "b:1"}) || time.Since(began) != time.Second {
			t.Errorf("%+v, %v, after %v of virtual time", at, err, time.Since(began))
		}
		search.Candidates = []string{"dead:1"}
		if _, err := quorate.Discover(t.Context(), search); !errors.Is(err, bootstrap.ErrNoCluster) || !strings.Contains(err.Error(), "connection refused") {
			t.Errorf("with nobody alive: %v", err)
		}
		time.Sleep(time.Hour)
	})
}
