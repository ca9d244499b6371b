package connect

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf16"
)

// AppendText appends what Java's toString gives for the object that Connect
// holds d in: Struct{a=1,b=x} without its null fields, [1, 2], {k=v} in the
// order of a HashMap, 1.0E10, a BigDecimal, or a java.util.Date in UTC. Bytes,
// for which Java prints an address, are base64.
func (d Data) AppendText(dst []byte) []byte {
	s, v := d.Schema, d.Value
	switch v.typ {
	case String:
		return append(dst, v.Text()...)
	case Int8, Int16, Int32, Int64:
		switch {
		case s != nil && s.Name == DateName:
			return appendDate(dst, v.Int()*millisPerDay)
		case s != nil && (s.Name == TimeName || s.Name == TimestampName):
			return appendDate(dst, v.Int())
		}
		return strconv.AppendInt(dst, v.Int(), 10)
	case Instant:
		return appendDate(dst, v.Int())
	case Float32, Float64:
		return appendFloat(dst, v)
	case Bool:
		return strconv.AppendBool(dst, v.Bool())
	case Bytes:
		if scale, ok := s.Scale(); ok {
			return appendDecimal(dst, v, scale, int(v.word>>lengthBits))
		}
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	case Array:
		return appendListText(dst, s, v.Items())
	case Map:
		return appendMapText(dst, s, v.Items())
	case Struct:
		return appendStructText(dst, s, v.Items())
	default:
		return append(dst, "null"...)
	}
}

func appendListText(dst []byte, s *Schema, elements []Value) []byte {
	_, item := s.children()
	dst = append(dst, '[')
	for i, element := range elements {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = Data{item, element}.AppendText(dst)
	}
	return append(dst, ']')
}

func appendStructText(dst []byte, s *Schema, values []Value) []byte {
	dst = append(dst, "Struct{"...)
	start := len(dst)
	for i, v := range values {
		if v.IsNull() {
			continue
		}
		var field Field
		if s != nil && i < len(s.Fields) {
			field = s.Fields[i]
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = Data{field.Schema, v}.AppendText(append(append(dst, field.Name...), '='))
	}
	return append(dst, '}')
}

// appendMapText orders the entries as a HashMap that grew from empty does: by
// bucket, and within a bucket as they were put.
func appendMapText(dst []byte, s *Schema, pairs []Value) []byte {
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

	key, item := s.children()
	dst = append(dst, '{')
	for n, entry := range order {
		if n > 0 {
			dst = append(dst, ", "...)
		}
		i := uint32(entry)
		dst = append(Data{key, pairs[i]}.AppendText(dst), '=')
		dst = Data{item, pairs[i+1]}.AppendText(dst)
	}
	return append(dst, '}')
}

// hashCode is Java's for a primitive or a string, and 0 for the rest.
func hashCode(v Value) (hash uint32) {
	switch v.typ {
	case String:
		for _, r := range v.Text() {
			if r > 0xFFFF {
				var high rune
				high, r = utf16.EncodeRune(r)
				hash = 31*hash + uint32(high)
			}
			hash = 31*hash + uint32(r)
		}
		return hash
	case Int8, Int16, Int32:
		return uint32(v.word)
	case Int64, Float64, Instant:
		return uint32(v.word ^ v.word>>32)
	case Float32:
		return math.Float32bits(float32(v.Float()))
	case Bool:
		return 1237 - 6*uint32(v.word)
	default:
		return 0
	}
}

const (
	millisPerDay   = 24 * 60 * 60 * 1000
	gregorianStart = -141427 * millisPerDay // 15 October 1582
)

// appendDate appends the text of a java.util.Date, which follows the Julian
// calendar before the Gregorian began, and has no sign for years BC.
func appendDate(dst []byte, unixMilli int64) []byte {
	t := time.UnixMilli(unixMilli).UTC()
	year, month, day := t.Date()
	if unixMilli < gregorianStart {
		year, month, day = julianDate(t)
	}
	if year < 1 {
		year = 1 - year
	}
	dst = append(append(dst, t.Weekday().String()[:3]...), ' ')
	dst = append(append(dst, month.String()[:3]...), ' ', byte('0'+day/10), byte('0'+day%10), ' ')
	dst = append(t.AppendFormat(dst, time.TimeOnly), " UTC "...)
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
