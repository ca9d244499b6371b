package sql

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	sqlsink "github.com/sinkworker/sinkworker/connectors/sql"
	"github.com/sinkworker/sinkworker/internal/records/converters"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
	"github.com/sinkworker/sinkworker/internal/records/transforms"
)

const (
	confluent     = "io.confluent.connect.jdbc.JdbcSinkConnector"
	aiven         = "io.aiven.connect.jdbc.JdbcSinkConnector"
	debezium      = "io.debezium.connector.jdbc.JdbcSinkConnector"
	jsonConverter = "org.apache.kafka.connect.json.JsonConverter"
)

type props = map[string]string

var (
	withSchemas = props{
		"key.converter": jsonConverter, "key.converter.replace.null.with.default": "false",
		"value.converter": jsonConverter, "value.converter.replace.null.with.default": "false",
	}
	exactlyOnce = props{"delivery.guarantee": "exactly-once"}
	byID        = props{"insert.mode": "upsert", "pk.mode": "record_key", "pk.fields": "id", "delete.enabled": "true"}
)

func merge(layers ...props) props {
	merged := make(props)
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

func newRegistry() *connect.Registry {
	registry := new(connect.Registry)
	sqlsink.Register(registry)
	converters.Register(registry)
	transforms.Register(registry)
	return registry
}

// message is a Kafka record. An empty key or value is a null.
type message struct{ topic, key, value string }

// values returns messages without keys for the topic t.
func values(texts ...string) (messages []message) {
	for _, text := range texts {
		messages = append(messages, message{"t", "", text})
	}
	return messages
}

// task drives a connector's converters, transforms and sink without Kafka.
type task struct {
	*database
	pipeline *pipeline.Pipeline
	sink     connect.CursorStore
	identity connect.Task
	writer   connect.Writer
	offset   int64
	landed   []connect.Record

	current *connect.Batch
	held    map[string]hold // by topic, in the last batch
	dropped map[string]int  // by the warning's kind
	counted map[string]int  // the same, of records that landed
}

type hold struct {
	offset int64
	cause  error
}

// start opens a writer of the class sql, unless the layers name another.
func (d *database) start(layers ...props) *task {
	d.t.Helper()
	config := merge(props{"connector.class": "sql", "connection.url": d.url}, merge(layers...))
	registry := newRegistry()
	class, err := registry.Sinks.Find(config["connector.class"])
	if err != nil {
		d.t.Fatal(err)
	}
	sink, sinkProblems := class.Build(config)
	pipe, problems := pipeline.New(registry, nil, config)
	if err := append(problems, sinkProblems...).Err(); err != nil {
		d.t.Fatal(err)
	}
	k := &task{database: d, pipeline: pipe, sink: sink.(connect.CursorStore), dropped: make(map[string]int), counted: make(map[string]int)}
	k.identity = connect.Task{Connector: "test", ClusterID: "cluster", Log: slog.New(slog.DiscardHandler), Hold: k.onHold, Warn: k.onWarning}
	if k.writer, err = sink.Open(d.t.Context(), k.identity); err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { k.writer.Close() })
	if d.verifies {
		d.t.Cleanup(k.wantVerified)
	}
	return k
}

func (k *task) onHold(p connect.Partition, next int64, cause error) {
	k.held[p.Topic] = hold{next, cause}
	k.current.Cut(p, next)
}

func (k *task) onWarning(w connect.Warning) {
	if w.Dropped {
		k.dropped[w.Kind] += w.Count
	} else {
		k.counted[w.Kind] += w.Count
	}
}

// assign takes over the first partition of each topic.
func (k *task) assign(topics ...string) connect.Offsets {
	k.t.Helper()
	var partitions []connect.Partition
	for _, topic := range topics {
		partitions = append(partitions, connect.Partition{Topic: topic})
	}
	offsets, err := k.writer.Assign(k.t.Context(), partitions)
	if err != nil {
		k.t.Fatal(err)
	}
	return offsets
}

