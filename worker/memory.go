package worker

const (
	// A fetch costs both sides time for each partition, however little it
	// brings, so a task with many needs larger ones.
	baseMemory, memoryPerPartition, mostDefaultMemory = 5 << 20, 20 << 10, 64 << 20

	leastMemory = 128 << 10
)

// memoryShare returns how many bytes of records the task may hold now. All
// tasks together get a quarter of a memory limit: sinks and garbage need the rest.
func (r *runner) memoryShare() int64 {
	w := r.worker
	share := w.taskMemory
	if share == 0 {
		r.update(func(s *TaskStatus) { share = min(baseMemory+memoryPerPartition*int64(s.Partitions), mostDefaultMemory) })
	}
	if limit := w.opts.MemoryLimit; limit > 0 {
		share = min(share, max(limit/4/max(w.tasks.Load(), 1), leastMemory))
	}
	return share
}
