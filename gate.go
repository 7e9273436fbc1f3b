package quorate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
	"github.com/quorate-go/quorate/membership"
	"github.com/quorate-go/quorate/statemachine"
)

// A Gate stands before every start of an engine's process, in an init container or a wrapper. It derives the process's
// settings from the record and the process's own disk, and binds the member's seat to that disk. That is what keeps
// a wiped member from founding a second cluster, or from coming back under its old ID.
//
// Its fields are those of the Reconciler's [Config]. It writes to the Store.
type Gate struct {
	Store statemachine.Store
	Key   string
	Owner string
}

// Admit returns the settings for one start of the named member on the disk, which needs a [Stamp]. Use them
// at once, and never again. If the process may not start, the error is a [*membership.Refusal].
func (g Gate) Admit(ctx context.Context, name string, disk bootstrap.Disk) (bootstrap.Settings, error) {
	l := ledger{store: g.Store, key: g.Key, owner: g.Owner}
	if err := l.validate(); err != nil {
		return bootstrap.Settings{}, err
	}
	var d bootstrap.Decision
	err := l.update(ctx, func(snap *snapshot) (*record, error) {
		var err error
		if d, err = bootstrap.Admit(snap.Bootstrap, name, disk); err != nil || d.Record == nil {
			return nil, err
		}
		next := snap.record
		next.Bootstrap = *d.Record
		return &next, nil
	})
	if err != nil {
		return bootstrap.Settings{}, err
	}
	switch d.Action {
	case bootstrap.Wait:
		return bootstrap.Settings{}, &membership.Refusal{Verdict: membership.Wait, Reason: d.Reason, Message: d.Message}
	case bootstrap.Refuse:
		return bootstrap.Settings{}, &membership.Refusal{Verdict: membership.Blocked, Reason: d.Reason, Message: d.Message}
	default:
		return d.Settings, nil
	}
}

// Await is [Gate.Admit] for a process that starts on its own: it asks again for as long as it is told to wait.
func (g Gate) Await(ctx context.Context, name string, disk bootstrap.Disk) (bootstrap.Settings, error) {
	for pause := 50 * time.Millisecond; ; pause = min(pause+pause/4, 2*time.Second) {
		settings, err := g.Admit(ctx, name, disk)
		var refusal *membership.Refusal
		if !errors.As(err, &refusal) || refusal.Verdict != membership.Wait {
			return settings, err
		}
		if ended := sleep(ctx, pause); ended != nil {
			return settings, fmt.Errorf("%w, while told to wait: %w", ended, err)
		}
	}
}

const stampFile = "quorate-stamp"

// Stamp returns the stamp of the disk that holds dir. If there is none it makes one, in the file quorate-stamp there,
// and the directory too. Choose a directory that goes whenever the engine's data does. Each driver's StampDisk does so.
func Stamp(dir string) (string, error) {
	path := filepath.Join(dir, stampFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = writeStamp(dir, path); err == nil {
			data, err = os.ReadFile(path)
		}
	}
	stamp := strings.TrimSpace(string(data))
	if err == nil && (stamp == "" || len(stamp) > 128) {
		err = fmt.Errorf("%s is damaged", path)
	}
	if err != nil {
		return "", fmt.Errorf("stamping the disk: %w", err)
	}
	return stamp, nil
}

// writeStamp makes the stamp appear whole or not at all, and be on disk before a seat is bound to it. Of two that race,
// the first link wins.
func writeStamp(dir, path string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, stampFile+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(rand.Text() + "\n")
	if err = errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err = os.Link(file.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		err = os.Rename(file.Name(), path) // some file systems have no links
	} else {
		err = nil
	}
	if parent, openErr := os.Open(dir); openErr == nil {
		_ = parent.Sync() // not every system can sync a directory
		_ = parent.Close()
	}
	return err
}
