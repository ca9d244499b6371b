package plugin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
)

func textBatch(text string) *connect.Batch {
	batch := batchOf("orders")
	batch.Records[0].Value.Value = connect.StringValue(text)
	return batch
}

func TestBatchesArriveWithAndWithoutSharedMemory(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "file")
	for _, shares := range []bool{true, false} {
		path := filepath.Join(t.TempDir(), "out")
		s := build(t, class, map[string]string{"file": path, "format": "raw"}).(cursorSink)
		s.config.Understood = slices.DeleteFunc(allCapabilities(), func(c wire.Capability) bool { return c == wire.Capability_SHARED_MEMORY && !shares })
		var writers []connect.Writer
		var want strings.Builder
		write := func(w connect.Writer, text string) {
			must(t, w.Write(t.Context(), textBatch(text)))
			want.WriteString(text + "\n")
		}
		for i := range slotCount + 1 {
			w := open(t, s, log)
			if got := w.(revoker).slot != nil; got != (shares && i < slotCount) {
				t.Fatalf("writer %d has a slot: %v", i, got)
			}
			write(w, fmt.Sprint("writer ", i))
			writers = append(writers, w)
		}
		write(writers[1], strings.Repeat("x", slotBytes))
		write(writers[1], "small again")
		for _, w := range writers {
			must(t, w.Close())
		}

		var stat syscall.Stat_t
		must(t, syscall.Fstat(int(s.process.memory.file.Fd()), &stat))
		if free := len(s.process.memory.free); free != slotCount || stat.Blocks != 0 {
			t.Errorf("%d slots are free, and %d blocks in use", free, stat.Blocks)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want.String() {
			t.Errorf("the file has %d bytes, want %d: %v", len(got), want.Len(), err)
		}
	}
}

func TestAPluginWhoseMemoryIsAnotherFileUsesTheSocket(t *testing.T) {
	folder, log := t.TempDir(), new(logBuffer)
	other := filepath.Join(folder, "other")
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' 4<>'%s'\n", install(t, t.TempDir(), namePrefix+"test"), other)
	must(t, errors.Join(os.WriteFile(other, make([]byte, 4096), 0o600), os.WriteFile(filepath.Join(folder, namePrefix+"wrapper"), []byte(script), 0o700)))
	w := open(t, build(t, &Discover(t.Context(), []string{folder}, log.logger())[1], nil), log)
	if w.(revoker).slot != nil {
		t.Error("the plugin announced shared memory")
	}
	must(t, errors.Join(order(t.Context(), w, "work"), w.Close()))
}
