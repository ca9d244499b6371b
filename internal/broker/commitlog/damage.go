package commitlog

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
)

const sectorBytes = 512

// cutTornEnd truncates a file at a damaged batch, if that is only a write that a crash interrupted.
func (l *Log) cutTornEnd(file *segment, at int64, lastFile bool, log *slog.Logger) error {
	f, err := os.Open(file.path)
	if err != nil {
		return err
	}
	tail := make(Batch, min(file.size-at, 2*MaxBatchBytes))
	_, err = f.ReadAt(tail, at)
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	for i := 1; i < len(tail); i++ {
		if b := leading(tail[i:]); b.Intact() && b.first() >= l.end {
			return file.damaged(at, at+int64(i))
		}
	}

	end := at + int64(len(tail))
	wrongLength := len(tail) >= headerBytes && uint32(tail.int32(checksumAt)) == tail.checksum()
	written := wrongLength || leading(tail) != nil && !hasBlankSector(tail, at)
	cutShort := len(tail) < headerBytes || tail.size() > int64(len(tail))
	if wasSynced := l.end < l.marks.end(); !lastFile || end < file.size || written || wasSynced && !cutShort {
		return file.damaged(at, end)
	}
	log.Warn("embedded broker drops the half-written end of a file", "file", file.path, "bytes", len(tail))
	return os.Truncate(file.path, at)
}

// leading returns the batch that data begins with, going by its length alone, or nil.
func leading(data Batch) Batch {
	if len(data) < headerBytes || data.size() < headerBytes || data.size() > int64(len(data)) {
		return nil
	}
	return data[:data.size()]
}

// hasBlankSector finds what a power failure leaves of data that had yet to reach the disk.
func hasBlankSector(data []byte, position int64) bool {
	for i := int(sectorBytes - position%sectorBytes); i < len(data); i += sectorBytes {
		if len(bytes.TrimLeft(data[i:min(i+sectorBytes, len(data))], "\x00")) == 0 {
			return true
		}
	}
	return false
}

// holds reports whether the segment has the batch with that header, or the one that it was compacted from.
func (s *segment) holds(header Batch) (found bool, err error) {
	err = s.scan(0, func(b Batch, _ int64) bool {
		found = b.first() == header.first() && bytes.Equal(b[lastOffsetDeltaAt:countAt], header[lastOffsetDeltaAt:countAt])
		return !found
	})
	return found, err
}

func (s *segment) damaged(from, to int64) error {
	return fmt.Errorf("%s is damaged from byte %d to %d. Restore the broker's directory from a backup, or give up only the records in those bytes "+
		"by running this in the file's directory: (head -c %[2]d %[4]s; tail -c +%[5]d %[4]s) > mended && cp mended %[4]s && rm mended",
		s.path, from, to, filepath.Base(s.path), to+1)
}
