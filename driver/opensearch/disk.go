package opensearch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
)

// StampDisk is [InspectDisk] for a gate: it adds the disk's stamp, which it makes if there is none.
func StampDisk(dataDir string) (bootstrap.Disk, error) {
	disk, err := InspectDisk(dataDir)
	if err == nil {
		disk.Stamp, err = quorate.Stamp(dataDir)
	}
	return disk, err
}

// InspectDisk reads a node's path.data, and changes nothing in it. A directory that does not exist is empty, and one on
// which a node has started holds data, whether or not that node ever joined.
//
// As far as they can be read, it reports the node's ID, and as the Index the version of the last cluster state that the
// node accepted. The cluster's UUID it can read only where the engine keeps it uncompressed, which OpenSearch does not.
func InspectDisk(dataDir string) (bootstrap.Disk, error) {
	if dataDir == "" {
		return bootstrap.Disk{}, errors.New("inspecting the disk: the path is empty")
	}
	if _, err := os.ReadDir(dataDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return bootstrap.Disk{}, fmt.Errorf("inspecting the disk: %w", err)
	}
	disk := bootstrap.Disk{Contents: bootstrap.Empty}
	// Elasticsearch 8 has no nodes/0, and leaves a file named nodes.
	for _, root := range []string{filepath.Join(dataDir, "nodes", "0"), dataDir} {
		for _, sub := range []string{"indices", "_state"} {
			dir := filepath.Join(root, sub)
			entries, err := os.ReadDir(dir)
			if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				return bootstrap.Disk{}, fmt.Errorf("inspecting the disk: %w", err)
			}
			if len(entries) > 0 {
				disk.Contents = bootstrap.Data
			}
			if commit := lastCommit(entries); commit != "" && sub == "_state" {
				readCommit(filepath.Join(dir, commit), &disk)
			}
		}
	}
	return disk, nil
}

// lastCommit returns the newest segments_N of a Lucene index. N is in base 36.
func lastCommit(entries []fs.DirEntry) (name string) {
	var newest uint64
	for _, e := range entries {
		digits, ok := strings.CutPrefix(e.Name(), "segments_")
		if n, err := strconv.ParseUint(digits, 36, 64); ok && err == nil && n > newest {
			name, newest = e.Name(), n
		}
	}
	return name
}

// readCommit reads what the node notes in each commit of its copy of the cluster state: pairs of strings at the file's
// end, each behind its length. A running node may delete the file at any moment, so failure only leaves things unknown.
func readCommit(path string, disk *bootstrap.Disk) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	value := func(key string) string {
		prefix := append([]byte{byte(len(key))}, key...)
		at := bytes.LastIndex(data, prefix)
		if at < 0 {
			return ""
		}
		rest := data[at+len(prefix):]
		if len(rest) == 0 || rest[0] > 127 || int(rest[0]) >= len(rest) {
			return ""
		}
		return string(rest[1 : 1+rest[0]])
	}
	disk.MemberID = value("node_id")
	if version, err := strconv.ParseUint(value("last_accepted_version"), 10, 64); err == nil {
		disk.Index = version
	}
	if uuid := value("cluster_uuid"); uuid != noUUID && value("cluster_uuid_committed") == "true" {
		disk.ClusterID = uuid
	}
}
