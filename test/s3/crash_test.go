//go:build servers

package s3

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/objectstore"
)

// step tells the calls of one step of a commit.
type step func(*objectstore.Call) bool

func isOp(op string) step { return func(c *objectstore.Call) bool { return c.Op == op } }

func writesCursorWith(field string) step {
	return func(c *objectstore.Call) bool {
		return c.Op == "PutObject" && strings.HasSuffix(c.Key, ".cursor") && bytes.Contains(c.Body, []byte(`"`+field+`":`))
	}
}

// hold stops the next call of a step, before or after the server has carried it
// out, and waits for that. The call goes on once it is released.
func hold(t *testing.T, g *objectstore.Gateway, at step, carriedOut bool) (release func()) {
	t.Helper()
	var taken, held atomic.Bool
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	g.Intercept(func(c *objectstore.Call) {
		if at(c) && taken.CompareAndSwap(false, true) {
			if carriedOut {
				c.Forward()
			}
			held.Store(true)
			<-released
		}
	})
	harness.Eventually(t, "the worker reaches the step", held.Load)
	return release
}

// spread makes each commit hold several objects, whose bounds a replay can't repeat.
func (s *scene) spread() harness.Props {
	s.Encode = func(n harness.Numbered) []byte { return fmt.Appendf(nil, `{"n":%d,"shard":%d}`, n.N, n.N%3) }
	return harness.Props{"partitioner.class": "field", "partition.field.name": "shard", "rotate.interval.ms": "400"}
}

func awaitObjects(t *testing.T, g *objectstore.Gateway, more int) {
	t.Helper()
	want := count(g, "CompleteMultipartUpload", http.StatusOK) + more
	harness.Eventually(t, "more objects are stored", func() bool { return count(g, "CompleteMultipartUpload", http.StatusOK) >= want })
}

func TestRepeatedKillsLoseAndRepeatNothing(t *testing.T) {
	s := newScene(t)
	topic, gateway := s.NewTopic("kills", 2), s.store.NewGateway(t)
	connector := s.connector(topic, through(gateway), exactlyOnce, s.spread(), harness.Props{"tasks.max": "2"})
	stream := s.StartStream(1000, topic)
	worker := s.StartWorker(quick, connector)
	for range 2 {
		for _, at := range []step{
			writesCursorWith("starting"), isOp("CreateMultipartUpload"), isOp("UploadPart"),
			writesCursorWith("pending"), isOp("CompleteMultipartUpload"), isOp("HeadObject"),
		} {
			release := hold(t, gateway, at, true)
			worker.Kill()
			release()
			gateway.WaitIdle()
			worker.Start()
		}
		awaitObjects(t, gateway, 6)
	}
	total := stream.Stop()
	s.WaitCommitted(groupOf(connector), topic)
	worker.Stop()
	harness.Check(t, s.audit("topics/", total).ExactlyOnce())
	harness.Check(t, s.leftUploads(gateway))
	if count(gateway, "AbortMultipartUpload", http.StatusNoContent) == 0 {
		t.Error("no kill left an upload to clean up")
	}
}

func TestFrozenWorkerIsFenced(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]step{
		"before its uploads": writesCursorWith("starting"),
		"before its commit":  writesCursorWith("pending"),
		"after its commit":   isOp("CompleteMultipartUpload"),
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			topic, first, second := s.NewTopic("frozen", 1), s.store.NewGateway(t), s.store.NewGateway(t)
			connector := s.connector(topic, exactlyOnce, s.spread(), harness.Props{"consumer.override.session.timeout.ms": "6000"})
			stream := s.StartStream(500, topic)
			zombie := s.StartWorker(quick, harness.Merge(connector, through(first)))
			awaitObjects(t, first, 3)
			release := hold(t, first, at, false)
			zombie.Freeze()

			successor := s.StartWorker(quick, harness.Merge(connector, through(second)))
			awaitObjects(t, second, 6)
			refusals := func() int {
				return count(first, "PutObject", http.StatusPreconditionFailed) +
					count(first, "CompleteMultipartUpload", http.StatusNotFound) +
					count(first, "CompleteMultipartUpload", http.StatusPreconditionFailed)
			}
			before := refusals()
			zombie.Thaw()
			release()
			harness.Eventually(t, "the store refuses the thawed worker's call", func() bool { return refusals() > before })

			successor.Stop()
			awaitObjects(t, first, 3)
			total := stream.Stop()
			s.WaitCommitted(groupOf(connector), topic)
			zombie.Stop()
			harness.Check(t, s.audit("topics/", total).ExactlyOnce())
			harness.Check(t, s.leftUploads(first))
			harness.Check(t, s.leftUploads(second))
		})
	}
}

// The same kill without the cursor shows that the audits above can fail.
func TestAtLeastOnceRepeatsAfterAKillAndOverwritesNothing(t *testing.T) {
	s := newScene(t)
	topic, gateway := s.NewTopic("replay", 1), s.store.NewGateway(t)
	connector := s.connector(topic, through(gateway))
	worker := s.StartWorker(quick, connector)
	gateway.Intercept(func(c *objectstore.Call) {
		if c.Op == "PutObject" {
			c.Forward()
			c.Hang()
		}
	})
	s.ProduceNumbered(topic, 0, 10)
	harness.Eventually(t, "an object is stored", func() bool { return len(s.bucket.Keys("topics/")) > 0 })
	worker.Kill()
	gateway.Intercept(nil)
	key := s.bucket.Keys("topics/")[0]
	content := s.bucket.Read(key)

	s.ProduceNumbered(topic, 10, 20)
	worker.Start()
	s.WaitCommitted(groupOf(connector), topic)
	report := s.audit("topics/", 20)
	harness.Check(t, report.AtLeastOnce())
	if len(report.Repeated) == 0 || !bytes.Equal(s.bucket.Read(key), content) {
		t.Errorf("%d records repeat, and %s holds %q, want some, and %q", len(report.Repeated), key, s.bucket.Read(key), content)
	}
}

func TestStoreIsKilledAndComesBack(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, objectstore.Start(t))
	topic, gateway := s.NewTopic("store", 1), s.store.NewGateway(t)
	connector := s.connector(topic, through(gateway), exactlyOnce, s.spread())
	stream := s.StartStream(500, topic)
	worker := s.StartWorker(quick, connector)
	awaitObjects(t, gateway, 3)
	release := hold(t, gateway, writesCursorWith("pending"), true)
	s.store.Kill()
	release()
	worker.WaitLog("s3://"+s.bucket.Name, "EOF")
	s.store.Start()
	s.store.WaitReady()
	awaitObjects(t, gateway, 3)
	total := stream.Stop()
	s.WaitCommitted(groupOf(connector), topic)
	harness.Check(t, s.audit("topics/", total).ExactlyOnce())
}
