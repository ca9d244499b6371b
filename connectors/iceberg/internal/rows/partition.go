package rows

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinkworker/sinkworker/connect"
)

// PartitionBy is the partition fields that a config asks for.
type PartitionBy []partitionTerm

type partitionTerm struct {
	column, suffix string
	transform      iceberg.Transform
}

var termPattern = regexp.MustCompile(`^\s*(?:(\w+)\s*\(([^(),]+)(?:,\s*(\d+)\s*)?\)|([^(),]+))\s*(?:,|$)`)

// ParsePartitionBy reads a list such as "region, day(at), bucket(id, 16)".
func ParsePartitionBy(text string) (by PartitionBy, err error) {
	for strings.TrimSpace(text) != "" {
		parts := termPattern.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("%.80q does not start with a column, or a transform such as day(at) or bucket(id, 16)", text)
		}
		text = text[len(parts[0]):]
		term, name := partitionTerm{column: strings.TrimSpace(parts[2] + parts[4])}, strings.TrimSuffix(strings.ToLower(parts[1]), "s")
		switch name {
		case "", "identity":
			name = "identity"
		case "truncate":
			term.suffix = "_trunc"
		case "void":
			term.suffix = "_null"
		default:
			term.suffix = "_" + name
		}
		if parts[3] != "" {
			name += "[" + parts[3] + "]"
		}
		if term.transform, err = iceberg.ParseTransform(name); err != nil || !isKnown(term.transform) || term.column == "" {
			return nil, fmt.Errorf("%.80q is none of year, month, day or hour(column), bucket(column, count) and truncate(column, width)", parts[0])
		}
		by = append(by, term)
	}
	return by, nil
}

func isKnown(t iceberg.Transform) bool {
	_, unknown := t.(iceberg.UnknownTransform)
	return !unknown
}

// Spec returns the spec for a new table, and its schema. In that, a string or a
// number under a transform of time has become a timestamp.
func (by PartitionBy) Spec(schema *iceberg.Schema, options Options) (*iceberg.Schema, iceberg.PartitionSpec, error) {
	var parts []iceberg.PartitionField
	columns := schema.Fields()
	for i, term := range by {
		source, found := schema.FindFieldByName(term.column)
		if !found && options.IgnoreCase {
			source, found = schema.FindFieldByNameCaseInsensitive(term.column)
		}
		if !found {
			return nil, iceberg.PartitionSpec{}, fmt.Errorf("it has no value for the partition column %.80q", term.column)
		}
		_, ofTime := term.transform.(iceberg.TimeTransform)
		if ofTime && (source.Type.Equals(iceberg.StringType{}) || source.Type.Equals(iceberg.Int64Type{})) {
			source.Type = iceberg.TimestampTzType{}
			retype(columns, source)
		}
		if !term.transform.CanTransform(source.Type) {
			return nil, iceberg.PartitionSpec{}, fmt.Errorf("%s does not apply to %.80q, which is of type %s", term.transform, term.column, source.Type)
		}
		name, _ := schema.FindColumnName(source.ID)
		parts = append(parts, iceberg.PartitionField{
			SourceIDs: []int{source.ID}, FieldID: iceberg.PartitionDataIDStart + i, Name: name + term.suffix, Transform: term.transform,
		})
	}
	return iceberg.NewSchemaWithIdentifiers(0, schema.IdentifierFieldIDs, columns...), iceberg.NewPartitionSpec(parts...), nil
}

func retype(columns []iceberg.NestedField, changed iceberg.NestedField) {
	for i := range columns {
		if columns[i].ID == changed.ID {
			columns[i] = changed
		} else if inner, ok := columns[i].Type.(*iceberg.StructType); ok {
			retype(inner.FieldList, changed)
		}
	}
}

// partitioner works out one field of a row's partition.
type partitioner struct {
	iceberg.PartitionField
	path   []int
	source *column // nil if the field is always null
}

func newPartitioner(root *column, field iceberg.PartitionField) (partitioner, error) {
	p := partitioner{PartitionField: field}
	if field.Transform.Equals(iceberg.VoidTransform{}) {
		return p, nil
	}
	if p.path, p.source = root.pathTo(field.SourceID()); p.source == nil || !isKnown(field.Transform) {
		return p, fmt.Errorf("the partition field %.80q has a source or a transform that is not supported", field.Name)
	}
	return p, nil
}

// of returns nil for a null. The result may borrow from the row.
func (p *partitioner) of(v connect.Value) (iceberg.Literal, error) {
	for _, i := range p.path {
		if !v.IsNull() {
			v = v.Items()[i]
		}
	}
	if p.source == nil || v.IsNull() {
		return nil, nil
	}
	literal, err := p.source.literal(v)
	if err != nil {
		return nil, err
	}
	return p.Transform.Apply(iceberg.Optional[iceberg.Literal]{Val: literal, Valid: true}).Val, nil
}

func (p *partitioner) appendKey(dst []byte, row connect.Value) ([]byte, error) {
	literal, err := p.of(row)
	if literal == nil {
		return append(dst, 0), err
	}
	content, err := literal.MarshalBinary()
	return append(binary.AppendUvarint(dst, uint64(len(content)+1)), content...), err
}

// partitionOf returns a row's partition values by field ID. They borrow nothing.
func (l *Layout) partitionOf(row connect.Value) map[int]any {
	values := make(map[int]any, len(l.partitions))
	for _, p := range l.partitions {
		literal, _ := p.of(row) // Put has met any error
		switch literal := literal.(type) {
		case nil:
			values[p.FieldID] = nil
		case iceberg.StringLiteral:
			values[p.FieldID] = strings.Clone(string(literal))
		case iceberg.TypedLiteral[[]byte]:
			values[p.FieldID] = slices.Clone(literal.Value())
		default:
			values[p.FieldID] = literal.Any()
		}
	}
	return values
}

func (c *column) literal(v connect.Value) (iceberg.Literal, error) {
	switch c.Type.(type) {
	case iceberg.BooleanType:
		return iceberg.BoolLiteral(v.Bool()), nil
	case iceberg.Int32Type:
		return iceberg.Int32Literal(v.Int()), nil
	case iceberg.Int64Type:
		return iceberg.Int64Literal(v.Int()), nil
	case iceberg.Float32Type:
		return iceberg.Float32Literal(v.Float()), nil
	case iceberg.Float64Type:
		return iceberg.Float64Literal(v.Float()), nil
	case iceberg.DateType:
		return iceberg.DateLiteral(v.Int()), nil
	case iceberg.TimeType:
		return iceberg.TimeLiteral(v.Int()), nil
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return iceberg.TimestampLiteral(v.Int()), nil
	case iceberg.StringType:
		return iceberg.StringLiteral(v.Text()), nil
	}
	return iceberg.LiteralFromBytes(c.Type, v.Bytes())
}
