package opensearch_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/opensearch"
)

type silentClient struct{ closes *int }

func (silentClient) Perform(*http.Request) (*http.Response, error) {
	return nil, errors.New("no reply")
}

type closedPlainly struct{ silentClient }

func (c closedPlainly) Close() error { *c.closes++; return nil }

type closedWithContext struct{ silentClient }

func (c closedWithContext) Close(context.Context) error { *c.closes++; return nil }

func TestClientsAreClosedWhenIdleAndWithTheDriver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		closes := 0
		driver, err := opensearch.New(opensearch.Config{URL: url, Dial: func(u string) (opensearch.Performer, error) {
			if u == url("b") {
				return closedWithContext{silentClient{&closes}}, nil
			}
			return closedPlainly{silentClient{&closes}}, nil
		}})
		if err != nil {
			t.Fatal(err)
		}
		ask := func(name string) error {
			_, err := driver.Observe(t.Context(), quorate.Query{Ask: []string{name}})
			return err
		}
		_, _ = ask("gone"), ask("a")
		time.Sleep(time.Hour)
		if _, _ = ask("a"), ask("b"); closes != 1 {
			t.Errorf("%d clients were closed, and one was idle", closes)
		}
		if err := errors.Join(driver.Close(), driver.Close()); err != nil || closes != 3 {
			t.Errorf("%d of 3 clients were closed: %v", closes, err)
		}
		if err := ask("a"); err == nil || !strings.Contains(err.Error(), "closed") {
			t.Errorf("after Close: %v", err)
		}
	})
}
