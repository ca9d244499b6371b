package format

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

// appendText appends a JSON, raw or CSV row.
func (e *Encoder) appendText(dst []byte, s *Stream, r *connect.Record) (_ []byte, shape Shape, err error) {
	f := e.format
	switch {
	case f.Kind == CSV:
		dst, err = e.appendCSV(dst, r)
	case f.Envelope:
		dst, err = e.appendJSONEnvelope(dst, r)
	case f.Fields[0] != Key && f.Fields[0] != Value:
		dst, err = e.appendJSONPart(dst, f.Fields[0], r)
	default:
		part := r.Value
		if f.Fields[0] == Key {
			part = r.Key
		}
		if f.Compatibility != Unchecked {
			if part.Schema != s.value.schema && !part.Value.IsNull() && !part.IsWrittenJSON() {
				part = e.follow(&s.value, part)
			}
			shape.schema = s.value.schema
		}
		if f.Kind == Raw {
			dst, err = e.appendRaw(dst, f.Fields[0], part)
		} else {
			dst, err = e.appendJSON(dst, part)
		}
	}
	return append(dst, f.Framing.AfterEach...), shape, err
}

// appendRaw appends a part as it is, unless a reader would find a row's end in it.
func (e *Encoder) appendRaw(dst []byte, field Field, d connect.Data) ([]byte, error) {
	content, err := bytesOf(field, d)
	if err != nil {
		return nil, err
	}
	separator := cmp.Or(e.format.Framing.AfterEach, e.format.Framing.Between)
	row := append(append(dst, content...), separator...)
	if separator != "" && !e.format.Alone && strings.Index(connect.BytesValue(row[len(dst):]).Text(), separator) < len(content) {
		return nil, fmt.Errorf("the %s holds the separator %q, and would read as two records: "+
			"choose a format that escapes it, such as JSON, or write one record to an object", field, separator)
	}
	return row[:len(dst)+len(content)], nil
}

func bytesOf(field Field, d connect.Data) ([]byte, error) {
	_, isDecimal := d.Schema.Scale()
	switch t := d.Value.Type(); {
	case isDecimal && t != connect.Null:
		return nil, fmt.Errorf("the %s is a Decimal, and this format takes bytes or a string: write it as JSON", field)
	case t == connect.Bytes, t == connect.String, t == connect.Null:
		return d.Value.Bytes(), nil
	default:
		return nil, fmt.Errorf("the %s is of type %s, and this format takes bytes or a string: "+
			"read it with ByteArrayConverter or StringConverter", field, t)
	}
}

func (e *Encoder) appendJSON(dst []byte, d connect.Data) ([]byte, error) {
	return d.AppendJSON(dst, connect.JSONOptions{
		NumericDecimals: e.format.NumericDecimals, ReplaceNullWithDefault: e.format.ReplaceNulls,
	})
}

func (e *Encoder) appendJSONEnvelope(dst []byte, r *connect.Record) (_ []byte, err error) {
	opener := byte('{')
	for _, field := range e.format.Fields {
		dst = append(append(append(dst, opener, '"'), field...), '"', ':')
		if dst, err = e.appendJSONPart(dst, field, r); err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
		opener = ','
	}
	return append(dst, '}'), nil
}

func (e *Encoder) appendJSONPart(dst []byte, field Field, r *connect.Record) (_ []byte, err error) {
	switch field {
	case Key:
		return e.appendJSON(dst, r.Key)
	case Offset:
		return strconv.AppendInt(dst, r.Offset, 10), nil
	case Timestamp:
		if r.Timestamp == connect.NoTimestamp {
			return append(dst, "null"...), nil
		}
		layout := `"2006-01-02T15:04:05.000Z"`
		if r.Timestamp%1000 == 0 {
			layout = `"2006-01-02T15:04:05Z"`
		}
		return time.UnixMilli(r.Timestamp).UTC().AppendFormat(dst, layout), nil
	case Headers:
		dst = append(dst, '[')
		for i, h := range r.Headers {
			if i > 0 {
				dst = append(dst, ',')
			}
			if dst, err = e.appendJSON(append(dst, `{"key":`...), connect.Data{Value: connect.StringValue(h.Key)}); err != nil {
				return nil, err
			}
			if dst, err = e.appendJSON(append(dst, `,"value":`...), h.Data); err != nil {
				return nil, err
			}
			dst = append(dst, '}')
		}
		return append(dst, ']'), nil
	default:
		return e.appendJSON(dst, r.Value)
	}
}

// appendCSV appends Aiven's CSV, which uses base64 where others use quotes.
func (e *Encoder) appendCSV(dst []byte, r *connect.Record) ([]byte, error) {
	for i, field := range e.format.Fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch field {
		case Key, Value:
			part := r.Value
			if field == Key {
				part = r.Key
			}
			content, err := bytesOf(field, part)
			if field == Value && e.format.PlainValue {
				dst, err = e.appendRaw(dst, field, part)
			} else {
				dst = base64.StdEncoding.AppendEncode(dst, content)
			}
			if err != nil {
				return nil, err
			}
		case Offset:
			dst = strconv.AppendInt(dst, r.Offset, 10)
		case Timestamp:
			if r.Timestamp != connect.NoTimestamp {
				dst = strconv.AppendInt(dst, r.Timestamp, 10)
			}
		case Headers:
			dst = e.appendCSVHeaders(dst, r.Headers)
		}
	}
	return dst, nil
}

func (e *Encoder) appendCSVHeaders(dst []byte, headers []connect.Header) []byte {
	for _, h := range headers {
		dst = append(base64.StdEncoding.AppendEncode(dst, connect.StringValue(h.Key).Bytes()), ':')
		content, err := bytesOf(Headers, h.Data)
		if err != nil { // the default header converter makes numbers of digits
			e.text = tostring.Append(e.text[:0], h.Data)
			content = e.text
		}
		dst = append(base64.StdEncoding.AppendEncode(dst, content), ';')
	}
	return dst
}
