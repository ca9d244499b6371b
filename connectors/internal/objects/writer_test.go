package objects

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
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
		10 * time.Minute: {KeyInterval: "-1", KeyRecords: "3"},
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
	for behavior, want := range map[string]string{"ignore": "1", "write": "1 null", "": "1 null", "fail": ""} {
		store, batch := newMemory(), batchOf(testPartition, 0, 0, 0)
		batch.Records[0].Value = connect.Data{}
		sink := newSink(t, store, map[string]string{KeyNulls: behavior, KeyRecords: "1"})
		err := deliver(t.Context(), openWriter(t, sink, testPartition), batch)
		if got := strings.Join(store.contents(), " "); got != want || (err != nil) != (behavior == "fail") {
			t.Errorf("%s: the objects are %q, want %q: %v", behavior, got, want, err)
		}
	}
}

func TestTombstoneWithNoPlaceIsBad(t *testing.T) {
	for _, kind := range []format.Kind{format.Raw, format.Avro, format.Parquet} {
		cfg, batch := FolderKeys().Parse(nil), batchOf(testPartition, 0, 0)
		batch.Records[0].Value = connect.Data{}
		c := ReadFolders(cfg, "data", false)
		c.Outputs = []Output{ReadOutput(cfg, kind, format.Value)}
		if err := deliver(t.Context(), openWriter(t, New(c, newMemory()), testPartition), batch); !errors.Is(err, errNullValue) {
			t.Errorf("kind %d: got %v", kind, err)
		}
	}
}

func TestErrorsQuoteFieldsInNames(t *testing.T) {
	store := newMemory()
	store.refuse = func(_ context.Context, name string) error {
		return fmt.Errorf("%s is %s: %w", name, url.QueryEscape(name), errFault)
	}
	sink := newSink(t, store, map[string]string{keyPartitioner: "field", keyFields: "who"})
	for _, who := range []string{"ada@x", strings.Repeat("ada", 100)} {
		batch := batchOf(testPartition, 0, 0)
		batch.Records[0].Value.Value = connect.MapValue([]connect.Value{connect.StringValue("who"), connect.StringValue(who)})
		err := deliver(t.Context(), openWriter(t, sink, testPartition), batch)
		if shown := quoted.ReplaceAllString(fmt.Sprint(err), ""); err == nil || strings.Contains(shown, "ada") {
			t.Errorf("got %v", err)
		}
	}
}

var quoted = regexp.MustCompile(connect.QuoteStart + ".*?" + connect.QuoteEnd)

func TestAnotherNameMayNotDeliverToTheSamePlace(t *testing.T) {
	for _, saysPlace := range []bool{true, false} {
		store := newMemory()
		assign := func(connector, root string) (_ *Sink, _ connect.Writer, held error) {
			cfg, task := FolderKeys().Parse(map[string]string{connect.DeliveryGuaranteeKey: "exactly-once"}), testTask
			c := ReadFolders(cfg, root, false)
			c.Outputs = []Output{ReadOutput(cfg, format.JSON, format.Value)}
			task.Connector, task.Hold = connector, func(_ connect.Partition, _ int64, cause error) { held = cause }
			sink := New(c, store)
			w := sink.newWriter(task)
			t.Cleanup(func() { w.Close() })
			if _, err := w.Assign(t.Context(), []connect.Partition{testPartition}); err != nil {
				t.Fatal(err)
			}
			return sink, w, held
		}
		_, old, _ := assign("old one", "data")
		if err := deliver(t.Context(), old, batchOf(testPartition, 0, 0, 0)); err != nil {
			t.Fatal(err)
		}
		if name := "_sinkworker/connector=old+one/t/0.cursor"; !saysPlace {
			store.cursors[name] = strings.Replace(store.cursors[name], `"place"`, `"unread"`, 1)
		}

		if _, _, held := assign("beside", "elsewhere"); held != nil {
			t.Errorf("another place is refused: %v", held)
		}
		sink, _, held := assign(testTask.Connector, "data")
		if connect.ScopeOf(held) != connect.ConfigScope || !strings.Contains(held.Error(), `"old one" has delivered t-0 here up to offset 2`) {
			t.Errorf("the same place gave %v", held)
		}
		if err := sink.SetCursors(t.Context(), testTask, []connect.Cursor{{Partition: testPartition, ClusterID: "k", Next: 2}}); err != nil {
			t.Fatal(err)
		}
		if _, _, held := assign(testTask.Connector, "data"); held != nil {
			t.Errorf("an adopted cursor is refused: %v", held)
		}
	}
}
