package worker

import (
	"maps"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func TestARefusedRecordOvertakesEachKeyOfItsTarget(t *testing.T) {
	row, line, other := connect.Removal{Target: "t", Key: "k"}, connect.Removal{Target: "t"}, connect.Removal{Target: "u", Key: "k"}
	r := repairs{overtaken: map[connect.Removal]bool{row: false, line: false, other: false}}
	r.overtake(&connect.Item{Target: "t", Action: connect.Refuse})
	if want := map[connect.Removal]bool{row: true, line: false, other: false}; !maps.Equal(r.overtaken, want) {
		t.Errorf("got %v, want %v", r.overtaken, want)
	}
}
