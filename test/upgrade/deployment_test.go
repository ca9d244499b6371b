//go:build servers

package upgrade

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const partitions = 4

// shape is how a deployment is laid out.
type shape struct {
	cluster  bool // two workers, else a standalone one
	embedded bool // the first worker's embedded broker, else Apache Kafka
}

// deployment is workers that deliver one stream of records through every pipeline.
type deployment struct {
	shape
	t         *testing.T
	workers   []*harness.Worker
	kafka     *harness.Kafka
	topic     string
	stream    *harness.Stream
	pipelines []pipeline
	paused    pipeline
}

// deploy starts a release, and waits until records flow. Half of the connectors come from files, and the rest over REST.
func deploy(t *testing.T, old release, s shape) *deployment {
	d := &deployment{shape: s, t: t, topic: harness.Unique("orders")}
	d.pipelines = everyPipeline(t, d.topic)
	d.paused = toFile(t).reading(d.topic, "paused", exactlyOnce)
	var fromFiles, overREST []harness.Props
	for i, p := range d.pipelines {
		if i%2 == 0 {
			fromFiles = append(fromFiles, p.props)
		} else {
			overREST = append(overREST, p.props)
		}
	}

	config := d.workerConfig(old)
	if s.embedded {
		d.kafka = d.addWorker(old, config, fromFiles).Broker()
	} else {
		d.kafka = harness.SharedKafka(t)
	}
	d.kafka.CreateTopics(partitions, d.topic)
	config["bootstrap.servers"] = d.kafka.Bootstrap
	for len(d.workers) == 0 || s.cluster && len(d.workers) < 2 {
		d.addWorker(old, config, fromFiles)
	}
	for _, props := range append(overREST, d.paused.props) {
		d.put("/connectors/"+props["name"]+"/config", props)
	}

	d.stream = d.kafka.StartStream(25, d.topic)
	d.awaitFlow(append(d.pipelines, d.paused))
	d.put(d.paused.path()+"/pause", nil)
	d.awaitPaused()
	return d
}

func (d *deployment) workerConfig(old release) harness.Props {
	// A session outlasts any wait, so a killed worker's successor must find it in state.dir and end it.
	config := harness.Props{
		"plugin.path": old.Plugins, "offset.flush.interval.ms": "1000", "topics.discovery.interval.ms": "1000",
		"consumer.session.timeout.ms": "300000", "consumer.heartbeat.interval.ms": "500",
	}
	if !d.cluster {
		return config
	}
	group := harness.Unique("cluster")
	return harness.Merge(config, harness.Props{
		"group.id": group, "config.storage.topic": group + "-configs", "session.timeout.ms": "300000", "heartbeat.interval.ms": "500",
	})
}

func (d *deployment) addWorker(old release, config harness.Props, connectors []harness.Props) *harness.Worker {
	w := harness.NewWorker(d.t, config, connectors...)
	w.Path = old.Program
	d.start(w)
	d.workers = append(d.workers, w)
	return w
}

func (d *deployment) start(w *harness.Worker) {
	d.t.Helper()
	w.Start()
	d.awaitHealth(w)
}

func (d *deployment) awaitHealth(w *harness.Worker) {
	d.t.Helper()
	w.WaitFor("the worker to be healthy", func() error { return request(w, http.MethodGet, "/health", nil, nil) })
}

func (d *deployment) stop(w *harness.Worker) {
	d.t.Helper()
	if code := w.Stop(); code != 0 {
		d.t.Fatalf("%s exited with %d", w.Path, code)
	}
}

func (d *deployment) kill(w *harness.Worker) { w.Kill() }

// restartAll ends every worker, and then starts each as another program.
func (d *deployment) restartAll(end func(*deployment, *harness.Worker), program string, env ...string) {
	d.t.Helper()
	if d.embedded {
		d.stream.Pause() // that broker may store a batch twice if it is sent again after a crash
	}
	for _, w := range slices.Backward(d.workers) { // the broker's goes last
		end(d, w)
	}
	for _, w := range d.workers {
		w.Path, w.Env = program, env
		w.Start()
	}
	for _, w := range d.workers { // after a kill, none can join until each has ended its old session
		d.awaitHealth(w)
	}
}

// outrunCommits takes the exactly-once destinations past their groups' offsets, so that after a kill only the cursors
// can prevent a repeat.
func (d *deployment) outrunCommits() {
	d.t.Helper()
	d.restartAll((*deployment).stop, d.workers[0].Path, "CONNECT_OFFSET_FLUSH_INTERVAL_MS=3600000")
	d.awaitFlow(slices.DeleteFunc(slices.Clone(d.pipelines), func(p pipeline) bool { return !p.isExactlyOnce() }))
}

