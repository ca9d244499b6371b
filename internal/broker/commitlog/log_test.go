package commitlog

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t testing.TB, dir string) *Log {
	t.Helper()
	l := New(dir)
	check(t, l.Load(slog.New(slog.DiscardHandler)))
	return l
}

func batchOf(header kmsg.RecordBatch, records ...kmsg.Record) Batch {
	for i, r := range records {
		r.OffsetDelta = int32(i)
		body := r.AppendTo(nil)[1:]
		header.Records = append(kbin.AppendVarint(header.Records, int32(len(body))), body...)
	}
	header.NumRecords, header.LastOffsetDelta = int32(len(records)), int32(len(records)-1)
	return Encode(header)
}

var anonymous = kmsg.RecordBatch{ProducerID: -1}

// consume reads what is committed, in small pieces, with a real client's parser.
func consume(t testing.TB, l *Log) (records []*kgo.Record) {
	t.Helper()
	for offset := l.Bounds().Start; offset < l.Bounds().Stable; {
		e, err := l.Read(Query{Offset: offset, MaxBytes: 300, AtLeastOne: true, ReadCommitted: true})
		check(t, err)
		answer := &kmsg.FetchResponseTopicPartition{RecordBatches: e.Batches}
		for _, a := range e.Aborted {
			answer.AbortedTransactions = append(answer.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.Producer, FirstOffset: a.First})
		}
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}, answer, kgo.DefaultDecompressor(), nil)
		check(t, fetched.Err)
		if next <= offset {
			t.Fatalf("a reader is stuck at %d of %+v", offset, l.Bounds())
		}
		records, offset = append(records, fetched.Records...), next
	}
	return records
}

func tableOf(records []*kgo.Record) map[string]string {
	table := map[string]string{}
	for _, r := range records {
		if table[string(r.Key)] = string(r.Value); r.Value == nil {
			delete(table, string(r.Key))
		}
	}
	return table
}

var compacting = Policy{MaxAge: -1, MaxBytes: -1, Compact: true, TombstoneAge: 1000, SegmentBytes: 500}

// Producers write, commit and abort, while the log is compacted, reloaded, and cut off in mid-compaction.
func TestCompactionKeepsEachKeysLastCommittedValue(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			random, dir, now := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), time.Unix(0, 0)
			l := load(t, dir)
			var committed []*kgo.Record
			pending, sequences := map[int64][]*kgo.Record{}, map[int64]int32{}
			var resend Batch
			end := func(producer int64, commit bool) {
				check(t, l.EndTransaction(producer, commit))
				if commit {
					committed = append(committed, pending[producer]...)
				}
				delete(pending, producer)
			}
			for step := range 300 {
				switch producer := random.Int64N(3); random.IntN(12) { // producer 0 has no transactions
				case 0, 1, 2, 3:
					end(producer, random.IntN(3) > 0)
				case 4:
					check(t, l.SyncAll())
					want, bounds, before := tableOf(consume(t, l)), l.Bounds(), t.TempDir()
					check(t, os.CopyFS(before, os.DirFS(dir)))
					now = now.Add(700 * time.Millisecond)
					_, err := l.Clean(compacting, now, max(0, bounds.End-random.Int64N(3)), nil)
					check(t, err)
					if got := tableOf(consume(t, l)); !maps.Equal(got, want) || l.Bounds() != bounds {
						t.Fatalf("step %d: %v within %+v became %v within %+v", step, want, bounds, got, l.Bounds())
					}
					if merged, err := os.ReadFile(filepath.Join(dir, "0.dat")); err == nil {
						check(t, os.WriteFile(filepath.Join(before, "0.dat"), merged, 0o600))
						if got := tableOf(consume(t, load(t, before))); !maps.Equal(got, want) {
							t.Fatalf("step %d: after a crash, %v became %v", step, want, got)
						}
					}
					if random.IntN(2) == 0 {
						l = load(t, dir)
					}
					if resend != nil {
						if offset, err := l.Append(bytes.Clone(resend), 500); err != nil || offset != resend.first() {
							t.Fatalf("step %d: the batch at %d is sent again and gets %d, %v", step, resend.first(), offset, err)
						}
					}
				default:
					records := make([]kmsg.Record, 1+random.IntN(3))
					for i := range records {
						if records[i].Key = []byte{byte('a' + random.IntN(6))}; random.IntN(4) > 0 {
							records[i].Value = fmt.Append(nil, step, i)
						}
					}
					b := batchOf(kmsg.RecordBatch{ProducerID: producer, FirstSequence: sequences[producer], Attributes: int16(min(producer, 1)) * transactionalFlag}, records...)
					offset, err := l.Append(b, 500)
					check(t, err)
					sequences[producer] += b.count()
					for i, r := range records {
						pending[producer] = append(pending[producer], &kgo.Record{Key: r.Key, Value: r.Value, Offset: offset + int64(i)})
					}
					if producer == 0 {
						resend = b
						end(0, true)
					}
				}
			}
			end(1, true)
			end(2, false)
			_, err := l.Clean(compacting, now, math.MaxInt64, nil)
			check(t, err)
			slices.SortFunc(committed, func(a, b *kgo.Record) int { return int(a.Offset - b.Offset) })
			if kept := consume(t, l); !maps.Equal(tableOf(kept), tableOf(committed)) || len(kept) > 7 || l.Size() > 2500 {
				t.Errorf("got %v in %d records and %d bytes, want %v", tableOf(kept), len(kept), l.Size(), tableOf(committed))
			}
		})
	}
}

