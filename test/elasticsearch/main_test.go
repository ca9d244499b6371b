//go:build servers

// Package elasticsearch tests the sink against real Elasticsearch and OpenSearch servers, one at a time.
package elasticsearch

import (
	"encoding/json"
	"net/http"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/net/testcert"
	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/searchserver"
)

const (
	confluentClass  = "io.confluent.connect.elasticsearch.ElasticsearchSinkConnector"
	aivenClass      = "io.aiven.connect.elasticsearch.ElasticsearchSinkConnector"
	openSearchClass = "io.aiven.kafka.connect.opensearch.OpensearchSinkConnector"
)

func TestMain(m *testing.M) { harness.Main(m) }

// server is a running server with the keys that reach it from any class.
type server struct {
	*searchserver.Server
	props harness.Props
}

// TestElasticsearch runs everything over TLS, with a password.
func TestElasticsearch(t *testing.T) {
	ca := testcert.NewCA(t)
	leaf := ca.Localhost()
	s := searchserver.Start(t, searchserver.Elasticsearch, searchserver.Options{CertPEM: leaf.CertPEM(), KeyPEM: leaf.KeyPEM(), Roots: ca.Pool()})
	trust := harness.Merge(ca.Props("elastic.https.", testcert.JKS), ca.Props("connection.", testcert.PEM))
	runAll(t, &server{s, harness.Merge(s.Props(), trust)}, apiKeys, wrongPassword)
}

func TestOpenSearch(t *testing.T) {
	s := searchserver.Start(t, searchserver.OpenSearch, searchserver.Options{})
	runAll(t, &server{s, s.Props()}, newDataStreams, rollover)
}

type scenario struct {
	name string
	run  func(*scene)
}

func runAll(t *testing.T, s *server, more ...scenario) {
	s.props["read.timeout.ms"], s.props["connection.timeout.ms"] = "60000", "10000" // test machines are busy
	t.Run("contract", func(t *testing.T) { testContract(t, s) })
	t.Run("together", func(t *testing.T) {
		for _, c := range append(more, verified, mappings, upserts, recreatedTopic, movedKeys, recreatedKeyless, recreatedStream, rivalTopics, badRecords, blockedIndex, drops, dataStreamReplay, existingAlias) {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				c.run(newScene(t, s))
			})
		}
	})
	for _, c := range []scenario{noAutoCreation, crashes} { // these change the whole server
		t.Run(c.name, func(t *testing.T) { c.run(newScene(t, s)) })
	}
}

// scene is one connector. Its topic and its index have its name.
type scene struct {
	*testing.T
	*server
	kafka *harness.Kafka
	name  string
}

func newScene(t *testing.T, s *server) *scene {
	kafka := harness.SharedKafka(t)
	return &scene{t, s, kafka, kafka.NewTopic("search", 1)}
}

func (s *scene) start(layers ...harness.Props) *harness.Worker {
	base := harness.Merge(s.props, harness.Props{
		"name": s.name, "connector.class": "elasticsearch", "topics": s.name, "errors.retry.delay.max.ms": "300",
	})
	return s.kafka.StartWorker(harness.Props{"offset.flush.interval.ms": "200"}, harness.Merge(append([]harness.Props{base}, layers...)...))
}

func (s *scene) deadLetters() harness.Props {
	s.kafka.CreateTopics(1, "dead-"+s.name)
	return harness.Props{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead-" + s.name}
}

func (s *scene) wantDeadLetters(keys ...string) {
	s.Helper()
	ends, err := s.kafka.Admin.ListEndOffsets(s.kafka.Context(), "dead-"+s.name)
	harness.Check(s, err)
	got, want := map[string]bool{}, map[string]bool{}
	if end, _ := ends.Lookup("dead-"+s.name, 0); end.Offset > 0 {
		for _, r := range s.kafka.Consume("dead-"+s.name, int(end.Offset)) {
			got[string(r.Key)] = true
		}
	}
	for _, key := range keys {
		want[key] = true
	}
	if !reflect.DeepEqual(got, want) {
		s.Errorf("dead letters: got %v, want %v", got, want)
	}
}

// produce takes keys and values in turn. An empty value is a tombstone.
func (s *scene) produce(pairs ...string) {
	var records []*kgo.Record
	for ; len(pairs) > 0; pairs = pairs[2:] {
		r := &kgo.Record{Topic: s.name, Key: []byte(pairs[0])}
		if pairs[1] != "" {
			r.Value = []byte(pairs[1])
		}
		records = append(records, r)
	}
	s.kafka.Produce(records...)
}

func (s *scene) waitCommitted() { s.kafka.WaitCommitted("connect-"+s.name, s.name) }

func (s *scene) put(path, body string) { s.Call(s.T, http.MethodPut, path, body, nil) }

// wantDocuments takes a JSON object from IDs to sources.
func (s *scene) wantDocuments(index, want string) {
	s.Helper()
	sources := map[string]json.RawMessage{}
	for _, d := range s.Documents(s.T, index) {
		sources[d.ID] = d.Source
	}
	s.wantJSON(sources, want)
}

func (s *scene) wantJSON(value any, want string) {
	s.Helper()
	var got, wanted any
	text, err := json.Marshal(value)
	harness.Check(s, err)
	harness.Check(s, json.Unmarshal(text, &got))
	harness.Check(s, json.Unmarshal([]byte(want), &wanted))
	if !reflect.DeepEqual(got, wanted) {
		s.Errorf("got  %.2000s\nwant %s", text, want)
	}
}
