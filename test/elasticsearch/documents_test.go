//go:build servers

package elasticsearch

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var withSchemas = harness.Props{
	"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "true",
	"value.converter.replace.null.with.default": "false",
}

const order = `{"schema":{"type":"struct","fields":[
	{"field":"n","type":"int16","optional":true,"default":7},
	{"field":"day","type":"int32","name":"org.apache.kafka.connect.data.Date"},
	{"field":"s","type":"string"},
	{"field":"at","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"},
	{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1"}},
	{"field":"tags","type":"map","keys":{"type":"string"},"values":{"type":"boolean"}},
	{"field":"pairs","type":"map","keys":{"type":"int32"},"values":{"type":"bytes"}},
	{"field":"list","type":"array","items":{"type":"struct","fields":[{"field":"f","type":"float"}]}}]},
	"payload":{"n":null,"day":19000,"s":"é","at":5,"price":"Dw==","tags":{"a":true},"pairs":[[1,"AA=="]],"list":[{"f":0.5}]}}`

func (s *scene) properties(index string) map[string]any {
	var indexes map[string]struct {
		Mappings struct{ Properties map[string]any }
	}
	s.Call(s.T, http.MethodGet, "/"+index+"/_mapping", "", &indexes)
	for _, index := range indexes {
		return index.Mappings.Properties
	}
	return nil
}

var mappings = scenario{"a mapping from the schema, behind a router", func(s *scene) {
	s.produce("k", order)
	s.start(withSchemas, harness.Props{
		"connector.class": confluentClass, "type.name": "_doc", "key.ignore": "true", "transforms": "route",
		"transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter", "transforms.route.regex": ".*", "transforms.route.replacement": "Routed-$0",
	})
	s.waitCommitted()
	s.wantDocuments("routed-"+s.name,
		`{"`+s.name+`+0+0":{"n":null,"day":"2022-01-08","s":"é","at":5,"price":1.5,"tags":{"a":true},"pairs":[{"key":1,"value":"AA=="}],"list":[{"f":0.5}]}}`)
	s.wantJSON(s.properties("routed-"+s.name), `{
		"n":{"type":"short"}, "day":{"type":"date"}, "s":{"type":"text","fields":{"keyword":{"type":"keyword","ignore_above":256}}},
		"at":{"type":"date"}, "price":{"type":"double","fields":{"keyword":{"type":"keyword","ignore_above":256}}}, "tags":{"properties":{"a":{"type":"boolean"}}},
		"pairs":{"properties":{"key":{"type":"integer"},"value":{"type":"binary"}}}, "list":{"properties":{"f":{"type":"float"}}}}`)
}}

var upserts = scenario{"upserts, deletes and routing", func(s *scene) {
	s.produce("a", `{"x":1,"y":1}`, "b", `{"x":1}`, "a", `{"y":2}`, "b", "", "c", `{"x":1}`, "c", "", "c", `{"z":3}`, "never", "")
	s.produce("a", `{"x":"__debezium_unavailable_value","y":2}`)
	s.start(harness.Props{
		"connector.class": openSearchClass, "schema.ignore": "true", "index.write.method": "UPSERT", "behavior.on.null.values": "delete",
		"batch.size": "2", "routing.type": "key",
	})
	s.waitCommitted()
	s.wantDocuments(s.name, `{"a":{"x":1,"y":2},"c":{"z":3}}`)
	if d := s.Documents(s.T, s.name)[0]; d.Routing != d.ID {
		s.Errorf("%s has routing %q", d.ID, d.Routing)
	}
}}

