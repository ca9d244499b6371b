//go:build servers

package s3

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/objectstore"
)

// trial is a connector whose calls to the store meet faults by their number.
// With one partition and one object at a time, it makes them one after another.
type trial struct {
	connector harness.Props
	gateway   *objectstore.Gateway

	mu     sync.Mutex
	ops    []string
	faults map[int]func(*objectstore.Call) // those yet to fire
}

const trialRecords = 5

func (s *scene) newTrial(topic string, guarantee harness.Props, faults map[int]func(*objectstore.Call)) *trial {
	tr := &trial{gateway: s.store.NewGateway(s.t), faults: faults}
	tr.connector = s.connector(topic, through(tr.gateway), guarantee, harness.Props{
		"topics.dir": harness.Unique("trial"), "flush.size": fmt.Sprint(trialRecords), "rotate.interval.ms": "3600000",
	})
	tr.gateway.Intercept(func(c *objectstore.Call) {
		if fault := tr.faultFor(c.Op); fault != nil {
			fault(c)
		}
	})
	return tr
}

func (tr *trial) faultFor(op string) func(*objectstore.Call) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	number, first := len(tr.ops), !slices.Contains(tr.ops, op)
	tr.ops = append(tr.ops, op)
	if fault := tr.faults[number]; fault != nil {
		delete(tr.faults, number)
		return fault
	}
	// Every trial abandons an upload, so that the calls of cleaning up are tried too.
	if first && (op == "UploadPart" || op == "AbortMultipartUpload") {
		return deny
	}
	return nil
}

func (tr *trial) state() (ops []string, unfired int) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.ops), len(tr.faults)
}

func TestEachCallFailsInTurn(t *testing.T) {
	t.Parallel()
	t.Run("exactly once", func(t *testing.T) {
		failEachCall(newScene(t), exactlyOnce, "HeadBucket", "HeadObject", "GetObject", "PutObject", "CreateMultipartUpload",
			"UploadPart", "CompleteMultipartUpload", "ListMultipartUploads", "AbortMultipartUpload")
	})
	// A replay closes objects at the same counts, so this repeats nothing either.
	t.Run("at least once", func(t *testing.T) { failEachCall(newScene(t), nil, "HeadBucket", "HeadObject", "PutObject") })
}

func failEachCall(s *scene, guarantee harness.Props, wantOps ...string) {
	t, topic := s.t, s.NewTopic("faults", 1)
	s.ProduceNumbered(topic, 0, trialRecords)
	reference := s.newTrial(topic, guarantee, nil)
	worker := s.StartWorker(quick, reference.connector)
	s.WaitCommitted(groupOf(reference.connector), topic)
	ops, _ := reference.state()
	worker.Stop()
	for _, op := range wantOps {
		if !slices.Contains(ops, op) {
			t.Fatalf("there is no %s among the calls %v", op, ops)
		}
	}

	type faults = map[int]func(*objectstore.Call)
	trials := make(map[string]*trial)
	var connectors []harness.Props
	for n, op := range ops {
		for name, faults := range map[string]faults{
			"is denied":                   {n: deny},
			"is throttled":                {n: throttle},
			"loses its reply":             {n: loseReply},
			"loses its reply, and denied": {n: loseReply, n + 1: deny},
		} {
			tr := s.newTrial(topic, guarantee, faults)
			trials[fmt.Sprintf("call %d, %s, %s", n, op, name)], connectors = tr, append(connectors, tr.connector)
		}
	}
	worker = s.StartWorker(quick, connectors...)
	awaitAll := func() {
		for _, connector := range connectors {
			s.WaitCommitted(groupOf(connector), topic)
		}
	}
	awaitAll()
	s.ProduceNumbered(topic, trialRecords, 2*trialRecords)
	awaitAll()
	worker.Stop()

	for name, tr := range trials {
		ops, unfired := tr.state()
		if unfired > 0 {
			t.Errorf("%s: the fault never fired in %v", name, ops)
		}
		for _, err := range []error{s.audit(tr.connector["topics.dir"]+"/", 2*trialRecords).ExactlyOnce(), s.leftUploads(tr.gateway)} {
			if err != nil {
				t.Errorf("%s: %v, after %v", name, err, ops)
			}
		}
	}
}

func TestOutagesCommitNothingAndBlameNoRecord(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct {
		handle  func(*objectstore.Call)
		logged  string
		timeout string
	}{
		"down":       {(*objectstore.Call).Drop, "EOF", ""},
		"slow":       {(*objectstore.Call).Hang, "s3.request.timeout.ms", "3000"},
		"throttling": {throttle, "503", ""},
		"denying":    {deny, "AccessDenied", ""},
		"broken":     {func(c *objectstore.Call) { c.Fail(http.StatusInternalServerError, "InternalError") }, "500", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			topic, dead, gateway := s.NewTopic("outage", 1), s.NewTopic("dead", 1), s.store.NewGateway(t)
			connector := s.connector(topic, through(gateway), harness.Props{
				"flush.size": "10", "rotate.interval.ms": "3600000", "s3.request.timeout.ms": outage.timeout,
				"errors.tolerance": "all", "errors.deadletterqueue.topic.name": dead,
			})
			s.ProduceNumbered(topic, 0, 10)
			worker := s.StartWorker(quick, connector)
			s.WaitCommitted(groupOf(connector), topic)

			gateway.Intercept(outage.handle)
			s.ProduceNumbered(topic, 10, 20)
			worker.WaitLog("s3://"+s.bucket.Name, outage.logged)
			if committed := s.Committed(groupOf(connector), topic)[0]; committed != 10 {
				t.Errorf("committed %d during the outage, want 10", committed)
			}
			gateway.Intercept(nil)
			s.WaitCommitted(groupOf(connector), topic)
			harness.Check(t, s.audit("topics/", 20).ExactlyOnce())

			ends, err := s.Admin.ListEndOffsets(s.Context(), dead)
			harness.Check(t, err)
			if end, ok := ends.Lookup(dead, 0); !ok || end.Offset != 0 {
				t.Errorf("the dead-letter topic ends at %+v, want 0", end)
			}
		})
	}
}
