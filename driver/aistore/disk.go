package aistore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
)

// StampDisk is [InspectDisk] for a gate: it adds the disk's stamp, which it makes in configDir if there is none.
func StampDisk(configDir string, mountpaths ...string) (bootstrap.Disk, error) {
	disk, err := InspectDisk(configDir, mountpaths...)
	if err == nil {
		disk.Stamp, err = quorate.Stamp(configDir)
	}
	return disk, err
}

// InspectDisk reads a node's configuration directory (confdir) and, for a target, its mountpaths, and changes nothing in
// them. A directory that does not exist is empty. A node has run there if any has one of its .ais.* files, or a mountpath
// has a provider's directory. The files are compressed, so whose they are is not reported.
func InspectDisk(configDir string, mountpaths ...string) (bootstrap.Disk, error) {
	disk := bootstrap.Disk{Contents: bootstrap.Empty}
	for _, dir := range append([]string{configDir}, mountpaths...) {
		if dir == "" {
			return bootstrap.Disk{}, errors.New("inspecting the disk: a path is empty")
		}
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return bootstrap.Disk{}, fmt.Errorf("inspecting the disk: %w", err)
		}
		for _, e := range entries {
			if strings.HasPrefix(e.Name(), ".ais.") || e.IsDir() && strings.HasPrefix(e.Name(), "@") {
				disk.Contents = bootstrap.Data
			}
		}
	}
	return disk, nil
}
