package cell

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// Binding converts the values of one schema for one type of column. No method
// takes a null, and none quotes a value in its error. A database rounds without
// a word, so each value goes through [Binding.Nearest] first.
type Binding struct {
	To     Type
	Schema *connect.Schema // nil for schemaless values

	from meaning
	own  Type // that best holds the schema's values; Any if there is none
	zone *time.Location
	item *Binding
}

// Bind returns the binding of a schema to a column type. The zone is that of
// the columns that have none.
func Bind(s *connect.Schema, to Type, zone *time.Location) Binding {
	b := Binding{To: to, Schema: s, from: meaningOf(s), zone: zone}
	if s != nil {
		b.own = TypeOf(s)
	}
	if to.Kind == Array {
		item := Bind(itemSchema(s), *to.Item, zone)
		b.item = &item
	}
	return b
}

func itemSchema(s *connect.Schema) *connect.Schema {
	for s != nil && s.Type == connect.Array {
		s = s.Item
	}
	return s
}

var errRange = errors.New("the value is out of the column's range")

func (b *Binding) mismatch(v connect.Value) error {
	what := v.Type().String()
	if b.from.kind != Any {
		what = b.from.kind.String()
	}
	return fmt.Errorf("this %s value can't be stored as %s", what, b.To.Kind)
}

// Bool converts v for a Bool column.
func (b *Binding) Bool(v connect.Value) (bool, error) {
	switch t := v.Type(); {
	case t == connect.Bool:
		return v.Bool(), nil
	case t.IsInteger() && (v.Int() == 0 || v.Int() == 1):
		return v.Int() == 1, nil
	case t == connect.String:
		switch strings.ToLower(strings.TrimSpace(v.Text())) {
		case "true", "t", "yes", "y", "on", "1":
			return true, nil
		case "false", "f", "no", "n", "off", "0":
			return false, nil
		}
	}
	return false, b.mismatch(v)
}

// Int converts v for an Int column. It never rounds.
func (b *Binding) Int(v connect.Value) (int64, error) {
	n := v.Int()
	if !v.Type().IsInteger() || b.from.unsigned {
		var err error
		if n, err = b.wholeNumber(v); err != nil {
			return 0, err
		}
	}
	if b.To.Unsigned {
		if n < 0 || b.To.Size < 64 && n>>b.To.Size != 0 {
			return 0, errRange
		}
	} else if high := n >> (b.To.Size - 1); high != 0 && high != -1 {
		return 0, errRange
	}
	return n, nil
}

func (b *Binding) wholeNumber(v connect.Value) (int64, error) {
	if v.Type() == connect.Instant {
		return v.Int(), nil
	}
	text, err := b.appendNumber(nil, v)
	if err != nil {
		return 0, err
	}
	if text, err = withoutExponent(text); err != nil {
		return 0, err
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if len(bytes.Trim(fraction, "0")) > 0 {
		return 0, errors.New("the number has a fraction, and the column holds integers")
	}
	n, err := strconv.ParseInt(string(whole), 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		return 0, errRange
	} else if err != nil {
		return 0, b.mismatch(v)
	}
	return n, nil
}

// Float converts v for a Float column.
func (b *Binding) Float(v connect.Value) (float64, error) {
	f := v.Float()
	switch t := v.Type(); {
	case t.IsFloat() && !v.IsRounded():
	case t.IsInteger() && !b.from.unsigned:
		f = float64(v.Int())
	default:
		text, err := b.appendNumber(nil, v)
		if err != nil {
			return 0, err
		}
		if f, err = strconv.ParseFloat(string(text), 64); err != nil {
			return 0, errRange
		}
	}
	if b.To.Size == 32 {
		narrow := float64(float32(f))
		if math.IsInf(narrow, 0) && !math.IsInf(f, 0) {
			return 0, errRange
		}
		return narrow, nil
	}
	return f, nil
}

// AppendBytes converts v for a Bytes column. A schemaless string is base64,
// since that is how JSON carries bytes.
func (b *Binding) AppendBytes(dst []byte, v connect.Value) ([]byte, error) {
	switch {
	case v.Type() == connect.String && b.Schema == nil:
		dst, err := base64.StdEncoding.AppendDecode(dst, v.Bytes())
		if err != nil {
			return nil, errors.New("the string is not base64, and the column holds bytes")
		}
		return dst, nil
	case v.Type() == connect.String && b.from.kind == UUID && b.To.Size == 16:
		return b.AppendUUID(dst, v)
	case v.Type() == connect.String || v.Type() == connect.Bytes:
		return append(dst, v.Bytes()...), nil
	}
	return nil, b.mismatch(v)
}

// AppendUUID appends the 16 bytes of a UUID.
func (b *Binding) AppendUUID(dst []byte, v connect.Value) ([]byte, error) {
	if v.Type() == connect.Bytes && len(v.Bytes()) == 16 {
		return append(dst, v.Bytes()...), nil
	}
	var id [16]byte
	digits := 0
	for _, c := range []byte(strings.Trim(v.Text(), "{}")) {
		if c == '-' {
			continue
		}
		digit := strings.IndexByte("0123456789abcdef", c|0x20)
		if digit < 0 || c < '0' || digits == 32 {
			return nil, b.mismatch(v)
		}
		id[digits/2] = id[digits/2]<<4 | byte(digit)
		digits++
	}
	if digits != 32 {
		return nil, b.mismatch(v)
	}
	return append(dst, id[:]...), nil
}

// Own returns the binding for a column of v's own type, for an Any column.
func (b *Binding) Own(v connect.Value) Binding {
	own := *b
	if own.To = b.ownType(v); own.To.Kind == Array || own.To.Kind == Geometry {
		own.To = Type{Kind: JSON}
	}
	return own
}

func (b *Binding) ownType(v connect.Value) Type {
	if b.Schema == nil || v.IsRounded() {
		return Infer(v)
	}
	return b.own
}

// Fits reports whether a column with no constraint surely takes v. It says no
// where only the database can tell.
func (b *Binding) Fits(v connect.Value) bool {
	var scratch [64]byte
	switch b.To.Kind {
	case Bool:
		_, err := b.Bool(v)
		return err == nil
	case Int:
		_, err := b.Int(v)
		return err == nil
	case Float:
		f, err := b.Float(v)
		return err == nil && !b.To.Unsigned && !math.IsNaN(f) && !math.IsInf(f, 0)
	case Text, Bytes:
		plain := v.Type() == connect.String && b.To.Kind == Text || v.Type() == connect.Bytes && b.To.Kind == Bytes
		return plain && (b.To.Size == 0 || len(v.Text()) <= b.To.Size) && (b.To.Kind == Bytes || isPlainText(v.Text()))
	case Decimal:
		text, err := b.appendNumber(scratch[:0], v)
		whole, _, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
		// One digit is spared, since rounding may carry.
		return err == nil && !b.To.Unsigned && len(text) < 1000 && len(bytes.Trim(text, "-.0123456789")) == 0 &&
			(b.To.Size == 0 || len(whole) < b.To.Size-b.To.Scale)
	case UUID:
		_, err := b.AppendUUID(scratch[:0], v)
		return err == nil
	case Date, Timestamp, Instant:
		t, err := b.Time(v)
		return err == nil && t.Year() > 1970 && t.Year() < 2038 // MySQL's TIMESTAMP is the narrowest
	}
	return false
}

// isPlainText reports whether every character set holds s.
func isPlainText(s string) bool {
	for i := range len(s) {
		if s[i] == 0 || s[i] >= 0x80 {
			return false
		}
	}
	return true
}
