package broker

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

// recover mends what kfake would load wrongly. It runs before kfake starts.
func (d *dataDir) recover(log *slog.Logger) error {
	if err := os.MkdirAll(d.file(logsFolder), 0o700); err != nil {
		return err
	}
	logs, err := os.ReadDir(d.file(logsFolder))
	if err != nil {
		return err
	}
	// Without either, kfake would start afresh, and every log would be taken for a deleted topic's.
	_, noMeta := os.Stat(d.file("meta.json"))
	_, noTopics := os.Stat(d.file("topics.json"))
	if missing := cmp.Or(noMeta, noTopics); missing != nil && (noTopics == nil || len(logs) > 0) {
		return fmt.Errorf("the directory has topics but cannot be loaded: %w", missing)
	}
	return errors.Join(
		os.RemoveAll(d.file("sasl.json")), // the logins of the last run's pipes would override this run's
		os.RemoveAll(d.file(enginePartitions)),
		d.dropClients(),
		mendStateLog(d.file(groupsFile), log),
		mendStateLog(d.file(producersFile), log),
	)
}

// dropClients removes the group members that kfake saved at a clean shutdown. The
// worker's own died with the process, and their groups would wait for them until
// their sessions ran out. Other clients join again.
func (d *dataDir) dropClients() error {
	path := d.file("session_state.json")
	var state map[string]json.RawMessage
	if err := disk.ReadJSON(path, &state); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	delete(state, "classicGroups")
	delete(state, "consumerGroups")
	return disk.WriteJSON(path, state)
}

// mendStateLog rewrites one of kfake's state logs, in which an entry is a length,
// a checksum, a version and JSON. It drops:
//   - damaged entries, as a crash or a full disk leaves them. kfake stops reading
//     at one but appends behind it, which would lose every later commit.
//   - the entries that tie a group to group.protocol=consumer, which kfake never
//     undoes. The group keeps its offsets, and its first member chooses anew.
func mendStateLog(path string, log *slog.Logger) error {
	if err := restoreSynced(path); err != nil {
		return err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	const checksumAt, versionAt, jsonAt = 4, 8, 10
	kept, rest, skipped := make([]byte, 0, len(data)), data, 0
	for len(rest) > jsonAt {
		end := versionAt + int64(binary.LittleEndian.Uint32(rest))
		if rest[jsonAt] != '{' || end <= jsonAt || end > int64(len(rest)) || checksum(rest[versionAt:end]) != binary.LittleEndian.Uint32(rest[checksumAt:]) {
			rest, skipped = rest[1:], skipped+1
			continue
		}
		if skipped > 0 {
			log.Error("embedded broker drops a damaged entry of a file, and keeps all others; check the disk, and the groups' offsets, of which one may be older",
				"file", path, "at_byte", len(data)-len(rest)-skipped, "bytes", skipped)
		}
		if !bytes.HasPrefix(rest[jsonAt:end], []byte(`{"type":"meta848"`)) {
			kept = append(kept, rest[:end]...)
		}
		rest, skipped = rest[end:], 0
	}
	if torn := skipped + len(rest); torn > 0 {
		log.Warn("embedded broker drops the half-written end of a file", "file", path, "bytes", torn)
	}
	if len(kept) == len(data) {
		return nil
	}
	return disk.Replace(path, kept)
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }
