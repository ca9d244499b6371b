// Package tostring writes values as Java does, for the transforms and formats
// whose output in Connect is an object's toString.
package tostring

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf16"

	"github.com/sinkworker/sinkworker/connect"
)

// Append appends what Java's toString gives for the object that Connect
// holds d in: Struct{a=1,b=x} without its null fields, [1, 2], {k=v} in the
// order of a HashMap, 1.0E10, a BigDecimal, or a java.util.Date in UTC. Bytes,
// for which Java prints an address, are base64.
func Append(dst []byte, d connect.Data) []byte {
	s, v := d.Schema, d.Value
	switch v.Type() {
	case connect.String:
		return append(dst, v.Text()...)
	case connect.Int8, connect.Int16, connect.Int32, connect.Int64:
		switch {
		case s != nil && s.Name == connect.DateName:
			return appendDate(dst, v.Int()*millisPerDay, 0)
		case s != nil && (s.Name == connect.TimeName || s.Name == connect.TimestampName):
			return appendDate(dst, v.Int(), v.Nanos())
		}
		return strconv.AppendInt(dst, v.Int(), 10)
	case connect.Instant:
		return appendDate(dst, v.Int(), v.Nanos())
	case connect.Float32, connect.Float64:
		return appendFloat(dst, d)
	case connect.Bool:
		return strconv.AppendBool(dst, v.Bool())
	case connect.Bytes:
		if _, isDecimal := s.Scale(); isDecimal {
			return appendNumber(dst, d)
		}
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	case connect.Array:
		return appendList(dst, s, v.Items())
	case connect.Map:
		return appendMap(dst, s, v.Items())
	case connect.Struct:
		return appendStruct(dst, s, v.Items())
	default:
		return append(dst, "null"...)
	}
}

// appendNumber uses that Connect's JSON spells a finite number as toString does.
func appendNumber(dst []byte, d connect.Data) []byte {
	dst, _ = d.AppendJSON(dst, connect.JSONOptions{NumericDecimals: true, DecimalsAsWritten: true}) // only a struct can fail
	return dst
}

func appendFloat(dst []byte, d connect.Data) []byte {
	switch f := d.Value.Float(); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	return appendNumber(dst, d)
}

func children(s *connect.Schema) (key, item *connect.Schema) {
	if s == nil {
		return nil, nil
	}
	return s.Key, s.Item
}

func appendList(dst []byte, s *connect.Schema, elements []connect.Value) []byte {
	_, item := children(s)
	dst = append(dst, '[')
	for i, element := range elements {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = Append(dst, connect.Data{Schema: item, Value: element})
	}
	return append(dst, ']')
}

func appendStruct(dst []byte, s *connect.Schema, values []connect.Value) []byte {
	dst = append(dst, "Struct{"...)
	start := len(dst)
	for i, v := range values {
		if v.IsNull() {
			continue
		}
		var field connect.Field
		if s != nil && i < len(s.Fields) {
			field = s.Fields[i]
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = Append(append(append(dst, field.Name...), '='), connect.Data{Schema: field.Schema, Value: v})
	}
	return append(dst, '}')
}

// appendMap orders the entries as a HashMap that grew from empty does: by
// bucket, and within a bucket as they were put.
func appendMap(dst []byte, s *connect.Schema, pairs []connect.Value) []byte {
	buckets := uint32(16)
	for len(pairs)/2 > int(buckets/4*3) {
		buckets *= 2
	}
	order := make([]uint64, 0, 64) // a bucket above the index of a key
	for i := 0; i+1 < len(pairs); i += 2 {
		hash := hashCode(pairs[i])
		order = append(order, uint64((hash^hash>>16)&(buckets-1))<<32|uint64(i))
	}
	slices.Sort(order)

	key, item := children(s)
	dst = append(dst, '{')
	for n, entry := range order {
		if n > 0 {
			dst = append(dst, ", "...)
		}
		i := uint32(entry)
		dst = append(Append(dst, connect.Data{Schema: key, Value: pairs[i]}), '=')
		dst = Append(dst, connect.Data{Schema: item, Value: pairs[i+1]})
	}
	return append(dst, '}')
}

// hashCode is Java's for a primitive or a string, and 0 for the rest.
func hashCode(v connect.Value) (hash uint32) {
	switch v.Type() {
	case connect.String:
		for _, r := range v.Text() {
			if r > 0xFFFF {
				var high rune
				high, r = utf16.EncodeRune(r)
				hash = 31*hash + uint32(high)
			}
			hash = 31*hash + uint32(r)
		}
		return hash
	case connect.Int8, connect.Int16, connect.Int32:
		return uint32(v.Int())
	case connect.Int64, connect.Instant:
		return uint32(v.Int() ^ v.Int()>>32)
	case connect.Float64:
		bits := math.Float64bits(v.Float())
		return uint32(bits ^ bits>>32)
	case connect.Float32:
		return math.Float32bits(float32(v.Float()))
	case connect.Bool:
		if v.Bool() {
			return 1231
		}
		return 1237
	default:
		return 0
	}
}

const (
	millisPerDay   = 24 * 60 * 60 * 1000
	gregorianStart = -141427 * millisPerDay // 15 October 1582
)

// appendDate appends the text of a java.util.Date, which follows the Julian
// calendar before the Gregorian began, and has no sign for years BC. A
// time that is finer than such a Date can be shows its fraction.
func appendDate(dst []byte, unixMilli int64, nanos int) []byte {
	t, clock := time.UnixMilli(unixMilli).UTC(), time.TimeOnly
	if nanos != 0 {
		t, clock = t.Add(time.Duration(nanos)), clock+".999999999"
	}
	year, month, day := t.Date()
	if unixMilli < gregorianStart {
		year, month, day = julianDate(t)
	}
	if year < 1 {
		year = 1 - year
	}
	dst = append(append(dst, t.Weekday().String()[:3]...), ' ')
	dst = append(append(dst, month.String()[:3]...), ' ', byte('0'+day/10), byte('0'+day%10), ' ')
	dst = append(t.AppendFormat(dst, clock), " UTC "...)
	return strconv.AppendInt(dst, int64(year), 10)
}

// julianDate uses that the Julian calendar repeats every four years, and that
// from 1968 on the Gregorian has the same leap years, 13 days ahead.
func julianDate(t time.Time) (year int, month time.Month, day int) {
	const cycle = (4*365 + 1) * 24 * 60 * 60
	seconds := t.Unix() - 13*24*60*60
	year, month, day = time.Unix(seconds%cycle, 0).UTC().Date()
	return year + 4*int(seconds/cycle), month, day
}
