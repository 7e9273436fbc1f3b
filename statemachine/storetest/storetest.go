// Package storetest checks that a [statemachine.Store] keeps its contract.
//
// In a test of your own Store, against its real server:
//
//	if err := storetest.Check(t.Context(), store); err != nil {
//		t.Fatal(err)
//	}
package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/quorate-go/quorate/statemachine"
)

// Check runs a store through the contract of [statemachine.Store], and returns
// an error that names each broken rule. It makes about a thousand calls, some of
// them concurrent. It uses only fresh keys under "storetest/", and deletes them.
//
// It cannot make the server fail. So it is for you to see that a write which may
// have landed never returns [statemachine.ErrConflict].
func Check(ctx context.Context, store statemachine.Store) error {
	if store == nil {
		return errors.New("storetest: the store is nil")
	}
	var errs []error
	for _, rule := range rules {
		p := &probe{ctx: ctx, store: store, key: "storetest/" + rand.Text(), versions: map[string]map[statemachine.Version]bool{}}
		rule.check(p)
		p.cleanUp()
		if p.err != nil {
			errs = append(errs, fmt.Errorf("storetest: %s: %w", rule.name, p.err))
		}
	}
	return errors.Join(errs...)
}

// A probe checks one rule. It keeps its first failure, and then writes no more.
type probe struct {
	ctx      context.Context
	store    statemachine.Store
	key      string
	versions map[string]map[statemachine.Version]bool // that each key has had
	err      error
}

func (p *probe) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

// put makes a write that must succeed, and reads it back.
func (p *probe) put(key string, old statemachine.Version, value []byte) statemachine.Version {
	if p.err != nil {
		return ""
	}
	version, err := p.store.CompareAndSwap(p.ctx, key, old, value)
	if err != nil {
		p.fail("CompareAndSwap of %d bytes at the current version %q: %w", len(value), old, err)
		return ""
	}
	p.issued(key, version)
	p.holds(key, version, value)
	return version
}

func (p *probe) issued(key string, version statemachine.Version) {
	if version == "" || p.versions[key][version] {
		p.fail("CompareAndSwap returned version %q, which is zero or was used before", version)
	}
	if p.versions[key] == nil {
		p.versions[key] = map[statemachine.Version]bool{}
	}
	p.versions[key][version] = true
}

func (p *probe) remove(key string, old statemachine.Version) {
	if p.err != nil {
		return
	}
	if err := p.store.Delete(p.ctx, key, old); err != nil {
		p.fail("Delete at the current version %q: %w", old, err)
	}
	p.holds(key, "", nil)
}

func (p *probe) holds(key string, version statemachine.Version, value []byte) {
	switch got, at, err := p.store.Load(p.ctx, key); {
	case err != nil:
		p.fail("Load: %w", err)
	case at != version || !bytes.Equal(got, value) || at == "" && got != nil:
		p.fail("Load gave %.20q (%d bytes) at version %q, want %.20q (%d bytes) at %q", got, len(got), at, value, len(value), version)
	}
}

// conflicts makes both kinds of write at a version that the key is not at.
func (p *probe) conflicts(key string, old statemachine.Version) {
	if p.err != nil {
		return
	}
	value, version, err := p.store.Load(p.ctx, key)
	p.expect("Load", err, nil)
	_, err = p.store.CompareAndSwap(p.ctx, key, old, []byte("stale"))
	p.expect(fmt.Sprintf("CompareAndSwap at version %q of a key at %q", old, version), err, statemachine.ErrConflict)
	err = p.store.Delete(p.ctx, key, old)
	p.expect(fmt.Sprintf("Delete at version %q of a key at %q", old, version), err, statemachine.ErrConflict)
	p.holds(key, version, value)
}

func (p *probe) expect(call string, got, want error) {
	if !errors.Is(got, want) {
		p.fail("%s gave error %q, want %q", call, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (p *probe) cleanUp() {
	p.versions[p.key] = nil // it may have been written by a call that should have failed
	for key := range p.versions {
		_, version, err := p.store.Load(p.ctx, key)
		if err == nil && version != "" {
			err = p.store.Delete(p.ctx, key, version)
		}
		p.expect("cleaning up", err, nil)
	}
}
