package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/file"
)

// TestMain makes the test binary a plugin when it runs under a plugin's name.
func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case namePrefix + "test":
		Serve(fileClass(), puppetClass())
	case namePrefix + "nameless":
		Serve(connect.Class[connect.Sink]{})
	case namePrefix + "badkey":
		Serve(connect.Class[connect.Sink]{Name: "badkey", Keys: connect.Keys{{Name: "k", Type: "COLOUR"}}})
	case "worker":
		beWorker()
	default:
		os.Exit(m.Run())
	}
}

func fileClass() connect.Class[connect.Sink] {
	var registry connect.Registry
	file.Register(&registry)
	return *registry.Sinks[0]
}

func puppetClass() connect.Class[connect.Sink] {
	return connect.Class[connect.Sink]{
		Name: "puppet", Aliases: []string{"com.example.Puppet"}, Help: "Does as it is told.",
		Keys: connect.Keys{
			{Name: "new", Aliases: []string{"old"}, Type: connect.StringKey, Default: "work", Choices: []string{"work", "refuse", "panic"}, Help: "h"},
			{Name: "size", Type: connect.IntKey, Range: connect.Between(1, 9), Effect: connect.Ignored},
		},
		New: func(cfg *connect.Config) (connect.Sink, error) {
			switch cfg.String("new") {
			case "refuse":
				return nil, connect.ConfigError("new", "as told")
			case "panic":
				panic("as told")
			}
			return new(puppet), nil
		},
	}
}

// puppet takes its orders from the topic of the first record, or partition.
type puppet struct {
	task   connect.Task
	warned bool
}

var puppetPartition = connect.Partition{Topic: "orders"}

func (*puppet) Open(_ context.Context, task connect.Task) (connect.Writer, error) {
	return &puppet{task: task}, nil
}

func (*puppet) Tuning() connect.Tuning {
	return connect.Tuning{BatchRecords: 7, RetryRecords: 9, FlushInterval: connect.EveryWrite, RollsBack: true, Truncates: true, Idempotent: true}
}

func (p *puppet) Close() error {
	if p.warned {
		p.task.Warn(connect.Warning{Kind: "closed", Message: "at last", Count: 1})
	}
	return nil
}

func (*puppet) Revoke(_ context.Context, written connect.Offsets) (connect.Offsets, error) {
	return written, nil
}

func (*puppet) Assign(_ context.Context, ps []connect.Partition) (connect.Offsets, error) {
	if ps[0].Topic == "negative" {
		return connect.Offsets{ps[0]: -5}, nil
	}
	return connect.Offsets{{Topic: "stranger"}: 1}, nil
}

func (*puppet) Flush(_ context.Context, c connect.Checkpoint) (connect.Offsets, error) {
	for p := range c.Written {
		c.Written[p]++
	}
	return c.Written, nil
}

