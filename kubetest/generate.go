package kubetest

import (
	"math/rand/v2"
	"slices"
	"time"
)

// A generator makes the scenario of one seed. Most bugs need a fault and a resize that meet, so it likes one to follow the other.
type generator struct {
	*rand.Rand
	sizes    []int
	at       int // the position among them of the size that is asked for
	previous Event
	growing  bool // the last resize was upward
}

func (s *subject) generate(seed uint64, without []Kind) Scenario {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 2)), sizes: s.sizes}
	kinds := slices.DeleteFunc(slices.Clone(weights), func(w weighted) bool {
		return slices.Contains(without, w.kind) || w.kind == Upgrade && s.setVersion == nil
	})
	mayResize := !slices.Contains(without, Resize)
	// Some bugs are in plain resizing, and need all of a scenario's events for that.
	onlyResizes := g.IntN(8) == 0 && mayResize
	g.at = g.anySize()
	scenario := Scenario{Seed: g.Uint64N(1000), Size: g.sizes[g.at], Early: g.IntN(6) == 0}
	for n := 2 + g.IntN(3); n > 0 && len(kinds) > 0; n-- {
		if followsAFault := g.previous.Kind != Resize && g.IntN(5) < 3; onlyResizes || mayResize && followsAFault {
			g.previous = g.event(Resize)
		} else {
			g.previous = g.event(g.kind(kinds))
		}
		scenario.Events = append(scenario.Events, g.previous)
	}
	return scenario
}

// anySize is mostly one of the smallest, since a scenario's cost grows with the square of its size.
func (g *generator) anySize() int {
	small, _ := slices.BinarySearch(g.sizes, 6)
	switch three, _ := slices.BinarySearch(g.sizes, 3); {
	case small == 0 || g.IntN(30) == 0:
		return max(g.IntN(len(g.sizes)), g.IntN(len(g.sizes)), g.IntN(len(g.sizes)))
	case g.IntN(3) == 0:
		return min(three, small-1)
	default:
		return min(g.IntN(small), g.IntN(small+2))
	}
}

func (g *generator) kind(kinds []weighted) Kind {
	total := 0
	for _, w := range kinds {
		total += w.weight
	}
	at, left := 0, g.IntN(total)
	for ; left >= kinds[at].weight; at++ {
		left -= kinds[at].weight
	}
	return kinds[at].kind
}

func (g *generator) event(kind Kind) Event {
	e := Event{Kind: kind, Member: g.IntN(6)}
	switch duringAResize, pick := g.previous.Kind == Resize, g.IntN(8); {
	case duringAResize && kind == Resize && pick < 5, pick == 0:
		e.When = Settled
	case duringAResize && g.growing && pick < 4:
		e.When, e.Member = Joined, g.IntN(3)/2*e.Member // mostly the newcomer itself
	case duringAResize && pick < 6:
		e.When, e.Calls = Changed, g.IntN(2)*g.IntN(4)
	case pick%2 == 0:
		e.Calls = 1 + g.IntN(25)
	default:
		e.After = []time.Duration{0, 1, 2, 3, 5, 8, 12, 20, 45}[g.IntN(9)] * time.Second
	}
	switch kind {
	case Resize:
		e.Member, e.N = 0, g.resize()
	case StaleRead:
		e.N = 1 + g.IntN(15)
	case LoseReply, DropCall, FailWrite, LoseWriteReply, Conflict:
		e.Member, e.N = 0, g.IntN(2)*g.IntN(5)
	default:
	}
	return e
}

// resize returns another size, if there is one, and mostly one nearby.
func (g *generator) resize() int {
	from := g.at
	for g.at == from && len(g.sizes) > 1 {
		if g.IntN(8) == 0 {
			g.at = g.anySize()
		} else {
			g.at = min(max(from+[]int{-2, -1, -1, -1, 1, 1, 2}[g.IntN(7)], 0), len(g.sizes)-1)
		}
	}
	g.growing = g.at > from
	return g.sizes[g.at]
}
