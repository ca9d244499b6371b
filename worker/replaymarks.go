package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

const (
	// replaySuffix ends the name of a replay's group, and of its cursors.
	replaySuffix = ".sinkworker-replay"

	// markRenewal keeps Kafka from expiring the marks, which no member holds.
	markRenewal = time.Hour
)

// replayMark says how far replays have got in one partition of the dead-letter
// topic. It is a commit, and the commit's metadata.
type replayMark struct {
	next int64 // each letter before it is delivered, superseded or written anew

	Version int             `json:"version"`
	TopicID connect.TopicID `json:"topic_id"`

	// While a round is open, it has the letters from next up to Until. It takes them
	// in their records' order, and has dealt with those before Done.
	Until int64       `json:"until,omitempty"`
	Done  recordOrder `json:"done,omitzero"`
}

type recordOrder struct {
	Topic  string `json:"topic"`
	Index  int32  `json:"partition"`
	Offset int64  `json:"offset"`
}

func orderOf(r *kgo.Record) recordOrder { return recordOrder{r.Topic, r.Partition, r.Offset} }

func (a recordOrder) compare(b recordOrder) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index), cmp.Compare(a.Offset, b.Offset))
}

func (m replayMark) isOpen() bool { return m.Until > 0 }

// covers reports whether the letter at an offset is dealt with.
func (m replayMark) covers(offset int64, source *kgo.Record) bool {
	return offset < m.next || offset < m.Until && orderOf(source).compare(m.Done) < 0
}

func (c *Connector) replayGroup() string { return c.plan.group.ID + replaySuffix }

func (c *Connector) replayMarks(ctx context.Context) (map[int32]replayMark, error) {
	admin, err := c.admin(ctx)
	if err != nil {
		return nil, err
	}
	commits, err := admin.FetchOffsets(ctx, c.replayGroup())
	if err = cmp.Or(err, commits.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("read the offsets of group %s: %w", c.replayGroup(), err)
	}
	marks := map[int32]replayMark{}
	for index, commit := range commits[c.plan.errors.topic] {
		mark := replayMark{next: commit.At}
		if json.Unmarshal([]byte(commit.Metadata), &mark) == nil {
			marks[index] = mark
		}
	}
	return marks, nil
}

func (c *Connector) setReplayMark(ctx context.Context, index int32, mark replayMark) error {
	mark.Version = 1
	metadata, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	var commit kadm.Offsets
	commit.Add(kadm.Offset{Topic: c.plan.errors.topic, Partition: index, At: mark.next, LeaderEpoch: unknown, Metadata: string(metadata)})
	if err := kadm.NewClient(c.listing.client).CommitAllOffsets(ctx, c.replayGroup(), commit); err != nil {
		return fmt.Errorf("commit in group %s: %w", c.replayGroup(), err)
	}
	return nil
}

// renewReplayMarks leaves an open round alone, since another worker may be in it.
func (c *Connector) renewReplayMarks(ctx context.Context) {
	for c.plan.errors.topic != "" && backoff.Sleep(ctx, markRenewal) == nil {
		if c.follows.Load() {
			continue
		}
		marks, _ := c.replayMarks(ctx) // there are many more tries before they expire
		for index, mark := range marks {
			if !mark.isOpen() {
				_ = c.setReplayMark(ctx, index, mark)
			}
		}
	}
}
