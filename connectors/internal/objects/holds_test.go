package objects

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

var bystander = connect.Partition{Topic: "other"}

// holder is a writer of two partitions, with what it has told the worker.
type holder struct {
	*writer
	t        *testing.T
	batch    *connect.Batch // the one being written
	held     connect.Offsets
	warnings []connect.Warning
}

func newHolder(t *testing.T, store Store, props map[string]string) *holder {
	h, task := &holder{t: t, batch: new(connect.Batch), held: make(connect.Offsets)}, testTask
	task.Hold = func(p connect.Partition, next int64, _ error) {
		h.held[p] = next
		h.batch.Cut(p, next)
	}
	task.Warn = func(w connect.Warning) { h.warnings = append(h.warnings, w) }
	h.writer = newSink(t, store, props).newWriter(task)
	t.Cleanup(func() { h.Close() })
	h.assign(testPartition, bystander)
	return h
}

func (h *holder) Write(ctx context.Context, batch *connect.Batch) error {
	h.batch = batch
	defer func() { h.batch = new(connect.Batch) }()
	return h.writer.Write(ctx, batch)
}

func (h *holder) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// assign reports whether the partitions flow.
func (h *holder) assign(partitions ...connect.Partition) bool {
	h.t.Helper()
	clear(h.held)
	_, err := h.Assign(h.t.Context(), partitions)
	h.check(err)
	return len(h.held) == 0
}

// store writes a batch, and returns what a final Flush reports.
func (h *holder) store(batch *connect.Batch) connect.Offsets {
	h.t.Helper()
	h.check(h.Write(h.t.Context(), batch))
	durable, err := h.Flush(h.t.Context(), connect.Checkpoint{Written: batch.Next, Final: true})
	h.check(err)
	return durable
}

// refuseSecondHour makes a store refuse one folder, for as long as the result is true.
func refuseSecondHour(store *memory) *atomic.Bool {
	broken := new(atomic.Bool)
	broken.Store(true)
	store.refuse = func(_ context.Context, name string) error {
		if broken.Load() && strings.Contains(name, "hour=01") {
			return errRefused
		}
		return nil
	}
	return broken
}

func TestARefusedFolderHoldsOnePartitionAndRepeatsNothing(t *testing.T) {
	for _, guarantee := range []string{"at-least-once", "exactly-once"} {
		synctest.Test(t, func(t *testing.T) {
			store := newMemory()
			broken := refuseSecondHour(store)
			h := newHolder(t, store, map[string]string{connect.DeliveryGuaranteeKey: guarantee, keyPartitioner: "hourly"})
			if durable := h.store(batchOf(testPartition, 0, 0, 1, 0)); len(durable) > 0 || h.held[testPartition] != connect.NoOffset {
				t.Fatalf("%s: %v is durable, and %v held", guarantee, durable, h.held)
			}
			if h.assign(testPartition) || h.open.plus(h.queued) != (usage{}) {
				t.Fatalf("%s: the partition flows, or keeps %+v of the budget", guarantee, h.open.plus(h.queued))
			}
			if durable := h.store(batchOf(bystander, 9, 0)); durable[bystander] != 10 {
				t.Fatalf("%s: beside the held partition, %v is durable", guarantee, durable)
			}

			broken.Store(false)
			if !h.assign(testPartition) {
				t.Fatalf("%s: it is held after the repair", guarantee)
			}
			h.store(batchOf(testPartition, 0, 0, 1, 0, 0))
			got := strings.Split(strings.Join(store.contents(), ","), ",")
			if slices.Sort(got); !slices.Equal(got, []string{"0", "1", "2", "3", "9"}) {
				t.Errorf("%s: the store holds %v", guarantee, got)
			}
		})
	}
}

func TestWhatWasStoredBeforeAHoldIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newMemory()
		refuseSecondHour(store)
		h := newHolder(t, store, map[string]string{keyPartitioner: "hourly", KeyRecords: "2"})
		h.check(h.Write(t.Context(), batchOf(testPartition, 0, 0, 0)))
		synctest.Wait()
		want := connect.Offsets{testPartition: 2}
		if durable := h.store(batchOf(testPartition, 2, 1)); !maps.Equal(durable, want) || !maps.Equal(h.held, want) {
			t.Fatalf("%v is durable and %v held, want both at %v", durable, h.held, want)
		}
		if h.check(h.Write(t.Context(), batchOf(testPartition, 2, 1))); h.held[testPartition] != connect.NoOffset {
			t.Errorf("the next attempt leaves it held at %v", h.held)
		}
	})
}

func TestASlowTrialDelaysTheOthersOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newMemory()
		refuseSecondHour(store)
		h := newHolder(t, store, map[string]string{keyPartitioner: "hourly"})
		h.store(batchOf(testPartition, 0, 1))
		store.refuse = func(context.Context, string) error {
			time.Sleep(time.Minute)
			return nil
		}
		began := time.Now()
		if first, second := h.assign(testPartition), h.assign(testPartition); first || second || time.Since(began) != trialPatience {
			t.Fatalf("after %v the holds are %v", time.Since(began), h.held)
		}
		time.Sleep(time.Minute)
		if !h.assign(testPartition) {
			t.Error("it is held after its trial has passed")
		}
	})
}

func TestRevokeLeavesTheOtherObjectsOpen(t *testing.T) {
	store := newMemory()
	h := newHolder(t, store, nil)
	h.check(h.Write(t.Context(), batchOf(testPartition, 0, 0)))
	h.check(h.Write(t.Context(), batchOf(bystander, 7, 0)))
	leaving := connect.Offsets{testPartition: 1}
	if durable, err := h.Revoke(t.Context(), leaving); !maps.Equal(durable, leaving) || !slices.Equal(store.contents(), []string{"0"}) {
		t.Fatalf("%v is durable, in the objects %v: %v", durable, store.contents(), err)
	}
	if h.store(batchOf(bystander, 8, 0)); !slices.Equal(store.contents(), []string{"7,8", "0"}) {
		t.Errorf("the objects are %v", store.contents())
	}
}

func TestAStoreThatHangsDelaysNoStop(t *testing.T) {
	for _, guarantee := range []string{"at-least-once", "exactly-once"} {
		synctest.Test(t, func(t *testing.T) {
			store := newMemory()
			store.refuse = func(ctx context.Context, _ string) error {
				<-ctx.Done()
				return ctx.Err()
			}
			h := newHolder(t, store, map[string]string{connect.DeliveryGuaranteeKey: guarantee, KeyRecords: "1"})
			batch, hurry := batchOf(testPartition, 0, make([]int64, 2*maxQueuedBuffers)...), make(chan struct{})
			batch.Hurry = hurry
			time.AfterFunc(time.Second, func() { close(hurry) })
			h.check(h.Write(t.Context(), batch))

			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			began := time.Now()
			_, err := h.Flush(ctx, connect.Checkpoint{Written: batch.Next, Final: true})
			if h.check(h.Close()); !errors.Is(err, context.Canceled) || time.Since(began) > 300*time.Millisecond {
				t.Errorf("%s: the stop took %v, and Flush gave %v", guarantee, time.Since(began), err)
			}
		})
	}
}

func TestAPanicInACommitFailsTheTask(t *testing.T) {
	store := newMemory()
	store.refuse = func(context.Context, string) error { panic("in the store") }
	if err := deliver(t.Context(), newHolder(t, store, nil), batchOf(testPartition, 0, 0)); connect.ScopeOf(err) != connect.TaskScope {
		t.Errorf("got %v, want a bug", err)
	}
}
