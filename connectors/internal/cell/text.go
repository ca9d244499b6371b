package cell

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
)

// AppendText appends v as the SQL text of the column's type, without quotes.
// An Instant is in UTC and names no zone. Bytes and arrays, for which the
// databases share no form, are in PostgreSQL's.
func (b *Binding) AppendText(dst []byte, v connect.Value) ([]byte, error) {
	switch b.To.Kind {
	case Bool:
		truth, err := b.Bool(v)
		return strconv.AppendBool(dst, truth), err
	case Int:
		n, err := b.Int(v)
		return strconv.AppendInt(dst, n, 10), err
	case Float:
		f, err := b.Float(v)
		return appendFloat(dst, f, 'g', b.To.Size), err
	case Decimal:
		return b.appendNumber(dst, v)
	case Bytes:
		raw, err := b.AppendBytes(nil, v)
		return hex.AppendEncode(append(dst, `\x`...), raw), err
	case JSON:
		return b.appendJSON(dst, v)
	case UUID:
		return b.appendUUIDText(dst, v)
	case Date, Timestamp, Instant:
		return b.appendTime(dst, v)
	case Time, ZonedTime, Interval:
		return b.appendClock(dst, v)
	case Bits:
		return b.appendBits(dst, v)
	case Array:
		return b.appendArray(dst, v)
	case Hstore:
		return b.appendHstore(dst, v)
	case Point:
		if v.Type().IsNested() {
			return b.appendPoint(dst, v)
		}
	case Geometry:
		if v.Type().IsNested() {
			return b.appendGeometry(dst, v)
		}
	}
	return b.appendOwnText(dst, v)
}

// AppendTextOrRaw is AppendText for PostgreSQL, which reads more forms of time
// than ISO 8601: a string that is not understood here is left to it.
func (b *Binding) AppendTextOrRaw(dst []byte, v connect.Value) ([]byte, error) {
	out, err := b.AppendText(dst, v)
	if err != nil && v.Type() == connect.String && (errors.Is(err, errUnparsed) || errors.Is(err, errYear)) {
		return b.appendZone(append(dst, cutFraction(v.Text(), b.To.Step)...), v.Text()), nil
	}
	if err == nil && b.To.Kind == Instant && b.Infinity(v) == 0 {
		out = append(out, " +00"...)
	}
	if err == nil && b.To.Kind == ZonedTime && zonelessClock.Match(out[len(dst):]) { // or it would be in the server's zone
		out = time.Unix(0, 0).In(b.zone).AppendFormat(out, " -07:00")
	}
	return out, err
}

var zonelessClock = regexp.MustCompile(`(?i)^\s*(\d+[-/]\d+[-/]\d+[ t])?[\d:.]+\s*([ap]m\s*)?$`)

// appendZone keeps an instant that names no zone from being read in the server's.
func (b *Binding) appendZone(dst []byte, text string) []byte {
	if b.To.Kind != Instant || !strings.ContainsAny(text, "0123456789") || someZone.MatchString(text) || finalUTC.MatchString(text) {
		return dst
	}
	if name := b.zone.String(); strings.Contains(name, "/") || !strings.ContainsAny(name, "+-") {
		return append(append(dst, ' '), name...)
	}
	return time.Unix(0, 0).In(b.zone).AppendFormat(dst, " -07:00") // PostgreSQL reads UTC+2 as west of Greenwich
}

// appendOwnText appends v as it reads best in a text column.
func (b *Binding) appendOwnText(dst []byte, v connect.Value) ([]byte, error) {
	switch t := v.Type(); {
	case t == connect.String:
		return append(dst, v.Text()...), nil
	case t == connect.Bytes && b.from.kind == Any:
		if !utf8.Valid(v.Bytes()) {
			return nil, errors.New("the bytes are not UTF-8, and the column holds text")
		}
		return append(dst, v.Bytes()...), nil
	}
	own := b.Own(v)
	return own.AppendText(dst, v)
}

