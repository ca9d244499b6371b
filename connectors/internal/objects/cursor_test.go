package objects

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sinkworker/sinkworker/connect"
)

var exactlyOnce = map[string]string{connect.DeliveryGuaranteeKey: "exactly-once", keyPartitioner: "hourly"}

// owner is a task that believes that it owns the test's partition.
type owner struct {
	connect.Writer
	next int64
}

func startOwner(t *testing.T, store Store, flushSize int) (*owner, error) {
	sink := newSink(t, store, exactlyOnce)
	sink.config.Rotation.Records = flushSize
	var held error
	task := testTask
	task.Hold = func(_ connect.Partition, _ int64, cause error) { held = cause }
	w, err := sink.Open(t.Context(), task)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { w.Close() })
	resume, err := w.Assign(t.Context(), []connect.Partition{testPartition})
	return &owner{w, resume[testPartition]}, errors.Join(err, held)
}

// take returns the next records, each in one of three hours.
func (o *owner) take(random *rand.Rand, n int64) *connect.Batch {
	hours := make([]int64, n)
	for i := range hours {
		hours[i] = random.Int64N(3)
	}
	o.next += n
	return batchOf(testPartition, o.next-n, hours...)
}

// Owners differ in their rotation and paths, and all of them commit at once.
func TestRivalsAndFaultsLeaveEachRecordOnce(t *testing.T) {
	const records = 120
	for seed := range uint64(45) {
		synctest.Test(t, func(t *testing.T) {
			random, chance, store := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1)), newMemory()
			faults, rivals := seed%3 != 0, seed%3 != 1
			store.setFault(func(string) (before, after bool) {
				n := chance.IntN(60)
				return faults && n == 0, faults && n == 1
			})
			owners := make([]*owner, 1, 3)
			if rivals {
				owners = owners[:3]
			}
			for range 150 {
				i := random.IntN(len(owners))
				var err error
				if o := owners[i]; o == nil {
					owners[i], err = startOwner(t, store, 1+random.IntN(9))
				} else if batch := o.take(random, min(random.Int64N(9), records-o.next)); random.IntN(2) == 0 {
					err = o.Write(t.Context(), batch)
				} else if err = o.Write(t.Context(), batch); err == nil {
					_, err = o.Flush(t.Context(), connect.Checkpoint{Written: batch.Next, Final: true})
				}
				if _, fatal := errors.AsType[connect.Problem](err); fatal {
					t.Fatalf("seed %d: %v", seed, err)
				}
				if err != nil && owners[i] != nil {
					owners[i].Close()
					owners[i] = nil
				}
			}
			synctest.Wait()
			store.setFault(nil)
			last, err := startOwner(t, store, 0)
			if err == nil {
				err = deliver(t.Context(), last, last.take(random, records+1-last.next))
			}
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}

			var want []string
			for n := range records + 1 {
				want = append(want, fmt.Sprint(n))
			}
			got := strings.Split(strings.Join(store.contents(), ","), ",")
			slices.Sort(want)
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("seed %d: the store holds %v", seed, got)
			}
			// Only a fenced owner knows of its late uploads, so a fault of its own can leave one.
			if mayLeave := faults && rivals; !mayLeave && len(store.uploads) > 0 {
				t.Fatalf("seed %d: the uploads %v were left behind", seed, store.uploads)
			}
		})
	}
}

func TestTakeoverOutlastsTheOldOwnersCommit(t *testing.T) {
	store := newMemory()
	old, err := startOwner(t, store, 0)
	if err != nil {
		t.Fatal(err)
	}
	moved, sink := false, newSink(t, store, exactlyOnce)
	c, err := sink.seize(t.Context(), sink.cursorName(testTask, testPartition), false, func(stored connect.Cursor) (connect.Cursor, error) {
		if moved {
			return stored, nil
		}
		moved = true
		return stored, deliver(t.Context(), old, batchOf(testPartition, 0, 0))
	})
	if err != nil || c.state.Next != 1 {
		t.Fatalf("the takeover gave %+v, %v; want offset 1", c, err)
	}
	if err := deliver(t.Context(), old, batchOf(testPartition, 1, 0)); !errors.Is(err, connect.ErrFenced) {
		t.Errorf("the old owner got %v", err)
	}
}

func TestLostUploadStopsItsPartitionUntilItsOffsetIsSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newMemory()
		store.setFault(func(op string) (before, after bool) { return op == "Publish", false })
		w := openWriter(t, newSink(t, store, exactlyOnce), testPartition)
		if err := deliver(t.Context(), w, batchOf(testPartition, 4, 0, 0)); !errors.Is(err, errFault) {
			t.Fatalf("got %v", err)
		}
		store.setFault(nil)
		clear(store.uploads) // as a lifecycle rule does

		_, err := startOwner(t, store, 0)
		if _, fatal := errors.AsType[connect.Problem](err); !fatal || !strings.Contains(err.Error(), "from offset 4 to 5 are missing") {
			t.Fatalf("got %v, want the missing offsets", err)
		}
		cursors := []connect.Cursor{{Partition: testPartition, ClusterID: testTask.ClusterID, Next: 4}}
		if err := newSink(t, store, exactlyOnce).SetCursors(t.Context(), testTask, cursors); err != nil {
			t.Fatal(err)
		}
		if o, err := startOwner(t, store, 0); err != nil || o.next != 4 {
			t.Errorf("the next owner is %+v, %v; want it at 4", o, err)
		}
	})
}

// storedCursor is the first version of the format, which every later build must read.
const storedCursor = `{"version":1,"topic":"t","partition":0,"topic_id":"AQAAAAAAAAAAAAAAAAAAAA","cluster_id":"k","next":9,` +
	`"epoch":2,"nonce":"N","starting":["b"],"pending":[{"name":"a","id":"1","receipt":"r","digest":"d"}],"pending_from":7}`

func TestStoredCursorIsFinished(t *testing.T) {
	store := newMemory()
	store.cursors["_sinkworker/connector=c/t/0.cursor"] = storedCursor
	store.uploads = map[string]stored{"1": {"a", "7 8", "d"}, "2": {"b", "9", "e"}}
	o, err := startOwner(t, store, 0)
	if err != nil || o.next != 9 || !slices.Equal(store.contents(), []string{"7,8"}) || len(store.uploads) > 0 {
		t.Errorf("the owner is %+v, %v, with objects %v and uploads %v", o, err, store.contents(), store.uploads)
	}
}

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{storedCursor, "", "null", `{"version":2}`, `{"version":1,"topic_id":"AQ"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		state, err := parseCursor("name", content, "version")
		if err != nil {
			if _, fatal := errors.AsType[connect.Problem](err); !fatal {
				t.Fatalf("%v would be retried for ever", err)
			}
			return
		}
		again, _ := json.Marshal(state.at(state.position()))
		if back, err := parseCursor("name", again, "version"); err != nil || back.position() != state.position() || state.Next < connect.NoOffset {
			t.Errorf("%+v came back as %+v, %v", state, back, err)
		}
	})
}
