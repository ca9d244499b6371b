package http

import (
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func TestWrittenJSONIsTakenOnlyWhereItChangesNothing(t *testing.T) {
	object := connect.Data{Value: connect.MapValue([]connect.Value{connect.StringValue("p"), connect.Int64Value(1)})}
	for _, c := range []struct {
		class, path string
		props       props
		takes       bool
	}{
		{"http", "", nil, true},
		{"http", "/${topic}/${key}", props{formatKey: "json"}, true},
		{aivenClass, "", nil, true},
		{"http", "/${p}", nil, false},
		{"http", "", props{batchSizeKey: "5", "batch.key.pattern": "${p}"}, false},
		{confluentClass, "", nil, false},
	} {
		e := newEndpoint(t, nil)
		s := build(t, c.class, e.URL+c.path, c.props)
		if got := s.(connect.JSONTaker).TakesWrittenJSON(); got != c.takes {
			t.Errorf("%+v: got %t", c, got)
		}
		if !c.takes {
			continue
		}
		if _, err := write(t, s, recordsOf(object, connect.WrittenJSON([]byte(`{"p":1}`)))...); err != nil {
			t.Fatal(err)
		}
		calls := e.accepted()
		if len(calls) != 2 || calls[0].body != calls[1].body || calls[0].header.Get("Content-Type") != calls[1].header.Get("Content-Type") {
			t.Errorf("%+v: got %+v", c, calls)
		}
	}
}
