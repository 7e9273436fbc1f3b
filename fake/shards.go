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

// A layout says where the shards belong.
type layout struct {
	homes []string
	// replicas gives every second shard one, if there is room for it.
	replicas bool
	// takesFrom, if set, reports whether a member can be given a copy of what another has.
	takesFrom func(to, from string) bool
}

func hasReplica(shard int) bool { return shard%2 == 1 }

// place returns where shard i belongs, given where it is. It stays if there is no place for it.
func (l layout) place(i int, copies []string) []string {
	homes := l.homes
	if l.takesFrom != nil && len(copies) > 0 {
		homes = slices.DeleteFunc(slices.Clone(homes), func(id string) bool { return !slices.Contains(copies, id) && !l.takesFrom(id, copies[0]) })
	}
	if len(homes) == 0 {
		return copies
	}
	at := i % len(homes)
	if l.replicas && hasReplica(i) && len(homes) > 1 {
		return []string{homes[at], homes[(at+1)%len(homes)]}
	}
	return homes[at : at+1 : at+1]
}

// write makes the shards that do not exist, and reports whether all could be reached.
func (s *shards) write(l layout, reachable func(id string) bool) bool {
	all := true
	for i := range s.copies {
		if len(s.copies[i]) == 0 {
			s.copies[i] = l.place(i, nil)
		}
		all = all && slices.ContainsFunc(s.copies[i], reachable)
	}
	return all
}

func (s *shards) exist() bool {
	return slices.ContainsFunc(s.copies[:], func(copies []string) bool { return len(copies) > 0 })
}

// lacksReplica reports whether the member has the only copy of a shard that should have two.
func (s *shards) lacksReplica(id string) bool {
	for i, copies := range s.copies {
		if hasReplica(i) && slices.Equal(copies, []string{id}) {
			return true
		}
	}
	return false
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
func (s *shards) rebalance(c *Cluster, l layout, reachable func(id string) bool) {
	astray := false
	for i, copies := range s.copies {
		if !slices.ContainsFunc(copies, reachable) || slices.Equal(copies, l.place(i, copies)) {
			continue
		}
		if !s.moving {
			s.moving, s.since = true, c.now
		}
		if c.due(s.since + rebalanceTime) {
			s.copies[i] = l.place(i, copies)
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
