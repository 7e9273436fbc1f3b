package etcd

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/quorate-go/quorate"
	"github.com/quorate-go/quorate/bootstrap"
)

// StampDisk is [InspectDisk] for a gate: it adds the disk's stamp, which it makes if there is none. The stamp is kept in
// the folder "member", since deleting that folder is the usual way to wipe etcd.
func StampDisk(dataDir string) (bootstrap.Disk, error) {
	disk, err := InspectDisk(dataDir)
	if err == nil {
		disk.Stamp, err = quorate.Stamp(filepath.Join(dataDir, "member"))
	}
	return disk, err
}

// InspectDisk reads an etcd data directory, and changes nothing in it. A directory that does not exist is empty. For
// one with data it reports the cluster, the member and the end of the log, as far as the log can be read.
//
// It expects the log where etcd keeps it by default, not under a --wal-dir.
func InspectDisk(dataDir string) (bootstrap.Disk, error) {
	if dataDir == "" {
		return bootstrap.Disk{}, errors.New("inspecting the disk: the data directory is not named")
	}
	dir := filepath.Join(dataDir, "member", "wal")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return bootstrap.Disk{}, fmt.Errorf("inspecting the disk: %w", err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".wal") })
	if len(entries) == 0 {
		return withoutLog(dataDir)
	}
	disk := bootstrap.Disk{Contents: bootstrap.Data}
	for _, entry := range slices.Backward(entries) {
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return bootstrap.Disk{}, fmt.Errorf("inspecting the disk: %w", err)
		}
		readSegment(bufio.NewReaderSize(file, 64<<10), &disk)
		_ = file.Close()
		if disk.Index != 0 {
			break
		}
	}
	return disk, nil
}

// freshDatabase is a size that no database with anything in it stays under. The reverse does not hold: a first start that
// fails leaves 16 KiB on etcd 3.4, and 16 MiB on 3.7.
const freshDatabase = 64 << 10

// withoutLog leaves it to the gate to tell a failed first start from a member whose log alone is gone.
func withoutLog(dataDir string) (bootstrap.Disk, error) {
	info, err := os.Stat(filepath.Join(dataDir, "member", "snap", "db"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return bootstrap.Disk{}, fmt.Errorf("inspecting the disk: %w", err)
	case info.Size() > freshDatabase:
		return bootstrap.Disk{Contents: bootstrap.Data, NoLog: true}, nil
	}
	return bootstrap.Disk{Contents: bootstrap.Empty}, nil
}

// The kinds of record in a log segment that say something about the disk.
const (
	metadataRecord = 1 // fields: member ID, cluster ID
	entryRecord    = 2 // fields: type, term, index
	snapshotRecord = 5 // fields: index, term

	largestRecord = 64 << 20
)

// readSegment reads records until the segment's unused or torn end. Each is a protobuf message of a kind (field 1)
// and a payload (field 3), behind eight bytes that give its length and its padding.
func readSegment(r io.Reader, disk *bootstrap.Disk) {
	var header [8]byte
	var buf []byte
	for {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return
		}
		frame := binary.LittleEndian.Uint64(header[:])
		size, padding := frame&(1<<56-1), frame>>56&7
		if size == 0 || size > largestRecord {
			return
		}
		buf = slices.Grow(buf[:0], int(size+padding))[:size+padding]
		if _, err := io.ReadFull(r, buf); err != nil {
			return
		}
		outer, payload, ok := fields(buf[:size], 3)
		if !ok {
			return
		}
		switch inner, _, ok := fields(payload, 0); {
		case !ok:
		case outer[1] == metadataRecord:
			disk.MemberID, disk.ClusterID = hex(inner[1]), hex(inner[2])
		case outer[1] == entryRecord:
			disk.Term, disk.Index = inner[2], inner[3]
		case outer[1] == snapshotRecord && inner[1] > disk.Index:
			disk.Term, disk.Index = inner[2], inner[1]
		}
	}
}

// fields returns the first few numeric fields of a protobuf message, and the bytes of one other.
func fields(message []byte, wanted uint64) (numbers [4]uint64, payload []byte, ok bool) {
	const varint, delimited = 0, 2
	for len(message) > 0 {
		tag, n := binary.Uvarint(message)
		if n <= 0 {
			return numbers, nil, false
		}
		value, m := binary.Uvarint(message[n:])
		if m <= 0 {
			return numbers, nil, false
		}
		message = message[n+m:]
		switch field := tag >> 3; {
		case tag&7 == varint && field < uint64(len(numbers)):
			numbers[field] = value
		case tag&7 == varint:
		case tag&7 != delimited || value > uint64(len(message)):
			return numbers, nil, false
		default:
			if field == wanted {
				payload = message[:value]
			}
			message = message[value:]
		}
	}
	return numbers, payload, true
}
