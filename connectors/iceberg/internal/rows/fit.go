package rows

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// Change is what one record does to one table. It is reused from record to record.
type Change struct {
	// LeftOut says that a field had no column, and was ignored.
	LeftOut bool

	layout    *Layout
	values    connect.Value // a struct of the layout's columns; null for a delete
	keyValues connect.Value
	row, key  []byte
	partition []byte // the same for rows of the same partition

	cells   int
	arena   connect.Arena
	scratch []byte
}

// Put makes c the change that writes a row. An error is the record's.
func (c *Change) Put(l *Layout, row connect.Data) (err error) {
	c.reset(l)
	if l.key != nil {
		if err := c.setKey(row); err != nil {
			return err
		}
	}
	if c.values, err = c.fit(l.root, row); err != nil {
		return err
	}
	if c.row, err = l.file.AppendRow(c.row, c.values); err != nil {
		return err
	}
	for _, p := range l.partitions {
		if c.partition, err = p.appendKey(c.partition, c.values); err != nil {
			return err
		}
	}
	return nil
}

// Delete makes c the change that deletes the row whose id columns key holds. If
// there is only one, key may be its plain value.
func (c *Change) Delete(l *Layout, key connect.Data) error {
	c.reset(l)
	if ids := l.key.root.children; len(ids) == 1 && !key.Value.Type().IsNested() {
		if isEncoded(key.Value) {
			return errKeyIsText
		}
		pair := append(c.arena.Values(2)[:0], connect.StringValue(ids[0].Name), key.Value)
		wrapped := connect.Data{Value: connect.MapValue(pair)}
		if key.Schema != nil {
			name := connect.Intern(connect.Schema{Type: connect.String})
			wrapped.Schema = connect.Intern(connect.Schema{Type: connect.Map, Key: name, Item: key.Schema})
		}
		key = wrapped
	}
	return c.setKey(key)
}

// isEncoded knows a key that the wrong converter has left as JSON, as Java prints a struct, or in a registry's framing.
func isEncoded(key connect.Value) bool {
	text := key.Text()
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, `"`)) && json.Valid(key.Bytes()) || strings.HasPrefix(text, "Struct{") ||
		key.Type() == connect.String && strings.HasPrefix(text, "\x00")
}

func (c *Change) reset(l *Layout) {
	c.layout, c.values, c.keyValues, c.LeftOut = l, connect.Value{}, connect.Value{}, false
	c.row, c.key, c.partition = c.row[:0], c.key[:0], c.partition[:0]
	c.cells = 0
	c.arena.Reset()
}

func (c *Change) setKey(d connect.Data) (err error) {
	if c.keyValues, err = c.fit(c.layout.key.root, d); err != nil {
		return fmt.Errorf("it does not name a row by the id columns: %w", err)
	}
	c.LeftOut = false
	c.key, err = c.layout.key.file.AppendRow(c.key, c.keyValues)
	return err
}

// maxCells bounds the work on a record, in which each "{}" may stand for many columns.
const maxCells = 1 << 20

var (
	errTooLarge  = fmt.Errorf("it has more than %d values, nulls included", maxCells)
	errKeyIsText = errors.New("its key is still encoded, and would delete no row: set key.converter to one that gives its fields, such as JsonConverter")
	errNull      = errors.New("it is null or missing, and the column is required")
	errNoColumn  = errors.New("the table has no column that takes it: set iceberg.tables.evolve-schema-enabled or iceberg.tables.unknown-fields")
	errAmbiguous = errors.New("another field has the same name, apart from letter case")
)

// fit returns d as the column stores it.
func (c *Change) fit(to *column, d connect.Data) (connect.Value, error) {
	if d.Value.IsNull() && d.Schema != nil && !d.Schema.Optional {
		d.Value = d.Schema.Default
	}
	switch t := d.Value.Type(); {
	case t == connect.Null && to.Required:
		return d.Value, errNull
	case t == connect.Null:
		return d.Value, nil
	case to.children == nil:
		return c.convert(to, d)
	case to.stored.Type == connect.Struct && hasFields(d):
		return c.fitStruct(to, d)
	case to.stored.Type == t && t != connect.Struct:
		return c.fitItems(to, d)
	case to.ID == 0:
		return d.Value, fmt.Errorf("a row needs named fields, and this is of type %s: use a converter that gives them, or the transform HoistField", t)
	}
	return d.Value, fmt.Errorf("this %s value can't be stored as %s", d.Value.Type(), to.Type.Type())
}

