package sql

import (
	"errors"
	"maps"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// concernsTable reports whether an error in the work on one table leaves the
// others usable, and blames no row.
func concernsTable(err error) bool {
	_, isTrouble := errors.AsType[db.Trouble](err)
	_, isMisnamed := errors.AsType[db.Misnamed](err)
	return isTrouble || isMisnamed || errors.Is(err, db.ErrStale) || connect.ScopeOf(err) == connect.ConfigScope
}

// holds says where the partitions of one batch stop. The worker hears of them
// only just before the commit, since a rollback keeps nothing ahead of them.
type holds struct {
	batch *connect.Batch
	stops map[connect.Partition]stop
}

type stop struct {
	offset int64
	cause  error
}

func (h *holds) reset(batch *connect.Batch) { *h = holds{batch: batch} }

// covers reports whether the batch's record is left for later.
func (h *holds) covers(record int) bool {
	r := &h.batch.Records[record]
	if h.stops != nil {
		if stop, held := h.stops[r.Origin]; held && r.Offset >= stop.offset {
			return true
		}
	}
	return h.batch.IsCut(r)
}

// add stops a record's partition there, unless it stops earlier.
func (h *holds) add(record int, cause error) {
	if h.covers(record) {
		return
	}
	if h.stops == nil {
		h.stops = make(map[connect.Partition]stop)
	}
	r := &h.batch.Records[record]
	h.stops[r.Origin] = stop{r.Offset, cause}
}

// addTable stops each partition at its first row for t, and returns the rows
// that are still to be written.
func (h *holds) addTable(t *table, rows []row, cause error) []row {
	for _, r := range rows {
		if r.shape.table == t {
			h.add(r.record, cause)
		}
	}
	return slices.DeleteFunc(rows, func(r row) bool { return h.covers(r.record) })
}

// letGo stops a partition before all of its records, to be assigned and read
// anew. No open transaction may have written its rows or moved its cursor.
func (h *holds) letGo(p connect.Partition, cause error) {
	if h.stops == nil {
		h.stops = make(map[connect.Partition]stop)
	}
	h.stops[p] = stop{connect.NoOffset, cause}
	h.batch.Cut(p, connect.NoOffset)
}

// cutAll leaves every record for a later batch, and holds only what was let go.
func (h *holds) cutAll() {
	for i := range h.batch.Records {
		r := &h.batch.Records[i]
		h.batch.Cut(r.Origin, r.Offset)
	}
	maps.DeleteFunc(h.stops, func(_ connect.Partition, s stop) bool { return s.offset != connect.NoOffset })
}
