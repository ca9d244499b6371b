package format

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/avro/ocf"
)

// A record's schema in an object depends on the records that came before it. So the
// rows that are read leave out what widening changes: null fields, the order of
// fields, the type of a number, the unit of a time, and a value's turning into JSON text.

func readAvro(object io.Reader, yield func([]byte)) error {
	reader, err := ocf.NewReader(bufio.NewReader(object))
	if err != nil {
		return err
	}
	defer reader.Close()
	for text := []byte{}; ; yield(text) {
		var row any
		if err := reader.Decode(&row); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text = appendCanonical(text[:0], row)
	}
}

func appendCanonical(dst []byte, value any) []byte {
	switch v := value.(type) {
	case map[string]any:
		unfoldRest(v)
		dst = append(dst, '{')
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if v[name] != nil {
				dst = append(appendCanonical(appendSized(dst, []byte(name)), v[name]), ',')
			}
		}
		return append(dst, '}')
	case []any:
		dst = append(dst, '[')
		for _, item := range v {
			dst = append(appendCanonical(dst, item), ',')
		}
		return append(dst, ']')
	case string:
		if value, isJSON := parsed(v); isJSON {
			return appendCanonical(dst, value)
		}
		return appendSized(append(dst, '"'), []byte(v))
	case json.Number:
		if f, err := v.Float64(); err == nil && digitsOf(strconv.FormatFloat(f, 'e', -1, 64)) == digitsOf(v.String()) {
			return appendCanonical(dst, f)
		}
		return append(dst, v...)
	case []byte:
		return appendSized(dst, v)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case float64:
		return strconv.AppendFloat(dst, v, 'f', -1, 64)
	case float32:
		return appendCanonical(dst, float64(v))
	case *big.Rat:
		return append(dst, v.RatString()...)
	case time.Time:
		return v.UTC().AppendFormat(dst, time.RFC3339Nano)
	}
	return fmt.Append(dst, value)
}

// digitsOf returns a number's significant digits.
func digitsOf(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

// parsed returns what JSON text stands for, and any other value as it is.
func parsed(v any) (value any, isJSON bool) {
	text, _ := v.(string)
	if text == "" || strings.IndexByte(`"{[tf-0123456789`, text[0]) < 0 || !json.Valid([]byte(text)) {
		return v, false
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err == nil
}

// unfoldRest puts the keys that had no room back among the others.
func unfoldRest(fields map[string]any) {
	for name := range fields {
		if !strings.HasPrefix(name, restName) || strings.Trim(name[len(restName):], "_") != "" {
			continue
		}
		value, _ := parsed(fields[name])
		if rest, isObject := value.(map[string]any); isObject {
			delete(fields, name)
			unfoldRest(rest)
			maps.Copy(fields, rest)
		}
	}
}
