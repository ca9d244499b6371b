package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sinkworker/sinkworker/connect"
)

// stdoutTurn keeps the lines of different connectors apart. A file lock can't,
// since they share one open file.
var stdoutTurn sync.Mutex

// stream is standard output, a FIFO or a device. A write to it can block for
// ever and can't be taken back, so it runs on its own goroutine, and one that is
// given up on still finishes its lines before the next begins.
type stream struct {
	file    *os.File
	stdout  bool
	regular bool // a file behind a descriptor, which can be synced

	buf      []byte
	inFlight chan error
	midLine  bool
	err      error // of the last write that finished
}

func isStream(path string) bool {
	if isDescriptor(path) {
		return true
	}
	info, err := statPath(path)
	return err == nil && !info.regular && !info.folder
}

func openStream(path string) (*output, error) {
	fd, err := openDescriptor(path)
	if errors.Is(err, unix.ENXIO) {
		return nil, fmt.Errorf("nothing is reading %s: %w", path, err)
	} else if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	f := os.NewFile(uintptr(fd), path)
	info, err := statFile(f)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &output{fileID: info.fileID, file: f, stream: &stream{file: f, stdout: path == stdoutPath, regular: info.regular}}, nil
}

func openDescriptor(path string) (int, error) {
	if path == stdoutPath {
		// On a copy, a closed pipe is an error and not the end of the process.
		return unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 3)
	}
	// Without O_NONBLOCK, opening a FIFO would wait for a reader.
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_APPEND|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := unix.SetNonblock(fd, false); err != nil {
		return 0, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}

// lostReader reports whether a FIFO must be reopened, which drops the part of a
// line that its last reader left in it. The stream may be nil.
func (s *stream) lostReader() bool { return s != nil && errors.Is(s.err, unix.EPIPE) }

// isStalled reports whether a write that was given up on has still not ended.
func (s *stream) isStalled() bool { return s.inFlight != nil && len(s.inFlight) == 0 }

func (s *stream) write(ctx context.Context, lines []byte) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it has not taken a batch in %v", patience))
	defer cancel()
	if s.inFlight != nil {
		if err := s.wait(ctx); err != nil {
			return err
		}
	}
	if s.buf = s.buf[:0]; s.midLine {
		s.buf = append(s.buf, '\n')
	}
	s.buf = append(s.buf, lines...)
	done := make(chan error, 1)
	s.inFlight = done
	go func() { done <- connect.Safely(s.writeBuffer) }()
	return s.wait(ctx)
}

func (s *stream) wait(ctx context.Context) error {
	select {
	case s.err = <-s.inFlight:
		s.inFlight = nil
		return s.err
	case <-ctx.Done():
		return &fs.PathError{Op: "write", Path: s.file.Name(), Err: context.Cause(ctx)}
	}
}

func (s *stream) writeBuffer() error {
	if s.stdout {
		stdoutTurn.Lock()
		defer stdoutTurn.Unlock()
	} else {
		if err := lockFile(context.Background(), s.file); errors.Is(err, errLockHeld) {
			return err
		}
		defer unlockFile(s.file) // not every device can be locked
	}
	n, err := s.file.Write(s.buf)
	if n > 0 {
		s.midLine = s.buf[n-1] != '\n'
	}
	return err
}