var badRecords = scenario{"bad records among good ones", func(s *scene) {
	s.put("/"+s.name, `{"mappings":{"properties":{"n":{"type":"long"},"big":{"type":"object","enabled":false}}}}`)
	s.produce("a", `{"n":1}`, "mapping", `{"n":"private"}`, "list", `[1]`, "twice", `{"n":1,"n":2}`, "b", `{"n":2}`)
	// Compressed, this is small enough for Kafka. It is too large for the server.
	huge := &kgo.Record{Topic: s.name, Key: []byte("huge"), Value: []byte(`{"big":"` + strings.Repeat("x", 11<<20) + `"}`)}
	producer := s.kafka.NewClient(kgo.ProducerBatchMaxBytes(16<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	harness.Check(s, producer.ProduceSync(s.kafka.Context(), huge).FirstErr())
	s.produce("c", `{"n":3}`)

	worker := s.start(s.deadLetters(), harness.Props{
		"value.converter": "org.apache.kafka.connect.storage.StringConverter", "write.method": "upsert", "errors.log.enable": "true",
		"producer.override.compression.type": "zstd", "producer.override.max.request.size": "16000000",
	})
	s.waitCommitted()
	s.wantDocuments(s.name, `{"a":{"n":1},"b":{"n":2},"c":{"n":3}}`)
	s.wantDeadLetters("mapping", "list", "twice", "huge")
	if log := worker.Log(); !strings.Contains(log, "failed to parse field [n]") || strings.Contains(log, "private") {
		s.Errorf("the log should name the field, and not its value")
	}
}}

var blockedIndex = scenario{"a blocked or closed index holds only its topic", func(s *scene) {
	s.put("/"+s.name, `{"settings":{"index.blocks.write":true}}`)
	s.produce("a", `{"n":1}`)
	other := s.kafka.NewTopic("search", 1)
	worker := s.start(s.deadLetters(), harness.Props{"topics": s.name + "," + other})
	wantHeld := func(cause string) {
		worker.WaitAnswer("/connectors/"+s.name+"/status", `"held_count":1`, cause)
		s.kafka.ProduceValues(other, `{"n":2}`)
		s.kafka.WaitCommitted("connect-"+s.name, other)
	}
	wantHeld("cluster_block_exception")
	s.Call(s.T, http.MethodPost, "/"+s.name+"/_close", "", nil)
	s.put("/"+s.name+"/_settings", `{"index.blocks.write":false}`)
	wantHeld("index_closed_exception")
	if committed := s.kafka.Committed("connect-"+s.name, s.name); committed[0] > 0 {
		s.Errorf("committed %v while held", committed)
	}
	s.Call(s.T, http.MethodPost, "/"+s.name+"/_open", "", nil)
	s.waitCommitted()
	s.wantDocuments(s.name, `{"a":{"n":1}}`)
	s.wantDeadLetters()
	var stats struct {
		All struct {
			Primaries struct {
				Indexing struct {
					Total int `json:"index_total"`
				}
			}
		} `json:"_all"`
	}
	if s.Call(s.T, http.MethodGet, "/"+other+"/_stats/indexing", "", &stats); stats.All.Primaries.Indexing.Total != 2 {
		s.Errorf("2 documents took %d writes", stats.All.Primaries.Indexing.Total)
	}
}}

var drops = scenario{"dropped documents are counted", func(s *scene) {
	s.put("/"+s.name, `{"mappings":{"properties":{"n":{"type":"long"}}}}`)
	s.produce("a", `{"n":1}`, "b", `{"n":"x"}`, "c", `{"n":"x"}`, "d", `[1]`, "e", `{"n":"x"}`, "f", `{"n":"x"}`, "g", `{"n":2}`)
	worker := s.start(harness.Props{"behavior.on.malformed.documents": "ignore"})
	s.waitCommitted()
	s.wantDocuments(s.name, `{"a":{"n":1},"g":{"n":2}}`)
	worker.WaitAnswer("/metrics", `records_dropped_total{connector="`+s.name+`"} 5`+"\n", `records_out_total{connector="`+s.name+`"} 2`+"\n")
	worker.WaitAnswer("/connectors/"+s.name+"/status", "behavior.on.malformed.documents", `"count":5`)
}}

var dataStreamReplay = scenario{"a replay into a data stream", func(s *scene) {
	stream := "logs-app-" + s.name
	s.put("/_index_template/"+s.name, `{"index_patterns":["`+stream+`"],"priority":500,"data_stream":{}}`)
	s.produce("k", `{"at":1000}`, "k", `{"at":2000}`)
	props := harness.Props{"data.stream.type": "logs", "data.stream.dataset": "app", "data.stream.timestamp.field": "at"}
	s.start(props)
	s.waitCommitted()

	replay := s.start(props, harness.Props{"name": s.name + "-again"})
	replay.WaitLog("skipped records")
	s.kafka.WaitCommitted("connect-"+s.name+"-again", s.name)
	s.wantDocuments(stream, fmt.Sprintf(`{"%s+0+0":{"at":1000,"@timestamp":1000},"%[1]s+0+1":{"at":2000,"@timestamp":2000}}`, s.name))
	s.wantStream(stream)
}}

func (s *scene) wantStream(name string) {
	s.Helper()
	if documents := s.Documents(s.T, name); len(documents) == 0 || !strings.HasPrefix(documents[0].Index, ".ds-"+name) {
		s.Errorf("%s is not a data stream with documents: %v", name, documents)
	}
}

// Elastic's minimal build has no /_data_stream API, so only OpenSearch shows this.
var newDataStreams = scenario{"a new data stream and its template", func(s *scene) {
	s.produce("k", order)
	s.start(withSchemas, harness.Props{
		"connector.class": openSearchClass, "data.stream.enabled": "true", "data.stream.prefix": "p", "data.stream.timestamp.field": "seen",
	})
	s.waitCommitted()
	s.wantStream("p-" + s.name)
	properties := s.properties("p-" + s.name)
	s.wantJSON([]any{properties["seen"], properties["at"]}, `[{"type":"date"},{"type":"date"}]`)
}}

var existingAlias = scenario{"an alias that must exist, and a mapping that needs a schema", func(s *scene) {
	s.produce("a", `{"n":1}`)
	props := harness.Props{
		"connector.class": confluentClass, "external.resource.usage": "ALIAS_INDEX", "topic.to.external.resource.mapping": s.name + ":alias-" + s.name,
	}
	worker := s.start(props)
	worker.WaitLog("topic.to.external.resource.mapping", "does not exist")
	worker.Stop()

	s.put("/"+s.name, `{"aliases":{"alias-`+s.name+`":{}}}`)
	worker.Start()
	worker.WaitLog("schema.ignore", "has no mapping")
	worker.Stop()

	s.put("/"+s.name+"/_mapping", `{"properties":{"o":{"properties":{"p":{"properties":{"q":{"type":"long"}}}}}}}`)
	worker.Start()
	s.waitCommitted()
	s.wantDocuments(s.name, `{"a":{"n":1}}`)
}}

var noAutoCreation = scenario{"a server that creates no index by itself", func(s *scene) {
	s.put("/_cluster/settings", `{"persistent":{"action.auto_create_index":false}}`)
	defer s.put("/_cluster/settings", `{"persistent":{"action.auto_create_index":null}}`)
	s.produce("a", `{"n":1}`)
	s.start()
	s.waitCommitted()
	s.wantDocuments(s.name, `{"a":{"n":1}}`)
}}
