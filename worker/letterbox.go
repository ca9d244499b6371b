package worker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
)

const (
	maxFiled = 1_000_000 // of one connector; each takes about 100 bytes while they are counted

	// Causes may quote records, so that no two are alike.
	maxCausesPerTopic = 20
	maxSummedCause    = 500
	otherCauses       = "other causes"
)

// ErrNoDeadLetters is the error for a connector whose letters can't be had as it is configured.
var ErrNoDeadLetters = errors.New("no dead-letter records to work with")

// DeadLetters sums up a connector's dead letters, without their repeats.
type DeadLetters struct {
	Topic    string        `json:"dead_letter_topic"`
	Waiting  int           `json:"letters"`
	Causes   []LetterCause `json:"causes"`   // of the waiting ones, the most frequent first
	Replayed int           `json:"replayed"` // delivered or superseded

	// These are never replayed.
	Stopped  int `json:"stopped_a_task"`  // the connector reads their records again
	Unplaced int `json:"without_headers"` // they may be any connector's
}

// LetterCause counts a topic's letters whose causes differ in numbers at most.
type LetterCause struct {
	Topic  string    `json:"topic"`
	Stage  string    `json:"stage"`
	Cause  string    `json:"cause"` // it may quote a record
	Count  int       `json:"count"`
	Latest time.Time `json:"latest"`
}

// DeadLetters reads the whole dead-letter topic.
func (c *Connector) DeadLetters(ctx context.Context) (DeadLetters, error) {
	box, err := c.openLetterbox(ctx)
	if err != nil {
		return DeadLetters{}, c.explain(err)
	}
	return box.sum(), nil
}

// letterID is the same for all copies of a letter, and for its record. It covers
// the content, since a re-created topic repeats offsets.
type letterID [16]byte

func letterIDOf(source *kgo.Record) letterID {
	hash := sha256.New()
	hash.Write(fmt.Appendf(nil, "%s %d %d %d ", source.Topic, source.Partition, source.Offset, len(source.Key)))
	hash.Write(source.Key)
	hash.Write(source.Value)
	return letterID(hash.Sum(nil))
}

// opened is a letter that was read back.
type opened struct {
	source                  *kgo.Record // as the connector first read it
	connector, stage, cause string
	replays                 int32 // that it has failed
	stopped                 bool
}

// openLetter returns false if the letter lacks the context headers.
func openLetter(letter *kgo.Record) (opened, bool) {
	// The record may have been a letter itself, so the last of each header counts.
	start, placed := len(letter.Headers), true
	required := func(name string) string {
		for i, header := range slices.Backward(letter.Headers) {
			if header.Key == contextPrefix+name {
				start = min(start, i)
				return string(header.Value)
			}
		}
		placed = false
		return ""
	}
	index, badIndex := strconv.ParseUint(required("partition"), 10, 31)
	offset, badOffset := strconv.ParseUint(required("offset"), 10, 62)
	source := &kgo.Record{
		Topic: required("topic"), Partition: int32(index), Offset: int64(offset),
		Key: letter.Key, Value: letter.Value, Timestamp: letter.Timestamp,
	}
	o := opened{source: source, connector: required("connector.name")}
	source.Headers = letter.Headers[:start]
	for _, header := range letter.Headers[start:] {
		switch header.Key {
		case contextPrefix + "stage":
			o.stage = string(header.Value)
		case contextPrefix + "exception.message":
			o.cause = string(header.Value)
		case timestampHeader:
			if millis, err := strconv.ParseInt(string(header.Value), 10, 64); err == nil {
				source.Timestamp = time.UnixMilli(millis)
			}
		case replaysHeader:
			replays, _ := strconv.ParseUint(string(header.Value), 10, 30) // 0 if it is not ours
			o.replays = int32(replays)
		case stoppedHeader:
			o.stopped = true
		}
	}
	return o, placed && badIndex == nil && badOffset == nil && kafka.IsTopicName(source.Topic)
}

// letterbox is what the dead-letter topic holds for one connector.
type letterbox struct {
	*Connector
	topics     []subscription.Topic // all of the cluster's
	partitions []*letterPartition
	letters    map[letterID]filing
	causes     map[string]map[string]*LetterCause // by topic and likeness
	unplaced   int
}

type letterPartition struct {
	kafka.Range
	mark replayMark
}

// filing is the one copy of a letter that counts: the first of those from its latest replay.
type filing struct {
	offset           int64
	index, replays   int32
	cause            *LetterCause
	settled, stopped bool
}

func (f filing) waits() bool { return f.cause != nil && !f.settled && !f.stopped }

