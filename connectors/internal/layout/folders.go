package layout

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/sinkworker/sinkworker/connect"
)

// Folders is Confluent's layout:
//
//	<Root>/<routed topic>/<partitioner's path>/<original topic>+<partition>+<offset>
//
// The original topic keeps apart the objects of topics that a router merges.
type Folders struct {
	Root        string
	Partitioner Partitioner
	Tombstones  string // the path of records with a null value

	FolderDelimiter, NameDelimiter string
	OffsetWidth                    int
}

// AppendPath implements [Layout].
func (f *Folders) AppendPath(dst []byte, r *connect.Record, millis int64) (_ []byte, err error) {
	if f.Root != "" {
		dst = append(append(dst, f.Root...), f.FolderDelimiter...)
	}
	dst = append(append(dst, r.Topic...), f.FolderDelimiter...)
	if r.Value.Value.IsNull() {
		dst = append(dst, f.Tombstones...)
	} else if dst, err = f.Partitioner.appendPath(dst, r, millis); err != nil {
		return nil, err
	}
	return append(dst, f.FolderDelimiter...), nil
}

// Stem implements [Layout].
func (f *Folders) Stem(path string, origin connect.Partition, offset int64) string {
	return path + origin.Topic + f.NameDelimiter + strconv.Itoa(int(origin.Index)) + f.NameDelimiter +
		string(appendPadded(nil, offset, f.OffsetWidth))
}

// Partitioner gives a record its path within its topic's folder.
type Partitioner interface {
	appendPath(dst []byte, r *connect.Record, millis int64) ([]byte, error)
}

// ByPartition gives "partition=3".
type ByPartition struct{}

func (ByPartition) appendPath(dst []byte, r *connect.Record, _ int64) ([]byte, error) {
	return strconv.AppendInt(append(dst, "partition="...), int64(r.Origin.Index), 10), nil
}

// ByFields gives "name=value" for each of the value's fields.
type ByFields struct {
	Names     []string
	Delimiter string
	OrDefault bool // a null becomes its schema's default
}

func (p ByFields) appendPath(dst []byte, r *connect.Record, _ int64) ([]byte, error) {
	for i, name := range p.Names {
		if i > 0 {
			dst = append(dst, p.Delimiter...)
		}
		field, ok := lookup(r.Value, name, p.OrDefault)
		if !ok {
			return nil, noField(r.Value, name, "to partition by")
		}
		dst = append(append(dst, name...), '=')
		switch v := field.Value; {
		case v.IsNull():
			dst = append(dst, "null"...)
		case v.Type().IsInteger() && field.Schema.Temporal().Kind == connect.Date:
			day, _ := field.Time()
			dst = day.AppendFormat(dst, time.DateOnly)
		case v.Type().IsInteger(), v.Type() == connect.Bool:
			dst, _ = field.AppendPlain(dst) // only a nested value can fail
		case v.Type() == connect.String:
			dst = appendEscaped(dst, v.Text(), p.Delimiter)
		default:
			return nil, fmt.Errorf("the field %q is of type %s, and a path takes a string, an integer or a boolean", name, v.Type())
		}
	}
	return dst, nil
}

// appendEscaped writes what could end a folder's name as %XX, which Hive, Spark
// and DuckDB undo. So that names stay as Confluent's connector has them, a
// percent sign is escaped only where it would read as one of these escapes.
func appendEscaped(dst []byte, text, delimiter string) []byte {
	const hex = "0123456789ABCDEF"
	for i, r := range text {
		escape := isUnsafe(r) || delimiter != "" && strings.HasPrefix(text[i:], delimiter)
		if r == '%' && i+3 <= len(text) {
			code, err := strconv.ParseUint(text[i+1:i+3], 16, 7)
			escape = escape || err == nil && (code == '%' || isUnsafe(rune(code)))
		}
		if !escape {
			dst = append(dst, string(r)...)
			continue
		}
		for _, b := range []byte(string(r)) {
			dst = append(dst, '%', hex[b>>4], hex[b&15])
		}
	}
	return dst
}

func isUnsafe(r rune) bool { return r == '/' || r == '\\' || unicode.IsControl(r) }

// lookup returns a struct's or a map's field. If none has the whole name, dots
// lead into nested ones.
func lookup(d connect.Data, name string, orDefault bool) (connect.Data, bool) {
	if field, ok := child(d, name, orDefault); ok {
		return field, true
	}
	if outer, rest, dotted := strings.Cut(name, "."); dotted {
		if field, ok := child(d, outer, orDefault); ok {
			return lookup(field, rest, orDefault)
		}
	}
	return connect.Data{}, false
}

func child(d connect.Data, name string, orDefault bool) (connect.Data, bool) {
	field, ok := d.Field(name)
	if orDefault {
		field.Value = field.Schema.OrDefault(field.Value)
	}
	return field, ok
}

func noField(value connect.Data, name, purpose string) error {
	if kind, unparsed := map[connect.Type]string{connect.String: "a string", connect.Bytes: "bytes"}[value.Value.Type()]; unparsed {
		return fmt.Errorf("the value is %s, so it has no field %q %s: set value.converter to one that parses it, such as JsonConverter",
			kind, name, purpose)
	}
	return fmt.Errorf("the value has no field %q %s", name, purpose)
}

// ByTime formats the start of the period that a record's time falls in. Periods
// are counted on the zone's wall clock.
type ByTime struct {
	Pattern Pattern
	Period  time.Duration
	Zone    *time.Location
}

func (p ByTime) appendPath(dst []byte, _ *connect.Record, millis int64) ([]byte, error) {
	t := time.UnixMilli(millis).In(p.Zone)
	_, offset := t.Zone()
	period, wall := p.Period.Milliseconds(), millis+int64(offset)*1000
	wall -= (wall%period + period) % period

	// The zone's offset may have been another at the start of the period.
	start := time.UnixMilli(wall - int64(offset)*1000).In(p.Zone)
	if _, earlier := start.Zone(); earlier != offset {
		start = time.UnixMilli(wall - int64(earlier)*1000).In(p.Zone)
	}
	return p.Pattern.Append(dst, start), nil
}
