package merge

import (
	"slices"
	"time"

	"github.com/quorate-go/quorate/membership"
)

// A Reservation promises its holder that it may take a member down. Its deadline is a time and not a span, so it ends even
// if an older controller, which knows nothing of it, is the only one to write.
type Reservation struct {
	Member string    `json:"member"`
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"`
}

func inForce(all []Reservation, now time.Time) []Reservation {
	return slices.DeleteFunc(slices.Clone(all), func(r Reservation) bool { return !now.Before(r.Until) })
}

func markReserved(c membership.Cluster, all []Reservation) membership.Cluster {
	for _, r := range all {
		for i := range c.Members {
			if m := &c.Members[i]; m.Name == r.Member && m.Role != membership.None {
				m.Reserved = r.Holder
			}
		}
	}
	return c
}
