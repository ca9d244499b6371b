package objects

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

func TestRotation(t *testing.T) {
	const twoHours = "7200000"
	for name, c := range map[string]struct {
		props map[string]string
		hours []int64
		want  string
	}{
		"count":              {map[string]string{KeyRecords: "2"}, make([]int64, 5), "0,1 2,3 4"},
		"size":               {map[string]string{KeyBytes: "5"}, make([]int64, 5), "0,1,2 3,4"},
		"count across paths": {map[string]string{KeyRecords: "3", keyPartitioner: "hourly"}, []int64{0, 1, 0, 0, 1}, "0,2 3 1 4"},
		"record time":        {map[string]string{KeyInterval: twoHours, keyPartitioner: "daily"}, []int64{0, 1, 2, 0, 3, 4}, "0,1 2,3,4 5"},
		"new path": {
			map[string]string{KeyInterval: twoHours, keyPartitioner: "hourly", KeyOnNewPath: "true"}, []int64{0, 0, 1, 0}, "0,1 3 2",
		},
	} {
		store := newMemory()
		if err := deliver(t.Context(), openWriter(t, newSink(t, store, c.props), testPartition), batchOf(testPartition, 0, c.hours...)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := strings.Join(store.contents(), " "); got != c.want {
			t.Errorf("%s: the objects are %s, want %s", name, got, c.want)
		}
	}
}

func TestClockClosesAQuietPartition(t *testing.T) {
	// A bubble's clock starts at midnight UTC.
	for wait, props := range map[time.Duration]map[string]string{
		time.Minute:      nil,
		5 * time.Second:  {KeyInterval: "5000"},
		30 * time.Minute: {KeySchedule: "3600000", KeyZone: "Asia/Kolkata"},
		time.Hour:        {KeySchedule: "36000000", KeyZone: "-01:00"}, // midnight cuts the last period short
	} {
		synctest.Test(t, func(t *testing.T) {
			store, batch := newMemory(), batchOf(testPartition, 0, 0)
			w := openWriter(t, newSink(t, store, props), testPartition)
			if err := w.Write(t.Context(), batch); err != nil {
				t.Fatal(err)
			}
			durableAfter := func(d time.Duration) (next int64) {
				time.Sleep(d)
				for range 2 {
					durable, err := w.Flush(t.Context(), connect.Checkpoint{Written: batch.Next})
					if err != nil {
						t.Fatal(err)
					}
					next += durable[testPartition]
					synctest.Wait()
				}
				return next
			}
			if early := durableAfter(wait - time.Millisecond); early != 0 || store.contents() != nil {
				t.Errorf("%v: closed before %v", props, wait)
			}
			if durableAfter(time.Millisecond) != 1 || len(store.contents()) != 1 {
				t.Errorf("%v: not closed after %v", props, wait)
			}
		})
	}
}

func TestBacklogStaysWithinTheBudget(t *testing.T) {
	for name, c := range map[string]struct{ topics, hours int64 }{"500 hours": {1, 500}, "1000 topics": {1000, 1}} {
		store := newMemory()
		sink := newSink(t, store, map[string]string{keyPartitioner: "hourly", keyMemory: "1048576", keySpill: "0"})
		var partitions []connect.Partition
		for i := range c.topics {
			partitions = append(partitions, connect.Partition{Topic: "t", Index: int32(i)})
		}
		w, limits := openWriter(t, sink, partitions...).(*writer), sink.config.Pool.Limits()
		const records = 3000
		written, padding := make(connect.Offsets), connect.StringValue(strings.Repeat("x", 10_000))
		for n := range int64(records) {
			p := partitions[n%c.topics]
			batch := batchOf(p, n/c.topics, n%c.hours)
			if n > records/2 {
				batch.Records[0].Value.Value = padding
			}
			if err := w.Write(t.Context(), batch); err != nil {
				t.Fatal(err)
			}
			maps.Copy(written, batch.Next)
			w.mu.Lock()
			used := w.open.plus(w.queued)
			w.mu.Unlock()
			if used.exceeds(usage{limits.Buffers, limits.Bytes}) {
				t.Fatalf("%s: %+v is in use, and the limits are %+v", name, used, limits)
			}
		}
		durable, err := w.Flush(t.Context(), connect.Checkpoint{Written: written, Final: true})
		if got := strings.Count(strings.Join(store.contents(), ","), ",") + 1; err != nil || got != records || !maps.Equal(durable, written) {
			t.Errorf("%s: %d records are stored, want %d, all reported durable: %v", name, got, records, err)
		}
	}
}

func TestTakenNameIsNeverOverwritten(t *testing.T) {
	store, recreated := newMemory(), testPartition
	recreated.TopicID[0]++
	for i, step := range []struct {
		batch *connect.Batch
		want  []string
	}{
		{batchOf(testPartition, 0, 0, 0), []string{"0,1"}},
		{batchOf(testPartition, 0, 0, 0), []string{"0,1"}},
		{batchOf(testPartition, 0, 0, 0, 0), []string{"0,1", "0,1,2"}},
		{batchOf(testPartition, 0, 0, 0, 0), []string{"0,1", "0,1,2"}},
		{batchOf(recreated, 0, 0, 0), []string{"0,1", "0,1", "0,1,2"}},
	} {
		err := deliver(t.Context(), openWriter(t, newSink(t, store, nil), step.batch.Records[0].Origin), step.batch)
		if got := slices.Sorted(slices.Values(store.contents())); err != nil || !slices.Equal(got, step.want) {
			t.Fatalf("after step %d the objects are %v, want %v: %v", i, got, step.want, err)
		}
	}
}

func TestTombstones(t *testing.T) {
	for behavior, want := range map[string]string{"ignore": "1", "write": "1 null", "fail": ""} {
		store, batch := newMemory(), batchOf(testPartition, 0, 0, 0)
		batch.Records[0].Value = connect.Data{}
		sink := newSink(t, store, map[string]string{KeyNulls: behavior, KeyRecords: "1"})
		err := deliver(t.Context(), openWriter(t, sink, testPartition), batch)
		if got := strings.Join(store.contents(), " "); got != want || (err != nil) != (behavior == "fail") {
			t.Errorf("%s: the objects are %q, want %q: %v", behavior, got, want, err)
		}
	}
}
