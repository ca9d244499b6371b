package file

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

var errNewline = errors.New("the value holds a newline, and would read as two records: set connector.class=file and format=jsonl")

// An encoder appends a record's line, without the newline. An error is the record's.
type encoder func(dst []byte, r *connect.Record) ([]byte, error)

// javaFormat is FileStreamSinkConnector's, which no config can name.
const javaFormat = "java"

func encoderFor(format string) encoder {
	switch format {
	case javaFormat:
		return appendJavaText
	case "raw":
		return appendRaw
	case "record":
		return appendRecord
	default:
		return appendValue
	}
}

func appendJSON(dst []byte, d connect.Data) ([]byte, error) {
	return d.AppendJSON(dst, connect.JSONOptions{NumericDecimals: true})
}

func appendValue(dst []byte, r *connect.Record) ([]byte, error) { return appendJSON(dst, r.Value) }

func appendJavaText(dst []byte, r *connect.Record) ([]byte, error) {
	line := tostring.Append(dst, r.Value)
	if bytes.IndexByte(line[len(dst):], '\n') >= 0 {
		return dst, errNewline
	}
	return line, nil
}

func appendRaw(dst []byte, r *connect.Record) ([]byte, error) {
	v := r.Value.Value
	switch v.Type() {
	case connect.String, connect.Null:
	case connect.Bytes:
		if _, isDecimal := r.Value.Schema.Scale(); isDecimal {
			return appendValue(dst, r)
		}
	default:
		return appendValue(dst, r)
	}
	if strings.IndexByte(v.Text(), '\n') >= 0 {
		return dst, errNewline
	}
	return append(dst, v.Text()...), nil
}

func appendRecord(dst []byte, r *connect.Record) ([]byte, error) {
	dst = connect.AppendJSONString(append(dst, `{"topic":`...), r.Topic)
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(r.Origin.Index), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
	if dst = append(dst, `,"timestamp":`...); r.Timestamp == connect.NoTimestamp {
		dst = append(dst, "null"...)
	} else {
		dst = strconv.AppendInt(dst, r.Timestamp, 10)
	}
	dst, err := appendJSON(append(dst, `,"key":`...), r.Key)
	if err != nil {
		return dst, fmt.Errorf("key: %w", err)
	}
	if dst, err = appendJSON(append(dst, `,"value":`...), r.Value); err != nil {
		return dst, fmt.Errorf("value: %w", err)
	}
	dst = append(dst, `,"headers":[`...)
	for i, h := range r.Headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = connect.AppendJSONString(append(dst, `{"key":`...), h.Key)
		if dst, err = appendJSON(append(dst, `,"value":`...), h.Data); err != nil {
			return dst, fmt.Errorf("header %.80q: %w", h.Key, err)
		}
		dst = append(dst, '}')
	}
	return append(dst, "]}"...), nil
}
