//go:build servers

package rest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/net/testcert"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// command runs a command line against a worker, and wants an exit code and parts of its output.
func command(t *testing.T, w *harness.Worker, code int, line string, parts ...string) (stdout string) {
	t.Helper()
	p := harness.StartProcess(t, "command", harness.Binary(t), append(strings.Fields(line), "--url", w.URL)...)
	if got := p.Wait(); got != code {
		t.Fatalf("%s: exit code %d, want %d:\n%s", line, got, code, p.Log())
	}
	for _, part := range parts {
		if !strings.Contains(p.Log(), part) {
			t.Errorf("%s: want %q in:\n%s", line, part, p.Log())
		}
	}
	return p.Stdout()
}

func linesOf(sink props) string {
	text, _ := os.ReadFile(sink["file"]) // it may not be there yet
	return strings.Join(strings.Fields(string(text)), " ")
}

func waitLines(t *testing.T, sink props, want string) {
	t.Helper()
	harness.Retry(t, "the file to hold "+want, func() error {
		if got := linesOf(sink); got != want {
			return fmt.Errorf("it holds %s", got)
		}
		return nil
	})
}

func TestFindPeekAtAndSkipABadRecord(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic, dead := kafka.NewTopic("orders", 1), kafka.NewTopic("dead", 1)
	kafka.ProduceValues(topic, "1", "bad\x1b[2J", "2", "\xff", "3", "4")
	sink := fileSink(t, "", props{"topics.pattern": topic + ".*", "topics.exclude.pattern": ".*-old", "errors.deadletterqueue.topic.name": dead})
	delete(sink, "topics")
	w := kafka.StartWorker(props{"offset.flush.interval.ms": "100"}, sink, fileSink(t, dead+"-none", props{"name": "a-healthy-one"}))
	name := sink["name"]
	record := func(offset int) string {
		return fmt.Sprintf("%s --topic %s --partition 0 --offset %d", name, topic, offset)
	}
	waitStatus(t, w, sink, "the failure", func(s status) bool { return len(s.Tasks) == 1 && s.Tasks[0].State == "FAILED" })

	if table := strings.Split(command(t, w, 1, "status"), "\n"); !strings.HasPrefix(table[1], name) || !strings.HasPrefix(table[2], "a-healthy-one") {
		t.Errorf("the unhealthy one is not first: %q", table)
	}
	command(t, w, 0, "status a-healthy-one", "RUNNING and healthy")
	command(t, w, 1, "status "+name, "FAILED", "SECONDS", "sinkworker peek "+name)
	command(t, w, 1, "status "+name+" --topic "+topic, "is not being read", "stuck at offset 1")
	command(t, w, 1, "status "+name+" --topic "+topic+"-old", "topics.exclude.pattern excludes it")
	command(t, w, 1, "status "+name+" --topic "+topic+"-new", "does not exist")
	command(t, w, 1, "status "+name+" --topic "+dead, "does not match")
	command(t, w, 1, "status nobody", "not found", "'sinkworker status' lists")
	var lags []struct {
		Topic            string
		Records, Seconds float64
	}
	harness.Check(t, json.Unmarshal([]byte(call(t, w, http.StatusOK, http.MethodGet, pathOf(sink)+"/lag", nil)), &lags))
	if len(lags) != 1 || lags[0].Topic != topic || lags[0].Records != 5 || lags[0].Seconds <= 0 {
		t.Errorf("lag: %+v", lags)
	}

	command(t, w, 0, "peek "+name, `bad\x1b[2J`, "VALUE_CONVERTER", "sinkworker skip "+record(1))
	command(t, w, 0, "peek --json "+record(3), `"value_base64": "/w=="`)
	command(t, w, 0, "peek "+record(2), `"payload":2`)
	command(t, w, 1, "peek "+name+" --partition 0 --offset 0 --topic "+dead, "reads no topic")
	command(t, w, 1, "skip "+record(0), "already")
	command(t, w, 1, "skip "+record(2), "stuck at offset 1")
	command(t, w, 1, "skip "+record(6), "ends at 6")
	command(t, w, 0, "skip "+record(1), "Skipped offset 1")
	w.WaitLog("/skip?offset=1", "principal=")
	command(t, w, 1, "skip "+record(1), "already")

	// A stopped connector's skips wait for it, through a kill.
	waitLines(t, sink, "1 2")
	call(t, w, http.StatusNoContent, http.MethodPut, pathOf(sink)+"/stop", nil)
	command(t, w, 0, "skip "+record(3), "once the connector is resumed")
	command(t, w, 0, "skip "+record(4))
	w.Kill()
	w.Start()
	call(t, w, http.StatusAccepted, http.MethodPut, pathOf(sink)+"/resume", nil)
	waitLines(t, sink, "1 2 4")
	if letters := kafka.Consume(dead, 3); string(letters[len(letters)-1].Value) == "4" || string(letters[0].Value) != "bad\x1b[2J" {
		t.Errorf("dead letters: %q, %q", letters[0].Value, letters[len(letters)-1].Value)
	}
	w.WaitFor("the skips to be forgotten", func() error {
		if answer := call(t, w, http.StatusOK, http.MethodGet, pathOf(sink)+"/status", nil); strings.Contains(answer, "pending_skips") {
			return fmt.Errorf("%s", answer)
		}
		return nil
	})
	command(t, w, 0, "status "+name+" --topic "+topic, "is being read")
}

