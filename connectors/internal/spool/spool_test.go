package spool

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
)

func TestBuffersKeepTheirBytesWithinTheBudget(t *testing.T) {
	const memory = 16 * pageSize
	dir := t.TempDir()
	pool, source := NewPool(memory, 1<<30, dir), rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	buffers, want := make([]*Buffer, 6), make([][]byte, 6)
	check := func(i int) {
		got, err := io.ReadAll(buffers[i].Reader())
		if err != nil || !bytes.Equal(got, want[i]) || buffers[i].Checksum() != crc32.ChecksumIEEE(want[i]) {
			t.Fatalf("a buffer of %d bytes gave %d others, or another checksum: %v", len(want[i]), len(got), err)
		}
		buffers[i].Release()
	}
	spilled := false
	for range 3000 {
		i := random.IntN(len(buffers))
		if buffers[i] != nil && random.IntN(20) == 0 {
			check(i)
			buffers[i] = nil
		}
		if buffers[i] == nil {
			buffers[i], want[i] = pool.NewBuffer(), nil
		}
		data := make([]byte, []int{0, 1, 200, pageSize, 3*pageSize - 1}[random.IntN(5)])
		_, _ = source.Read(data)
		buffers[i].Append(data)
		want[i] = append(want[i], data...)
		if pool.fullPages*pageSize > memory/2 {
			t.Fatalf("%d full pages are in memory", pool.fullPages)
		}
		spilled = spilled || pool.file != nil
	}
	if entries, _ := os.ReadDir(dir); !spilled || len(entries) > 0 {
		t.Errorf("spilled: %t, to files %v; want a file with no name", spilled, entries)
	}
	for i := range buffers {
		check(i)
	}
	if pool.fullPages != 0 || pool.file != nil {
		t.Errorf("after all was released, %d pages and the file %v are kept", pool.fullPages, pool.file)
	}
}

func TestReaderSeeksAcrossMemoryAndDisk(t *testing.T) {
	content := make([]byte, 5*pageSize+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	b := NewPool(4*pageSize, 1<<30, t.TempDir()).NewBuffer()
	b.Append(content)
	if err := iotest.TestReader(b.Reader(), content); err != nil {
		t.Error(err)
	}
	b.Release()
	b.Release()
	if _, err := b.ReadAt(make([]byte, 1), 0); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("reading a released buffer gave %v", err)
	}
}

func TestFailedSpillLosesNothingAndLowersTheLimit(t *testing.T) {
	pool := NewPool(4*pageSize, 1<<30, filepath.Join(t.TempDir(), "missing"))
	content, b := bytes.Repeat([]byte("abc"), 2*pageSize), pool.NewBuffer()
	b.Append(content)
	if got, err := io.ReadAll(b.Reader()); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read %d bytes of %d: %v", len(got), len(content), err)
	}
	if limits := pool.Limits(); !errors.Is(limits.SpillErr, fs.ErrNotExist) || limits.Bytes != 2*pageSize {
		t.Errorf("the limits are %+v", limits)
	}
}
