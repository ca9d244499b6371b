package worker

import (
	"maps"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/compare"
)

func TestARefusedRecordOvertakesEachKeyOfItsTarget(t *testing.T) {
	row, line, other := connect.Removal{Target: "t", Key: "k"}, connect.Removal{Target: "t"}, connect.Removal{Target: "u", Key: "k"}
	r := repairs{overtaken: map[connect.Removal]bool{row: false, line: false, other: false}}
	r.overtake(&connect.Item{Target: "t", Action: connect.Refuse})
	if want := map[connect.Removal]bool{row: true, line: false, other: false}; !maps.Equal(r.overtaken, want) {
		t.Errorf("got %v, want %v", r.overtaken, want)
	}
}

func TestARepairSparesWhatAnUntracedTopicMayHaveWritten(t *testing.T) {
	for topic, wantFixes := range map[string]int{"read": 2, "transactions": 2, "expired": 1, "unselected": 1} {
		v := &verification{Connector: &Connector{plan: &plan{transactionTopic: "transactions"}}}
		v.logs = []*logRead{
			{Partition: connect.Partition{Topic: "read"}, topic: &topicLoss{expired: 1, records: 1}},
			{Partition: connect.Partition{Topic: "expired"}, topic: &topicLoss{expired: 2}},
		}
		v.untraced = v.findUntraced(Offsets{topic: {0: 2}})
		r := newRepairs(v)
		r.repairer = struct{ connect.Repairer }{}
		r.add(compare.Difference{Kind: compare.Extra, Key: "deleted", Remove: true, Origin: &compare.Origin{}})
		r.add(compare.Difference{Kind: compare.Extra, Key: "no record", Remove: true})
		if len(r.fixes) != wantFixes || r.fixes[0].item.Key != "deleted" {
			t.Errorf("with an offset in %s, the fixes are %v", topic, r.fixes)
		}
	}
}
