package connect

import (
	"math"
	"strconv"
	"unsafe"
)

// Type is the type of a [Value] or a [Schema].
type Type uint8

// The types are Connect's, plus Null and Instant, which no schema has.
const (
	Null Type = iota
	Bool
	Int8
	Int16
	Int32
	Int64
	Float32
	Float64
	String
	Bytes
	Array
	Map
	Struct

	// Instant is a point in time, in milliseconds since the epoch, in data that
	// has no schema. With a schema, a logical type is a primitive whose meaning
	// is in the schema's name.
	Instant
)

var typeNames = [...]string{
	"NULL", "BOOLEAN", "INT8", "INT16", "INT32", "INT64", "FLOAT32", "FLOAT64",
	"STRING", "BYTES", "ARRAY", "MAP", "STRUCT", "INSTANT",
}

// String returns Connect's name for the type.
func (t Type) String() string {
	if int(t) < len(typeNames) {
		return typeNames[t]
	}
	return "Type(" + strconv.Itoa(int(t)) + ")"
}

// IsInteger reports whether t is one of the four integer types.
func (t Type) IsInteger() bool { return t >= Int8 && t <= Int64 }

// IsFloat reports whether t is one of the two floating-point types.
func (t Type) IsFloat() bool { return t == Float32 || t == Float64 }

// IsNested reports whether t holds other values.
func (t Type) IsNested() bool { return t >= Array && t <= Struct }

// Value is one immutable value of any [Type], in 24 bytes. The zero Value is
// null. Constructors do not copy, and an accessor of the wrong type returns its
// zero result.
type Value struct {
	_    [0]func()      // == would compare addresses; use Equal
	ptr  unsafe.Pointer // the first byte or item, or see WithNanos and WithDigits
	word uint64         // a scalar's bits, or a length
	typ  Type
}

// BoolValue returns a Bool.
func BoolValue(b bool) Value {
	if b {
		return Value{typ: Bool, word: 1}
	}
	return Value{typ: Bool}
}

// IntValue returns n as the integer type t. The caller sees to it that n fits.
func IntValue(t Type, n int64) Value { return Value{typ: t, word: uint64(n)} }

// Int32Value returns an Int32.
func Int32Value(n int32) Value { return IntValue(Int32, int64(n)) }

// Int64Value returns an Int64.
func Int64Value(n int64) Value { return IntValue(Int64, n) }

// InstantValue returns an Instant.
func InstantValue(unixMilli int64) Value { return IntValue(Instant, unixMilli) }

// Float32Value returns a Float32.
func Float32Value(f float32) Value { return Value{typ: Float32, word: math.Float64bits(float64(f))} }

// Float64Value returns a Float64.
func Float64Value(f float64) Value { return Value{typ: Float64, word: math.Float64bits(f)} }

// StringValue returns a String.
func StringValue(s string) Value {
	return Value{typ: String, ptr: unsafe.Pointer(unsafe.StringData(s)), word: uint64(len(s))}
}

// BorrowedString returns a String that shares the memory of b, which must hold
// valid UTF-8 and stay unchanged while the value is in use.
func BorrowedString(b []byte) Value {
	return Value{typ: String, ptr: unsafe.Pointer(unsafe.SliceData(b)), word: uint64(len(b))}
}

// BytesValue returns a Bytes. A nil slice is empty, not null.
func BytesValue(b []byte) Value {
	return Value{typ: Bytes, ptr: unsafe.Pointer(unsafe.SliceData(b)), word: uint64(len(b))}
}

// Above its length, the word of a Decimal counts the zeros that Padded noted.
const (
	lengthBits = 48
	lengthMask = 1<<lengthBits - 1
)

// Padded notes that a Decimal was written without its last zeros, as 10.5 under
// a scale of 2. Only [JSONOptions.DecimalsAsWritten] heeds it.
func (v Value) Padded(zeros int) Value {
	if v.typ == Bytes && zeros > 0 && zeros <= math.MaxUint16 {
		v.word = v.word&lengthMask | uint64(zeros)<<lengthBits
	}
	return v
}

