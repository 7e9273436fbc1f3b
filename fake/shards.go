package fake

import (
	"slices"
	"time"
)

const (
	shardCount    = 4
	rebalanceTime = 10 * time.Second
)

// shards is data that is spread over the members, where each holds only a share.
//
// A shard whose last copy is destroyed is counted and forgotten, as if a person had accepted the loss. In a real engine
// it would hold up every drain until then.
type shards struct {
	copies    [shardCount][]string // the IDs of the members whose disks have each
	destroyed int
	moving    bool
	since     time.Duration
}

// place returns where shard i belongs. With replicas, every second shard has one if there is room for it.
func place(i int, homes []string, replicas bool) []string {
	at := i % len(homes)
	if replicas && i%2 == 1 && len(homes) > 1 {
		return []string{homes[at], homes[(at+1)%len(homes)]}
	}
	return homes[at : at+1 : at+1]
}

// write makes the shards that do not exist, and reports whether all could be reached.
func (s *shards) write(homes []string, replicas bool, reachable func(id string) bool) bool {
	all := true
	for i := range s.copies {
		if len(s.copies[i]) == 0 && len(homes) > 0 {
			s.copies[i] = place(i, homes, replicas)
		}
		all = all && slices.ContainsFunc(s.copies[i], reachable)
	}
	return all
}

// audit drops the copies whose disks are gone.
func (s *shards) audit(c *Cluster) {
	gone := func(id string) bool { return c.holder(id) == nil }
	for i, copies := range s.copies {
		if slices.ContainsFunc(copies, gone) {
			if s.copies[i] = slices.DeleteFunc(slices.Clone(copies), gone); len(s.copies[i]) == 0 {
				s.destroyed++
			}
		}
	}
}

// rebalance moves the shards that can be reached to where they belong, which takes time.
func (s *shards) rebalance(c *Cluster, homes []string, replicas bool, reachable func(id string) bool) {
	astray := false
	for i, copies := range s.copies {
		if len(homes) == 0 || !slices.ContainsFunc(copies, reachable) || slices.Equal(copies, place(i, homes, replicas)) {
			continue
		}
		if !s.moving {
			s.moving, s.since = true, c.now
		}
		if c.due(s.since + rebalanceTime) {
			s.copies[i] = place(i, homes, replicas)
		} else {
			astray = true
		}
	}
	s.moving = astray
}

func (s *shards) heldBy(id string) bool {
	return slices.ContainsFunc(s.copies[:], func(copies []string) bool { return slices.Contains(copies, id) })
}

// stranded reports whether a shard has no copy that can be reached.
func (s *shards) stranded(reachable func(id string) bool) bool {
	return slices.ContainsFunc(s.copies[:], func(copies []string) bool { return len(copies) > 0 && !slices.ContainsFunc(copies, reachable) })
}
