package file

import (
	"path/filepath"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func TestWrittenJSONIsTakenOnlyWhereItChangesNothing(t *testing.T) {
	type props = map[string]string
	path := filepath.Join(t.TempDir(), "out")
	for _, c := range []struct {
		class string
		props props
		takes bool
	}{
		{"file", props{"file": path}, true},
		{"FileStreamSinkConnector", props{"file": path}, false},
		{"file", props{"folder": path}, true},
		{"file", props{"folder": path, "partitioner.class": "hourly"}, true},
		{"file", props{"folder": path, "format": "parquet"}, false},
		{"file", props{"folder": path, "format": "raw"}, false},
		{"file", props{"folder": path, "partitioner.class": "field", "partition.field.name": "a"}, false},
		{"file", props{"folder": path, "partitioner.class": "hourly", "timestamp.extractor": "RecordField"}, false},
	} {
		s, problems := class(t, c.class).Build(c.props)
		if err := problems.Err(); err != nil {
			t.Fatal(err)
		}
		if got := s.(connect.JSONTaker).TakesWrittenJSON(); got != c.takes {
			t.Errorf("%+v: got %t", c, got)
		}
	}
	for _, format := range []string{"jsonl", "raw", "record"} {
		want, _ := encoderFor(format)(nil, &connect.Record{Value: connect.Data{Value: connect.MapValue(nil)}})
		got, err := encoderFor(format)(nil, &connect.Record{Value: connect.WrittenJSON([]byte("{}"))})
		if err != nil || string(got) != string(want) {
			t.Errorf("%s: got %s, %v; want %s", format, got, err, want)
		}
	}
}
