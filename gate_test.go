package quorate_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

func TestBootstrapStampLastsAsLongAsTheDisk(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	stamps := make([]string, 8)
	var wg sync.WaitGroup
	for i := range stamps {
		wg.Go(func() { stamps[i], _ = quorate.Stamp(dir) })
	}
	wg.Wait()
	if files, _ := os.ReadDir(dir); len(slices.Compact(stamps)) != 1 || stamps[0] == "" || len(files) != 1 {
		t.Fatalf("stamps %q, files %v", stamps, files)
	}
	os.RemoveAll(dir)
	if after, err := quorate.Stamp(dir); err != nil || after == stamps[0] {
		t.Errorf("after a wipe: %q, %v", after, err)
	}
	if err := os.Truncate(filepath.Join(dir, "quorate-stamp"), 0); err != nil {
		t.Fatal(err)
	}
	if stamp, err := quorate.Stamp(dir); err == nil {
		t.Errorf("a damaged stamp reads %q", stamp)
	}
}

func TestBootstrapGateWaitsForTheClaimAndSeatsOneDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Unschedule("a")
		r.config.Store = new(statemachine.MemoryStore)
		gate := quorate.Gate{Store: r.config.Store, Key: r.config.Key, Owner: r.config.Owner}
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := gate.Await(short, "a", bootstrap.Disk{Contents: bootstrap.Empty, Stamp: "0"}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("without a claim: %v", err)
		}
		answers := make(chan string)
		for _, stamp := range []string{"1", "2", "3"} {
			go func() {
				settings, err := gate.Await(t.Context(), "a", bootstrap.Disk{Contents: bootstrap.Empty, Stamp: stamp})
				refusal := new(membership.Refusal)
				errors.As(err, &refusal)
				answers <- string(settings.Action) + string(refusal.Reason)
			}()
		}
		time.Sleep(time.Minute)
		r.step(goal("a"))
		if got := slices.Sorted(slices.Values([]string{<-answers, <-answers, <-answers})); !slices.Equal(got, []string{"DiskLost", "DiskLost", "found"}) {
			t.Errorf("three disks were told %q", got)
		}
	})
}
