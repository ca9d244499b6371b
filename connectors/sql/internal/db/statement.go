package db

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connectors/internal/cell"
)

// Op is what a statement does with a row.
type Op uint8

// The operations.
const (
	Insert Op = iota
	Upsert
	Update
	Delete
)

// Statement is one operation on some of a table's columns.
type Statement struct {
	Op     Op
	Table  *Table
	Fields []Field // the key's come first
	Keys   int     // how many fields are the key; 0 for an Insert

	Prepared any // what the Conn worked out on first use
}

// Field is a column and the way to convert values for it.
type Field struct {
	Column *Column
	cell.Binding
}

// Refuse returns the Refusal of a value that can't be converted.
func (f *Field) Refuse(err error) error {
	return Refusal{fmt.Errorf("column %q: %w", f.Column.Name, err)}
}

// Join returns what item gives for each field, with the separator between.
func Join(fields []Field, separator string, item func(i int, f *Field) string) string {
	parts := make([]string, len(fields))
	for i := range fields {
		parts[i] = item(i, &fields[i])
	}
	return strings.Join(parts, separator)
}

// Names returns the fields' quoted column names, separated by commas.
func Names(fields []Field, quote func(string) string) string {
	return Join(fields, ", ", func(_ int, f *Field) string { return quote(f.Column.Name) })
}

// Changed returns the fields that are set in a row that exists.
func (s *Statement) Changed() []Field {
	return slices.DeleteFunc(slices.Clone(s.Fields[s.Keys:]), func(f Field) bool { return f.Column.Fixed })
}

// OnConflict returns the clause that makes an insert an upsert in PostgreSQL
// and SQLite.
func (s *Statement) OnConflict(quote func(string) string) string {
	clause := " ON CONFLICT (" + Names(s.Fields[:s.Keys], quote) + ") DO "
	changed := s.Changed()
	if len(changed) == 0 {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET " + Join(changed, ", ", func(_ int, f *Field) string {
		return quote(f.Column.Name) + " = excluded." + quote(f.Column.Name)
	})
}

// DoubleQuote returns an identifier in the standard's quotes.
func DoubleQuote(identifier string) string {
	return `"` + strings.ReplaceAll(identifier, `"`, `""`) + `"`
}
