package debezium

import (
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func event(op string, before, after connect.Value) connect.Data {
	text := connect.StringValue
	return connect.Data{Value: connect.MapValue([]connect.Value{
		text("op"), text(op), text("source"), connect.MapValue(nil), text("before"), before, text("after"), after,
	})}
}

func TestOpen(t *testing.T) {
	var null connect.Value
	older, newer := connect.Int32Value(1), connect.Int32Value(2)
	for _, tt := range []struct {
		op                 string
		before, after, row connect.Value
		kind               Kind
	}{
		{"u", older, newer, newer, Write},
		{"d", older, null, older, Delete},
		{"t", null, null, null, Truncate},
		{"m", null, null, null, Notice},
		{"plus", older, null, null, NoEvent},
	} {
		if e := Open(event(tt.op, tt.before, tt.after)); e.Kind != tt.kind || !e.Row().Value.Equal(tt.row) {
			t.Errorf("%s: got %+v", tt.op, e)
		}
	}
}

func TestTheHeaderAloneMakesNoTruncate(t *testing.T) {
	for op, want := range map[string]bool{"t": true, "d": false} {
		r := connect.Record{Value: event(op, connect.Value{}, connect.Value{}), Headers: []connect.Header{{Key: TruncateHeader}}}
		if IsUnwrappedTruncate(&r) != want {
			t.Errorf("%s: want %v", op, want)
		}
	}
}
