package worker

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the first only moves pooled buffers aside
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// It is not parallel, since it weighs the whole heap.
func TestTasksWithABacklogStayWithinTheMemoryLimit(t *testing.T) {
	const tasks, limit = 8, 32 << 20
	f := newSerialFixture(t)
	f.createTopic("in", tasks)
	w := f.newWorker(nil)
	w.opts.MemoryLimit = limit
	c := f.startOn(w, props{"value.converter": "StringConverter"})
	c.SetPaused(true)
	c.Run(0, 1, 2, 3, 4, 5, 6, 7)
	f.eventually("each task has a partition", func() bool {
		return !slices.ContainsFunc(c.Status().Tasks, func(task TaskStatus) bool { return task.Partitions != 1 })
	})
	before := liveHeap()
	for range 200 { // compressed, so that the broker holds little of it
		for partition := range int32(tasks) {
			f.produce("in", partition, slices.Repeat([]string{strings.Repeat("x", 10<<10)}, 5)...)
		}
	}

	// Each task stops in the midst of its backlog, with all that it has fetched.
	var writes [tasks]atomic.Int64
	var stuck atomic.Int64
	f.store.with(func() {
		f.store.hang = func(_ context.Context, batch *connect.Batch) error {
			if writes[batch.Records[0].Origin.Index].Add(int64(len(batch.Records))) > 300 {
				stuck.Add(1)
				<-batch.Hurry
			}
			batch.Records = batch.Records[:0]
			return nil
		}
	})
	c.SetPaused(false)
	f.eventually("every task is stuck", func() bool { return stuck.Load() == tasks })
	if grown := liveHeap() - before; grown > limit*3/4 {
		t.Errorf("the heap has grown by %d MiB, under a limit of %d MiB", grown>>20, limit>>20)
	} else {
		t.Log(grown>>20, "MiB")
	}
}
