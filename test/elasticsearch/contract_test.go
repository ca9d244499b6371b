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
				index := harness.Unique("contract")
				t.Cleanup(func() { _, _ = s.Try(http.MethodDelete, "/"+index, "") })
				block := func(on string) func() {
					return func() { s.Call(t, http.MethodPut, "/"+index+"/_settings", `{"index.blocks.write":`+on+`}`, nil) }
				}
				indexes := harness.Props{"topic.index.map": strings.Join(sinktest.Topics(), ":"+index+",") + ":" + index}
				return sinktest.Destination{
					Class: class, Props: harness.Merge(s.props, c.props, indexes), Order: c.order,
					Break: block("true"), Mend: block("false"), Spoil: spoil,
					Read: func() (rows []sinktest.Row) {
						for _, document := range s.Documents(t, index) {
							var row sinktest.Row
							harness.Check(t, json.Unmarshal(document.Source, &row))
							rows = append(rows, row)
						}
						return rows
					},
				}
			})
		})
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
