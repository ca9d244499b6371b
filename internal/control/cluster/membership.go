package cluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// member is one run of one worker.
type member struct {
	WorkerID string `json:"worker_id"`
	Token    string `json:"token"` // tells apart runs, and workers that advertise one address
}

func workerIDs(members []member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.WorkerID
	}
	return ids
}

// place returns the owner of each task. It depends on no other connector, so
// adding one moves nothing. Each task goes to the worker that scores highest for
// it among those with the fewest tasks of this connector.
func place(connector string, tasks int, members []member) []member {
	if len(members) == 0 {
		return nil
	}
	owners := make([]member, tasks)
	var free []int
	for task := range owners {
		if len(free) == 0 {
			for i := range members {
				free = append(free, i)
			}
		}
		best, bestScore := 0, uint64(0)
		for i := 0; len(free) > 1 && i < len(free); i++ {
			if score := score(connector, task, members, free[i]); score > bestScore {
				best, bestScore = i, score
			}
		}
		owners[task] = members[free[best]]
		free = slices.Delete(free, best, best+1)
	}
	return owners
}

// score follows the worker's ID, which outlives a restart. Members are sorted,
// and those with one ID are told apart by their order.
func score(connector string, task int, members []member, i int) uint64 {
	id := members[i].WorkerID
	twin := i - slices.IndexFunc(members, func(m member) bool { return m.WorkerID == id })
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s\x00%d", connector, task, id, twin))
	return binary.BigEndian.Uint64(sum[:])
}

// rollCall is a group protocol that assigns nothing: it only tells each member
// who the others are. Its type keeps Java Connect's workers out of the group.
type rollCall struct {
	self     member
	onChange func([]member)
}

const protocolType = "sinkworker"

func (rollCall) ProtocolName() string { return "roll-call-1" }
func (rollCall) IsCooperative() bool  { return false }

func (r rollCall) JoinGroupMetadata([]string, map[string][]int32, int32) []byte {
	return set("", r.self).value
}

func (rollCall) MemberBalancer(joined []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	members := make([]member, len(joined))
	for i, j := range joined {
		if err := json.Unmarshal(j.ProtocolMetadata, &members[i]); err != nil {
			return nil, nil, fmt.Errorf("the group's member %s: %w", j.MemberID, err)
		}
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.WorkerID, b.WorkerID), cmp.Compare(a.Token, b.Token))
	})
	list := set("", slices.Compact(members)).value
	answers := make(roll, len(joined))
	for i, j := range joined {
		answers[i] = kmsg.SyncGroupRequestGroupAssignment{MemberID: j.MemberID, MemberAssignment: list}
	}
	return answers, nil, nil
}

func (r rollCall) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	var members []member
	if err := json.Unmarshal(assignment, &members); err != nil {
		return nil, fmt.Errorf("the list of workers: %w", err)
	}
	r.onChange(members)
	return nil, nil
}

type roll []kmsg.SyncGroupRequestGroupAssignment

func (r roll) Balance(map[string]int32) kgo.IntoSyncAssignment            { return r }
func (r roll) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return r }
