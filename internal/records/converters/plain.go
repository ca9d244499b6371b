package converters

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/sinkworker/sinkworker/connect"
)

// plain is a converter whose values all have one optional schema.
type plain struct {
	schema *connect.Schema
	decode func(*connect.Arena, []byte) (connect.Value, error)
}

func newPlain(t connect.Type, decode func(*connect.Arena, []byte) (connect.Value, error)) (connect.Converter, error) {
	return &plain{connect.Intern(connect.Schema{Type: t, Optional: true}), decode}, nil
}

func (p *plain) Convert(_ context.Context, arena *connect.Arena, in *connect.Encoded) (connect.Data, error) {
	if in.Bytes == nil {
		return connect.Data{Schema: p.schema}, nil
	}
	v, err := p.decode(arena, in.Bytes)
	return connect.Data{Schema: p.schema, Value: v}, err
}

func stringClass() class {
	const encodingKey = "converter.encoding"
	return class{
		Name: "org.apache.kafka.connect.storage.StringConverter",
		Help: "Reads text. Bytes that the encoding does not allow make a bad record.",
		Keys: connect.Keys{{Name: encodingKey, Type: connect.StringKey, Default: "UTF-8", Help: "The name of the character set."}},
		New: func(cfg *connect.Config) (connect.Converter, error) {
			switch charset := findCharset(cfg.String(encodingKey)); charset {
			case nil:
				return nil, connect.ConfigError(encodingKey, "%.80q is not a known character set", cfg.String(encodingKey))
			case unicode.UTF8:
				return newPlain(connect.String, readUTF8)
			default:
				return newPlain(connect.String, reader(charset))
			}
		},
	}
}

var errNotText = fmt.Errorf("%w: read it with ByteArrayConverter, or name its character set in converter.encoding", connect.ErrNotText)

func readUTF8(_ *connect.Arena, b []byte) (connect.Value, error) {
	if !utf8.Valid(b) {
		return connect.Value{}, errNotText
	}
	return connect.BorrowedString(b), nil
}

func reader(charset encoding.Encoding) func(*connect.Arena, []byte) (connect.Value, error) {
	decoder, replacement := charset.NewDecoder(), []byte("\uFFFD")
	return func(arena *connect.Arena, b []byte) (connect.Value, error) {
		decoder.Reset()
		out := arena.Bytes(3*len(b) + 4) // no byte becomes more than three
		n, _, err := decoder.Transform(out, b, true)
		if err != nil {
			return connect.Value{}, errNotText
		}
		// A decoder puts U+FFFD for invalid bytes, which then are not written back as they were.
		if bytes.Contains(out[:n], replacement) {
			if back, err := charset.NewEncoder().Bytes(out[:n]); err != nil || !bytes.HasSuffix(back, b) {
				return connect.Value{}, errNotText
			}
		}
		return connect.BorrowedString(out[:n]), nil
	}
}

// findCharset takes IANA's names, and the commoner of Java's own.
func findCharset(name string) encoding.Encoding {
	name = strings.ToLower(name)
	javaNames := strings.NewReplacer("utf8", "utf-8", "utf16", "utf-16", "utf_", "utf-", "iso8859_", "iso-8859-",
		"iso8859-", "iso-8859-", "iso_8859_", "iso-8859-", "8859_", "iso-8859-", "cp125", "windows-125",
		"sjis", "shift_jis", "ascii", "us-ascii", "euc_", "euc-", "koi8_", "koi8-")
	for _, candidate := range []string{name, javaNames.Replace(name)} {
		if charset, err := ianaindex.IANA.Encoding(candidate); err == nil && charset != nil {
			return charset
		}
	}
	return nil
}

func bytesClass() class {
	return class{
		Name: "org.apache.kafka.connect.converters.ByteArrayConverter",
		Help: "Passes the bytes on as they are.",
		New: func(*connect.Config) (connect.Converter, error) {
			return newPlain(connect.Bytes, func(_ *connect.Arena, b []byte) (connect.Value, error) {
				return connect.BytesValue(b), nil
			})
		},
	}
}

func fixedWidthClasses() []class {
	return []class{
		fixedWidthClass("Boolean", connect.Bool, 1, "one byte, 0 or 1"),
		fixedWidthClass("Short", connect.Int16, 2, "a big-endian integer of 2 bytes"),
		fixedWidthClass("Integer", connect.Int32, 4, "a big-endian integer of 4 bytes"),
		fixedWidthClass("Long", connect.Int64, 8, "a big-endian integer of 8 bytes"),
		fixedWidthClass("Float", connect.Float32, 4, "a big-endian IEEE 754 number of 4 bytes"),
		fixedWidthClass("Double", connect.Float64, 8, "a big-endian IEEE 754 number of 8 bytes"),
	}
}

func fixedWidthClass(name string, t connect.Type, width int, form string) class {
	read := func(_ *connect.Arena, b []byte) (connect.Value, error) {
		if len(b) != width {
			return connect.Value{}, fmt.Errorf("%sConverter reads %s, and this has %d", name, form, len(b))
		}
		n := int64(int8(b[0]))
		for _, c := range b[1:] {
			n = n<<8 | int64(c)
		}
		switch {
		case t == connect.Float32:
			return connect.Float32Value(math.Float32frombits(uint32(n))), nil
		case t == connect.Float64:
			return connect.Float64Value(math.Float64frombits(uint64(n))), nil
		case t != connect.Bool:
			return connect.IntValue(t, n), nil
		case n != 0 && n != 1:
			return connect.Value{}, fmt.Errorf("%sConverter reads %s, and this is %s", name, form, connect.Quote("%d", b[0]))
		default:
			return connect.BoolValue(n == 1), nil
		}
	}
	return class{
		Name: "org.apache.kafka.connect.converters." + name + "Converter",
		Help: "Reads " + form + ".",
		New:  func(*connect.Config) (connect.Converter, error) { return newPlain(t, read) },
	}
}
