package rows

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
)

// A schema grows no further than this, as it would on objects whose keys are data.
const (
	maxFieldID = 5000
	maxDepth   = 32
)

const maxPrecision = 38 // Iceberg's

// NewSchema returns that of a new table for rows like this one. The id columns
// become its identifier fields. An error is the record's.
func NewSchema(row connect.Data, idColumns []string, options Options) (*iceberg.Schema, error) {
	g := grower{Options: options, creating: true}
	columns, err := g.root(nil, row)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, errors.New("a table can't be made from it, since it has no named field with a value")
	}
	var ids []int
	for _, name := range idColumns {
		i := slices.IndexFunc(columns, func(f iceberg.NestedField) bool { return g.fold(f.Name) == g.fold(name) })
		if i < 0 {
			return nil, fmt.Errorf("it lacks the id column %.80q", name)
		}
		columns[i].Required, ids = true, append(ids, columns[i].ID)
	}
	return iceberg.NewSchemaWithIdentifiers(0, ids, columns...), nil
}

// Grow returns the schema with the columns that the row needs, made wider or
// optional where Iceberg allows that, or nil if nothing changes.
func Grow(schema *iceberg.Schema, lastColumnID int, row connect.Data, options Options) (*iceberg.Schema, error) {
	g := grower{Options: options, known: lastColumnID, last: lastColumnID, identifiers: schema.IdentifierFieldIDs}
	columns, err := g.root(schema.Fields(), row)
	if err != nil || !g.changed {
		return nil, err
	}
	return iceberg.NewSchemaWithIdentifiers(schema.ID, schema.IdentifierFieldIDs, columns...), nil
}

type grower struct {
	Options
	creating    bool
	identifiers []int
	known, last int // field IDs: the table's highest, and the highest given out

	depth, cells     int
	changed, tooDeep bool
}

func (g *grower) root(columns []iceberg.NestedField, row connect.Data) ([]iceberg.NestedField, error) {
	if hasFields(row) {
		columns = g.fields(columns, row)
	}
	switch {
	case g.cells > maxCells:
		return nil, errTooLarge
	case g.tooDeep:
		return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
	case g.last > max(g.known, maxFieldID):
		return nil, fmt.Errorf("the table would have more than %d fields: give an object whose keys are data a map column", maxFieldID)
	}
	return columns, nil
}

func (g *grower) fields(columns []iceberg.NestedField, d connect.Data) []iceberg.NestedField {
	if g.cells += len(columns); g.cells > maxCells {
		return columns
	}
	indexes := make(map[string]int, len(columns))
	for i, column := range columns {
		indexes[g.fold(column.Name)] = i
	}
	met := make([]bool, len(columns))
	for name, field := range fields(d) {
		if i, found := indexes[g.fold(name)]; found {
			g.widen(&columns[i], field)
			if i < len(met) {
				met[i] = true
			}
		} else if column := g.add(field); column.Type != nil && name != "" {
			column.Name, indexes[g.fold(name)] = strings.Clone(name), len(columns)
			columns, g.changed = append(columns, column), true
		}
	}
	for i := range met {
		if !met[i] && d.Schema != nil { // the source has dropped it
			g.makeOptional(&columns[i])
		}
	}
	return columns
}

func (g *grower) makeOptional(field *iceberg.NestedField) {
	if field.Required && !slices.Contains(g.identifiers, field.ID) {
		field.Required, g.changed = false, true
	}
}

// add returns a new field, which has no type if the data shows none.
func (g *grower) add(d connect.Data) iceberg.NestedField {
	field := iceberg.NestedField{Required: g.creating && !g.ForceOptional && d.Schema != nil && !d.Schema.Optional}
	if g.last > max(g.known, maxFieldID) {
		return field
	}
	if g.depth++; g.depth > maxDepth {
		g.tooDeep = true
	} else if field.Type = g.typeOf(d); field.Type != nil {
		g.last++
		field.ID = g.last
	}
	g.depth--
	return field
}