// awaitFlow waits until the running workers share the partitions, and have delivered records that came after that.
// Meanwhile the stream waits too, so that a slow machine does not fall ever further behind.
func (d *deployment) awaitFlow(pipelines []pipeline) {
	d.t.Helper()
	d.stream.Pause()
	for _, p := range pipelines {
		d.awaitStatus(p, "to be spread over the workers", d.isSpread)
	}
	d.flow()
	d.stream.Pause()
	end := d.stream.Count()
	for _, p := range pipelines {
		d.witness().WaitFor(p.name()+" to deliver", func() error {
			records, err := p.read()
			if err = errors.Join(err, harness.Audit(records, 0, end).Complete()); err != nil {
				time.Sleep(200 * time.Millisecond) // reading a bucket is dear
			}
			return err
		})
	}
	d.flow() // what comes next meets open objects and uncommitted records
}

// flow lets the stream run, and returns once each partition has new records.
func (d *deployment) flow() {
	d.t.Helper()
	d.stream.SetTopics(d.topic)
	end := d.stream.Count() + 2*partitions
	harness.Eventually(d.t, "the stream to flow", func() bool { return d.stream.Count() >= end })
}

func (d *deployment) awaitPaused() {
	d.t.Helper()
	d.awaitStatus(d.paused, "to be paused", func(s status) bool {
		return s.Connector.State == "PAUSED" && !slices.ContainsFunc(s.Tasks, func(t task) bool { return t.State != "PAUSED" })
	})
}

// audit resumes the paused connector, ends the stream and the workers, and accounts for every record.
func (d *deployment) audit(killed bool) {
	d.t.Helper()
	d.awaitPaused()
	d.put(d.paused.path()+"/resume", nil)
	pipelines := append(d.pipelines, d.paused)
	d.awaitFlow(pipelines)
	total := d.stream.Stop()
	for _, p := range pipelines {
		d.kafka.WaitCommitted("connect-"+p.name(), d.topic)
	}
	for _, w := range slices.Backward(d.workers) {
		d.stop(w)
	}

	for _, p := range pipelines {
		records, err := p.read()
		harness.Check(d.t, err)
		report := harness.Audit(records, 0, total)
		check := report.ExactlyOnce
		if killed && !p.isExactlyOnce() {
			check = report.AtLeastOnce
		}
		if err := check(); err != nil {
			d.t.Errorf("%s, of %d records: %v", p.name(), total, err)
		}
	}
}

type status struct {
	Connector struct{ State string }
	Tasks     []task
}

type task struct {
	State, Trace string
	WorkerID     string `json:"worker_id"`
	Partitions   int
}

// isSpread holds when both tasks have their share of the partitions, and each running worker has a task.
func (d *deployment) isSpread(s status) bool {
	hosts := map[string]bool{}
	for _, task := range s.Tasks {
		if task.State != "RUNNING" || task.Partitions != partitions/2 {
			return false
		}
		hosts[task.WorkerID] = true
	}
	for _, w := range d.workers {
		if hosts[strings.TrimPrefix(w.URL, "http://")] != w.Running() {
			return false
		}
	}
	return len(s.Tasks) == 2
}

// awaitStatus asks every running worker, since each release must understand what the other reports.
func (d *deployment) awaitStatus(p pipeline, what string, holds func(status) bool) {
	d.t.Helper()
	for _, w := range d.workers {
		if !w.Running() {
			continue
		}
		w.WaitFor(p.name()+" "+what, func() error {
			var s status
			if err := request(w, http.MethodGet, p.path()+"/status", nil, &s); err != nil {
				return err
			}
			for _, task := range s.Tasks {
				if task.State == "FAILED" {
					d.t.Fatalf("a task of %s has failed: %s", p.name(), task.Trace)
				}
			}
			if !holds(s) {
				return fmt.Errorf("%s sees %+v", w.URL, s)
			}
			return nil
		})
	}
}

// witness returns a worker that is running.
func (d *deployment) witness() *harness.Worker {
	d.t.Helper()
	i := slices.IndexFunc(d.workers, (*harness.Worker).Running)
	if i < 0 {
		d.t.Fatal("every worker has ended")
	}
	return d.workers[i]
}

func (d *deployment) put(path string, body any) {
	d.t.Helper()
	harness.Check(d.t, request(d.witness(), http.MethodPut, path, body, nil))
}

// request calls a worker's API, and decodes the answer into result unless that is nil.
func request(w *harness.Worker, method, path string, body, result any) error {
	code, answer := w.REST(method, path, body)
	if code >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %d %s", method, path, code, answer)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal([]byte(answer), result)
}
