package statemachine

import (
	"bytes"
	"context"
	"strconv"
	"sync"

	"github.com/quorate-go/quorate/internal/stored"
)

// MemoryStore is a [Store] for tests and for single processes. Its zero value is
// empty and ready to use. It must not be copied after first use.
type MemoryStore struct {
	mu     sync.Mutex
	items  map[string]memoryItem
	writes uint64
}

type memoryItem struct {
	value   []byte
	version Version
}

// Load implements [Store].
func (s *MemoryStore) Load(ctx context.Context, key string) ([]byte, Version, error) {
	if err := checkCall(ctx, key); err != nil {
		return nil, "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	item := s.items[key]
	return bytes.Clone(item.value), item.version, nil
}

// CompareAndSwap implements [Store].
func (s *MemoryStore) CompareAndSwap(ctx context.Context, key string, old Version, value []byte) (Version, error) {
	if err := checkCall(ctx, key); err != nil {
		return "", err
	}
	if err := stored.CheckSize(value); err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.items[key].version != old {
		return "", ErrConflict
	}
	if s.items == nil {
		s.items = map[string]memoryItem{}
	}
	s.writes++
	version := Version(strconv.FormatUint(s.writes, 10))
	s.items[key] = memoryItem{bytes.Clone(value), version}
	return version, nil
}

// Delete implements [Store].
func (s *MemoryStore) Delete(ctx context.Context, key string, old Version) error {
	if err := checkCall(ctx, key); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.items[key].version != old {
		return ErrConflict
	}
	delete(s.items, key)
	return nil
}

func checkCall(ctx context.Context, key string) error {
	if err := CheckKey(key); err != nil {
		return err
	}
	return ctx.Err()
}
