//go:build servers

package s3

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/s3"
	"github.com/sinkworker/sinkworker/connectors/sinktest"
	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/objectstore"
)

func class(t *testing.T, name string) *connect.Class[connect.Sink] {
	t.Helper()
	var r connect.Registry
	s3.Register(&r)
	class, err := r.Sinks.Find(name)
	harness.Check(t, err)
	return class
}

func destination(t *testing.T) sinktest.Destination {
	t.Parallel()
	store := sharedStore(t)
	bucket, gateway := store.NewBucket(t), store.NewGateway(t)
	return sinktest.Destination{
		Class: class(t, "s3"), Props: harness.Merge(bucket.Props(), through(gateway), harness.Props{"flush.size": "40", "behavior.on.null.values": "ignore"}),
		Read:  func() []sinktest.Row { return readLines[sinktest.Row](t, bucket, "topics/") },
		Order: sinktest.Appended,
		Break: func() { gateway.Intercept(deny) },
		Mend:  func() { gateway.Intercept(nil) },
		Spoil: func(r *connect.Record) { r.Topic = "../outside" },
		Drop:  func(r *connect.Record) { r.Value = connect.Data{} },

		BreakTopic:  func(topic string) { gateway.Intercept(denyUnder("topics/" + topic + "/")) },
		MendTopic:   func(string) { gateway.Intercept(nil) },
		FullCursors: true,
	}
}

func TestContractAtLeastOnce(t *testing.T) {
	t.Parallel()
	sinktest.Run(t, destination)
}

func TestContractExactlyOnce(t *testing.T) {
	t.Parallel()
	sinktest.RunExactlyOnce(t, destination)
}

func TestMissingBucketIsTheConfigsError(t *testing.T) {
	t.Parallel()
	props := harness.Merge(sharedStore(t).NewBucket(t).Props(), harness.Props{"s3.bucket.name": "no-such-bucket"})
	sink, problems := class(t, "s3").Build(props)
	harness.Check(t, problems.Err())
	_, err := sink.Open(t.Context(), connect.Task{Connector: "c"})
	if problem, _ := errors.AsType[connect.Problem](err); problem.Key != "s3.bucket.name" {
		t.Errorf("got %v, want an error about s3.bucket.name", err)
	}
}

func TestStoreWithoutConditionalWrites(t *testing.T) {
	t.Parallel()
	for flaw, handle := range map[string]func(*objectstore.Call){
		"ignores If-None-Match": func(c *objectstore.Call) { c.ForwardWithout("If-None-Match") },
		"ignores If-Match":      func(c *objectstore.Call) { c.ForwardWithout("If-Match") },
		"refuses an If-Match that is true": func(c *objectstore.Call) {
			if c.Header.Get("If-Match") != "" {
				c.Fail(http.StatusPreconditionFailed, "PreconditionFailed")
			}
		},
		"does not implement them": func(c *objectstore.Call) {
			if c.Header.Get("If-None-Match")+c.Header.Get("If-Match") != "" {
				c.Fail(http.StatusNotImplemented, "NotImplemented")
			}
		},
	} {
		t.Run(flaw, func(t *testing.T) {
			s := newScene(t)
			topic, gateway := s.NewTopic("flawed", 1), s.store.NewGateway(t)
			gateway.Intercept(handle)
			s.ProduceNumbered(topic, 0, 10)
			refused := s.connector(topic, through(gateway), exactlyOnce, harness.Props{"topics.dir": "refused"})
			allowed := s.connector(topic, through(gateway))
			worker := s.StartWorker(quick, refused, allowed)

			if line := worker.WaitLog(refused["name"], "enforces conditional writes"); !strings.Contains(line, flaw) {
				t.Errorf("the refusal does not say that the store %s: %s", flaw, line)
			}
			s.WaitCommitted(groupOf(allowed), topic)
			harness.Check(t, s.audit("topics/", 10).ExactlyOnce())
			if keys, offsets := s.bucket.Keys("refused/"), s.Committed(groupOf(refused), topic); keys != nil || offsets[0] > 0 {
				t.Errorf("the refused connector wrote %v and committed %v", keys, offsets)
			}
		})
	}
}

func TestQuirksOfStores(t *testing.T) {
	t.Parallel()
	var uploads atomic.Int64
	for name, handle := range map[string]func(*objectstore.Call){
		"Google rewrites Accept-Encoding": func(c *objectstore.Call) { c.Header.Set("Accept-Encoding", "identity,gzip(gfe)") },
		"Ceph wants no quotes": func(c *objectstore.Call) {
			if strings.Contains(c.Header.Get("If-Match"), `"`) {
				c.Fail(http.StatusPreconditionFailed, "PreconditionFailed")
			}
		},
		"Amazon finds the first uploads spent": func(c *objectstore.Call) {
			if c.Op == "CreateMultipartUpload" {
				uploads.Add(1)
			}
			if c.Op == "CompleteMultipartUpload" && uploads.Load() <= 2 {
				c.Fail(http.StatusConflict, "ConditionalRequestConflict")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			topic, gateway := s.NewTopic("quirk", 1), s.store.NewGateway(t)
			gateway.Intercept(handle)
			s.ProduceNumbered(topic, 0, 10)
			connector := s.connector(topic, through(gateway), exactlyOnce, byCount(10))
			worker := s.StartWorker(quick, connector)
			s.WaitCommitted(groupOf(connector), topic)
			worker.Stop()
			harness.Check(t, errors.Join(s.audit("topics/", 10).ExactlyOnce(), s.leftUploads(gateway)))
		})
	}
}

func TestReportedTombstoneIsADeadLetter(t *testing.T) {
	s := newScene(t)
	topic, dead := s.NewTopic("tombstones", 1), s.NewTopic("dead", 1)
	s.Produce(&kgo.Record{Topic: topic, Key: []byte("gone")})
	s.StartWorker(quick, s.connector(topic, harness.Props{
		"connector.class": confluentClass, "format.class": "json", "flush.size": "1",
		"behavior.on.null.values": "ignore", "report.null.values.to.dlq": "true",
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": dead,
	}))
	if letter := s.Consume(dead, 1)[0]; string(letter.Key) != "gone" {
		t.Errorf("the dead letter has the key %q", letter.Key)
	}
}