func (g *grower) typeOf(d connect.Data) iceberg.Type {
	t := d.Value.Type()
	if d.Schema != nil {
		t = d.Schema.Type
	}
	switch {
	case d.Schema == nil && isVoid(d.Value):
		return nil
	case !t.IsNested() || d.Schema != nil && cell.TypeOf(d.Schema).Kind == cell.Decimal:
		return primitiveOf(d)
	case t == connect.Array:
		if element := g.part(iceberg.NestedField{}, d, 0); element.Type != nil {
			return &iceberg.ListType{ElementID: element.ID, Element: element.Type, ElementRequired: element.Required}
		}
	case t == connect.Map && (d.Schema != nil || !hasFields(d)):
		if key, value := g.part(iceberg.NestedField{}, d, 0), g.part(iceberg.NestedField{}, d, 1); key.Type != nil && value.Type != nil {
			return &iceberg.MapType{KeyID: key.ID, KeyType: key.Type, ValueID: value.ID, ValueType: value.Type, ValueRequired: value.Required}
		}
	default:
		if columns := g.fields(nil, d); len(columns) > 0 {
			return &iceberg.StructType{FieldList: columns}
		}
	}
	return nil
}

// part returns the field for an array's items, or for a map's keys (0) or values (1).
func (g *grower) part(field iceberg.NestedField, d connect.Data, part int) iceberg.NestedField {
	items, step := d.Value.Items(), 1
	if d.Schema != nil {
		items = []connect.Value{{}} // the schema says it all
	} else if d.Value.Type() == connect.Map {
		items, step = items[min(part, len(items)):], 2
	}
	for i := 0; i < len(items); i += step {
		if item := (connect.Data{Schema: partSchema(d.Schema, part), Value: items[i]}); field.Type == nil {
			field = g.add(item)
		} else {
			g.widen(&field, item)
		}
	}
	return field
}

func (g *grower) widen(field *iceberg.NestedField, d connect.Data) {
	if d.Schema != nil && d.Schema.Optional {
		g.makeOptional(field)
	}
	t := d.Value.Type()
	if d.Schema != nil {
		t = d.Schema.Type
	}
	switch have := field.Type.(type) {
	case *iceberg.StructType:
		if t == connect.Struct || hasFields(d) {
			have.FieldList = g.fields(have.FieldList, d)
		}
	case *iceberg.ListType:
		if t == connect.Array {
			element := g.part(have.ElementField(), d, 0)
			have.Element, have.ElementRequired = element.Type, element.Required
		}
	case *iceberg.MapType:
		if t == connect.Map {
			value := g.part(have.ValueField(), d, 1)
			have.ValueType, have.ValueRequired = value.Type, value.Required
		}
	case iceberg.Int32Type:
		if n := d.Value.Int(); t == connect.Int64 && (d.Schema != nil || n != int64(int32(n))) {
			field.Type, g.changed = iceberg.Int64Type{}, true
		}
	case iceberg.Float32Type:
		if t == connect.Float64 && (d.Schema != nil || !floatHolds(d.Value.Float())) {
			field.Type, g.changed = iceberg.Float64Type{}, true
		}
	case iceberg.Int64Type:
		if t.IsFloat() && field.ID > g.known { // as in a new field of [1, 2.5]
			field.Type = iceberg.Float64Type{}
		}
	}
}

func primitiveOf(d connect.Data) iceberg.Type {
	own, temporal := cell.Infer(d.Value), d.Schema.Temporal()
	if d.Schema != nil {
		own = cell.TypeOf(d.Schema)
	}
	switch kind := own.Kind; {
	case temporal.Unit == time.Nanosecond, kind == cell.Interval && temporal.Unit > 0:
		return iceberg.Int64Type{}
	case kind == cell.Bool:
		return iceberg.BooleanType{}
	case kind == cell.Int && own.Size <= 32:
		return iceberg.Int32Type{}
	case kind == cell.Int:
		return iceberg.Int64Type{}
	case kind == cell.Float && own.Size == 32:
		return iceberg.Float32Type{}
	case kind == cell.Float:
		return iceberg.Float64Type{}
	case kind == cell.Decimal && max(own.Size, own.Scale) <= maxPrecision:
		return iceberg.DecimalTypeOf(maxPrecision, own.Scale)
	case kind == cell.Bytes, kind == cell.Bits:
		return iceberg.BinaryType{}
	case kind == cell.Date:
		return iceberg.DateType{}
	case kind == cell.Time:
		return iceberg.TimeType{}
	case kind == cell.Timestamp && temporal.WallClock:
		return iceberg.TimestampType{}
	case kind == cell.Timestamp, kind == cell.Instant:
		return iceberg.TimestampTzType{}
	case kind == cell.Text && d.Schema != nil && d.Schema.Name == "uuid":
		return iceberg.UUIDType{}
	}
	return iceberg.StringType{}
}