func (c *Connector) openLetterbox(ctx context.Context) (*letterbox, error) {
	if c.err != nil {
		return nil, c.err
	}
	if c.plan.errors.topic == "" {
		return nil, fmt.Errorf("%w: set %s, and %s=true", ErrNoDeadLetters, deadTopicKey, deadContextKey)
	}
	box := &letterbox{Connector: c, letters: map[letterID]filing{}, causes: map[string]map[string]*LetterCause{}}
	if err := box.findPartitions(ctx); err != nil {
		return nil, err
	}
	for _, p := range box.partitions {
		for records, err := range c.reader().Read(ctx, p.Range) {
			if err != nil {
				return nil, err
			}
			for _, record := range records {
				box.file(p, record)
			}
			if len(box.letters) > maxFiled {
				return nil, fmt.Errorf("%s holds more than %d of the connector's records: rewind the connector instead, or delete the oldest", p.Topic, maxFiled)
			}
		}
	}
	return box, nil
}

func (b *letterbox) findPartitions(ctx context.Context) (err error) {
	if _, b.topics, err = kafka.ListTopics(ctx, b.listing.client); err != nil {
		return err
	}
	topic, exists := b.topic(b.plan.errors.topic)
	if !exists {
		return nil
	}
	ranges, err := b.rangesOf(ctx, time.UnixMilli(0), topic)
	if err != nil {
		return err
	}
	marks, err := b.replayMarks(ctx)
	for _, r := range ranges {
		mark := marks[r.Index]
		if mark.TopicID != topic.ID || mark.next > r.To { // it is an earlier topic's
			mark = replayMark{TopicID: topic.ID}
		}
		b.partitions = append(b.partitions, &letterPartition{r, mark})
	}
	return err
}

// topic returns only the name of one that does not exist.
func (b *letterbox) topic(name string) (_ subscription.Topic, exists bool) {
	if i := slices.IndexFunc(b.topics, func(t subscription.Topic) bool { return t.Name == name }); i >= 0 {
		return b.topics[i], true
	}
	return subscription.Topic{Name: name}, false
}

func (b *letterbox) file(p *letterPartition, record *kgo.Record) {
	letter, placed := openLetter(record)
	if !placed {
		b.unplaced++
		return
	}
	if letter.connector != b.plan.name {
		return
	}
	id, settled := letterIDOf(letter.source), !letter.stopped && p.mark.covers(record.Offset, letter.source)
	switch filed, known := b.letters[id]; {
	case known && letter.stopped:
	case !known || filed.stopped || letter.replays > filed.replays:
		b.letters[id] = filing{record.Offset, p.Index, letter.replays, b.causeOf(letter, record.Timestamp), settled, letter.stopped}
	case letter.replays == filed.replays && settled:
		filed.settled = true
		b.letters[id] = filed
	}
}

var digits = regexp.MustCompile(`[0-9]+`)

func (b *letterbox) causeOf(letter opened, at time.Time) *LetterCause {
	topic, text := letter.source.Topic, truncate(letter.cause, maxSummedCause)
	if b.causes[topic] == nil {
		b.causes[topic] = map[string]*LetterCause{}
	}
	causes, likeness := b.causes[topic], letter.stage+" "+digits.ReplaceAllString(text, "0")
	if causes[likeness] == nil && len(causes) >= maxCausesPerTopic {
		likeness, letter.stage, text = "", "", otherCauses
	}
	if causes[likeness] == nil {
		causes[likeness] = &LetterCause{Topic: topic, Stage: letter.stage}
	}
	cause := causes[likeness]
	if !at.Before(cause.Latest) {
		cause.Cause, cause.Latest = text, at.UTC()
	}
	return cause
}

func (b *letterbox) sum() DeadLetters {
	sum := DeadLetters{Topic: b.plan.errors.topic, Causes: []LetterCause{}, Unplaced: b.unplaced}
	counts := map[*LetterCause]int{}
	for _, filed := range b.letters {
		switch {
		case filed.stopped:
			sum.Stopped++
		case filed.settled:
			sum.Replayed++
		default:
			sum.Waiting++
			counts[filed.cause]++
		}
	}
	redactor := b.plan.redactor // Connect's letters may hold secrets
	redactor.HidesData = false
	for cause, count := range counts {
		sum.Causes = append(sum.Causes, LetterCause{cause.Topic, cause.Stage, redactor.Text(cause.Cause), count, cause.Latest})
	}
	slices.SortFunc(sum.Causes, func(a, b LetterCause) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Cause, b.Cause))
	})
	return sum
}
