package worker

import "github.com/sinkworker/sinkworker/connect"

// unknown is the position of a partition that starts wherever auto.offset.reset
// says, until its first record arrives.
const unknown int64 = -1

type partitionName struct {
	topic string
	index int32
}

// partition is where a task stands in one partition. Each position is the
// offset of the next record.
type partition struct {
	connect.Partition
	read      int64 // the client has handed over everything before it
	written   int64 // the writer has taken everything before it
	durable   int64
	committed int64
	reported  reported

	fromStart bool // its topic was re-created, which overrules auto.offset.reset
	checked   bool // its position has been compared with its log's range
}

type partitionSet map[*partition]struct{}

func (s partitionSet) add(p *partition) { s[p] = struct{}{} }

// indexes returns the partitions in the shape that the Kafka client takes.
func (s partitionSet) indexes() map[string][]int32 {
	byTopic := make(map[string][]int32)
	for p := range s {
		byTopic[p.Topic] = append(byTopic[p.Topic], p.Index)
	}
	return byTopic
}

// rebase declares that delivery continues at offset, with nothing owed before it.
func (t *task) rebase(p *partition, offset int64) {
	p.written, p.durable = offset, offset
	delete(t.undurable, p)
	if offset != p.committed && offset != unknown {
		t.uncommitted.add(p)
	}
}

// drop forgets the partitions that match. The Writer must be closed.
func (t *task) drop(match func(*partition) bool) {
	for name, p := range t.partitions {
		if match(p) {
			delete(t.partitions, name)
			delete(t.joining, p)
			delete(t.undurable, p)
			delete(t.uncommitted, p)
		}
	}
	t.outage.inDelivery = false // the records that failed may be another task's now
	t.publishPartitions()
}

func (t *task) owns(match func(*partition) bool) bool {
	for _, p := range t.partitions {
		if match(p) {
			return true
		}
	}
	return false
}

func (t *task) publishPartitions() {
	t.runner.update(func(s *TaskStatus) { s.Partitions = len(t.partitions) })
}
