package sql

import "github.com/sinkworker/sinkworker/connect"

// The reasons for which a record leaves no trace in the database.
var (
	skippedDelete = &connect.Warning{
		Kind: "skipped_delete", Message: "tombstones and delete events are skipped, since delete.enabled is false",
	}
	skippedTruncate = &connect.Warning{
		Kind: "skipped_truncate", Message: "truncate events are skipped, since truncate.enabled is false",
	}
	skippedEvent = &connect.Warning{
		Kind: "skipped_event", Message: "Debezium's schema changes and logical messages are skipped, since they hold no row",
	}
)

// skipped is a record that the config asks to leave out.
type skipped struct {
	record int // its index in the batch
	reason *connect.Warning
}

// warnOfSkips counts what the committed batch left out.
func (w *writer) warnOfSkips() {
	counts := make(map[*connect.Warning]int)
	for _, s := range w.planner.skips {
		if !w.holds.covers(s.record) {
			counts[s.reason]++
		}
	}
	for reason, count := range counts {
		w.task.Warn(connect.Warning{Kind: reason.Kind, Message: reason.Message, Count: count, Dropped: true})
	}
}