// ArrayValue returns an Array of the elements.
func ArrayValue(elements []Value) Value { return nested(Array, elements) }

// MapValue returns a Map of the pairs: key, value, key, value. Keys are
// distinct and keep their order. An object with no schema is a Map.
func MapValue(pairs []Value) Value { return nested(Map, pairs) }

// StructValue returns a Struct, with one value for each field of its schema, in
// order. A stored null stays null here even if the field has a default.
func StructValue(fields []Value) Value { return nested(Struct, fields) }

func nested(t Type, items []Value) Value {
	return Value{typ: t, ptr: unsafe.Pointer(unsafe.SliceData(items)), word: uint64(len(items))}
}

// Type returns the value's type.
func (v Value) Type() Type { return v.typ }

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return v.typ == Null }

// Bool returns the content of a Bool.
func (v Value) Bool() bool { return v.typ == Bool && v.word != 0 }

// Int returns the content of an integer or an Instant.
func (v Value) Int() int64 {
	if v.typ.IsInteger() || v.typ == Instant {
		return int64(v.word)
	}
	return 0
}

// Float returns the content of a Float32 or Float64.
func (v Value) Float() float64 {
	if v.typ.IsFloat() {
		return math.Float64frombits(v.word)
	}
	return 0
}

// Text returns the content of a String or Bytes, without copying.
func (v Value) Text() string {
	if v.typ == String || v.typ == Bytes {
		return unsafe.String((*byte)(v.ptr), v.word&lengthMask)
	}
	return ""
}

// Bytes returns the content of a Bytes or String, without copying. It must not
// be changed.
func (v Value) Bytes() []byte {
	if v.typ == String || v.typ == Bytes {
		return unsafe.Slice((*byte)(v.ptr), v.word&lengthMask)
	}
	return nil
}

// Items returns an Array's elements, a Struct's fields, or a Map's keys and
// values in turn. They must not be changed.
func (v Value) Items() []Value {
	if v.typ.IsNested() {
		return unsafe.Slice((*Value)(v.ptr), v.word)
	}
	return nil
}

// IsString reports whether the value is the String s. It is for scanning the
// names of a Map, most of which it tells from s by their length or first byte.
func (v Value) IsString(s string) bool {
	return v.word == uint64(len(s)) && v.typ == String &&
		(s == "" || *(*byte)(v.ptr) == s[0] && unsafe.String((*byte)(v.ptr), len(s)) == s)
}

// Lookup returns what a Map holds under a String key.
func (v Value) Lookup(key string) (Value, bool) {
	if v.typ == Map {
		for pairs := v.Items(); len(pairs) >= 2; pairs = pairs[2:] {
			if pairs[0].IsString(key) {
				return pairs[1], true
			}
		}
	}
	return Value{}, false
}

// Equal reports whether the values have the same type and content, in the same
// order. Floats are compared by their bits.
func (v Value) Equal(w Value) bool {
	if v.typ != w.typ || (v.word != w.word && v.typ != Bytes) || v.Nanos() != w.Nanos() || v.Digits() != w.Digits() {
		return false
	}
	others := w.Items()
	for i, item := range v.Items() {
		if !item.Equal(others[i]) {
			return false
		}
	}
	return v.Text() == w.Text()
}

// Clone returns a copy that borrows no memory.
func (v Value) Clone() Value {
	switch {
	case v.typ == String || v.typ == Bytes:
		v.ptr = unsafe.Pointer(unsafe.SliceData(append([]byte{}, v.Bytes()...)))
	case v.typ.IsNested():
		items := make([]Value, v.word)
		for i, item := range v.Items() {
			items[i] = item.Clone()
		}
		return nested(v.typ, items)
	}
	return v
}

const valueSize = int(unsafe.Sizeof(Value{}))