func TestATombstoneGoesOnlyAtItsAge(t *testing.T) {
	l := load(t, t.TempDir())
	for _, c := range []struct {
		millis int64
		add    kmsg.Record
		want   int
	}{
		{0, kmsg.Record{Key: []byte("gone")}, 1},
		{999, kmsg.Record{Value: []byte("no key")}, 2},
		{1000, kmsg.Record{Value: []byte("no key")}, 2},
	} {
		_, err := l.Append(batchOf(anonymous, c.add), 500)
		check(t, err)
		_, err = l.Clean(compacting, time.UnixMilli(c.millis), math.MaxInt64, nil)
		check(t, err)
		if got := len(consume(t, l)); got != c.want {
			t.Errorf("at %d ms there are %d records, want %d", c.millis, got, c.want)
		}
	}
}

func TestReadersSeeOnlyWhatIsSynced(t *testing.T) {
	l, changed := load(t, t.TempDir()), make(chan struct{}, 1)
	l.Watch(changed)
	for range 3 {
		_, err := l.Append(batchOf(anonymous, kmsg.Record{}), 500)
		check(t, err)
	}
	if e, err := l.Read(Query{MaxBytes: 1000}); err != nil || len(e.Batches) > 0 || len(changed) > 0 {
		t.Errorf("before the sync, a reader gets %+v, %v", e, err)
	}
	check(t, l.Sync(0))
	if got := len(consume(t, l)); got != 3 || len(changed) != 1 {
		t.Errorf("one sync covers %d records, want all 3", got)
	}
}

func TestMemoryAndDescriptorsDoNotFollowTheLog(t *testing.T) {
	const batches = 200_000
	dir := t.TempDir()
	var segment []byte
	for i := range int64(batches) {
		segment = append(segment, batchOf(kmsg.RecordBatch{FirstOffset: i, ProducerID: 1, FirstSequence: int32(i)}, kmsg.Record{})...)
	}
	check(t, os.WriteFile(filepath.Join(dir, "0.dat"), segment, 0o600))
	descriptors := func() int {
		open, err := os.ReadDir("/dev/fd")
		check(t, err)
		return len(open)
	}
	var before, after runtime.MemStats
	open := descriptors()
	runtime.ReadMemStats(&before)
	l := load(t, dir)
	runtime.ReadMemStats(&after)
	_, err := l.Append(batchOf(anonymous, kmsg.Record{}), 500)
	check(t, err)
	e, err := l.Read(Query{Offset: batches - 1, AtLeastOne: true})
	check(t, err)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 || descriptors() != open || Batch(e.Batches).first() != batches-1 {
		t.Errorf("loading %d bytes allocated %d, and %d descriptors became %d", len(segment), allocated, open, descriptors())
	}
}

func TestArrivalsAreFewAndNeverEarly(t *testing.T) {
	const period = 3200
	rapid.Check(t, func(t *rapid.T) {
		var m marks
		var now int64
		var arrivedAt []int64 // by offset
		for _, gap := range rapid.SliceOfN(rapid.Int64Range(0, 150), 200, 400).Draw(t, "gaps") {
			now += gap
			arrivedAt = append(arrivedAt, now)
			m.arrived(now, int64(len(arrivedAt)), period)
			below := m.olderThan(period, now)
			if below > 0 && now-arrivedAt[below-1] < period {
				t.Fatalf("offset %d expires early", below-1)
			}
			if age := now - arrivedAt[below]; age > period+period/arrivalsPerPeriod {
				t.Fatalf("offset %d is kept at the age of %d", below, age)
			}
			if len(m.Arrivals) > 2*arrivalsPerPeriod+3 {
				t.Fatalf("%d arrivals are remembered", len(m.Arrivals))
			}
		}
	})
}

// FuzzBatch checks that a batch that a producer may send can also be compacted.
func FuzzBatch(f *testing.F) {
	f.Add([]byte(batchOf(anonymous, kmsg.Record{Key: []byte("k")}, kmsg.Record{Headers: []kmsg.Header{{Key: "h"}}})))
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) < headerBytes {
			return
		}
		b := Batch(bytes.Clone(data)).sealed()
		if _, err := b.Check(); err != nil || !b.Intact() {
			return
		}
		kept, err := b.filter(func(r record) bool { return r.offset == b.first() })
		check(t, err)
		check(t, kept.eachRecord(func(record) {}))
		if !kept.Intact() || kept.count() != 1 || kept.end() != b.end() {
			t.Errorf("%x became %x", b, kept)
		}
	})
}