func TestSkipARecordThatLooksLikeAnOutage(t *testing.T) {
	t.Parallel()
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "poison") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(endpoint.Close)
	kafka := harness.SharedKafka(t)
	topic := kafka.NewTopic("orders", 1)
	kafka.ProduceValues(topic, `{"is":"poison"}`, `{"is":"fine"}`)
	sink := props{"name": harness.Unique("hook"), "connector.class": "http", "topics": topic, "http.api.url": endpoint.URL}
	w := kafka.StartWorker(props{"offset.flush.interval.ms": "100"}, sink)
	w.WaitAnswer(pathOf(sink)+"/status", `"interrupted":true`)

	skip := fmt.Sprintf("skip %s --topic %s --partition 0 --offset 0", sink["name"], topic)
	command(t, w, 0, "peek "+sink["name"], "poison", "HTTP 500", skip)
	command(t, w, 0, skip, "Skipped")
	kafka.WaitCommitted("connect-"+sink["name"], topic)
}

func TestSkipAndRewindOutliveTheOwnerInACluster(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic := kafka.NewTopic("orders", 1)
	kafka.ProduceValues(topic, "1", "{", "2")
	workers := startCluster(t, kafka, 2)
	sink := fileSink(t, topic, props{"errors.scope": "partition", "delivery.guarantee": "exactly-once"})
	call(t, workers[0], http.StatusCreated, http.MethodPut, pathOf(sink)+"/config", sink)
	held := waitStatus(t, workers[0], sink, "the hold", func(s status) bool { return s.HeldCount == 1 })
	owner, other := workers[0], workers[1]
	if held.Tasks[0].WorkerID != idOf(owner) {
		owner, other = other, owner
	}
	waitStatus(t, other, sink, "the hold", func(s status) bool { return s.HeldCount == 1 })
	skip := fmt.Sprintf("skip %s --topic %s --partition 0 --offset 1", sink["name"], topic)
	command(t, other, 0, "peek "+sink["name"], skip)
	owner.Kill()
	command(t, other, 0, skip, "Skipped")
	waitLines(t, sink, "1 2")
	owner.Start()
	waitStatus(t, other, sink, "the task to move back", func(s status) bool { return s.Tasks[0].WorkerID == idOf(owner) && s.Tasks[0].Partitions == 1 })
	kafka.WaitCommitted("connect-"+sink["name"], topic)

	rewind := "rewind " + sink["name"] + " --to earliest"
	command(t, other, 0, rewind+" --dry-run", "3 records again")
	command(t, other, 1, rewind, "3 records again", "--force")
	command(t, other, 1, rewind+" --topics none", "matches none")
	call(t, other, http.StatusAccepted, http.MethodPut, pathOf(sink)+"/pause", nil)
	waitStatus(t, other, sink, "the pause", inState("PAUSED"))

	owner.Freeze()
	rewinding := harness.StartProcess(t, "rewind", harness.Binary(t), append(strings.Fields(rewind), "--force", "--url", other.URL)...)
	other.WaitAnswer(pathOf(sink)+"/status", `"rewinding":true`)
	owner.Kill()
	if code := rewinding.Wait(); code != 0 {
		t.Fatalf("exit code %d:\n%s", code, rewinding.Log())
	}
	other.WaitAnswer(pathOf(sink)+"/offsets", `"kafka_offset":0`)
	waitStatus(t, other, sink, "the pause to last", inState("PAUSED"))
	call(t, other, http.StatusAccepted, http.MethodPut, pathOf(sink)+"/resume", nil)
	waitStatus(t, other, sink, "the hold again", func(s status) bool { return s.HeldCount == 1 })
	command(t, other, 0, skip)
	waitLines(t, sink, "1 2 1 2")
}

