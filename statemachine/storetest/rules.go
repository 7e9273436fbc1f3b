package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/quorate-go/quorate/statemachine"
)

var rules = []struct {
	name  string
	check func(*probe)
}{
	{"an absent key has the zero version", absentKey},
	{"a write needs the current version", staleWrites},
	{"versions never repeat", freshVersions},
	{"values are kept exactly", exactValues},
	{"values are not shared with the caller", copiedValues},
	{"keys are distinct", distinctKeys},
	{"bad keys and values are refused", limits},
	{"a cancelled call is not a conflict or an absence", cancelled},
	{"of racing writers one wins", races},
}

func absentKey(p *probe) {
	p.holds(p.key, "", nil)
	p.remove(p.key, "")
	for _, madeUp := range []statemachine.Version{"0", "1", "-1", "no such version"} {
		p.conflicts(p.key, madeUp)
	}
}

func staleWrites(p *probe) {
	first := p.put(p.key, "", []byte("a"))
	p.conflicts(p.key, "")
	second := p.put(p.key, first, []byte("b"))
	for _, stale := range []statemachine.Version{first, "", "0", second + " ", "0" + second} {
		p.conflicts(p.key, stale)
	}
	p.remove(p.key, second)
	p.conflicts(p.key, second)
}

func freshVersions(p *probe) {
	var first statemachine.Version
	for range 3 {
		version := p.put(p.key, "", []byte("a"))
		if first == "" {
			first = version
		} else {
			p.conflicts(p.key, first)
		}
		for _, value := range []string{"a", "b", "a"} {
			version = p.put(p.key, version, []byte(value))
		}
		p.remove(p.key, version)
	}
}

func exactValues(p *probe) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	var version statemachine.Version
	for _, value := range [][]byte{
		nil, everyByte, {}, {0}, []byte(" '\"\\?$1%s; é\U0001F600 \n"), []byte(`{"b": 1.0,  "a": 2}`),
		bytes.Repeat(everyByte, statemachine.MaxValueSize/len(everyByte)),
		bytes.Repeat([]byte("<"), statemachine.MaxValueSize),
		[]byte("short again"),
	} {
		version = p.put(p.key, version, value)
	}
}

func copiedValues(p *probe) {
	value := []byte("kept")
	version := p.put(p.key, "", value)
	clear(value)
	p.holds(p.key, version, []byte("kept"))
	loaded, _, err := p.store.Load(p.ctx, p.key)
	p.expect("Load", err, nil)
	clear(loaded)
	p.holds(p.key, version, []byte("kept"))
}

func distinctKeys(p *probe) {
	long := strings.Repeat("k", statemachine.MaxKeySize-len(p.key)-1)
	suffixes := []string{"", "a", "A", "/", "/a", "//a", "/a/", "/./a", "/b/../a", "-a", "_a", ".a", ":a", long + "1", long + "2"}
	versions := map[string]statemachine.Version{}
	for _, s := range suffixes {
		p.holds(p.key+s, "", nil)
		versions[s] = p.put(p.key+s, "", []byte(s))
	}
	for _, s := range suffixes {
		p.holds(p.key+s, versions[s], []byte(s))
		p.remove(p.key+s, versions[s])
	}
}

func limits(p *probe) {
	tooLong := p.key + strings.Repeat("k", statemachine.MaxKeySize+1-len(p.key))
	for _, key := range []string{p.key + " ", p.key + "\x00", p.key + "é", p.key + "'%", tooLong, ""} {
		_, _, err := p.store.Load(p.ctx, key)
		p.expect(fmt.Sprintf("Load of key %.50q", key), err, statemachine.ErrInvalidKey)
		if p.err != nil {
			return
		}
		_, err = p.store.CompareAndSwap(p.ctx, key, "", []byte("a"))
		p.expect(fmt.Sprintf("CompareAndSwap of key %.50q", key), err, statemachine.ErrInvalidKey)
		p.expect(fmt.Sprintf("Delete of key %.50q", key), p.store.Delete(p.ctx, key, ""), statemachine.ErrInvalidKey)
	}
	version := p.put(p.key, "", []byte("a"))
	_, err := p.store.CompareAndSwap(p.ctx, p.key, version, make([]byte, statemachine.MaxValueSize+1))
	p.expect("CompareAndSwap of one byte too many", err, statemachine.ErrTooLarge)
	p.holds(p.key, version, []byte("a"))
}

func cancelled(p *probe) {
	version := p.put(p.key, "", []byte("a"))
	ctx, cancel := context.WithCancel(p.ctx)
	cancel()
	_, _, err := p.store.Load(ctx, p.key)
	p.expect("Load", err, context.Canceled)
	_, err = p.store.CompareAndSwap(ctx, p.key, version, []byte("b"))
	p.expect("CompareAndSwap", err, context.Canceled)
	p.expect("Delete", p.store.Delete(ctx, p.key, version), context.Canceled)
}

// races has writers create a key, then update it, then update or delete it.
func races(p *probe) {
	for round := 0; round < 8 && p.err == nil; round++ {
		version := race(p, "", false)
		version = race(p, version, false)
		p.remove(p.key, race(p, version, true))
	}
}

func race(p *probe, old statemachine.Version, deletes bool) statemachine.Version {
	var writes [8]struct {
		value   []byte
		version statemachine.Version
		err     error
	}
	var wg sync.WaitGroup
	start := make(chan struct{})
	for i := range writes {
		w := &writes[i]
		wg.Go(func() {
			<-start
			if deletes && i%2 == 0 {
				w.err = p.store.Delete(p.ctx, p.key, old)
				return
			}
			w.value = fmt.Append(nil, "writer ", i)
			w.version, w.err = p.store.CompareAndSwap(p.ctx, p.key, old, w.value)
		})
	}
	close(start)
	wg.Wait()

	// A loser may get an unknown outcome: SQL servers break deadlocks in that way.
	var winners []int
	var unknown error
	for i, w := range writes {
		if w.err == nil {
			winners = append(winners, i)
		} else if !errors.Is(w.err, statemachine.ErrConflict) {
			unknown = w.err
		}
	}
	if len(winners) != 1 {
		p.fail("%d of %d writes at version %q succeeded (other than conflicts: %s)", len(winners), len(writes), old, fmt.Sprint(unknown))
		return ""
	}
	w := writes[winners[0]]
	if w.value != nil {
		p.issued(p.key, w.version)
	}
	p.holds(p.key, w.version, w.value)
	return w.version
}
