package statemachine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
)

// Moving is a [Store] whose keys are in From until [Moving.Move] takes them to To. It is how a cluster comes to hold its own record:
// From is a temporary store to found it with, and To is in the cluster.
//
// Every user of a key must have the same Moving until the move is done. After that each can change to To alone, in its own time, and
// then From can go. One that still has From alone gets [ErrDamaged], and does nothing.
type Moving struct {
	From, To Store
}

// A key in From that has been moved keeps its last value, behind one of these. The first stops all writes while the value is copied.
const (
	leaving = "moving to another store:\n"
	left    = "moved to another store:\n"
)

// Versions say which store they are from.
const (
	inFrom = "from:"
	inTo   = "to:"
)

// Move moves a key that exists. After an error, call it again; whoever next uses the key also finishes a move that has begun. If To
// has the key already, that value stands.
func (m Moving) Move(ctx context.Context, key string) error {
	for {
		value, version, moved, err := m.locate(ctx, key)
		switch {
		case err != nil || moved:
			return err
		case version == "":
			return fmt.Errorf("there is no %s to move", key)
		}
		// Once the move has begun it cannot be taken back, so To had better work.
		if _, _, err = m.To.Load(ctx, key); err == nil {
			_, err = m.From.CompareAndSwap(ctx, key, version, append([]byte(leaving), value...))
		}
		if err != nil && !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// locate reads the key in From, and finishes its move if one has begun.
func (m Moving) locate(ctx context.Context, key string) (_ []byte, _ Version, moved bool, _ error) {
	if m.From == nil || m.To == nil {
		return nil, "", false, errors.New("a Moving store needs From and To")
	}
	value, version, err := m.From.Load(ctx, key)
	last, isLeaving := bytes.CutPrefix(value, []byte(leaving))
	if err != nil || !isLeaving {
		return value, version, bytes.HasPrefix(value, []byte(left)), err
	}
	if _, err = m.To.CompareAndSwap(ctx, key, "", last); err == nil || errors.Is(err, ErrConflict) {
		_, err = m.From.CompareAndSwap(ctx, key, version, append([]byte(left), last...))
	}
	if errors.Is(err, ErrConflict) {
		err = nil // another has finished it
	}
	return nil, "", true, err
}

// Load implements [Store].
func (m Moving) Load(ctx context.Context, key string) ([]byte, Version, error) {
	value, version, moved, err := m.locate(ctx, key)
	if err != nil {
		return nil, "", err
	}
	if !moved {
		return value, tagged(inFrom, version), nil
	}
	value, version, err = m.To.Load(ctx, key)
	return value, tagged(inTo, version), err
}

// CompareAndSwap implements [Store].
func (m Moving) CompareAndSwap(ctx context.Context, key string, old Version, value []byte) (Version, error) {
	store, tag, old, err := m.route(ctx, key, old)
	if err != nil {
		return "", err
	}
	version, err := store.CompareAndSwap(ctx, key, old, value)
	return tagged(tag, version), err
}

// Delete implements [Store].
func (m Moving) Delete(ctx context.Context, key string, old Version) error {
	store, _, old, err := m.route(ctx, key, old)
	if err != nil {
		return err
	}
	return store.Delete(ctx, key, old)
}

// route returns the store that a write at that version is for. One that was read before a move conflicts with the move's own write.
func (m Moving) route(ctx context.Context, key string, old Version) (_ Store, tag string, _ Version, _ error) {
	if own, is := strings.CutPrefix(string(old), inFrom); is && m.From != nil {
		return m.From, inFrom, Version(own), nil
	}
	if own, is := strings.CutPrefix(string(old), inTo); is && m.To != nil {
		return m.To, inTo, Version(own), nil
	}
	switch _, _, moved, err := m.locate(ctx, key); {
	case err != nil:
		return nil, "", "", err
	case old != "":
		return nil, "", "", fmt.Errorf("%w: %q is no version of this store's", ErrConflict, old)
	case moved:
		return m.To, inTo, "", nil
	}
	return m.From, inFrom, "", nil
}

func tagged(tag string, v Version) Version {
	if v == "" {
		return ""
	}
	return Version(tag) + v
}
