package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// prepared is what is worked out once for a statement.
type prepared struct {
	sql      string
	encoders []encoder
	isCopy   bool
	isBinary bool // every cell of a COPY is in binary
}

func prepare(s *db.Statement) *prepared {
	if p, ok := s.Prepared.(*prepared); ok {
		return p
	}
	p := &prepared{isCopy: s.Op == db.Insert && s.Table.Native.(*tableNotes).canCopy}
	for i := range s.Fields {
		p.encoders = append(p.encoders, newEncoder(&s.Fields[i]))
		p.isCopy = p.isCopy && !s.Fields[i].Column.Native.(columnNotes).needsCast
	}
	p.isBinary = !slices.ContainsFunc(p.encoders, func(e encoder) bool { return e.asText })
	if p.isCopy {
		p.sql = "COPY " + s.Table.Name.SQL(db.DoubleQuote) + " (" + db.Names(s.Fields, db.DoubleQuote) + ") FROM STDIN"
		if p.isBinary {
			p.sql += " (FORMAT binary)"
		}
	} else {
		p.sql = arraySQL(s, p.encoders)
	}
	p.sql = marker + p.sql
	s.Prepared = p
	return p
}

// arraySQL returns a statement whose parameters are one array for each column.
func arraySQL(s *db.Statement, encoders []encoder) string {
	table := s.Table.Name.SQL(db.DoubleQuote)
	source := "(SELECT " + db.Join(s.Fields, ", ", func(i int, f *db.Field) string {
		own := f.Column.Native.(columnNotes).typeName
		sent := own
		if encoders[i].oid == oidText {
			sent = "text"
		}
		return fmt.Sprintf("unnest($%d::%s[])::%s AS %s", i+1, sent, own, db.DoubleQuote(f.Column.Name))
	}) + ") AS s"
	equate := func(prefix string) func(int, *db.Field) string {
		return func(_ int, f *db.Field) string {
			return prefix + db.DoubleQuote(f.Column.Name) + " = s." + db.DoubleQuote(f.Column.Name)
		}
	}
	where := " WHERE " + db.Join(s.Fields[:s.Keys], " AND ", equate("t."))
	switch s.Op {
	case db.Delete:
		return "DELETE FROM " + table + " AS t USING " + source + where
	case db.Update:
		update := func(changed []db.Field) string {
			return "UPDATE " + table + " AS t SET " + db.Join(changed, ", ", equate("")) + " FROM " + source + where
		}
		// An UPDATE's own count misleads where a trigger skips a row, or a key has several.
		found := "SELECT FROM " + table + " AS t, " + source + where + " GROUP BY " +
			db.Names(s.Fields[:s.Keys], func(name string) string { return "t." + db.DoubleQuote(name) })
		switch changed := s.Changed(); {
		case len(changed) == 0:
			return found
		case !s.Table.Native.(*tableNotes).canCopy: // a rule may forbid WITH
			return update(changed)
		default:
			return "WITH updated AS (" + update(changed) + ") " + found
		}
	}
	sql := "INSERT INTO " + table + " AS t (" + db.Names(s.Fields, db.DoubleQuote) + ") OVERRIDING SYSTEM VALUE SELECT * FROM " + source
	if s.Op == db.Upsert {
		sql += s.OnConflict(db.DoubleQuote)
	}
	return sql
}

func (c *conn) Write(ctx context.Context, s *db.Statement, rows [][]connect.Value) (int, error) {
	c.written[s.Table] = true
	found, err := c.write(ctx, prepare(s), rows)
	if err != nil {
		clear(c.written) // a rollback follows
		return 0, blameSequence(s, err)
	}
	return found, nil
}

func (c *conn) write(ctx context.Context, p *prepared, rows [][]connect.Value) (int, error) {
	if p.isCopy {
		return len(rows), c.copy(ctx, p, rows)
	}
	arrays, err := c.arrays(p, rows)
	if err != nil {
		return 0, err
	}
	var tag pgconn.CommandTag
	err = c.call(ctx, c.timeout, func(ctx context.Context) error {
		tag, err = c.pg.ExecParams(ctx, p.sql, arrays, nil, []int16{binaryFormat}, nil).Close()
		return err
	})
	return int(tag.RowsAffected()), err
}

const binaryFormat = 1

func (c *conn) arrays(p *prepared, rows [][]connect.Value) (_ [][]byte, err error) {
	buf, ends := c.buf[:0], make([]int, len(p.encoders))
	for i := range p.encoders {
		e := &p.encoders[i]
		// One dimension, which may hold nulls, and counts from 1.
		for _, word := range [...]uint32{1, 1, e.oid, uint32(len(rows)), 1} {
			buf = binary.BigEndian.AppendUint32(buf, word)
		}
		for _, row := range rows {
			if buf, err = e.appendCell(buf, row[i]); err != nil {
				return nil, e.field.Refuse(err)
			}
		}
		ends[i] = len(buf)
	}
	c.buf = buf
	arrays, start := make([][]byte, len(ends)), 0
	for i, end := range ends {
		arrays[i], start = buf[start:end], end
	}
	return arrays, nil
}