// appendJSON takes a string as the document itself if its schema says so, or if
// it holds an object or an array, as JDBC sources carry JSON columns. Any other
// string stays one, so that "123" is no number.
func (b *Binding) appendJSON(dst []byte, v connect.Value) ([]byte, error) {
	t, text := v.Type(), strings.TrimLeft(v.Text(), " \t\r\n")
	isDocument := t == connect.String && (b.from.kind == JSON || strings.HasPrefix(text, "{") || strings.HasPrefix(text, "["))
	switch {
	case (isDocument || t == connect.Bytes && b.from.kind == Any) && json.Valid(v.Bytes()):
		return append(dst, v.Bytes()...), nil
	case isDocument && b.Schema != nil:
		return nil, errors.New("the string is not JSON, and the column is")
	case b.from.kind == Decimal:
		return b.appendDecimal(dst, v)
	}
	return connect.Data{Schema: b.Schema, Value: v}.AppendJSON(dst, connect.JSONOptions{NumericDecimals: true})
}

func (b *Binding) appendUUIDText(dst []byte, v connect.Value) ([]byte, error) {
	var scratch [16]byte
	id, err := b.AppendUUID(scratch[:0], v)
	if err != nil {
		return nil, err
	}
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst, nil
}

// appendBits appends ones and zeros. Debezium's bytes are little-endian.
func (b *Binding) appendBits(dst []byte, v connect.Value) ([]byte, error) {
	raw := v.Bytes()
	switch t := v.Type(); {
	case t == connect.String:
		if len(bytes.Trim(raw, "01")) > 0 {
			return nil, b.mismatch(v)
		}
		return append(dst, raw...), nil
	case t == connect.Bool && v.Bool():
		raw = []byte{1}
	case t == connect.Bool || t.IsInteger():
		raw = binary.LittleEndian.AppendUint64(nil, uint64(v.Int()))
	case t != connect.Bytes:
		return nil, b.mismatch(v)
	}
	isSet := func(i int) bool { return i/8 < len(raw) && raw[i/8]>>(i%8)&1 == 1 }
	length := 8 * len(raw)
	for length > 0 && !isSet(length-1) {
		length--
	}
	for i := max(length, b.To.Size, 1) - 1; i >= 0; i-- {
		if isSet(i) {
			dst = append(dst, '1')
		} else {
			dst = append(dst, '0')
		}
	}
	return dst, nil
}

func (b *Binding) appendArray(dst []byte, v connect.Value) (_ []byte, err error) {
	if v.Type() == connect.String {
		return append(dst, v.Text()...), nil
	}
	if v.Type() != connect.Array {
		return nil, b.mismatch(v)
	}
	dst = append(dst, '{')
	for i, element := range v.Items() {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch start := len(dst) + 1; {
		case element.IsNull():
			dst = append(dst, "NULL"...)
		case element.Type() == connect.Array:
			dst, err = b.appendArray(dst, element)
		default:
			if dst, err = b.item.AppendTextOrRaw(append(dst, '"'), element); err == nil {
				dst = append(escapeElement(dst, start), '"')
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func escapeElement(dst []byte, start int) []byte {
	if !bytes.ContainsAny(dst[start:], `"\`) {
		return dst
	}
	raw := slices.Clone(dst[start:])
	dst = dst[:start]
	for _, c := range raw {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return dst
}

// appendHstore takes a map, or one in JSON as Debezium sends it. Any other
// string is in hstore's own form.
func (b *Binding) appendHstore(dst []byte, v connect.Value) ([]byte, error) {
	if v.Type() == connect.String && !json.Valid(v.Bytes()) {
		return append(dst, v.Text()...), nil
	}
	document, err := b.appendJSON(nil, v)
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(document, &members) != nil {
		return nil, b.mismatch(v)
	}
	quote := func(dst []byte, text string) []byte {
		return append(escapeElement(append(append(dst, '"'), text...), len(dst)+1), '"')
	}
	for i, name := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(quote(dst, name), "=>"...)
		text := string(members[name])
		if text == "null" {
			dst = append(dst, "NULL"...)
			continue
		}
		_ = json.Unmarshal(members[name], &text) // what is no string stays JSON
		dst = quote(dst, text)
	}
	return dst, nil
}
