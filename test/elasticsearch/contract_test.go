//go:build servers

package elasticsearch

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/elasticsearch"
	"github.com/sinkworker/sinkworker/connectors/sinktest"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func testContract(t *testing.T, s *server) {
	var registry connect.Registry
	elasticsearch.Register(&registry)
	for _, c := range []struct {
		name, class string
		props       harness.Props
		order       sinktest.Order
	}{
		{"keys", "elasticsearch", harness.Props{"batch.size": "9"}, sinktest.LastPerKey},
		{"coordinates", confluentClass, harness.Props{"key.ignore": "true", "connection.compression": "true"}, sinktest.Unordered},
	} {
		t.Run(c.name, func(t *testing.T) {
			class, err := registry.Sinks.Find(c.class)
			harness.Check(t, err)
			sinktest.Run(t, func(t *testing.T) sinktest.Destination {
				t.Parallel()
				return destination(t, s, class, c.props, c.order)
			})
		})
	}
}

// destination gives each topic an index of its own.
func destination(t *testing.T, s *server, class *connect.Class[connect.Sink], props harness.Props, order sinktest.Order) sinktest.Destination {
	prefix := harness.Unique("contract") + "-"
	var pairs []string
	for _, topic := range sinktest.Topics() {
		pairs = append(pairs, topic+":"+prefix+topic)
		t.Cleanup(func() { _, _ = s.Try(http.MethodDelete, "/"+prefix+topic, "") })
	}
	block := func(on string, topics ...string) {
		for _, topic := range topics {
			_, _ = s.Try(http.MethodPut, "/"+prefix+topic, "") // it may be there already
			s.Call(t, http.MethodPut, "/"+prefix+topic+"/_settings", `{"index.blocks.write":`+on+`}`, nil)
		}
	}
	return sinktest.Destination{
		Class: class, Props: harness.Merge(s.props, props, harness.Props{"topic.index.map": strings.Join(pairs, ",")}), Order: order,
		Break: func() { block("true", sinktest.Topics()...) }, Mend: func() { block("false", sinktest.Topics()...) },
		BreakTopic: func(topic string) { block("true", topic) }, MendTopic: func(topic string) { block("false", topic) },
		Spoil: spoil, Drop: spoil, DropProps: harness.Props{"behavior.on.malformed.documents": "ignore", "drop.invalid.message": "true"},
		Hurries: true, LandsAhead: true,
		Read: func() (rows []sinktest.Row) {
			for _, document := range s.Documents(t, prefix+"*") {
				var row sinktest.Row
				harness.Check(t, json.Unmarshal(document.Source, &row))
				rows = append(rows, row)
			}
			return rows
		},
	}
}

// spoil gives a record a field that neither a mapping nor a document may have.
func spoil(r *connect.Record) {
	field := connect.Field{Name: "_id", Schema: connect.Intern(connect.Schema{Type: connect.Int64})}
	r.Value = connect.Data{
		Schema: connect.Intern(connect.Schema{Type: connect.Struct, Fields: []connect.Field{field}}),
		Value:  connect.StructValue([]connect.Value{connect.Int64Value(1)}),
	}
}
