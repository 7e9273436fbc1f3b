// Package recalltest lets a test see that a Run has gone by recalled health.
package recalltest

import (
	"context"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/driver/etcd"
)

// A Counter is the etcd driver, and adds one to Count for each view that it recalls.
type Counter struct {
	*etcd.Driver
	Count *int
}

// Recall implements [quorate.Recaller].
func (c Counter) Recall(ctx context.Context, q quorate.Query, recent quorate.View) (quorate.View, bool) {
	view, ok := c.Driver.Recall(ctx, q, recent)
	if ok {
		*c.Count++
	}
	return view, ok
}
