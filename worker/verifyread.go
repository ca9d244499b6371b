package worker

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/compare"
	"github.com/sinkworker/sinkworker/subscription"
)

const (
	// maxLetters keeps the digests of the dead letters within 64 MB.
	maxLetters = 8 << 20

	// A batch for an Inspector ends at either of these.
	inspectRecords, inspectBytes = 5000, 8 << 20

	maxLossNotes = 20
)

// logRead is how far a verification has got in one partition.
type logRead struct {
	connect.Partition
	number    int
	topic     *topicLoss
	committed int64
	next, end int64
}

// topicLoss is what a topic no longer holds of what was committed.
type topicLoss struct {
	name        string
	expired     int64 // offsets
	isCompacted bool
	holes       int64 // offsets with no record
	records     int64
	hasBad      bool // a record that fails now, and may have landed under an earlier config
}

func (t *topicLoss) any() bool { return t.expired > 0 || t.isCompacted && t.holes > 0 }

// isVoid says that nothing is left to tell where the lost records went.
func (t *topicLoss) isVoid() bool { return t.any() && t.records == 0 }

type expectation func(*connect.Item, compare.Origin, compare.Standing)

// findLogs brings the list of partitions and their ends up to date.
func (v *verification) findLogs(ctx context.Context, committed Offsets) (err error) {
	if v.topics, err = v.selectedNow(ctx); err != nil {
		return err
	}
	v.topics = slices.DeleteFunc(v.topics, func(t subscription.Topic) bool {
		return t.Name == v.plan.errors.topic || t.Name == v.plan.transactionTopic
	})
	slices.SortFunc(v.topics, func(a, b subscription.Topic) int { return strings.Compare(a.Name, b.Name) })
	ranges, err := v.rangesOf(ctx, time.UnixMilli(0), v.topics...)
	if err != nil {
		return err
	}
	known, losses := make(map[connect.Partition]*logRead), make(map[string]*topicLoss)
	for _, l := range v.logs {
		known[l.Partition], losses[l.Topic] = l, l.topic
	}
	for _, r := range ranges {
		l := known[r.Partition]
		if l == nil {
			if losses[r.Topic] == nil {
				losses[r.Topic] = &topicLoss{name: r.Topic}
			}
			l = &logRead{Partition: r.Partition, number: len(v.logs), topic: losses[r.Topic], committed: unknown, next: r.From, end: r.From}
			if offset, found := committed[r.Topic][r.Index]; found {
				l.committed = offset
				l.topic.expired += min(r.From, offset) + max(offset-r.To, 0) // the log may have lost its end too
			}
			v.logs = append(v.logs, l)
		}
		v.total, l.end = v.total+2*(r.To-l.end), r.To
	}
	if committed != nil {
		v.findCompacted(ctx, losses)
	}
	return nil
}

// findCompacted tells compaction's holes from those of transactions. A topic whose
// config can't be read may be compacted.
func (v *verification) findCompacted(ctx context.Context, losses map[string]*topicLoss) {
	var names []string
	for name, loss := range losses {
		names, loss.isCompacted = append(names, name), true
	}
	configs, _ := kadm.NewClient(v.listing.client).DescribeTopicConfigs(ctx, names...)
	for _, topic := range configs {
		for _, config := range topic.Configs {
			if loss := losses[topic.Name]; loss != nil && config.Key == "cleanup.policy" {
				loss.isCompacted = strings.Contains(config.MaybeValue(), "compact")
			}
		}
	}
}

func (v *verification) hasLost(partition int) bool {
	topic := v.logs[partition].topic
	return topic.any() || topic.hasBad
}

// noteBad is for a record that fails now. It may have landed under an earlier config, itself or as a replayed letter.
func (v *verification) noteBad(l *logRead, source *kgo.Record, standing compare.Standing) {
	if standing == compare.Delivered || standing == compare.Lettered && (v.letterbox == nil || v.letterbox.letters[letterIDOf(source)].settled) {
		v.comparison.Doubt(v.originOf(l, source))
	}
}

func (v *verification) originOf(l *logRead, source *kgo.Record) compare.Origin {
	origin := compare.Origin{Partition: l.number, Offset: source.Offset}
	if v.Repair {
		origin.Kin = v.comparison.KinOf(l.Topic, source.Key)
	}
	return origin
}

func (v *verification) noteSkipped(l *logRead, offset int64, cause error) {
	if v.verdict.Skipped++; v.firstSkipped == "" {
		v.firstSkipped = fmt.Sprintf("offset %d of %s: %v", offset, l.Partition, cause)
	}
}

func (v *verification) noteLosses() {
	var topics []*topicLoss
	for _, l := range v.logs {
		if l.Index == 0 && l.topic.any() {
			topics = append(topics, l.topic)
			v.verdict.Inconclusive = v.verdict.Inconclusive || l.topic.isVoid()
		}
	}
	for _, t := range topics[:min(len(topics), maxLossNotes)] {
		if t.expired > 0 {
			v.verdict.notef("retention or deletion has removed %d offsets of %s, so what they held can't be checked", t.expired, t.name)
		} else {
			v.verdict.notef("compaction may have removed up to %d records of %s, so what they held can't be checked", t.holes, t.name)
		}
	}
	if len(topics) > maxLossNotes {
		v.verdict.notef("%d more topics have lost records", len(topics)-maxLossNotes)
	}
}

var letterSeed = maphash.MakeSeed()

// letterDigest goes by content, since a letter need not say where it came from.
func letterDigest(r *kgo.Record) uint64 {
	return maphash.Bytes(letterSeed, r.Key)*31 + maphash.Bytes(letterSeed, r.Value)
}

