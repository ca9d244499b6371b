//go:build servers

package iceberg

import (
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sinktest"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestContract(t *testing.T) {
	t.Parallel()
	sinktest.RunExactlyOnce(t, func(t *testing.T) sinktest.Destination {
		t.Parallel()
		l := newLake(t)
		for _, topic := range sinktest.Topics() {
			l.create(topic, "", "id long", "text string")
		}
		return sinktest.Destination{
			Class: class(t), Props: l.props(harness.Props{connect.DeliveryGuaranteeKey: "at-least-once"}), // the suite overrides it
			Order: sinktest.Unordered, FullCursors: true,
			Read: func() (rows []sinktest.Row) {
				for _, topic := range sinktest.Topics() {
					rows = append(rows, ask[sinktest.Row](l, "duckdb", topic, "")...)
				}
				return rows
			},
			Break: func() { l.refuse("/") }, Mend: func() { l.intercept(nil) },
			BreakTopic: func(topic string) { l.refuse("/tables/" + topic) }, MendTopic: func(string) { l.intercept(nil) },
			Spoil: func(r *connect.Record) {
				r.Value = connect.Data{Value: connect.MapValue([]connect.Value{connect.StringValue("id"), connect.Float64Value(9.99)})}
			},
			Drop: func(r *connect.Record) { r.Value = connect.Data{} },
		}
	})
}
