package quorate

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const stampFile = "quorate-stamp"

// Stamp returns the stamp of the disk that holds dir. If there is none it makes one, in the file quorate-stamp there,
// and the directory too. Choose a directory that goes whenever the engine's data does. Each driver's StampDisk does so.
func Stamp(dir string) (string, error) {
	path := filepath.Join(dir, stampFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = writeWhole(path, []byte(rand.Text()+"\n"), linkFirst); err == nil {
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

// linkFirst puts a file in place unless there is one. Of two stamps that race, the first wins.
func linkFirst(from, to string) error {
	if err := os.Link(from, to); err != nil && !errors.Is(err, fs.ErrExist) {
		return os.Rename(from, to) // some file systems have no links
	}
	return nil
}

// writeWhole makes a file appear whole or not at all, and be on disk before anything relies on it.
func writeWhole(path string, data []byte, place func(from, to string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return err
	}
	err = place(file.Name(), path)
	if parent, openErr := os.Open(dir); openErr == nil {
		_ = parent.Sync() // not every system can sync a directory
		_ = parent.Close()
	}
	return err
}
