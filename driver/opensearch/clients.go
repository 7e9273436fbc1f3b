package opensearch

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// A Performer sends a request, whose URL has only a path and a query, to its own node. The clients of go-elasticsearch 9
// and opensearch-go 4 are Performers. For opensearch-go 5, see [Streaming].
type Performer interface {
	Perform(*http.Request) (*http.Response, error)
}

// A Streamer is a client of opensearch-go 5, which has Stream in place of Perform.
type Streamer interface {
	Stream(*http.Request) (*http.Response, error)
	Close() error
}

// Streaming returns the client as a Performer, for Config.Dial.
func Streaming(client Streamer) Performer { return streaming{client} }

type streaming struct{ Streamer }

func (s streaming) Perform(req *http.Request) (*http.Response, error) { return s.Stream(req) }

// idleLimit is how long a client is kept without being used. Every observation uses those of the nodes that still exist.
const idleLimit = 15 * time.Minute

// clients keeps what Config.Dial has made, by URL.
type clients struct {
	dial func(url string) (Performer, error)

	mu     sync.Mutex
	byURL  map[string]*client
	closed bool
}

type client struct {
	Performer
	used time.Time
}

func (c *clients) get(url string) (Performer, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errors.New("the driver is closed")
	}
	if c.byURL[url] == nil {
		c.dropIdle()
		p, err := c.dial(url)
		if err != nil {
			return nil, err
		}
		if p == nil {
			return nil, errors.New("Config.Dial returned nil")
		}
		if c.byURL == nil {
			c.byURL = map[string]*client{}
		}
		c.byURL[url] = &client{Performer: p}
	}
	c.byURL[url].used = time.Now()
	return c.byURL[url].Performer, nil
}

// dropIdle runs before each new client is made, so that they cannot pile up as nodes come and go.
func (c *clients) dropIdle() {
	for url, old := range c.byURL {
		if time.Since(old.used) > idleLimit {
			_ = old.close() // nobody is waiting to hear how that went
			delete(c.byURL, url)
		}
	}
}

func (c *clients) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, old := range c.byURL {
		errs = append(errs, old.close())
	}
	c.byURL, c.closed = nil, true
	return errors.Join(errs...)
}

func (c *client) close() error {
	switch closer := c.Performer.(type) {
	case io.Closer:
		return closer.Close()
	case interface{ Close(context.Context) error }: // go-elasticsearch
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		return closer.Close(ctx)
	}
	return nil
}
