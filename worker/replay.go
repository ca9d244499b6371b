package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
)

// roundBytes bounds the letters that a replay holds at a time.
const roundBytes = 16 << 20

var errRebuilt = errors.New("the connector was changed or restarted meanwhile")

// Replayed is what a replay has done with the letters that waited when it began.
type Replayed struct {
	Letters    int `json:"letters"`
	Delivered  int `json:"delivered"`  // or filtered, as the config asks
	Superseded int `json:"superseded"` // their keys have newer values
	Failed     int `json:"failed"`     // they stay letters
}

// Replay delivers the waiting dead letters through the present config, beside the
// running tasks. Only one process at a time may call it for a connector.
//
// With force, it also delivers the letters for which retention has made it
// impossible to rule out a newer value.
func (c *Connector) Replay(ctx context.Context, force bool, progress func(Replayed)) (Replayed, error) {
	if c.err != nil {
		return Replayed{}, c.explain(c.err)
	}
	c.replaying.Lock()
	defer c.replaying.Unlock()
	if c.life.Err() != nil {
		return Replayed{}, errRebuilt
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	r := &replay{force: force, progress: progress}
	err := connect.Safely(func() error { return r.run(ctx, c) })
	if err != nil && c.life.Err() != nil {
		err = errRebuilt
	}
	c.log.Info("replayed dead-letter records", "letters", r.Letters, "delivered", r.Delivered, "superseded", r.Superseded, "failed", r.Failed)
	return r.Replayed, c.explain(err)
}

// replay goes through the dead-letter topic in rounds. A letter that fails again is
// written anew at the topic's end, so that one offset can say how far it has got.
//
// Under exactly-once delivery it writes under a name of its own, whose cursors say
// how much of a round has landed. The connector's own are never touched.
type replay struct {
	*letterbox
	Replayed
	force    bool
	progress func(Replayed)

	task    connect.Task
	chain   *pipeline.Pipeline
	keys    *keyFinder // nil if the sink overwrites nothing
	resends *deadLetters
}

// replayed is a letter in a round.
type replayed struct {
	opened
	id      letterID
	outcome *int // the count that it is in; nil while it waits

	rivalry
	isSent    bool
	isResumed bool // a replay that broke off may have sent it
	isExposed bool // it may have landed after a later record, so no mark may pass it
}

func (r *replay) run(ctx context.Context, c *Connector) (err error) {
	if r.letterbox, err = c.openLetterbox(ctx); err != nil {
		return err
	}
	if r.Letters = r.sum().Waiting; r.Letters == 0 && r.unplaced > 0 && (len(r.letters) == 0 || !c.plan.errors.contextHeader) {
		return fmt.Errorf("%w: %d records in %s lack the headers that say where they were read, and by whom. "+
			"Set %s=true for later ones, and rewind the connector to deliver these", ErrNoDeadLetters, r.unplaced, c.plan.errors.topic, deadContextKey)
	}
	r.progress(r.Replayed)
	if r.chain, err = c.newPipeline(); err != nil {
		return err
	}
	r.chain.WarnWith(c.meter.warn)
	r.task = c.sinkTask(c.plan.tasks, c.log) // an ID that no task has
	if r.keys, err = r.newKeyFinder(ctx); err != nil {
		return err
	}
	defer func() { r.keys.close() }()
	if c.plan.exactlyOnce {
		r.task.Connector += replaySuffix
	}
	withHeaders := *c.plan
	withHeaders.errors.contextHeader = true
	r.resends = &deadLetters{plan: &withHeaders, taskID: r.task.ID, log: c.log}
	defer r.resends.close()

	// An open round goes first, since a new one moves the cursors that say how much of it has landed.
	for _, p := range r.partitions {
		if p.mark.isOpen() {
			if err := r.round(ctx, p); err != nil {
				return err
			}
		}
	}
	for _, p := range r.partitions {
		for r.Letters > 0 && p.mark.next < p.To {
			if err := r.round(ctx, p); err != nil {
				return err
			}
		}
	}
	return r.forgetCursors(ctx)
}

// round finishes the partition's open round, or else does the next.
func (r *replay) round(ctx context.Context, p *letterPartition) error {
	letters, until, err := r.readRound(ctx, p)
	if err != nil {
		return err
	}
	if !p.mark.isOpen() {
		if err := r.startCursors(ctx, letters); err != nil {
			return err
		}
		p.mark.Until = until
		if err := r.setReplayMark(ctx, p.Index, p.mark); err != nil {
			return err
		}
	}
	for ofTopic := range runsOf(letters, func(source *kgo.Record) string { return source.Topic }) {
		if err := r.replayTopic(ctx, p, ofTopic); err != nil {
			return err
		}
	}
	p.mark = replayMark{next: until, TopicID: p.TopicID}
	return r.setReplayMark(ctx, p.Index, p.mark)
}

// readRound returns the waiting letters in their records' order.
func (r *replay) readRound(ctx context.Context, p *letterPartition) (letters []*replayed, until int64, _ error) {
	size, until := 0, cmp.Or(p.mark.Until, p.To)
	for records, err := range r.reader().Read(ctx, kafka.Range{Partition: p.Partition, From: max(p.From, p.mark.next), To: until}) {
		if err != nil {
			return nil, 0, err
		}
		for _, record := range records {
			letter, _ := openLetter(record) // one without headers is not filed
			id := letterIDOf(letter.source)
			if filed := r.letters[id]; filed.waits() && filed.index == p.Index && filed.offset == record.Offset {
				letter.source = cloneRecord(letter.source)
				letters, size = append(letters, &replayed{opened: letter, id: id, isResumed: p.mark.isOpen()}), size+sizeOf(record)
			}
		}
		if size >= roundBytes && !p.mark.isOpen() {
			until = records[len(records)-1].Offset + 1
			break
		}
	}
	slices.SortStableFunc(letters, func(a, b *replayed) int { return orderOf(a.source).compare(orderOf(b.source)) })
	return letters, until, nil
}

// runsOf yields the neighbours that have one key.
func runsOf[K comparable](letters []*replayed, key func(*kgo.Record) K) iter.Seq[[]*replayed] {
	return func(yield func([]*replayed) bool) {
		for start, end := 0, 0; start < len(letters); start = end {
			for end < len(letters) && key(letters[end].source) == key(letters[start].source) {
				end++
			}
			if !yield(letters[start:end]) {
				return
			}
		}
	}
}

func nameOfPartition(source *kgo.Record) partitionName {
	return partitionName{source.Topic, source.Partition}
}

func (r *replay) originOf(source *kgo.Record) connect.Partition {
	topic, _ := r.topic(source.Topic) // a deleted one has no ID
	return connect.Partition{Topic: topic.Name, TopicID: topic.ID, Index: source.Partition}
}

func (r *replay) replayTopic(ctx context.Context, from *letterPartition, letters []*replayed) error {
	newer, err := r.watchForNewer(ctx, letters)
	if err != nil {
		return err
	}
	for ofPartition := range runsOf(letters, nameOfPartition) {
		if err := newer.catchUp(ctx); err != nil {
			return err
		}
		w := &replayWriter{replay: r, from: from, newer: newer, origin: r.originOf(ofPartition[0].source), all: ofPartition, letters: ofPartition}
		if err := w.run(); err != nil {
			return err
		}
		if len(newer.unread) > 1 { // they may supersede another partition's letters
			if err := newer.meet(ctx, sourcesOf(ofPartition)); err != nil {
				return err
			}
		}
	}
	return nil
}

// startCursors puts the replay's cursors before a new round's letters.
func (r *replay) startCursors(ctx context.Context, letters []*replayed) error {
	if !r.plan.exactlyOnce || len(letters) == 0 {
		return nil
	}
	var cursors []connect.Cursor
	for run := range runsOf(letters, nameOfPartition) {
		cursors = append(cursors, connect.Cursor{Partition: r.originOf(run[0].source), ClusterID: r.task.ClusterID, Next: run[0].source.Offset})
	}
	return r.plan.sink.(connect.CursorStore).SetCursors(ctx, r.task, cursors)
}

func (r *replay) forgetCursors(ctx context.Context) error {
	if !r.plan.exactlyOnce {
		return nil
	}
	store := r.plan.sink.(connect.CursorStore)
	cursors, err := store.Cursors(ctx, r.task)
	if err != nil || len(cursors) == 0 {
		return err
	}
	for i := range cursors {
		cursors[i].Next = connect.NoOffset
	}
	return store.SetCursors(ctx, r.task, cursors)
}

// settle is for a letter that needs no further replay.
func (r *replay) settle(letter *replayed, outcome *int) {
	if letter.outcome != nil {
		return
	}
	filed := r.letters[letter.id]
	filed.settled = true
	r.letters[letter.id], letter.outcome = filed, outcome
	*outcome++
}

// fail queues the letter to be written anew.
func (r *replay) fail(letter *replayed, cause error) {
	if letter.outcome != nil {
		return
	}
	f := failureOf(letter.source, cause)
	f.stage, f.class = cmp.Or(f.stage, sinkStage), cmp.Or(f.class, r.plan.class)
	r.resends.add(&partition{}, f, kgo.RecordHeader{Key: replaysHeader, Value: strconv.AppendInt(nil, int64(letter.replays)+1, 10)})
	letter.outcome = &r.Failed
	r.Failed++
}

func (r *replay) resend(ctx context.Context) error {
	_, _, err := r.resends.send(ctx)
	return err
}

// convert returns false for a record that is filtered.
func (r *replay) convert(ctx context.Context, arena *connect.Arena, origin connect.Partition, source *kgo.Record) (connect.Record, bool, error) {
	record := connect.Record{Origin: origin, Offset: source.Offset, Topic: origin.Topic, Timestamp: timestampOf(source)}
	keep, err := r.chain.Process(ctx, arena, &record, source.Key, source.Value, appendHeaders(nil, source))
	return record, keep, err
}

// endsReplay reports whether an error of the converters or transforms is not the record's.
func endsReplay(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || connect.ScopeOf(err) == connect.DestinationScope)
}
