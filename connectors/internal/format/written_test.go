package format

import (
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func TestWrittenJSONSharesAnObjectWithOtherValues(t *testing.T) {
	encoder, stream := (&Format{Kind: JSON, Fields: []Field{Value}, Compatibility: Strict}).NewEncoder(), new(Stream)
	for _, value := range []connect.Data{connect.WrittenJSON([]byte("{}")), {Value: connect.MapValue(nil)}} {
		if row, shape, err := encoder.Append(nil, stream, &connect.Record{Value: value}); err != nil || string(row) != "{}" || shape != (Shape{}) {
			t.Errorf("got %s, %+v, %v", row, shape, err)
		}
	}
}
