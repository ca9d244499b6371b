package elasticsearch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

const timestampField = "@timestamp"

// appendDocument appends the record's value as a JSON object on one line.
func (s *settings) appendDocument(dst []byte, r *connect.Record, useSchema bool) (_ []byte, err error) {
	start := len(dst)
	options := connect.JSONOptions{NumericDecimals: useSchema || s.numericDecimals}
	switch kind := r.Value.Value.Type(); {
	case kind == connect.String && !r.Value.IsWrittenJSON() || kind == connect.Bytes:
		out := bytes.NewBuffer(dst)
		if json.Compact(out, bytes.TrimPrefix(r.Value.Value.Bytes(), []byte("\uFEFF"))) != nil {
			return nil, errors.New("its value is text that is not JSON, and a document must be a JSON object")
		}
		dst = out.Bytes()
	default:
		dst, err = s.appendMapped(dst, r.Value, useSchema, options)
	}
	switch {
	case err != nil:
		return nil, err
	case dst[start] != '{':
		return nil, fmt.Errorf("its value, of type %s, makes no JSON object; the HoistField transform can wrap it in one", r.Value.Value.Type())
	case s.streams:
		return s.stamp(dst, start, r.Timestamp)
	}
	return dst, nil
}

// appendTime writes what a date field would misread as a number, which it takes for milliseconds.
func appendTime(dst []byte, d connect.Data) (_ []byte, ok bool) {
	at, isTime := d.Time()
	meaning := d.Schema.Temporal()
	inMillis := meaning.Unit == time.Millisecond || meaning.Kind == connect.NoTime
	switch {
	case !isTime, inMillis && d.Value.Nanos() == 0, d.Schema != nil && !isDate(d.Schema):
		return dst, false
	case at.Year() < 0 || at.Year() > 9999:
		return strconv.AppendInt(dst, at.UnixMilli(), 10), true
	case meaning.Kind == connect.Date:
		return at.AppendFormat(dst, `"`+time.DateOnly+`"`), true
	}
	return at.AppendFormat(dst, `"`+time.RFC3339Nano+`"`), true
}

// appendMapped differs from plain JSON in times, and with useSchema in maps that are not objects: they become
// [{"key":k,"value":v}], to fit the mapping.
func (s *settings) appendMapped(dst []byte, d connect.Data, useSchema bool, options connect.JSONOptions) (_ []byte, err error) {
	if withTime, ok := appendTime(dst, d); ok {
		return withTime, nil
	}
	schema, items := d.Schema, d.Value.Items()
	kind := d.Value.Type()
	if !kind.IsNested() || schema == nil || schema.Type != kind || kind == connect.Struct && len(items) != len(schema.Fields) ||
		kind == connect.Map && !useSchema && schema.Key.Type != connect.String {
		return d.AppendJSON(dst, options)
	}
	brackets, entries := "{}", kind == connect.Map && useSchema && !s.isObject(schema)
	if entries || kind == connect.Array {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i := 0; i < len(items) && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		itemSchema := schema.Item
		switch {
		case kind == connect.Struct:
			dst, itemSchema = append(connect.AppendJSONString(dst, schema.Fields[i].Name), ':'), schema.Fields[i].Schema
		case entries:
			dst, err = s.appendMapped(append(dst, `{"key":`...), connect.Data{Schema: schema.Key, Value: items[i]}, useSchema, options)
			dst, i = append(dst, `,"value":`...), i+1
		case kind == connect.Map:
			name := items[i].Text()
			if items[i].IsNull() {
				name = "null"
			}
			dst, i = append(connect.AppendJSONString(dst, name), ':'), i+1
		}
		if err == nil {
			dst, err = s.appendMapped(dst, connect.Data{Schema: itemSchema, Value: items[i]}, useSchema, options)
		}
		if entries {
			dst = append(dst, '}')
		}
	}
	return append(dst, brackets[1]), err
}

// stamp gives the document at dst[start:] the time that a data stream needs.
func (s *settings) stamp(dst []byte, start int, timestamp int64) ([]byte, error) {
	var when []byte
	if timestamp != connect.NoTimestamp {
		when = strconv.AppendInt(nil, timestamp, 10)
	}
	if name := connect.AppendJSONString(nil, s.timeField); len(s.timeSources) > 0 || bytes.Contains(dst[start:], name) {
		var members map[string]json.RawMessage
		if err := json.Unmarshal(dst[start:], &members); err != nil {
			return nil, err
		}
		present := func(field string) bool { return members[field] != nil && string(members[field]) != "null" }
		keep := present(s.timeField) && (!s.replacesTime || when == nil)
		for _, field := range s.timeSources {
			if present(field) {
				when, keep = members[field], field == s.timeField
				break
			}
		}
		if keep {
			return dst, nil
		}
		if members[s.timeField] != nil && when != nil {
			members[s.timeField] = when
			replaced, err := json.Marshal(members)
			return append(dst[:start], replaced...), err
		}
	}
	if when == nil {
		return nil, fmt.Errorf("a data stream needs %s, and the record has no timestamp", s.timeField)
	}
	if dst = dst[:len(dst)-1]; len(dst) > start+1 {
		dst = append(dst, ',')
	}
	return append(append(append(connect.AppendJSONString(dst, s.timeField), ':'), when...), '}'), nil
}

// pointAt returns the string or number that a JSON Pointer's names lead to, or "".
func pointAt(document []byte, path []string) string {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	var at any
	_ = decoder.Decode(&at) // what is not there reads as nil
	for _, name := range path {
		list, _ := at.([]any)
		object, _ := at.(map[string]any)
		at = object[name]
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(list) {
			at = list[i]
		}
	}
	if number, ok := at.(json.Number); ok {
		return number.String()
	}
	text, _ := at.(string)
	return text
}
