package postgres

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// isVerbatim reports whether a field's cell is known without asking the server.
// Unless it is a key, it is then in the binary format; any other cell is text.
func isVerbatim(s *db.Statement, i int) bool {
	switch notes := s.Fields[i].Column.Native.(columnNotes); notes.oid {
	case oidInt2, oidInt4, oidInt8:
		return true
	case oidText, oidVarchar: // a length would cut spaces
		return s.Fields[i].Column.Type.Size == 0 && (i >= s.Keys || !s.Table.Collated)
	case oidBool, oidFloat4, oidFloat8, oidBytea, oidUUID:
		return i >= s.Keys
	}
	return false
}

// textOf returns the SQL for a cell that is text, given that for its value.
func textOf(s *db.Statement, i int, value string) string {
	switch notes := s.Fields[i].Column.Native.(columnNotes); {
	case i >= s.Keys:
	case notes.oid == oidNumeric:
		value = "trim_scale(" + value + ")"
	case notes.typeName == "citext":
		value = "lower(" + value + "::text)"
	}
	return value + "::text"
}

func appendKey(dst []byte, column *db.Column, text []byte) []byte {
	switch {
	case column.Type.Kind == cell.Int:
		return append(dst, text...)
	case slices.Contains(text, '\\') || slices.Contains(text, '\''):
		return append(dst, literal(string(text))...)
	}
	return append(append(append(dst, '\''), text...), '\'')
}

// Scan's statement has no marker, so that no worker takes it for a frozen one.
func (c *conn) Scan(ctx context.Context, s *db.Statement, yield func([][]byte)) error {
	ctx, cancel := context.WithTimeout(ctx, db.ScanTimeout)
	defer cancel()
	formats := make([]int16, len(s.Fields))
	list := db.Join(s.Fields, ", ", func(i int, f *db.Field) string {
		if i >= s.Keys && isVerbatim(s, i) {
			formats[i] = binaryFormat
			return db.DoubleQuote(f.Column.Name)
		}
		return textOf(s, i, db.DoubleQuote(f.Column.Name))
	})
	result := c.pg.ExecParams(ctx, "SELECT "+list+" FROM "+s.Table.Name.SQL(db.DoubleQuote), nil, nil, nil, formats)
	keys := make([][]byte, s.Keys)
	for result.NextRow() {
		cells := result.Values()
		for i := range keys {
			if cells[i] != nil {
				keys[i] = appendKey(keys[i][:0], s.Fields[i].Column, cells[i])
				cells[i] = keys[i]
			}
		}
		yield(cells)
	}
	_, err := result.Close()
	return classify(err)
}

// Stored has the server cast the cells that are not verbatim. That takes no privilege.
func (c *conn) Stored(ctx context.Context, s *db.Statement, rows [][]connect.Value, yield func([][]byte)) error {
	encoders, verbatim := make([]encoder, len(s.Fields)), make([]bool, len(s.Fields))
	var asked []int
	for i := range s.Fields {
		if encoders[i], verbatim[i] = newEncoder(&s.Fields[i]), isVerbatim(s, i); !verbatim[i] {
			asked = append(asked, i)
		}
	}
	cells, buffers := make([][]byte, len(s.Fields)), make([][]byte, len(s.Fields))
	complete := func(row []connect.Value, cast [][]byte) (err error) {
		for i, v := range row {
			switch {
			case !verbatim[i] && i < s.Keys:
				buffers[i] = appendKey(buffers[i][:0], s.Fields[i].Column, cast[0])
				cells[i], cast = buffers[i], cast[1:]
			case !verbatim[i]:
				cells[i], cast = cast[0], cast[1:]
			default:
				if cells[i], err = encoders[i].verbatimCell(&buffers[i], v, i < s.Keys); err != nil {
					return s.Fields[i].Refuse(err)
				}
			}
		}
		yield(cells)
		return nil
	}
	if asked != nil {
		return c.cast(ctx, s, asked, rows, complete)
	}
	for _, row := range rows {
		if err := complete(row, nil); err != nil {
			return err
		}
	}
	return nil
}

var errNUL = db.Refuse("PostgreSQL's text can't hold a NUL")

func (e *encoder) verbatimCell(buffer *[]byte, v connect.Value, isKey bool) (_ []byte, err error) {
	if v.IsNull() {
		return nil, nil
	}
	if isKey && e.field.To.Kind == cell.Int {
		n, err := e.field.Int(v)
		*buffer = strconv.AppendInt((*buffer)[:0], n, 10)
		return *buffer, err
	}
	if *buffer, err = e.appendCell((*buffer)[:0], v); err != nil {
		return nil, err
	}
	const lengthWord = 4
	content := (*buffer)[lengthWord:]
	switch {
	case e.oid == oidText && bytes.IndexByte(content, 0) >= 0:
		return nil, errNUL
	case isKey:
		return appendKey(nil, e.field.Column, content), nil
	}
	return content, nil
}

// cast calls each for every row, with the text of the fields that are asked for.
func (c *conn) cast(ctx context.Context, s *db.Statement, asked []int, rows [][]connect.Value, each func(row []connect.Value, cast [][]byte) error) error {
	var list, casts []string
	var p prepared
	for n, i := range asked {
		e, notes := newEncoder(&s.Fields[i]), s.Fields[i].Column.Native.(columnNotes)
		sent := notes.typeName
		if e.oid == oidText {
			sent = "text"
		}
		value := fmt.Sprint("s.c", n)
		if i == 0 && s.IsRespelled() && s.Table.Collated {
			value = s.Respell(value, db.DoubleQuote)
		}
		casts = append(casts, fmt.Sprintf("unnest($%d::%s[])::%s AS c%d", n+1, sent, notes.declared, n))
		list, p.encoders = append(list, textOf(s, i, value)), append(p.encoders, e)
	}
	picked, values := make([][]connect.Value, len(rows)), make([]connect.Value, 0, len(rows)*len(asked))
	for n, row := range rows {
		for _, i := range asked {
			values = append(values, row[i])
		}
		picked[n] = values[n*len(asked):]
	}
	arrays, err := c.arrays(&p, picked)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	sql := "SELECT " + strings.Join(list, ", ") + " FROM (SELECT " + strings.Join(casts, ", ") + ") s"
	result := c.pg.ExecParams(ctx, sql, arrays, nil, []int16{binaryFormat}, nil)
	for n := 0; err == nil && result.NextRow(); n++ {
		err = each(rows[n], result.Values())
	}
	_, failure := result.Close()
	return cmp.Or(classify(failure), err)
}

func (c *conn) PrimaryKey(ctx context.Context, name db.Name) ([][]string, error) {
	return c.Query(ctx, `SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
		WHERE indisprimary AND indrelid = to_regclass(`+literal(name.SQL(db.DoubleQuote))+`)`)
}

// BlockDeletes locks the table, since a delete passes over a row that is not committed.
func (c *conn) BlockDeletes(ctx context.Context, name db.Name) error {
	return c.Exec(ctx, "LOCK TABLE "+name.SQL(db.DoubleQuote)+" IN SHARE ROW EXCLUSIVE MODE")
}
