package connect

import (
	"math/big"
	"strconv"
)

// The schema names of Connect's logical types.
const (
	// DecimalName marks Bytes that hold an unscaled big-endian two's-complement
	// integer. The parameter "scale" places the point.
	DecimalName = "org.apache.kafka.connect.data.Decimal"
	// DateName marks an Int32 of days since the epoch.
	DateName = "org.apache.kafka.connect.data.Date"
	// TimeName marks an Int32 of milliseconds since midnight.
	TimeName = "org.apache.kafka.connect.data.Time"
	// TimestampName marks an Int64 of milliseconds since the epoch.
	TimestampName = "org.apache.kafka.connect.data.Timestamp"
)

// Schema describes a value. Every *Schema comes from [Intern] and never
// changes, so equal schemas are the same pointer, and a plan made for a schema
// can be cached under it. To derive a schema, copy the struct,
// set the copy's fields and intern it.
type Schema struct {
	Type       Type
	Optional   bool
	Default    Value // null if there is none
	Name       string
	Version    int // 0 if there is none
	Doc        string
	Parameters map[string]string

	Fields []Field // of a Struct
	Key    *Schema // of a Map
	Item   *Schema // an Array's elements or a Map's values

	id       uint64
	temporal Temporal
	indexes  map[string]int
}

// Field is one field of a Struct.
type Field struct {
	Name   string
	Schema *Schema
}

// FieldIndex returns the position of the named field, or -1.
func (s *Schema) FieldIndex(name string) int {
	if i, ok := s.indexes[name]; ok {
		return i
	}
	return -1
}

// OrDefault returns the schema's default in place of a null, as Java's
// Struct.get does. The schema may be nil.
func (s *Schema) OrDefault(v Value) Value {
	if s != nil && v.IsNull() {
		return s.Default
	}
	return v
}

// Scale returns the scale of a Decimal, and false for any other schema or nil.
func (s *Schema) Scale() (int, bool) {
	if s == nil || s.Type != Bytes || s.Name != DecimalName {
		return 0, false
	}
	scale, err := strconv.ParseInt(s.Parameters["scale"], 10, 32)
	return int(scale), err == nil
}

// Unscaled returns the integer that the bytes of a Decimal hold.
func Unscaled(v Value) *big.Int {
	b := v.Bytes()
	n := new(big.Int).SetBytes(b)
	if len(b) > 0 && b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return n
}

// DecimalValue returns the shortest Bytes that hold an unscaled integer.
func DecimalValue(unscaled *big.Int) Value {
	if unscaled.Sign() >= 0 {
		return BytesValue(unscaled.FillBytes(make([]byte, unscaled.BitLen()/8+1)))
	}
	complement := new(big.Int).Not(unscaled)
	b := complement.FillBytes(make([]byte, complement.BitLen()/8+1))
	for i := range b {
		b[i] = ^b[i]
	}
	return BytesValue(b)
}
