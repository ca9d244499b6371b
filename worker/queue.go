package worker

import (
	"bytes"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

// run is consecutive records of one partition.
type run struct {
	partition *partition
	records   []*kgo.Record
	err       error // why the partition can't be read past them
	isPassed  bool  // they only move the partition's offset
}

// queue holds what was polled and is not yet in a batch.
type queue []run

// take removes the first run's first n records, and the run once nothing is left of it.
func (q *queue) take(n int) []*kgo.Record {
	first := &(*q)[0]
	taken := first.records[:n]
	if first.records = first.records[n:]; len(first.records) == 0 {
		*first, *q = run{}, (*q)[1:]
	}
	return taken
}

// dropStale removes the runs of partitions that have stopped flowing.
func (q *queue) dropStale() {
	*q = slices.DeleteFunc(*q, func(r run) bool {
		stale := r.partition.state != flowing && r.partition.state != probing
		if stale {
			recycle(r.records)
		}
		return stale
	})
}

func recycle(records []*kgo.Record) {
	for _, r := range records {
		r.Recycle()
	}
}

// cloneRecord returns a copy that outlives the fetch's buffers.
func cloneRecord(r *kgo.Record) *kgo.Record {
	clone := *r
	clone.Context, clone.Key, clone.Value, clone.Headers = nil, bytes.Clone(r.Key), bytes.Clone(r.Value), nil
	for _, header := range r.Headers {
		clone.Headers = append(clone.Headers, kgo.RecordHeader{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)})
	}
	return &clone
}

// sizeOf returns about how many bytes a record takes, in memory or on the wire.
func sizeOf(r *kgo.Record) int {
	const framing = 32
	size := framing + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += framing + len(header.Key) + len(header.Value)
	}
	return size
}

func appendHeaders(dst []connect.RawHeader, r *kgo.Record) []connect.RawHeader {
	for _, header := range r.Headers {
		dst = append(dst, connect.RawHeader(header))
	}
	return dst
}

func timestampOf(r *kgo.Record) int64 {
	if r.Attrs.TimestampType() < 0 {
		return connect.NoTimestamp
	}
	return max(r.Timestamp.UnixMilli(), connect.NoTimestamp)
}
