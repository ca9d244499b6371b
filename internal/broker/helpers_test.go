package broker

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/sinkworker/sinkworker/auth"
	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
)

const patience = 60 * time.Second

func TestMain(m *testing.M) {
	// The broker's goroutines make coverage vary, so the fuzzer would spend its
	// default minute on shrinking each input that seems new.
	if err := flag.Set("test.fuzzminimizetime", "1x"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop")) // of the fuzzer
}

type props = map[string]string

// fixture is a running broker with what a test needs to look at it.
type fixture struct {
	*Broker
	t        testing.TB
	props    props
	builders map[string]auth.PrincipalBuilder

	mu     sync.Mutex
	logged bytes.Buffer
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.logged.Write(line)
}

func (f *fixture) logText() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.logged.String()
}

func newFixture(t testing.TB, layers ...props) *fixture {
	f := &fixture{t: t, props: props{keyListeners: "PLAINTEXT://127.0.0.1:0", keyLogDirs: filepath.Join(t.TempDir(), "broker")}}
	for _, layer := range layers {
		maps.Copy(f.props, layer)
	}
	return f
}

func start(t testing.TB, layers ...props) *fixture {
	t.Helper()
	f := newFixture(t, layers...)
	check(t, f.start())
	return f
}

func (f *fixture) start() error {
	cfg, problems := Configure(f.props, Options{Log: slog.New(slog.NewTextHandler(f, nil)), PrincipalBuilders: f.builders})
	if err := problems.Err(); err != nil {
		return err
	}
	b, err := Start(context.Background(), cfg)
	if err == nil {
		f.Broker = b
		f.t.Cleanup(func() { _ = b.Close() })
	}
	return err
}

// restart stops the broker cleanly and returns a new one on its folder.
func (f *fixture) restart() *fixture {
	f.t.Helper()
	check(f.t, f.Close())
	return start(f.t, f.props)
}

// crash returns a new broker on a copy of the running one's folder, which holds
// just what kill -9 would leave.
func (f *fixture) crash(damage ...func(dir string)) *fixture {
	f.t.Helper()
	dir := filepath.Join(f.t.TempDir(), "crashed")
	check(f.t, os.CopyFS(dir, os.DirFS(f.dir.path)))
	for _, apply := range damage {
		apply(dir)
	}
	return start(f.t, f.props, props{keyLogDirs: dir})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	f.t.Cleanup(cancel)
	return ctx
}

// address returns where the first listener of that name is.
func (f *fixture) address(listener string) string {
	for _, l := range f.Endpoints() {
		if l.Name == listener {
			return l.Address()
		}
	}
	panic("no listener " + listener)
}

func (f *fixture) client(address string, opts ...kgo.Opt) *kgo.Client {
	f.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(address), kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.FetchMaxWait(100 * time.Millisecond),
	}, opts...)...)
	check(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

// own returns an in-process client.
func (f *fixture) own(opts ...kgo.Opt) *kgo.Client {
	dial := kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return f.Dial() })
	return f.client("", append([]kgo.Opt{kgo.SeedBrokers(inProcessHost), dial}, opts...)...)
}

func (f *fixture) admin() *kadm.Client { return kadm.NewClient(f.own()) }

func (f *fixture) send(client *kgo.Client, topic, value string) error {
	return client.ProduceSync(f.context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr()
}

// produce writes each value as a batch of its own.
func (f *fixture) produce(topic string, values ...string) {
	f.t.Helper()
	client := f.own()
	for _, value := range values {
		check(f.t, f.send(client, topic, value))
	}
}

// poll reads n records as "offset:value".
func (f *fixture) poll(client *kgo.Client, n int) (got []string) {
	f.t.Helper()
	for ctx := f.context(); len(got) < n; {
		fetches := client.PollRecords(ctx, n-len(got))
		check(f.t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { got = append(got, fmt.Sprintf("%d:%.20s", r.Offset, r.Value)) })
	}
	return got
}

func (f *fixture) wantRecords(topic string, want ...string) {
	f.t.Helper()
	if got := f.poll(f.own(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())), len(want)); !slices.Equal(got, want) {
		f.t.Errorf("%s holds %q, want %q", topic, got, want)
	}
}

func (f *fixture) bounds(topic string) commitlog.Bounds {
	return f.logOf(topicPartition{topic, 0}).Bounds()
}

func (f *fixture) wantOffsets(topic string, first, end int64) {
	f.t.Helper()
	if got := f.bounds(topic); got.Start != first || got.End != end {
		f.t.Errorf("%s is %+v, want offsets %d to %d", topic, got, first, end)
	}
}

func (f *fixture) eventually(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("timed out waiting for %s; the log:\n%s", what, f.logText())
		}
	}
}

// wantLog waits for a line with all of the parts.
func (f *fixture) wantLog(parts ...string) {
	f.t.Helper()
	f.eventually(fmt.Sprintf("a line with %q", parts), func() bool {
		for line := range strings.Lines(f.logText()) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				return true
			}
		}
		return false
	})
}

// raw is a connection for requests that no client library would send.
type raw struct {
	pipe
	t testing.TB
}

func (f *fixture) raw(listener string) *raw {
	f.t.Helper()
	conn, err := net.Dial("tcp", f.address(listener))
	check(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	check(f.t, conn.SetDeadline(time.Now().Add(patience)))
	return &raw{pipe{conn}, f.t}
}

func ask[R kmsg.Response](c *raw, req kmsg.Request) R {
	c.t.Helper()
	response, err := c.call(req)
	check(c.t, err)
	return response.(R)
}

func encode(req kmsg.Request) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1) }

// wantClosed sends bytes and expects the broker to hang up without an answer.
func (c *raw) wantClosed(data []byte) {
	c.t.Helper()
	_, _ = c.Write(data) // the broker may hang up halfway
	if answer, err := io.ReadAll(c); len(answer) > 0 || os.IsTimeout(err) {
		c.t.Errorf("got %q, %v; want the connection closed", answer, err)
	}
}

func needIPv6(t *testing.T) {
	l, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skipf("this machine has no IPv6 loopback: %v", err)
	}
	_ = l.Close()
}
