package httpcall_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/quorate-go/quorate/internal/httpcall"
	"github.com/quorate-go/quorate/internal/httpcall/httpcalltest"
)

type greeting struct{ Word string }

func (g greeting) Check() error {
	if g.Word == "" {
		return errors.New("it has no word")
	}
	return nil
}

func fetch(t *testing.T, host string, timeout time.Duration, h http.HandlerFunc) (greeting, error) {
	client, stop := httpcalltest.Serve(h, func(host string) bool { return host == "up.test" })
	defer stop()
	e := httpcall.Endpoint{URL: "http://me:secret@" + host, Do: httpcall.Direct(client).Do, Timeout: timeout}
	return httpcall.Fetch[greeting](t.Context(), e, httpcall.Request{Method: http.MethodGet, Path: "/greet?x=1"})
}

func TestFetch(t *testing.T) {
	if g, err := fetch(t, "up.test", time.Minute, httpcalltest.Reply(200, `{"word":"hi"}`)); err != nil || g.Word != "hi" {
		t.Fatalf("got %v, %v", g, err)
	}
}

func TestABadReplyIsAnErrorAndNotSilence(t *testing.T) {
	replies := httpcalltest.BadReplies()
	replies["endless"] = func(w http.ResponseWriter, _ *http.Request) {
		for _, err := io.WriteString(w, `{"word":"hi"}`); err == nil; {
			_, err = io.WriteString(w, strings.Repeat(" ", 64<<10))
		}
	}
	for name, reply := range replies {
		_, err := fetch(t, "up.test", time.Minute, reply)
		if err == nil || httpcall.Silent(err) || httpcall.Rejected(err) != (name == "401") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v (silent %v, rejected %v)", name, err, httpcall.Silent(err), httpcall.Rejected(err))
		}
	}
}

func TestOnlyACallThatWasNeverSentIsSurelyWithoutEffect(t *testing.T) {
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	if _, err := fetch(t, "down.test", time.Minute, hang); !httpcall.Silent(err) || !httpcall.Rejected(err) {
		t.Errorf("a refused connection: %v", err)
	}
	if _, err := fetch(t, "up.test", 20*time.Millisecond, hang); !httpcall.Silent(err) || httpcall.Status(err) != 0 {
		t.Errorf("a timeout: %v", err)
	}
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	if _, err := fetch(t, "up.test", time.Minute, hangUp); !httpcall.Silent(err) || httpcall.Rejected(err) {
		t.Errorf("a lost reply: %v", err)
	}
}

func TestAServersTextIsOneShortLine(t *testing.T) {
	for body, want := range map[string]string{
		`{"error":{"type":"timeout_exception","reason":"too\nslow"}}`: "status 500: timeout_exception: too slow",
		`{"message":"busy"}`:      "status 500: busy",
		"\x1b[2Jplain\xff":        "status 500: [2Jplain",
		strings.Repeat("x", 9999): "status 500: " + strings.Repeat("x", 600) + "...",
	} {
		if _, err := fetch(t, "up.test", time.Minute, httpcalltest.Reply(500, body)); err == nil || !strings.HasSuffix(err.Error(), "/greet: "+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBase(t *testing.T) {
	if got, err := httpcall.Base("https://a.test:9200/prefix/"); err != nil || got != "https://a.test:9200/prefix" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, bad := range []string{"", "a.test:9200", "ftp://a.test", "http://", "http://a.test?x", "http://a.test#x", "http://me:secret@a test"} {
		if _, err := httpcall.Base(bad); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", bad, err)
		}
	}
}