func (p *puppet) Write(ctx context.Context, batch *connect.Batch) error {
	switch batch.Records[0].Topic {
	case "panic":
		panic("as told")
	case "panic elsewhere":
		go panic("as told")
		time.Sleep(time.Hour)
	case "exit":
		os.Exit(2)
	case "hang":
		p.task.Log.Info("hanging")
		time.Sleep(time.Hour)
	case "wait":
		p.task.Log.Info("waiting")
		<-ctx.Done()
		return ctx.Err()
	case "pid":
		return errors.New(strconv.Itoa(os.Getpid()))
	case "spawn":
		helper := exec.Command("sleep", "600")
		if err := helper.Start(); err != nil {
			return err
		}
		return errors.New(strconv.Itoa(helper.Process.Pid))
	case "env":
		return errors.New(os.Getenv("CONNECT_SECRET") + "|" + os.Getenv("PLUGIN_TEST_SETTING"))
	case "busy":
		return &connect.OutageError{Err: errors.New("busy \xff"), RetryAfter: 3 * time.Second}
	case "config":
		return fmt.Errorf("table t: %w", connect.ConfigError("size", "too small"))
	case "blame":
		return &connect.PartitionError{Partitions: []connect.Partition{puppetPartition}, Err: connect.ConfigError("size", "too small")}
	case "hold":
		p.task.Hold(puppetPartition, 4, errors.New("the table is locked"))
	case "hold a stranger":
		p.task.Hold(connect.Partition{Topic: "stranger"}, 4, io.EOF)
	case "hold too far":
		p.task.Hold(puppetPartition, 6, io.EOF)
	case "cut":
		batch.Cut(puppetPartition, 4)
	case "wait for a hurry":
		p.task.Log.Info("waiting")
		<-batch.Hurry
		batch.Cut(puppetPartition, 4)
	case "fail if hurried":
		select {
		case <-batch.Hurry:
			return errors.New("hurried")
		default:
		}
	case "warn":
		p.task.Warn(connect.Warning{Kind: "rounded", Message: "first", Count: 2})
		p.task.Warn(connect.Warning{Kind: "dropped", Message: "as told", Count: 1, Dropped: true})
		p.task.Warn(connect.Warning{Kind: "rounded", Message: "second", Count: 3})
		p.warned = true
	case "drop too many":
		p.task.Warn(connect.Warning{Kind: "dropped", Message: "as told", Count: 2, Dropped: true})
	case "roll back":
		return fmt.Errorf("table t: %w", batch.Reject(ctx, connect.Rejection{Err: io.EOF}))
	case "fail to roll back":
		_ = batch.Reject(ctx, connect.Rejection{Err: io.EOF})
		return errors.New("the connection broke")
	case "log":
		p.task.Log.Debug("not shown")
		p.task.Log.Warn("shown", "rows", 12345678901234567)
		fmt.Println("printed")
	case "reject a stranger":
		return batch.Reject(ctx, connect.Rejection{Index: 1, Err: io.EOF})
	case "ignore the verdict":
		_ = batch.Reject(ctx, connect.Rejection{Err: io.EOF})
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// install links the test binary into a folder.
func install(t testing.TB, folder, name string) string {
	self, err := os.Executable()
	path := filepath.Join(folder, name)
	must(t, errors.Join(err, os.MkdirAll(folder, 0o700), os.Symlink(self, path)))
	return path
}

// logBuffer is a log that a test can read while it is written.
type logBuffer struct {
	sync.Mutex
	buf bytes.Buffer
}

func (l *logBuffer) Write(b []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.buf.Write(b)
}

func (l *logBuffer) String() string {
	l.Lock()
	defer l.Unlock()
	return l.buf.String()
}

func (l *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logBuffer) await(t testing.TB, text string) {
	t.Helper()
	eventually(t, "the log to say "+text, func() bool { return strings.Contains(l.String(), text) })
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// discover returns one of the test plugin's classes, and its log.
func discover(t testing.TB, name string) (*connect.Class[connect.Sink], *logBuffer) {
	t.Helper()
	folder, log := t.TempDir(), new(logBuffer)
	install(t, folder, namePrefix+"test")
	var classes connect.Classes[connect.Sink]
	classes.Add(Discover(t.Context(), []string{folder}, log.logger())...)
	class, err := classes.Find(name)
	if err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	return class, log
}

func build(t testing.TB, class *connect.Class[connect.Sink], props map[string]string) connect.Sink {
	t.Helper()
	sink, problems := class.Build(props)
	must(t, problems.Err())
	t.Cleanup(func() { must(t, sink.(io.Closer).Close()) })
	return sink
}

func open(t testing.TB, sink connect.Sink, log *logBuffer) connect.Writer {
	t.Helper()
	w, err := sink.Open(t.Context(), connect.Task{
		Connector: "c", ID: 3, Log: log.logger(),
		Hold: func(connect.Partition, int64, error) {}, Warn: func(connect.Warning) {},
	})
	must(t, err)
	return w
}

var errNotTolerated = errors.New("not tolerated")

// batchOf returns a batch that gives the puppet an order.
func batchOf(what string) *connect.Batch {
	return &connect.Batch{
		Records: []connect.Record{{Origin: puppetPartition, Offset: 4, Topic: what}},
		Next:    connect.Offsets{puppetPartition: 5},
		Reject:  func(context.Context, ...connect.Rejection) error { return errNotTolerated },
	}
}

func order(ctx context.Context, w connect.Writer, what string) error {
	return w.Write(ctx, batchOf(what))
}
