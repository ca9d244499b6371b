package protobuf

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

// collapse turns the fields of a well-known message into one value.
type collapse func(fields []connect.Value) (connect.Value, error)

func isWrapper(m protoreflect.MessageDescriptor) bool {
	fields := m.Fields()
	return m.ParentFile().Package() == "google.protobuf" && strings.HasSuffix(string(m.Name()), "Value") &&
		fields.Len() == 1 && fields.Get(0).Name() == "value" && fields.Get(0).Message() == nil &&
		!fields.Get(0).HasPresence() && !fields.Get(0).IsList()
}

func (f *field) unwrap() {
	f.typ = decode.Primitive(f.message.typ.Record.Fields[0].Type.Head.Type)
	f.collapse = func(fields []connect.Value) (connect.Value, error) { return fields[0], nil }
}

// planWellKnown gives f one of Connect's logical types, if its message is one.
// The number of fields is checked since a schema may define these names itself.
func (p *planner) planWellKnown(f *field, fd protoreflect.FieldDescriptor) {
	switch name, width := fd.Message().FullName(), len(f.message.unset); {
	case name == "google.protobuf.Timestamp" && width == 2:
		f.typ, f.collapse = decode.Logical(connect.TimestampName), timestamp
	case name == "google.type.Date" && width == 3:
		f.typ, f.collapse = decode.Logical(connect.DateName), date
	case name == "google.type.TimeOfDay" && width == 4:
		f.typ, f.collapse = decode.Logical(connect.TimeName), timeOfDay
	case name == "confluent.type.Decimal" && width == 3:
		scale, err := strconv.Atoi(metaParameter(fd, "scale"))
		isDeclared := err == nil
		if !isDeclared {
			scale = p.scales[fd.FullName()]
		}
		f.typ = decode.NewDecimal(scale)
		if precision := metaParameter(fd, "precision"); precision != "" {
			f.typ.SetParameter("connect.decimal.precision", precision)
		}
		f.collapse = func(fields []connect.Value) (connect.Value, error) {
			v, err := decode.Decimal(fields[0].Bytes())
			if err != nil {
				return v, err
			}
			own := int(fields[2].Int())
			if v, err = decode.Rescale(v, own, scale); err != nil && !isDeclared && own > scale {
				return v, &scaleError{fd.FullName(), own}
			}
			return v, err
		}
	}
}

// scaleError says that a Decimal with no declared scale needs a larger one.
type scaleError struct {
	field protoreflect.FullName
	scale int
}

func (e *scaleError) Error() string {
	return "the Decimal's scale keeps growing: declare one in the field's confluent.field_meta"
}

func timestamp(fields []connect.Value) (connect.Value, error) {
	const first, last = -62135596800, 253402300799 // years 1 to 9999
	seconds, nanos := fields[0].Int(), fields[1].Int()
	if seconds < first || seconds > last || nanos < 0 || nanos >= 1e9 {
		return connect.Value{}, errors.New("the Timestamp is out of range")
	}
	return connect.Int64Value(seconds*1000 + nanos/1e6).WithNanos(int(nanos % 1e6)), nil
}

func date(fields []connect.Value) (connect.Value, error) {
	year, month, day := int(fields[0].Int()), time.Month(fields[1].Int()), int(fields[2].Int())
	t := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if year < 1 || year > 9999 || t.Month() != month || t.Day() != day {
		return connect.Value{}, errors.New("the Date is not a whole, valid date")
	}
	return connect.Int32Value(int32(t.UnixMilli() / decode.MillisPerDay)), nil
}

func timeOfDay(fields []connect.Value) (connect.Value, error) {
	hours, minutes, seconds, nanos := fields[0].Int(), fields[1].Int(), fields[2].Int(), fields[3].Int()
	millis := ((hours*60+minutes)*60+seconds)*1000 + nanos/1e6
	if min(hours, minutes, seconds, nanos) < 0 || minutes > 59 || seconds > 60 || nanos >= 1e9 || millis > decode.MillisPerDay {
		return connect.Value{}, errors.New("the TimeOfDay is out of range")
	}
	return connect.Int32Value(int32(millis)).WithNanos(int(nanos % 1e6)), nil
}
