package aistore_test

import (
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"github.com/quorate-go/quorate/driver/aistore"
)

func (m *wireMap) put(n wireNode) {
	if n.Type == "proxy" {
		m.Proxies[n.ID] = n
	} else {
		m.Targets[n.ID] = n
	}
}

func (m *wireMap) drop(id string) {
	delete(m.Proxies, id)
	delete(m.Targets, id)
}

// change makes the next map, and sends it to the live nodes in it.
func (s *server) change(primary *daemon, rise int, edit func(*wireMap)) {
	m := *primary.smap
	m.Proxies, m.Targets, m.Version = maps.Clone(m.Proxies), maps.Clone(m.Targets), m.Version+rise
	edit(&m)
	for _, n := range m.all() {
		if d := s.of(n); d != nil {
			d.smap = &m
		}
	}
}

// load starts the nodes of a map.
func (s *server) load(m *wireMap) {
	for id, n := range m.all() {
		n.Flags = 0
		s.daemons[id] = &daemon{self: n, alive: true, smap: m}
	}
}

func newNode(name, id string) wireNode {
	kind, _, _ := strings.Cut(name, "-")
	digest := fnv.New64a()
	digest.Write([]byte(id))
	return wireNode{ID: id, Type: kind, Digest: digest.Sum64(), Public: map[string]string{"direct_url": url(name)},
		Control: map[string]string{"direct_url": "http://" + name + ".test:9080"}}
}

// newMap returns the map of the named nodes, led by the first.
func newMap(uuid string, version int, names ...string) *wireMap {
	m := &wireMap{UUID: uuid, Version: version, Primary: newNode(names[0], names[0]), Proxies: map[string]wireNode{}, Targets: map[string]wireNode{}}
	for _, name := range names {
		m.put(newNode(name, name))
	}
	return m
}

// boot starts a node. With an empty disk and itself for the primary it founds a cluster, whatever else is running.
func (s *server) boot(d *daemon, in aistore.Initial) error {
	urls := []string{in.PrimaryURL, in.DiscoveryURL, in.OriginalURL}
	if d.smap != nil {
		urls = append(urls, d.smap.Primary.Public["direct_url"])
	}
	for _, u := range urls {
		if via := s.at(u); via != nil && via.self.Type == "proxy" && s.of(via.smap.Primary) != nil {
			s.join(d, s.of(via.smap.Primary))
			return nil
		}
	}
	switch {
	case d.smap != nil && d.smap.Primary.ID == d.self.ID:
	case d.smap == nil && in.PrimaryURL == d.self.Public["direct_url"]:
		d.smap = &wireMap{Version: 1, Primary: d.self, Proxies: map[string]wireNode{d.self.ID: d.self}, Targets: map[string]wireNode{}}
	default:
		return errors.New("failed to join")
	}
	d.alive = true
	return nil
}

func (s *server) join(d, primary *daemon) {
	_, listed := primary.smap.all()[d.self.ID]
	formed := primary.smap.UUID != ""
	d.alive = true
	s.change(primary, 1, func(m *wireMap) {
		if !listed {
			m.put(d.self)
		}
		if !formed && len(m.Targets) > 0 {
			s.founded++
			m.UUID = fmt.Sprint("uuid-", s.founded)
		}
	})
	if d.bucketless = s.unready && !listed && d.self.Type == "target"; d.bucketless {
		return
	}
	if formed && !listed && d.self.Type == "target" {
		s.startRebalance(primary.smap, d.self)
	}
}

func (s *server) startRebalance(m *wireMap, cause wireNode) bool {
	for _, n := range m.Targets {
		if n.ID != cause.ID && n.active() && !s.noRebalance {
			s.rebalances++
			s.running, s.aborted = true, false
			break
		}
	}
	return s.running
}

// endRebalance marks every target in maintenance as done. Only one that is alive has moved its objects.
func (s *server) endRebalance(primary *daemon) {
	s.running = false
	var heir *daemon
	for _, id := range slices.Sorted(maps.Keys(primary.smap.Targets)) {
		if n := primary.smap.Targets[id]; n.active() && heir == nil {
			heir = s.of(n)
		}
	}
	for _, n := range primary.smap.Targets {
		if n.active() {
			continue
		}
		if d := s.of(n); d != nil && heir != nil {
			heir.objects, d.objects = heir.objects+d.objects, 0
		}
		n.Flags |= rebalanced
		if s.change(primary, 1, func(m *wireMap) { m.put(n) }); n.Flags&leaving != 0 {
			s.decommission(primary, n)
		}
	}
}

func (s *server) decommission(primary *daemon, n wireNode) {
	if d := s.of(n); d != nil {
		d.alive, d.smap = false, nil
	}
	s.change(primary, 1, func(m *wireMap) { m.drop(n.ID) })
}

// elect holds the election that a dead primary causes. The candidate has no vote, and silence is a no.
func (s *server) elect(m *wireMap) (yes, no int) {
	var candidate wireNode
	for _, n := range m.Proxies {
		if n.ID != m.Primary.ID && n.active() && n.Flags&1 == 0 && n.Digest >= candidate.Digest {
			candidate = n
		}
	}
	for _, n := range m.all() {
		switch {
		case n.ID == candidate.ID || !n.active():
		case s.of(n) != nil:
			yes++
		default:
			no++
		}
	}
	if winner := s.of(candidate); winner != nil && yes > no {
		s.change(winner, 101, func(next *wireMap) {
			next.drop(m.Primary.ID)
			next.Primary = candidate
		})
	}
	return yes, no
}

// newest returns the latest map that a live node has.
func (s *server) newest() *wireMap {
	var m *wireMap
	for _, d := range s.daemons {
		if d.alive && (m == nil || d.smap.Version > m.Version) {
			m = d.smap
		}
	}
	return m
}

// pass lets time pass: an election is held, or a rebalance ends and the dead are dropped.
func (s *server) pass() {
	s.Lock()
	defer s.Unlock()
	m := s.newest()
	if m == nil {
		return
	}
	primary := s.of(m.Primary)
	if primary == nil {
		s.elect(m)
		return
	}
	if s.running {
		s.endRebalance(primary)
	}
	for _, n := range primary.smap.all() {
		if n.active() && s.of(n) == nil {
			s.change(primary, 1, func(m *wireMap) { m.drop(n.ID) })
		}
	}
}

func (s *server) kill(names ...string) {
	s.Lock()
	defer s.Unlock()
	for _, name := range names {
		s.daemons[name].alive = false
	}
}