func (c *Change) fitStruct(to *column, d connect.Data) (_ connect.Value, err error) {
	if c.cells += len(to.children); c.cells > maxCells {
		return d.Value, errTooLarge
	}
	values, at := c.arena.Values(len(to.children)), -1
	clear(values)
	for name, field := range fields(d) {
		found := true
		if at++; at >= len(values) || to.children[at].Name != name { // fields mostly come in the columns' order
			at, found = to.indexes[to.options.fold(name)]
		}
		switch {
		case found && values[at].IsNull():
			values[at], err = c.fit(to.children[at], field)
		case isVoid(field.Value):
		case found:
			err = errAmbiguous
		case to.options.IgnoreUnknown:
			c.LeftOut = true
		default:
			err = errNoColumn
		}
		if err != nil {
			return d.Value, fmt.Errorf("field %.80q: %w", name, err)
		}
	}
	for i, child := range to.children {
		if child.Required && values[i].IsNull() {
			return d.Value, fmt.Errorf("field %.80q: %w", child.Name, errNull)
		}
	}
	return connect.StructValue(values), nil
}

func (c *Change) fitItems(to *column, d connect.Data) (_ connect.Value, err error) {
	values := c.arena.Values(len(d.Value.Items()))
	for i, item := range d.Value.Items() {
		part := i % len(to.children)
		if values[i], err = c.fit(to.children[part], connect.Data{Schema: partSchema(d.Schema, part), Value: item}); err != nil {
			return d.Value, fmt.Errorf("item %d: %w", i/len(to.children), err)
		}
	}
	if to.stored.Type == connect.Map {
		return connect.MapValue(values), nil
	}
	return connect.ArrayValue(values), nil
}

// partSchema returns that of an array's items, or of a map's keys (0) or values (1).
func partSchema(s *connect.Schema, part int) *connect.Schema {
	switch {
	case s == nil:
		return nil
	case s.Type == connect.Map && part == 0:
		return s.Key
	}
	return s.Item
}

// hasFields reports whether d is a struct, or a map whose keys are strings.
func hasFields(d connect.Data) bool {
	if d.Value.Type() != connect.Map {
		return d.Value.Type() == connect.Struct && d.Schema != nil
	}
	for pairs := d.Value.Items(); len(pairs) > 0; pairs = pairs[2:] {
		if pairs[0].Type() != connect.String {
			return false
		}
	}
	return true
}

// fields yields those of data that [hasFields], or the nulls of a struct that is null.
func fields(d connect.Data) iter.Seq2[string, connect.Data] {
	return func(yield func(string, connect.Data) bool) {
		items, isStruct := d.Value.Items(), d.Schema != nil && d.Schema.Type == connect.Struct
		count := len(items) / 2
		if isStruct {
			count = len(d.Schema.Fields)
		}
		for i := range count {
			var name string
			var field connect.Data
			if !isStruct {
				name, field = items[2*i].Text(), connect.Data{Schema: partSchema(d.Schema, 1), Value: items[2*i+1]}
			} else if name, field.Schema = d.Schema.Fields[i].Name, d.Schema.Fields[i].Schema; i < len(items) {
				field.Value = items[i]
			}
			if !yield(name, field) {
				return
			}
		}
	}
}

// FieldNames returns those of a struct or an object, and nil for any other value.
func FieldNames(d connect.Data) (names []string) {
	if hasFields(d) {
		for name := range fields(d) {
			names = append(names, strings.Clone(name))
		}
	}
	return names
}

// isVoid reports whether v holds nothing but nulls, so that it shows no type.
func isVoid(v connect.Value) bool {
	for i, item := range v.Items() {
		if isKey := v.Type() == connect.Map && i%2 == 0; !isKey && !isVoid(item) {
			return false
		}
	}
	return v.IsNull() || v.Type().IsNested()
}
