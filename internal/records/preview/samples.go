package preview

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sinkworker/sinkworker/connect"
)

// MaxLineBytes is the length of the longest line of samples.
const MaxLineBytes = 64 << 20

// Sample is a record as Kafka holds it.
type Sample struct {
	Topic      string
	Partition  int32
	Offset     int64
	Timestamp  int64
	Key, Value []byte
	Headers    []connect.RawHeader
}

// Fields returns the JSON object that [Samples] reads as s.
func (s Sample) Fields() map[string]any {
	with := func(object map[string]any, name string, data []byte) map[string]any {
		switch {
		case data == nil:
			object[name] = nil
		case utf8.Valid(data):
			object[name] = string(data)
		default:
			object[name+"_base64"] = data
		}
		return object
	}
	headers := []any{}
	for _, h := range s.Headers {
		headers = append(headers, with(map[string]any{"key": h.Key}, "value", h.Value))
	}
	fields := map[string]any{"topic": s.Topic, "partition": s.Partition, "offset": s.Offset, "timestamp": s.Timestamp, "headers": headers}
	return with(with(fields, "key", s.Key), "value", s.Value)
}

// Samples reads one sample from each line that is not blank. A line that is no
// sample gives an error that names it, and the lines after it are still read.
func Samples(r io.Reader) iter.Seq2[Sample, error] {
	return func(yield func(Sample, error) bool) {
		lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		lines.Buffer(nil, MaxLineBytes+len("\r\n"))
		lines.Split(splitLines())
		number := 1
		for ; lines.Scan(); number++ {
			line := bytes.TrimSpace(lines.Bytes())
			if len(line) == 0 {
				continue
			}
			sample, err := parseSample(line)
			if err != nil {
				err = fmt.Errorf("line %d: %w", number, err)
			}
			if !yield(sample, err) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Sample{}, fmt.Errorf("line %d: it is longer than %d MiB, so reading stops here", number, MaxLineBytes>>20))
		} else if err != nil {
			yield(Sample{}, fmt.Errorf("line %d: %w", number, err))
		}
	}
}

// splitLines is bufio.ScanLines, which by itself would search a long line from
// its start after every small read.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

type sampleLine struct {
	Topic       string  `json:"topic"`
	Partition   int32   `json:"partition"`
	Offset      int64   `json:"offset"`
	Timestamp   int64   `json:"timestamp"`
	Key         *string `json:"key"`
	KeyBase64   *string `json:"key_base64"`
	Value       *string `json:"value"`
	ValueBase64 *string `json:"value_base64"`
	Headers     []struct {
		Key         string  `json:"key"`
		Value       *string `json:"value"`
		ValueBase64 *string `json:"value_base64"`
	} `json:"headers"`
}

func parseSample(line []byte) (_ Sample, err error) {
	if !utf8.Valid(line) {
		return Sample{}, errors.New("it is not UTF-8: put bytes under key_base64 or value_base64")
	}
	in := sampleLine{Timestamp: connect.NoTimestamp}
	if err := json.Unmarshal(line, &in); err != nil {
		return Sample{}, explain(err)
	}
	if in.Topic == "" {
		return Sample{}, errors.New(`it has no topic: a sample looks like {"topic":"orders","value":"{\"id\":1}"}`)
	}
	s := Sample{Topic: in.Topic, Partition: in.Partition, Offset: in.Offset, Timestamp: in.Timestamp}
	if s.Key, err = content("key", in.Key, in.KeyBase64); err != nil {
		return Sample{}, err
	}
	if s.Value, err = content("value", in.Value, in.ValueBase64); err != nil {
		return Sample{}, err
	}
	for _, h := range in.Headers {
		value, err := content("value", h.Value, h.ValueBase64)
		if err != nil {
			return Sample{}, fmt.Errorf("header %.200q: %w", h.Key, err)
		}
		s.Headers = append(s.Headers, connect.RawHeader{Key: h.Key, Value: value})
	}
	return s, nil
}

func content(name string, text, encoded *string) ([]byte, error) {
	switch {
	case text != nil && encoded != nil:
		return nil, fmt.Errorf("it has both %s and %[1]s_base64", name)
	case text != nil:
		return []byte(*text), nil
	case encoded == nil:
		return nil, nil
	}
	b, err := base64.StdEncoding.DecodeString(*encoded)
	if err != nil {
		return nil, fmt.Errorf("%s_base64: %w", name, err)
	}
	return b, nil
}

// explain says what is wrong without naming Go's types.
func explain(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return fmt.Errorf("it is not one whole JSON object: %w", err)
	}
	switch mismatch.Field {
	case "":
		return errors.New("it is not a JSON object")
	case "headers":
		return errors.New(`headers must be a list of {"key","value"} objects`)
	case "partition", "offset", "timestamp":
		return fmt.Errorf("%s must be a whole number of at most %d bits", mismatch.Field, mismatch.Type.Bits())
	default:
		return fmt.Errorf("%s must be text, so put any JSON in it inside quotes", mismatch.Field)
	}
}
