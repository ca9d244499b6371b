package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

type tableNotes struct {
	isView  bool // its indexes are not known
	unique  []index
	counter *db.Column // the one with AUTO_INCREMENT, if any
}

type index struct {
	columns  []string
	isPrefix bool // it compares only the start of a column
}

// isWithin reports whether two rows with the statement's key collide in the index.
func (x index) isWithin(s *db.Statement) bool {
	return !slices.ContainsFunc(x.columns, func(name string) bool {
		return !slices.ContainsFunc(s.Fields[:s.Keys], func(f db.Field) bool { return strings.EqualFold(f.Column.Name, name) })
	})
}

// mayMeetOtherRow reports whether an upsert can collide with a row of another
// key, which ON DUPLICATE KEY UPDATE would then overwrite.
func mayMeetOtherRow(s *db.Statement) bool {
	return slices.ContainsFunc(s.Table.Native.(*tableNotes).unique, func(x index) bool {
		return x.isPrefix || len(x.columns) != s.Keys || !x.isWithin(s)
	})
}

func onDuplicate(s *db.Statement) string {
	var assignments []string
	if key := quote(s.Fields[0].Column.Name); mayMeetOtherRow(s) || s.Keys == len(s.Fields) {
		isSameKey := db.Join(s.Fields[:s.Keys], " AND ", func(_ int, f *db.Field) string {
			return fmt.Sprintf("%s <=> VALUES(%[1]s)", quote(f.Column.Name))
		})
		// An expression can't raise an error, but it can overflow.
		assignments = append(assignments, fmt.Sprintf("%s = IF(~0 + (NOT (%s)), %[1]s, NULL)", key, isSameKey))
	}
	for _, f := range s.Changed() {
		assignments = append(assignments, fmt.Sprintf("%s = VALUES(%[1]s)", quote(f.Column.Name)))
	}
	return " ON DUPLICATE KEY UPDATE " + strings.Join(assignments, ", ")
}

func (c *conn) Write(ctx context.Context, s *db.Statement, rows [][]connect.Value) (int, error) {
	if err := c.checkLock(ctx, s.Table.Name); err != nil {
		return 0, err
	}
	notes := s.Table.Native.(*tableNotes)
	switch {
	case s.Op != db.Upsert:
	case notes.isView:
		return c.updateOrInsert(ctx, s, rows)
	case !slices.ContainsFunc(notes.unique, func(x index) bool { return x.isWithin(s) }):
		return 0, db.ErrUnkeyed
	case len(rows) == 1 && mayMeetOtherRow(s): // so that the error names the index
		return c.updateOrInsert(ctx, s, rows)
	}
	return c.write(ctx, s, rows)
}

func (c *conn) updateOrInsert(ctx context.Context, s *db.Statement, rows [][]connect.Value) (int, error) {
	update := &db.Statement{Op: db.Update, Table: s.Table, Fields: s.Fields, Keys: s.Keys}
	insert := &db.Statement{Op: db.Insert, Table: s.Table, Fields: s.Fields}
	for row := range slices.Chunk(rows, 1) {
		found, err := c.write(ctx, update, row)
		if err == nil && found == 0 {
			_, err = c.write(ctx, insert, row)
		}
		if err != nil {
			return 0, err
		}
	}
	return len(rows), nil
}

// write tells a used-up AUTO_INCREMENT from a row's fault: MySQL, unlike
// MariaDB, goes on handing out the last number, and reports a duplicate.
func (c *conn) write(ctx context.Context, s *db.Statement, rows [][]connect.Value) (int, error) {
	found, failure := c.Conn.Write(ctx, s, rows)
	counter := s.Table.Native.(*tableNotes).counter
	if number(failure) != duplicateEntry || counter == nil || counter.Type.Kind != cell.Int || s.Op == db.Update {
		return found, failure
	}
	given := slices.IndexFunc(s.Fields, func(f db.Field) bool { return f.Column == counter })
	if given >= 0 && !rows[0][given].IsNull() {
		return found, failure
	}
	unusedBits := 64 - counter.Type.Size
	if !counter.Type.Unsigned {
		unusedBits++
	}
	last, err := c.Query(ctx, fmt.Sprintf("SELECT 1 FROM %s WHERE %s = ~0 >> %d", s.Table.Name.SQL(quote), quote(counter.Name), unusedBits))
	if trouble, _ := errors.AsType[db.Trouble](err); err != nil && !trouble.Denied {
		return 0, err
	}
	if len(last) > 0 {
		return 0, db.Trouble{Err: fmt.Errorf("the AUTO_INCREMENT column %q has no numbers left: give it a wider type", counter.Name)}
	}
	return found, failure
}