func (v *verification) readLetters(ctx context.Context) error {
	name := v.plan.errors.topic
	if name == "" {
		return nil
	}
	_, topics, err := kafka.ListTopics(ctx, v.listing.client)
	if err != nil {
		return err
	}
	ranges, err := v.rangesOf(ctx, time.UnixMilli(0), slices.DeleteFunc(topics, func(t subscription.Topic) bool { return t.Name != name })...)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(ranges, func(r kafka.Range) bool { return r.From > 0 }) {
		v.verdict.notef("retention has removed dead-letter records from %s, so their records may count as missing", name)
	}
	for _, r := range ranges {
		for letters, err := range v.reader().Read(ctx, r) {
			if err != nil {
				return err
			}
			for _, letter := range letters {
				v.letters = append(v.letters, letterDigest(letter))
			}
			if len(v.letters) > maxLetters {
				return fmt.Errorf("%s holds more than %d dead-letter records: delete the old ones", name, maxLetters)
			}
		}
	}
	if slices.Sort(v.letters); v.Repair && len(v.letters) > 0 {
		v.letterbox, _ = v.openLetterbox(ctx) // without it, less is repaired
	}
	return nil
}

func (v *verification) standingOf(l *logRead, r *kgo.Record) compare.Standing {
	if r.Offset >= l.committed {
		return compare.Pending
	}
	if len(v.letters) > 0 {
		if _, found := slices.BinarySearch(v.letters, letterDigest(r)); found {
			return compare.Lettered
		}
	}
	return compare.Delivered
}

// readOn reads each partition from where it was left to its end.
func (v *verification) readOn(ctx context.Context, expect expectation) error {
	var batch inspected
	for _, l := range v.logs {
		from, read := l.next, int64(0)
		for sources, err := range v.reader().Read(ctx, kafka.Range{Partition: l.Partition, From: l.next, To: l.end}) {
			for len(sources) > 0 && err == nil {
				var n int
				if n, err = v.convert(ctx, l, sources, &batch); err == nil {
					err = v.inspect(ctx, l, &batch, expect)
				}
				read, v.done, sources = read+int64(n), v.done+int64(n), sources[n:]
				v.Progress(v.done, v.total)
			}
			if err != nil {
				return err
			}
		}
		l.next = l.end
		l.topic.records += read
		if from < l.committed {
			l.topic.holes += l.end - from - read
		}
	}
	return nil
}

// inspected is records on their way to an Inspector. Its buffers are reused.
type inspected struct {
	records   []connect.Record
	sources   []*kgo.Record
	standings []compare.Standing
	arena     connect.Arena
	headers   []connect.RawHeader
}

// convert fills the batch from the first of the sources, and returns how many it took.
func (v *verification) convert(ctx context.Context, l *logRead, sources []*kgo.Record, b *inspected) (int, error) {
	b.records, b.sources, b.standings = b.records[:0], b.sources[:0], b.standings[:0]
	b.arena.Reset()
	for i, source := range sources {
		if len(b.records) == inspectRecords || b.arena.Size() > inspectBytes {
			return i, nil
		}
		keep, err := v.process(ctx, l, source, b)
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if connect.ScopeOf(err) != connect.Unscoped {
			return 0, fmt.Errorf("offset %d of %s: %w", source.Offset, l.Partition, err)
		}
		standing := v.standingOf(l, source)
		if err != nil {
			v.noteBad(l, source, standing)
		}
		switch {
		case standing == compare.Pending:
			v.verdict.Pending++
		case standing == compare.Lettered:
			v.verdict.DeadLetters++
		case err != nil:
			v.noteSkipped(l, source.Offset, err)
			l.topic.hasBad = l.topic.hasBad || !v.plan.errors.tolerate || v.plan.errors.topic != ""
		case !keep:
			v.verdict.Filtered++
		}
		if keep {
			b.sources, b.standings = append(b.sources, source), append(b.standings, standing)
		}
	}
	return len(sources), nil
}

// process adds a record to the batch, unless it is filtered or bad.
func (v *verification) process(ctx context.Context, l *logRead, source *kgo.Record, b *inspected) (keep bool, err error) {
	n := len(b.records)
	b.records = slices.Grow(b.records, 1)[:n+1] // an earlier record's header slice is reused
	r := &b.records[n]
	r.Origin, r.Offset, r.Topic, r.Timestamp = l.Partition, source.Offset, l.Topic, timestampOf(source)
	b.headers = appendHeaders(b.headers[:0], source)
	if keep, err = v.pipeline.Process(ctx, &b.arena, r, source.Key, source.Value, b.headers); !keep {
		b.records = b.records[:n]
	}
	return keep, err
}

func (v *verification) inspect(ctx context.Context, l *logRead, b *inspected, expect expectation) error {
	var unfit error
	err := v.inspector.Expect(ctx, b.records, func(item *connect.Item) {
		origin, standing := v.originOf(l, b.sources[item.Record]), b.standings[item.Record]
		if item.Action == connect.Refuse {
			v.noteBad(l, b.sources[item.Record], standing)
		}
		if item.Action == connect.Refuse && standing == compare.Delivered {
			v.noteSkipped(l, origin.Offset, item.Err)
			if connect.ScopeOf(item.Err) == connect.ConfigScope && unfit == nil {
				unfit = fmt.Errorf("offset %d of %s: %w", origin.Offset, l.Partition, item.Err)
			}
		}
		if item.Target != "" {
			expect(item, origin, standing)
		}
	})
	return cmp.Or(err, unfit, v.comparison.Err())
}
