package harness

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// suite owns what outlives a single test: built binaries and shared servers.
var suite scope

// Main runs a suite's tests, then stops its shared servers and removes their files. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	suite.close()
	os.Exit(code)
}

// Run gives a program that is not a test the use of the harness. It cleans up when main returns, fails or is
// interrupted, and returns the exit code.
func Run(main func(T)) int {
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt, syscall.SIGTERM)
	defer suite.close()
	select {
	case <-suite.start(main):
	case <-interrupt:
		return 130
	}
	if suite.Failed() {
		return 1
	}
	return 0
}

// Shared returns a function that makes a value on first use and keeps it until the suite ends, such as a server for
// all of its tests.
func Shared[V any](create func(T) V) func(T) V {
	var value V
	var owner scope
	var once sync.Once
	return func(t T) V {
		t.Helper()
		once.Do(func() {
			suite.Cleanup(owner.close)
			<-owner.start(func(t T) { value = create(t) })
		})
		if failure := owner.failure.Load(); failure != nil {
			t.Fatalf("shared by the suite: %s", *failure)
		}
		return value
	}
}

// Within runs f with a T whose clean-up happens as soon as f returns. A failure in f fails t.
func Within(t T, f func(T)) {
	t.Helper()
	var inner scope
	t.Cleanup(inner.close) // in case of an interrupt
	<-inner.start(f)
	inner.close()
	if failure := inner.failure.Load(); failure != nil {
		t.Fatalf("%s", *failure)
	}
}

// scope is a T that is not tied to a test.
type scope struct {
	failure  atomic.Pointer[string]
	mu       sync.Mutex
	cleanups []func()
}

// start runs f in a goroutine of its own, which Fatalf may end.
func (s *scope) start(f func(T)) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f(s)
	}()
	return done
}

func (s *scope) close() {
	for {
		s.mu.Lock()
		last := len(s.cleanups) - 1
		if last < 0 {
			s.mu.Unlock()
			return
		}
		cleanup := s.cleanups[last]
		s.cleanups = s.cleanups[:last]
		s.mu.Unlock()
		<-s.start(func(T) { cleanup() })
	}
}

func (s *scope) Helper()      {}
func (s *scope) Failed() bool { return s.failure.Load() != nil }

func (s *scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *scope) Fatalf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	s.failure.CompareAndSwap(nil, &message)
	s.Logf("%s", message)
	runtime.Goexit()
}

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "sinkworker-test-")
	Check(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
