//go:build real

package main

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"k8s.io/client-go/rest"
)

const tripwireEnv = "TRIPWIRE"

// A tripwire kills the operator's process the first time that it comes to each point of each step: stored and not yet
// sent, sent, and halfway through a delete. It is a directory, with a file for each point that has been passed.
type tripwire string

func (w tripwire) pass(point string) {
	if file, err := os.OpenFile(filepath.Join(string(w), point), os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

func (w tripwire) rig(p program) program {
	config := p.config
	p.config = func() (*rest.Config, error) {
		cfg, err := config()
		if err == nil {
			cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return riggedTransport{next, w} })
		}
		return cfg, err
	}
	p.log = slog.New(riggedLog{p.log.Handler(), w})
	return p
}

type riggedTransport struct {
	next http.RoundTripper
	wire tripwire
}

var pendingOp = regexp.MustCompile(`"op":"(\w+)"`)

func (r riggedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	switch req.Method + " " + path.Base(path.Dir(req.URL.Path)) {
	case "DELETE persistentvolumeclaims":
		r.wire.pass("halfway-delete")
	case "PUT configmaps":
		body, err := io.ReadAll(resp.Body)
		if _ = resp.Body.Close(); err != nil {
			return nil, err
		}
		resp.Body = io.NopCloser(bytes.NewReader(body))
		for _, op := range pendingOp.FindAllSubmatch(body, -1) {
			r.wire.pass("stored-" + string(op[1]))
		}
	}
	return resp, nil
}

type riggedLog struct {
	slog.Handler
	wire tripwire
}

func (r riggedLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return riggedLog{r.Handler.WithAttrs(attrs), r.wire}
}

func (r riggedLog) Handle(ctx context.Context, record slog.Record) error {
	err, attrs := r.Handler.Handle(ctx, record), map[string]string{}
	for a := range record.Attrs {
		attrs[a.Key] = a.Value.String()
	}
	if op, _, isStep := strings.Cut(attrs["step"], " "); isStep && attrs["outcome"] != "refused" {
		r.wire.pass("sent-" + op)
	}
	return err
}
