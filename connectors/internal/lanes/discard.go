package lanes

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// Omission is a reason for which a record changes nothing in the destination. Such records are counted in a warning.
type Omission struct {
	Kind, Message string
	Dropped       bool       // as in [connect.Warning]
	Level         slog.Level // of the log line for each record that has a cause
}

// IgnoredTombstone is for a tombstone that deletes nothing.
var IgnoredTombstone = &Omission{Kind: "tombstone", Message: "tombstones were ignored; see behavior.on.null.values", Dropped: true}

// Policy is what becomes of a bad record. If it is nil, the worker follows the errors.* keys.
type Policy = *Omission

// KeepsBadRecords reports whether the connector tolerates errors and has a dead-letter topic.
func KeepsBadRecords(cfg *connect.Config) bool {
	keys := cfg.WithPrefix("errors.")
	return strings.EqualFold(strings.TrimSpace(keys["tolerance"]), "all") && strings.TrimSpace(keys["deadletterqueue.topic.name"]) != ""
}

// PolicyOf reads a vendor's key for dropping bad records. Where the connector has a dead-letter topic and tolerates
// errors, a record goes there and is not dropped.
func PolicyOf(cfg *connect.Config, key string) Policy {
	if KeepsBadRecords(cfg) {
		return nil
	}
	drop := &Omission{Kind: "dropped", Message: "bad records were dropped, as " + key + " asks", Dropped: true, Level: slog.LevelWarn}
	switch strings.ToLower(cfg.String(key)) {
	case "ignore":
		drop.Level = slog.LevelDebug
		return drop
	case "warn", "log", "true":
		return drop
	}
	return nil
}

type omission struct {
	*Omission
	connect.Rejection
}

// Discard deals with a record that is not delivered. It takes effect when the write ends, and not at all if the
// partition is cut before the record, which then comes again: so none is counted or dead-lettered twice.
func (w *Write) Discard(index int, policy Policy, cause error) {
	w.Done(index)
	w.mu.Lock()
	defer w.mu.Unlock()
	if rejection := (connect.Rejection{Index: index, Err: cause}); policy == nil {
		w.rejections = append(w.rejections, rejection)
	} else {
		w.omissions = append(w.omissions, omission{policy, rejection})
	}
}

// RejectNow hands the bad records so far to the worker, which may stop their partitions. All that those partitions
// have before them must be dealt with.
func (w *Write) RejectNow() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	due := slices.DeleteFunc(w.rejections, func(r connect.Rejection) bool { return w.batch.IsCut(&w.Records[r.Index]) })
	w.rejections = nil
	if len(due) > 0 && w.refusal == nil {
		slices.SortFunc(due, func(a, b connect.Rejection) int { return a.Index - b.Index })
		w.refusal = w.reject(due)
		w.anyStopped.Store(true)
	}
	return w.refusal
}

func (w *Write) reportOmissions(ctx context.Context) {
	task := &w.writer.Task
	counts, examples := make(map[*Omission]int), make(map[*Omission]*connect.Record)
	for _, o := range w.omissions {
		r := &w.Records[o.Index]
		if w.batch.IsCut(r) {
			continue
		}
		counts[o.Omission]++
		examples[o.Omission] = r
		if o.Err != nil {
			task.Log.Log(ctx, o.Level, "dropping a record, as configured",
				"topic", r.Origin.Topic, "partition", r.Origin.Index, "offset", r.Offset, "error", o.Err)
		}
	}
	for o, r := range examples {
		message := fmt.Sprintf("%s (such as %s at offset %d)", o.Message, r.Origin, r.Offset)
		task.Warn(connect.Warning{Kind: o.Kind, Message: message, Count: counts[o], Dropped: o.Dropped})
	}
}