func TestRewindOfUpsertsNeedsNoForceButALogin(t *testing.T) {
	t.Parallel()
	kafka, ca := harness.SharedKafka(t), testcert.NewCA(t)
	topic := kafka.NewTopic("orders", 1)
	kafka.Produce(
		&kgo.Record{Topic: topic, Value: []byte(`{"id":1}`), Timestamp: time.Now().Add(-2 * time.Hour)},
		&kgo.Record{Topic: topic, Value: []byte(`{"id":2}`)},
	)
	sink := func(mode string) props {
		return props{
			"name": harness.Unique(mode), "connector.class": "sql", "topics": topic, "connection.url": "sqlite://" + filepath.Join(t.TempDir(), "db"),
			"insert.mode": mode, "pk.mode": "record_value", "pk.fields": "id",
		}
	}
	upserts, inserts := sink("upsert"), sink("insert")
	w := kafka.StartWorker(harness.Merge(ca.Localhost().Props("listeners.https.", testcert.PEM), props{
		"listeners": "HTTPS://" + harness.FreeAddress(t), "rest.basic.auth.file": harness.WriteFile(t, "users", "ops=p:ss"), "offset.flush.interval.ms": "100",
	}), upserts, inserts)
	kafka.WaitCommitted("connect-"+upserts["name"], topic)
	kafka.WaitCommitted("connect-"+inserts["name"], topic)

	trust := " --cacert " + harness.WriteFile(t, "ca.pem", ca.PEM())
	login := trust + " --user ops:p:ss"
	command(t, w, 1, "status", "--cacert")
	command(t, w, 1, "peek "+upserts["name"]+trust, "--user")
	command(t, w, 1, "rewind --to 1h "+inserts["name"]+login, "--force")
	command(t, w, 0, "rewind --to 1h --json "+upserts["name"]+login, `"records": 1,`, `"done": true`)
	w.WaitLog("/rewind?dry_run=false", "principal=User:ops")
	w.WaitLog("msg=rewound", "records=1")
	kafka.WaitCommitted("connect-"+upserts["name"], topic)

	complete := harness.StartProcess(t, "completion", harness.Binary(t), append(strings.Fields("__complete skip --url "+w.URL+login), "ups")...)
	if names := complete.Output(); !strings.HasPrefix(names, upserts["name"]+"\n:") {
		t.Errorf("completion: %q", names)
	}
}

func TestRunUntilDeliversItsWindowAndExits(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic := kafka.NewTopic("orders", 1)
	for hours := 5; hours > 0; hours-- {
		kafka.Produce(&kgo.Record{Topic: topic, Value: fmt.Append(nil, hours), Timestamp: time.Now().Add(-time.Duration(hours) * time.Hour)})
	}
	run := func(sink props, code int, flags, want string) {
		t.Helper()
		w := harness.NewWorker(t, props{"bootstrap.servers": kafka.Bootstrap}, sink)
		w.Args = append(w.Args, strings.Fields(flags)...)
		w.Start()
		if got := w.Wait(); got != code || linesOf(sink) != want {
			t.Fatalf("%s: exit code %d with %q, want %d with %q", flags, got, linesOf(sink), code, want)
		}
	}
	sink := fileSink(t, topic, nil)
	run(sink, 0, "--from 270m --until 150m", "4 3")
	run(sink, 0, "--from 7d --until end", "4 3 2 1")
	run(fileSink(t, topic, nil), 0, "--from 1m --until end", "")

	started := time.Now()
	run(fileSink(t, topic, props{"rate.limit.records": "2"}), 0, "--until end", "5 4 3 2 1")
	if took := time.Since(started); took < 2*time.Second {
		t.Errorf("5 records at 2 a second took only %v", took)
	}
	kafka.ProduceValues(topic, "0", "{")
	run(sink, 1, "--until end", "4 3 2 1 0")
}
