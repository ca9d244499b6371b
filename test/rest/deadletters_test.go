//go:build servers

package rest_test

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	_ "modernc.org/sqlite"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func keepingLetters(dead string) props {
	return props{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": dead, "errors.deadletterqueue.context.headers.enable": "true"}
}

var asText = props{"value.converter": "org.apache.kafka.connect.storage.StringConverter"}

func TestDeadLettersAreReplayedBesideExactlyOnceTasks(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic, dead := kafka.NewTopic("orders", 1), kafka.NewTopic("dead", 2)
	kafka.ProduceValues(topic, "1", "x", "2", "x")
	sink := fileSink(t, topic, harness.Merge(keepingLetters(dead), props{"delivery.guarantee": "exactly-once"}))
	bare, none := fileSink(t, topic, props{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": dead}), fileSink(t, topic, nil)
	w := kafka.StartWorker(nil, bare, none)
	call(t, w, http.StatusCreated, http.MethodPut, pathOf(sink)+"/config", sink)
	kafka.Consume(dead, 4)
	waitLines(t, sink, "1 2")

	letters := "dead-letters " + sink["name"]
	command(t, w, 0, letters, "2 dead-letter records waiting", "VALUE_CONVERTER", "2 more without the context headers")
	command(t, w, 1, "dead-letters --replay "+bare["name"], "errors.deadletterqueue.context.headers.enable=true")
	command(t, w, 1, "dead-letters "+none["name"], "errors.deadletterqueue.topic.name")
	command(t, w, 1, "dead-letters --replay nobody", "not found")
	command(t, w, 0, letters+" --replay", "2 failed again")
	call(t, w, http.StatusOK, http.MethodPatch, pathOf(sink)+"/config", asText)
	command(t, w, 0, letters+" --replay --json", `"delivered": 2`)
	command(t, w, 0, letters+" --replay", "Of 0 dead-letter records")
	command(t, w, 0, letters+" --json", `"letters": 0`, `"replayed": 2`)
	w.WaitLog("/dead-letters/replay", "principal=")

	kafka.ProduceValues(topic, "3")
	waitLines(t, sink, `1 2 "x" "x" "3"`)
	if strings.Contains(w.Log(), "taken over") {
		t.Error("the replay has fenced the task")
	}
}

func TestAReplayGoesByTheRowsKeyAndNotTheRecords(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic, dead := kafka.NewTopic("orders", 1), kafka.NewTopic("dead", 1)
	bad := func(value string) *kgo.Record {
		return &kgo.Record{Topic: topic, Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "bad"}}}
	}
	kafka.Produce(bad(`{"id":1,"v":"old"}`), bad(`{"id":2,"v":"only"}`), bad(`{"id":3,"v":"old","column_to_add":1}`))
	kafka.ProduceValues(topic, `{"id":1,"v":"new"}`, `{"id":3,"v":"new"}`)
	kafka.Produce(bad(`{"id":4,"v":"last"}`))
	path := filepath.Join(t.TempDir(), "db")
	sink := harness.Merge(keepingLetters(dead), props{
		"name": harness.Unique("rows"), "connector.class": "sql", "topics": topic, "connection.url": "sqlite://" + path, "table.name.format": "t",
		"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id", "auto.evolve": "true", "delivery.guarantee": "exactly-once",
	})
	w := kafka.StartWorker(props{"offset.flush.interval.ms": "100"})
	call(t, w, http.StatusCreated, http.MethodPut, pathOf(sink)+"/config", harness.Merge(sink, props{
		"transforms": "fail", "transforms.fail.type": "ExtractField$Value", "transforms.fail.field": "v", "transforms.fail.predicate": "bad",
		"predicates": "bad", "predicates.bad.type": "HasHeaderKey", "predicates.bad.name": "bad",
	}))
	kafka.WaitCommitted("connect-"+sink["name"], topic)
	call(t, w, http.StatusOK, http.MethodPut, pathOf(sink)+"/config", sink)
	command(t, w, 0, "dead-letters --replay "+sink["name"], "3 delivered, 1 superseded")

	db, err := sql.Open("sqlite", path)
	harness.Check(t, err)
	defer db.Close()
	var rows string
	harness.Check(t, db.QueryRow("SELECT group_concat(v, ' ' ORDER BY id) FROM t").Scan(&rows))
	if rows != "new only new last" {
		t.Errorf("the rows are %q", rows)
	}
}

func TestAReplayNeedsForceForATruncateOrARowThatWasPartlyChanged(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic, dead := kafka.NewTopic("orders", 1), kafka.NewTopic("dead", 1)
	event := func(op, table, row string) string {
		return fmt.Sprintf(`{"op":%q,"before":null,"after":%s,"source":{"table":%q}}`, op, row, table)
	}
	const unchanged = `"toast":"__debezium_unavailable_value"`
	kafka.ProduceValues(topic, event("c", "t", `{"id":1,"n":1,"toast":"old"}`), event("c", "t", `{"id":2,"n":1,"toast":"old"}`),
		event("u", "t", `{"id":1,"n":-2,"toast":"letter"}`), event("u", "t", `{"id":2,"n":-2,"toast":"letter"}`),
		event("u", "t", `{"id":1,"n":3,`+unchanged+`}`), event("u", "t", `{"id":2,"n":3,`+unchanged+`}`), event("u", "t", `{"id":2,"n":4,"toast":"new"}`),
		event("c", "u", `{"id":3,"n":1,"toast":"x"}`), event("t", "u", "null"))
	path := filepath.Join(t.TempDir(), "db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(30000)")
	harness.Check(t, err)
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE t (id int PRIMARY KEY, n int, toast text); CREATE TABLE u (id int PRIMARY KEY, n int, toast text);
		CREATE TRIGGER keeping BEFORE DELETE ON u BEGIN SELECT raise(ABORT, 'kept'); END;
		CREATE TRIGGER picky BEFORE UPDATE ON t WHEN new.n < 0 BEGIN SELECT raise(ABORT, 'negative'); END`)
	harness.Check(t, err)
	want := func(want string) {
		t.Helper()
		var rows string
		harness.Check(t, db.QueryRow("SELECT group_concat(n || toast, ' ' ORDER BY id) FROM (SELECT * FROM t UNION ALL SELECT * FROM u)").Scan(&rows))
		if rows != want {
			t.Errorf("the rows are %q, want %q", rows, want)
		}
	}
	sink := harness.Merge(keepingLetters(dead), props{
		"name": harness.Unique("rows"), "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": topic, "connection.url": "sqlite://" + path,
		"collection.name.format": "${source.table}", "insert.mode": "upsert", "primary.key.mode": "record_value", "primary.key.fields": "id",
		"truncate.enabled": "true", "delivery.guarantee": "exactly-once",
	})
	w := kafka.StartWorker(props{"offset.flush.interval.ms": "100"})
	call(t, w, http.StatusCreated, http.MethodPut, pathOf(sink)+"/config", sink)
	kafka.WaitCommitted("connect-"+sink["name"], topic)
	_, err = db.Exec("DROP TRIGGER picky; DROP TRIGGER keeping")
	harness.Check(t, err)

	letters := "dead-letters " + sink["name"]
	command(t, w, 0, letters+" --replay", "0 delivered, 1 superseded")
	command(t, w, 0, letters, "only some of its fields", "a truncate also takes")
	want("3old 4new 1x")
	command(t, w, 0, letters+" --replay --force", "2 delivered")
	want("3letter 4new")
}

func TestAReplayWaitsForAnotherWorkersAndFinishesItAfterAKill(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic, dead := kafka.NewTopic("orders", 1), kafka.NewTopic("dead", 1)
	kafka.ProduceValues(topic, "x")
	bodies, answers := make(chan string, 10), make(chan struct{})
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		select {
		case <-answers:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(endpoint.Close)
	workers := startCluster(t, kafka, 2)
	sink := harness.Merge(keepingLetters(dead), props{"name": harness.Unique("hook"), "connector.class": "http", "topics": topic, "http.api.url": endpoint.URL})
	call(t, workers[0], http.StatusCreated, http.MethodPut, pathOf(sink)+"/config", sink)
	kafka.WaitCommitted("connect-"+sink["name"], topic)
	call(t, workers[0], http.StatusOK, http.MethodPatch, pathOf(sink)+"/config", asText)
	replay := func(w *harness.Worker) *harness.Process {
		return harness.StartProcess(t, "replay", harness.Binary(t), "dead-letters", sink["name"], "--replay", "--url", w.URL)
	}

	first := replay(workers[0])
	harness.Eventually(t, "the first request", func() bool { return len(bodies) > 0 })
	second := replay(workers[1])
	workers[1].WaitLog("/dead-letters/replay")
	command(t, workers[1], 0, "dead-letters "+sink["name"], "1 dead-letter record waiting")
	if len(bodies) != 1 {
		t.Errorf("%d requests while the first replay is under way", len(bodies))
	}
	workers[0].Kill()
	close(answers)
	if got := fmt.Sprint(first.Wait(), second.Wait(), len(bodies)); got != "1 0 2" || !strings.Contains(second.Log(), "1 delivered") {
		t.Errorf("exit codes and requests: %s\n%s%s", got, first.Log(), second.Log())
	}
}
