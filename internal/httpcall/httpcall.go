// Package httpcall makes the drivers' JSON calls over HTTP, each bounded in time and in size, and tells apart the ways
// in which one can fail.
package httpcall

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"
)

// The limits on the size of a reply.
const (
	Small = 1 << 20  // for one that speaks of a single node
	Large = 64 << 20 // for one that lists nodes or shards
)

// An Endpoint is one server.
type Endpoint struct {
	// URL has no trailing slash.
	URL     string
	Do      func(*http.Request) (*http.Response, error)
	Timeout time.Duration
}

// A Request is one call. Its Path includes the query.
type Request struct {
	Method, Path string
	Body         []byte
	// Limit is the most bytes that the reply may have. Zero means Small.
	Limit int64
}

// A StatusError is a reply other than 200.
type StatusError struct {
	Code int
	// Text is the server's explanation, fit for a message.
	Text string
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("status %d: %s", e.Code, e.Text), ": ")
}

// Call returns the body of a 200 reply. Any other reply is a [*StatusError].
func (e Endpoint) Call(ctx context.Context, r Request) ([]byte, error) {
	body, err := e.call(ctx, &r)
	if err != nil {
		return nil, e.failed(&r, err)
	}
	return body, nil
}

func (e Endpoint) call(ctx context.Context, r *Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.Method, e.URL+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	if r.Body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := e.Do(req)
	if resp != nil && resp.Body != nil {
		defer resp.Body.Close()
	}
	var withURL *url.Error
	switch {
	case errors.As(err, &withURL):
		return nil, withURL.Err
	case err != nil:
		return nil, err
	case resp == nil || resp.Body == nil:
		return nil, errors.New("the transport returned no reply")
	case resp.StatusCode != http.StatusOK:
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // the status says enough
		return nil, &StatusError{Code: resp.StatusCode, Text: explanation(text)}
	}
	limit := max(r.Limit, Small)
	var body []byte
	if resp.ContentLength <= limit {
		body, err = io.ReadAll(io.LimitReader(resp.Body, limit+1))
	}
	switch {
	case err != nil:
		return nil, errors.New("the reply broke off: " + err.Error()) // not wrapped: the server was not silent
	case max(resp.ContentLength, int64(len(body))) > limit:
		return nil, fmt.Errorf("the reply is over the limit of %d bytes", limit)
	}
	return body, nil
}

// failed names the call, without its query and without any password.
func (e Endpoint) failed(r *Request, err error) error {
	where, _, _ := strings.Cut(r.Path, "?")
	if u, bad := url.Parse(e.URL); bad == nil {
		where = u.Redacted() + where
	}
	return fmt.Errorf("%s %s: %w", r.Method, where, err)
}

// A Reply can tell whether it has all that it must. JSON that decodes may still be another service's, or partial.
type Reply interface {
	Check() error
}

// Fetch makes a call, and decodes and checks its reply.
func Fetch[T Reply](ctx context.Context, e Endpoint, r Request) (T, error) {
	var reply, zero T
	body, err := e.Call(ctx, r)
	if err != nil {
		return zero, err
	}
	if err = json.Unmarshal(body, &reply); err == nil {
		err = reply.Check()
	}
	if err != nil {
		return zero, e.failed(&r, fmt.Errorf("malformed reply: %w", err))
	}
	return reply, nil
}

// explanation picks the message out of either engine's error body.
func explanation(body []byte) string {
	var reply struct {
		Message string
		Error   struct{ Type, Reason string }
	}
	switch _ = json.Unmarshal(body, &reply); { // whatever does not decode is quoted as it is
	case reply.Message != "":
		return Brief(reply.Message)
	case reply.Error.Type != "":
		return Brief(reply.Error.Type + ": " + reply.Error.Reason)
	}
	return Brief(string(body))
}

// Brief makes a server's text fit for one line of a message.
func Brief(text string) string {
	const longest = 600
	if len(text) > longest {
		text = text[:longest] + "..."
	}
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// Status returns the status of the reply that err stands for, or 0 if there was none.
func Status(err error) int {
	var status *StatusError
	if errors.As(err, &status) {
		return status.Code
	}
	return 0
}

// Silent reports whether nothing answered. A bad reply or a failed handshake is no sign that the server is down.
func Silent(err error) bool {
	var op *net.OpError
	if errors.As(err, &op) {
		return op.Op == "dial" || op.Op == "read" || op.Op == "write"
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF)
}

// Rejected reports whether a call surely had no effect: it was never sent, or the server turned it away.
func Rejected(err error) bool {
	var op *net.OpError
	switch code := Status(err); {
	case errors.As(err, &op):
		return op.Op == "dial"
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests:
		return false // Elasticsearch 9 answers 429 when it has stopped waiting for a change, which may land yet
	default:
		return code >= 400 && code < 500
	}
}

// Base checks the URL of a server, and returns it without a trailing slash.
func Base(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil {
		return "", fmt.Errorf("a URL does not parse: %w", errors.Unwrap(err))
	}
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(text, "?# ") {
		return "", fmt.Errorf("the URL %q is not of the form http[s]://host[:port]", u.Redacted())
	}
	return strings.TrimRight(text, "/"), nil
}

// Direct returns a client like c, which may be nil, that follows no redirect: an answer must be the asked node's own.
func Direct(c *http.Client) *http.Client {
	var direct http.Client
	if c != nil {
		direct = *c
	}
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &direct
}

// Each calls do for all items at once, so that any number of silent servers cost one timeout.
func Each[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(1024)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait() // do has no error
}
