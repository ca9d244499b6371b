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
	byID = props{"insert.mode": "upsert", "pk.mode": "record_key", "pk.fields": "id", "delete.enabled": "true"}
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
	writer   connect.Writer
	offset   int64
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
	writer, err := sink.Open(d.t.Context(), connect.Task{Connector: "test", ClusterID: "cluster", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { writer.Close() })
	return &task{database: d, pipeline: pipe, writer: writer}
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
	if err != nil {
		k.t.Fatal(err)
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

func (k *task) wantConfigError(key string, messages ...message) {
	k.t.Helper()
	rejected, err := k.try(messages...)
	if problem, ok := errors.AsType[connect.Problem](err); !ok || problem.Key != key || len(rejected) > 0 {
		k.t.Errorf("got %v and the rejections %v, want a config error for %s", err, rejected, key)
	}
}

func (k *task) wantOutage(messages ...message) {
	k.t.Helper()
	rejected, err := k.try(messages...)
	if _, isConfig := errors.AsType[connect.Problem](err); err == nil || isConfig || len(rejected) > 0 {
		k.t.Errorf("got %v and the rejections %v, want an outage", err, rejected)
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
