package statemachine

import (
	"context"
	"errors"
	"fmt"

	"github.com/quorate-go/quorate/internal/stored"
)

// A Version identifies one write of one key. It is opaque, and a key never has
// the same Version twice, not even after Delete. The zero Version means absent.
type Version string

// A Store keeps values by key, and changes them only by compare-and-set. It is
// linearizable and safe for concurrent use. Package storetest checks one.
//
// A write has three outcomes. A nil error means that it landed. [ErrConflict]
// means that it did not, and never will. After any other error the outcome is
// unknown: it may have landed, or may land later, for as long as the key is at
// the old version.
//
// Every Store takes the keys that [CheckKey] accepts and any bytes up to
// [MaxValueSize], and refuses all else with [ErrInvalidKey] or [ErrTooLarge].
type Store interface {
	// Load returns the newest value and its version, never a cached one. For an
	// absent key it returns nil, the zero Version and no error. The caller may
	// keep and change the value.
	Load(ctx context.Context, key string) ([]byte, Version, error)

	// CompareAndSwap stores value if the key is at version old, and returns the
	// new version; which is new even if the value is not. With the zero Version
	// it creates the key. It does not retain value.
	CompareAndSwap(ctx context.Context, key string, old Version, value []byte) (Version, error)

	// Delete removes the key if it is at version old. With the zero Version it
	// removes nothing, and succeeds only if the key is absent.
	Delete(ctx context.Context, key string, old Version) error
}

// The limits of every Store, in bytes.
const (
	MaxKeySize   = 512
	MaxValueSize = stored.MaxSize // 512 KiB
)

var (
	// ErrConflict means that a write was definitely not made, because the key is
	// not at the version that it was tied to. Read again, and decide again.
	ErrConflict = errors.New("version conflict")

	// ErrInvalidKey means that a key breaks the grammar of [CheckKey].
	ErrInvalidKey = errors.New("invalid key")

	// ErrTooLarge means that a value or a record exceeds [MaxValueSize].
	ErrTooLarge = stored.ErrTooLarge

	// ErrDamaged means that something is stored under the key and cannot be
	// read. It is left as it is, for a person to repair or delete.
	ErrDamaged = stored.ErrDamaged

	// ErrNewerFormat means that a later release wrote the record in a form that
	// this one would misread. It is left as it is.
	ErrNewerFormat = stored.ErrNewerFormat
)

// CheckKey returns an error that wraps [ErrInvalidKey] unless key is 1 to
// [MaxKeySize] ASCII letters, digits and characters of "-_.:/". Case matters,
// and "/" has no special meaning. A Kubernetes "namespace/name" always fits.
func CheckKey(key string) error {
	if key == "" || len(key) > MaxKeySize {
		return fmt.Errorf("%w %.40q: it has %d bytes, and needs 1 to %d", ErrInvalidKey, key, len(key), MaxKeySize)
	}
	for _, c := range key {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
		case c == '-', c == '_', c == '.', c == ':', c == '/':
		default:
			return fmt.Errorf(`%w %q: %q is not an ASCII letter, a digit or one of "-_.:/"`, ErrInvalidKey, key, c)
		}
	}
	return nil
}
