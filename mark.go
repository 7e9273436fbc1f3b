package quorate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/quorate-go/quorate/bootstrap"
)

// A MarkFile is a place on a member's own disk, where its [Gate] notes that it has admitted the disk.
type MarkFile interface {
	// Read returns what was last written, or nothing.
	Read() ([]byte, error)
	// Write replaces that, whole and durably.
	Write(data []byte) error
}

// MarkIn returns the file quorate-mark in dir. Choose a directory that goes whenever the engine's data does, as for [Stamp].
func MarkIn(dir string) MarkFile { return markPath(filepath.Join(dir, "quorate-mark")) }

type markPath string

func (p markPath) Read() ([]byte, error) {
	data, err := os.ReadFile(string(p))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (p markPath) Write(data []byte) error { return writeWhole(string(p), data, os.Rename) }

// storePatience is how long a gate that has a mark waits for the Store. An etcd client waits for quorum as long as it is let.
const storePatience = 5 * time.Second

// A mark is as it is stored. It counts for one record only.
type mark struct {
	Owner string `json:"owner"`
	Key   string `json:"key"`
	bootstrap.Mark
}

// admitOrResume goes by the record if it can, and keeps the mark in step with that.
func (g Gate) admitOrResume(ctx context.Context, name string, disk bootstrap.Disk) (bootstrap.Decision, error) {
	bounded, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	d, err := g.admit(bounded, name, disk)
	switch {
	case err == nil:
		return d, g.leaveMark(bootstrap.MarkFor(d.Settings, disk))
	case d.Action == bootstrap.Refuse: // the record has spoken, though its finding could not be stored
		return d, join(err, g.leaveMark(bootstrap.Mark{}))
	case ctx.Err() != nil || !isUnreachable(err):
		return d, err
	}
	m, unreadable := g.readMark()
	if d = bootstrap.AdmitByMark(m, name, disk); d.Action != bootstrap.Resume {
		d.Message += " The cause: " + join(err, unreadable).Error() + "."
		return d, nil
	}
	return d, g.leaveMark(bootstrap.MarkFor(d.Settings, disk))
}

func (g Gate) leaveMark(m bootstrap.Mark) error {
	var data []byte
	if m.Stamp != "" {
		data, _ = json.Marshal(mark{g.Owner, g.Key, m}) // it cannot fail
	}
	if old, err := g.Mark.Read(); err == nil && string(old) == string(data) {
		return nil
	}
	if err := g.Mark.Write(data); err != nil {
		return fmt.Errorf("marking the disk: %w", err)
	}
	return nil
}

// readMark returns the zero mark unless there is one for this record.
func (g Gate) readMark() (bootstrap.Mark, error) {
	var m mark
	data, err := g.Mark.Read()
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return bootstrap.Mark{}, fmt.Errorf("reading the disk's mark: %w", err)
	}
	if m.Owner != g.Owner || m.Key != g.Key {
		return bootstrap.Mark{}, nil
	}
	return m.Mark, nil
}