func bytesOf(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

func (k *task) batch(messages []message) *connect.Batch {
	k.t.Helper()
	batch, arena := &connect.Batch{Next: make(connect.Offsets)}, new(connect.Arena)
	for _, m := range messages {
		r := connect.Record{Origin: connect.Partition{Topic: m.topic}, Offset: k.offset, Topic: m.topic}
		headers := []connect.RawHeader{{Key: "tenant", Value: []byte("north")}}
		keep, err := k.pipeline.Process(k.t.Context(), arena, &r, bytesOf(m.key), bytesOf(m.value), headers)
		if err != nil {
			k.t.Fatalf("%v: %v", m, err)
		}
		if keep {
			batch.Records = append(batch.Records, r)
		}
		k.offset++
		batch.Next[r.Origin] = k.offset
	}
	k.current, k.held = batch, make(map[string]hold)
	return batch
}

// try writes and flushes one batch, and returns its rejections by index.
func (k *task) try(messages ...message) (map[int]error, error) {
	k.t.Helper()
	batch, rejected := k.batch(messages), make(map[int]error)
	batch.Reject = func(_ context.Context, rejections ...connect.Rejection) error {
		if len(rejected) > 0 {
			k.t.Error("a batch's rejections came in more than one call")
		}
		for _, r := range rejections {
			rejected[r.Index] = r.Err
		}
		return nil
	}
	err := k.writer.Write(k.t.Context(), batch)
	if err == nil {
		_, err = k.writer.Flush(k.t.Context(), connect.Checkpoint{Written: batch.Next})
	}
	for i, r := range batch.Records {
		if k.verifies && err == nil && rejected[i] == nil && !batch.IsCut(&r) {
			k.landed = append(k.landed, r)
		}
	}
	return rejected, err
}

func (k *task) write(messages ...message) {
	k.t.Helper()
	k.writeRejecting(nil, messages...)
}

// writeRejecting wants exactly the given records rejected, each with a message
// that holds its text.
func (k *task) writeRejecting(want map[int]string, messages ...message) {
	k.t.Helper()
	got, err := k.try(messages...)
	if err != nil || len(k.held) > 0 {
		k.t.Fatalf("got %v and the holds %v", err, k.held)
	}
	if !slices.Equal(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		k.t.Fatalf("rejected %.2000v, want %.200v", got, want)
	}
	for i, text := range want {
		if !strings.Contains(got[i].Error(), text) {
			k.t.Errorf("record %d was rejected with %q, which lacks %q", i, got[i], text)
		}
	}
}

// writeHolding wants exactly the given topics held, each at its offset.
func (k *task) writeHolding(want map[string]int64, messages ...message) {
	k.t.Helper()
	rejected, err := k.try(messages...)
	if err != nil || len(rejected) > 0 || !maps.EqualFunc(k.held, want, func(h hold, offset int64) bool { return h.offset == offset }) {
		k.t.Fatalf("got %v, the rejections %v and the holds %.2000v, want holds at %v", err, rejected, k.held, want)
	}
}

// wantConfigError wants the record's partition held for a fault of the config.
func (k *task) wantConfigError(key string, m message) {
	k.t.Helper()
	k.writeHolding(map[string]int64{m.topic: k.offset}, m)
	if problem, _ := errors.AsType[connect.Problem](k.held[m.topic].cause); problem.Key != key {
		k.t.Errorf("got %v, want a config error for %s", k.held[m.topic].cause, key)
	}
}

// typed returns JSON with a schema. Each field is the members of its schema,
// such as `"field":"id","type":"int32"`.
func typed(payload string, fields ...string) string {
	return `{"schema":{"type":"struct","fields":[{` + strings.Join(fields, "},{") + `}]},"payload":` + payload + "}"
}

// field returns an optional field for typed, perhaps of a logical type.
func field(name, typ string, logical ...string) string {
	members := `"field":"` + name + `","type":"` + typ + `","optional":true`
	for _, name := range logical {
		members += `,"name":"` + name + `"`
	}
	return members
}
