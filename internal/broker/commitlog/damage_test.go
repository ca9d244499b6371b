package commitlog

import (
	"bytes"
	"log/slog"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOnlyATornEndIsCut(t *testing.T) {
	sample := func(offset int64) Batch {
		return batchOf(kmsg.RecordBatch{ProducerID: -1, MaxTimestamp: offset}, kmsg.Record{Value: bytes.Repeat([]byte("x"), 1200)})
	}
	size := len(sample(0))
	flip := func(at int) func([]byte) []byte {
		return func(data []byte) []byte { data[at] ^= 0x40; return data }
	}
	blank := func(data []byte) []byte { clear(data[len(data)-700:]); return data }
	for name, c := range map[string]struct {
		file         string // 0.dat has the offsets 0 to 2, and 3.dat 3 to 5
		damage       func([]byte) []byte
		marked, torn bool
		lost         []int64
	}{
		"cut short":             {file: "3.dat", damage: func(data []byte) []byte { return data[:len(data)-9] }, torn: true, lost: []int64{5}},
		"cut in a header":       {file: "3.dat", damage: func(data []byte) []byte { return data[:2*size+9] }, torn: true, lost: []int64{5}},
		"grown with zeros":      {file: "3.dat", damage: func(data []byte) []byte { return append(data, make([]byte, 4096)...) }, torn: true},
		"sectors not written":   {file: "3.dat", damage: blank, torn: true, lost: []int64{5}},
		"synced sectors wiped":  {file: "3.dat", damage: blank, marked: true, lost: []int64{5}},
		"a record":              {file: "3.dat", damage: flip(size + 100), lost: []int64{4}},
		"a length":              {file: "3.dat", damage: flip(lengthAt + 1), lost: []int64{3}},
		"the last record":       {file: "3.dat", damage: flip(2*size + 100), lost: []int64{5}},
		"the last length":       {file: "3.dat", damage: flip(2*size + lengthAt + 1), lost: []int64{5}},
		"an earlier file":       {file: "0.dat", damage: flip(size + 100), lost: []int64{1}},
		"an earlier file's end": {file: "0.dat", damage: func(data []byte) []byte { return data[:len(data)-9] }, lost: []int64{2}},
		"an offset":             {file: "0.dat", damage: flip(size + 6), lost: []int64{1, 2}},
		"a file's last offset":  {file: "0.dat", damage: flip(2*size + 6), lost: []int64{2}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			l := load(t, dir)
			var want, got []int64
			for offset := range int64(6) {
				_, err := l.Append(sample(offset), int64(3*size))
				check(t, err)
				if !slices.Contains(c.lost, offset) {
					want = append(want, offset)
				}
			}
			if c.marked {
				_, err := l.Clean(Policy{MaxAge: -1, MaxBytes: -1}, time.Now(), math.MaxInt64, nil)
				check(t, err)
			}
			contents := func() map[string]string {
				all := map[string]string{}
				for _, name := range []string{"0.dat", "3.dat"} {
					data, err := os.ReadFile(filepath.Join(dir, name))
					check(t, err)
					all[name] = string(data)
				}
				return all
			}
			check(t, os.WriteFile(filepath.Join(dir, c.file), c.damage([]byte(contents()[c.file])), 0o600))

			before := contents()
			err := New(dir).Load(slog.New(slog.DiscardHandler))
			if (err == nil) != c.torn || err != nil && !maps.Equal(contents(), before) {
				t.Fatalf("the load returned %v, and left the files as they were: %t", err, maps.Equal(contents(), before))
			}
			if err != nil {
				_, advice, _ := strings.Cut(err.Error(), "in the file's directory: ")
				mend := exec.CommandContext(t.Context(), "sh", "-c", advice)
				mend.Dir = dir
				check(t, mend.Run())
			}
			for _, r := range consume(t, load(t, dir)) {
				got = append(got, r.Offset)
			}
			if !slices.Equal(got, want) {
				t.Errorf("after %v the log has %v, want %v", err, got, want)
			}
		})
	}
}
