package bootstrap_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/quorate-go/quorate/bootstrap"
)

// This file searches every interleaving of two controllers, five gates, an engine, wipes and a change of goal, over
// the real Decide and Admit.
//
// The model is kinder to faults than life is. Any name may be started at any time, which covers late and repeated
// starts. A process with data may be running or not at any moment, so founders form whenever enough have started, and a
// controller may or may not hear of it.

const names = "abcde"

var goals = [2][]string{{"a", "b", "c"}, {"c", "d", "e"}}

type diskState uint8

const (
	noDisk   diskState = iota
	blank              // it exists, and is stamped
	admitted           // the gate has given its process founding settings, and the process is slow
	founding           // the process has written them to the disk
	member             // it is in a cluster that has formed
)

type disk struct {
	state diskState
	token uint8 // of the claim whose settings it has
}

// A controller has read the record and decided, or has stored its decision and has a delete to send. Between any two
// moves it may crash.
type controller struct {
	busy, stored bool
	record       int16 // to store
	deletes      int8  // a name, or -1
}

type world struct {
	record      int16
	disks       [len(names)]disk
	controllers [2]controller
	goal        uint8
	wipes       uint8
	clusters    uint8
}

// A search numbers the records that it meets, so that a world is a small comparable value. Disks are always called
// "now"; a wipe renames the old one wherever it is mentioned.
type search struct {
	blind, noSeatCheck bool

	records []bootstrap.Record
	numbers map[string]int16
	renamed map[[2]int16]int16
	decided map[question]controller
	gated   map[question]verdict
}

type question struct {
	record int16
	disks  [len(names)]disk
	extra  uint8
}

type verdict struct {
	record int16
	founds bool
}

func (s *search) number(r bootstrap.Record) int16 {
	key := fmt.Sprintf("%+v", r)
	if _, ok := s.numbers[key]; !ok {
		s.numbers[key], s.records = int16(len(s.records)), append(s.records, r)
	}
	return s.numbers[key]
}

func (s *search) rename(record int16, i int) int16 {
	key := [2]int16{record, int16(i)}
	if _, ok := s.renamed[key]; !ok {
		r := s.records[record]
		r.Seats = slices.Clone(r.Seats)
		for k := range r.Seats {
			if seat := &r.Seats[k]; seat.Name == names[i:i+1] {
				seat.Stamp, seat.Disk = strings.Replace(seat.Stamp, "now", "old", 1), strings.Replace(seat.Disk, "now", "old", 1)
			}
		}
		s.renamed[key] = s.number(r)
	}
	return s.renamed[key]
}

func (s *search) destroy(w world, i int) world {
	w.disks[i], w.record = disk{}, s.rename(w.record, i)
	for k := range w.controllers {
		c := &w.controllers[k]
		if c.busy && !c.stored {
			c.record = s.rename(c.record, i)
		}
		if c.busy && int(c.deletes) == i {
			c.deletes = -1 // a delete spares the successor
		}
	}
	return w
}

// store writes the record. Whoever decided on the one before will lose its compare-and-set.
func store(w world, record int16) world {
	for k, c := range w.controllers {
		if record != w.record && !c.stored {
			w.controllers[k] = controller{}
		}
	}
	w.record = record
	return w
}

func contents(d disk) bootstrap.Contents {
	if d.state >= founding {
		return bootstrap.Data
	}
	return bootstrap.Empty
}

func (s *search) decide(w world, hears bool) controller {
	q := question{w.record, w.disks, w.goal}
	if hears {
		q.extra += 2
	}
	if c, ok := s.decided[q]; ok {
		return c
	}
	r := s.records[w.record]
	req := bootstrap.Request{Founders: goals[w.goal], Token: r.Token + "t"}
	for i, d := range w.disks {
		e := bootstrap.Evidence{Name: names[i : i+1], Disk: bootstrap.Disk{Contents: contents(d)}, Quorate: hears && d.state == member}
		if d.state != noDisk {
			if e.Disk.ID = "now"; s.blind {
				e.Disk.Contents = bootstrap.Unknown
			}
		}
		req.Evidence = append(req.Evidence, e)
	}
	d, err := bootstrap.Decide(r, req)
	if err != nil {
		panic(err)
	}
	c := controller{busy: d.Record != nil || d.Delete != nil, record: w.record, deletes: -1}
	if d.Record != nil {
		c.record = s.number(*d.Record)
	}
	if d.Delete != nil {
		c.deletes = int8(strings.Index(names, d.Delete[0]))
	}
	s.decided[q] = c
	return c
}

func (s *search) gate(w world, i int) world {
	q := question{record: w.record, extra: uint8(i)}
	q.disks[0].state = max(w.disks[i].state, admitted)
	v, ok := s.gated[q]
	if !ok {
		r := s.records[w.record]
		if r.Seats = slices.Clone(r.Seats); s.noSeatCheck {
			for k := range r.Seats {
				if r.Seats[k].Name == names[i:i+1] && w.disks[i].state < founding {
					r.Seats[k].Stamp, r.Seats[k].Used = "", false
				}
			}
		}
		d, err := bootstrap.Admit(r, names[i:i+1], bootstrap.Disk{Contents: contents(w.disks[i]), Stamp: "now"})
		if err != nil {
			panic(err)
		}
		if v = (verdict{w.record, d.Action == bootstrap.Found}); d.Record != nil {
			v.record = s.number(*d.Record)
		}
		s.gated[q] = v
	}
	w.disks[i].state = max(w.disks[i].state, blank)
	if v.founds && w.disks[i].state < founding {
		w.disks[i] = disk{admitted, uint8(len(s.records[w.record].Token))}
	}
	return store(w, v.record)
}

// moves calls visit with every world that can come next.
func (s *search) moves(w world, visit func(move string, name int, next world)) {
	if w.goal == 0 {
		next := w
		next.goal++
		visit("the goal changes", -1, next)
	}
	members := 0
	for i, d := range w.disks {
		if w.goal == 1 || i < 3 {
			visit("the gate is asked by", i, s.gate(w, i))
		}
		if next := w; d.state == admitted {
			next.disks[i].state = founding
			visit("the engine starts on", i, next)
		}
		if d.state != noDisk && w.wipes < 3 {
			next := s.destroy(w, i)
			next.wipes++
			visit("a wipe hits", i, next)
		}
		for j, o := range w.disks {
			if next := w; d.state == founding && j != i && o.token == d.token && o.state >= founding {
				if o.state == founding {
					next.clusters++
				}
				next.disks[i].state, next.disks[j].state = member, member
				visit("a majority forms around", i, next)
			}
		}
		if d.state == member {
			members++
		}
	}
	for k, c := range w.controllers {
		next := w
		next.controllers[k] = controller{}
		switch {
		case !c.busy:
			for _, hears := range []bool{false, members >= 2} {
				if next.controllers[k] = s.decide(w, hears); next.controllers[k].busy {
					visit("a controller decides", -1, next)
				}
			}
			continue
		case !c.stored:
			stored := store(next, c.record)
			if c.deletes >= 0 {
				stored.controllers[k] = controller{busy: true, stored: true, deletes: c.deletes}
			}
			visit("a controller stores", -1, stored)
		case c.deletes >= 0:
			visit("a controller deletes", int(c.deletes), s.destroy(next, int(c.deletes)))
		}
		visit("a controller crashes", -1, next)
	}
}

// run returns how many worlds there are, and the shortest run that ends with a second cluster, if any does.
func (s *search) run() (worlds int, run []string) {
	s.numbers, s.renamed, s.decided, s.gated = map[string]int16{}, map[[2]int16]int16{}, map[question]controller{}, map[question]verdict{}
	s.number(bootstrap.Record{})
	type edge struct {
		from, name int
		move       string
	}
	queue, edges, seen := []world{{}}, []edge{{}}, map[world]bool{{}: true}
	for at := 0; at < len(queue); at++ {
		if queue[at].clusters > 1 {
			for ; at > 0; at = edges[at].from {
				run = slices.Insert(run, 0, strings.TrimSpace(edges[at].move+" "+string((" " + names)[edges[at].name+1])))
			}
			return len(queue), run
		}
		s.moves(queue[at], func(move string, name int, next world) {
			if a, b := next.controllers[0], next.controllers[1]; a.busy && !b.busy || a.busy && a.record > b.record {
				next.controllers = [2]controller{b, a}
			}
			if !seen[next] {
				seen[next], queue, edges = true, append(queue, next), append(edges, edge{at, name, move})
			}
		})
	}
	return len(queue), nil
}

func TestBootstrapSearchFindsNoSecondCluster(t *testing.T) {
	for _, blind := range []bool{false, true} {
		s := search{blind: blind}
		worlds, run := s.run()
		t.Logf("the host cannot read disks: %v; %d states, %d records", blind, worlds, len(s.records))
		if run != nil {
			t.Errorf("two clusters, after:\n%s", strings.Join(run, "\n"))
		}
		if !slices.ContainsFunc(s.records, func(r bootstrap.Record) bool { return r.Phase == bootstrap.Formed && r.Token == "tt" }) {
			t.Error("no run abandons a claim and forms the next, so the search is too narrow")
		}
	}
}

func TestBootstrapSearchFindsOneWithoutTheSeatCheck(t *testing.T) {
	s := search{noSeatCheck: true}
	_, run := s.run()
	if t.Log(strings.Join(run, "\n")); run == nil {
		t.Error("the search finds nothing wrong")
	}
}
