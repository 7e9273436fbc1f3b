package local

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const prefix = "write/"

// A Writer keeps writing to a host's cluster, as a client would, and remembers what was acknowledged.
type Writer struct {
	host    *Host
	config  clientv3.Config
	clients map[string]*clientv3.Client
	stop    context.CancelFunc
	done    chan struct{}

	mu    sync.Mutex
	acked []string
	last  time.Time
	stall time.Duration
}

// A Report says how a [Writer] fared.
type Report struct {
	Acknowledged int
	Lost         int // acknowledged, and not there when read back
	LongestStall time.Duration
}

// NewWriter starts writing, with a pause after each write. The config has the TLS and the credentials, if any.
func NewWriter(h *Host, config clientv3.Config, pause time.Duration) *Writer {
	ctx, stop := context.WithCancel(context.Background())
	if config.Logger == nil {
		silent := clientv3.NewCtxClient(ctx)
		config.Logger = silent.GetLogger()
		_ = silent.Close()
	}
	w := &Writer{host: h, config: config, clients: map[string]*clientv3.Client{}, stop: stop, done: make(chan struct{}), last: time.Now()}
	go w.write(ctx, pause)
	return w
}

// write stays with one member until a write fails, and then tries the next.
func (w *Writer) write(ctx context.Context, pause time.Duration) {
	defer close(w.done)
	for n, turn := 0, 0; ctx.Err() == nil; n++ {
		key := prefix + strconv.Itoa(n)
		err := w.through(ctx, turn, 500*time.Millisecond, func(ctx context.Context, c *clientv3.Client) error {
			_, err := c.Put(ctx, key, key)
			return err
		})
		if err == nil {
			w.mu.Lock()
			w.acked, w.stall, w.last = append(w.acked, key), max(w.stall, time.Since(w.last)), time.Now()
			w.mu.Unlock()
		} else {
			turn++
		}
		time.Sleep(pause)
	}
}

func (w *Writer) through(ctx context.Context, turn int, limit time.Duration, call func(context.Context, *clientv3.Client) error) error {
	names := w.host.Running()
	if len(names) == 0 {
		return errors.New("no member is running")
	}
	name := names[turn%len(names)]
	if w.clients[name] == nil {
		config := w.config
		if config.Endpoints = []string{w.host.ClientURL(name)}; config.Username != "" {
			config.DialTimeout = 2 * time.Second
		}
		client, err := clientv3.New(config)
		if err != nil {
			return err
		}
		w.clients[name] = client
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := call(ctx, w.clients[name])
	if err != nil {
		w.clients[name].ActiveConnection().ResetConnectBackoff()
	}
	return err
}

// Progress returns the count of acknowledged writes, and the longest stall, so far.
func (w *Writer) Progress() Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Report{Acknowledged: len(w.acked), LongestStall: max(w.stall, time.Since(w.last))}
}

// Finish stops writing, and reads every acknowledged write back. It keeps trying until the context ends.
func (w *Writer) Finish(ctx context.Context) (Report, error) {
	w.stop()
	<-w.done
	report := w.Progress()
	found := map[string]bool{}
	for turn := 0; ; turn++ {
		err := w.through(ctx, turn, 5*time.Second, func(ctx context.Context, c *clientv3.Client) error {
			resp, err := c.Get(ctx, prefix, clientv3.WithPrefix())
			if err != nil {
				return err
			}
			for _, kv := range resp.Kvs {
				found[string(kv.Key)] = string(kv.Value) == string(kv.Key)
			}
			return nil
		})
		if err == nil {
			break
		}
		if ctx.Err() != nil {
			return report, fmt.Errorf("reading the writes back: %w", err)
		}
		time.Sleep(100 * time.Millisecond)
	}
	for _, key := range w.acked {
		if !found[key] {
			report.Lost++
		}
	}
	return report, nil
}

// Close stops writing, and closes the connections.
func (w *Writer) Close() {
	w.stop()
	<-w.done
	for _, c := range w.clients {
		_ = c.Close()
	}
}
