package transforms

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/simpledate"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

func castClass() dataClass {
	return dataClass{
		name: "Cast",
		help: "Changes the type of the %s, or of its fields.",
		keys: connect.Keys{
			{
				Name: "spec", Type: connect.ListKey, Required: true,
				Help: "Pairs of field:type, or one type for the whole. " +
					"The types are int8, int16, int32, int64, float32, float64, boolean and string.",
			},
			nullDefaultKey,
		},
		new: newCast,
	}
}

func newCast(cfg *connect.Config) dataTransform {
	fields := &editFields{withDefaults: cfg.Bool(nullDefaultKey.Name)}
	spec := cfg.List("spec")
	if len(spec) == 0 && cfg.IsSet("spec") {
		cfg.Errorf("spec", "it names no type")
	}
	for _, item := range spec {
		parts := splitPair(item)
		target, ok := castType(parts[len(parts)-1])
		switch {
		case len(parts) > 2:
			cfg.Errorf("spec", "%.200q is not of the form field:type", item)
		case !ok:
			cfg.Errorf("spec", "the type in %.200q is not one of int8, int16, int32, int64, float32, float64, boolean, string", item)
		case len(parts) == 1 && len(spec) > 1:
			cfg.Errorf("spec", "%q casts the whole, so it must be the only item", item)
		case len(parts) == 1:
			return skipNull{&editWhole{editor: &caster{target: target, keepsName: true}}}
		default:
			name := strings.TrimSpace(parts[0])
			fields.edits = slices.DeleteFunc(fields.edits, func(e fieldEdit) bool { return e.name == name })
			fields.edits = append(fields.edits, fieldEdit{name: name, editor: &caster{target: target}})
		}
	}
	return skipNull{fields}
}

func castType(name string) (connect.Type, bool) {
	for t := connect.Bool; t <= connect.String; t++ {
		if strings.EqualFold(t.String(), strings.TrimSpace(name)) {
			return t, true
		}
	}
	return connect.Null, false
}

// skipNull leaves a null as it is, with its schema.
type skipNull struct{ dataTransform }

func (t skipNull) apply(arena *connect.Arena, r *connect.Record, d *connect.Data) error {
	if d.Value.IsNull() {
		return nil
	}
	return t.dataTransform.apply(arena, r, d)
}

type caster struct {
	target    connect.Type
	keepsName bool
	scratch   []byte
}

func (c *caster) schemaFor(s *connect.Schema) (_ *connect.Schema, err error) {
	out := connect.Schema{Type: c.target, Optional: s.Optional}
	// A logical type's name would give the new type a meaning that it lacks.
	if c.keepsName && !isTemporal(s) && s.Name != connect.DecimalName {
		out.Name, out.Version, out.Doc, out.Parameters = s.Name, s.Version, s.Doc, s.Parameters
	}
	if out.Default, err = editUnlessNull(c, new(connect.Arena), s, s.Default); err != nil {
		return nil, fmt.Errorf("its default: %w", err)
	}
	return connect.Intern(out), nil
}

func (c *caster) edit(arena *connect.Arena, s *connect.Schema, v connect.Value) (connect.Value, error) {
	from := v.Type()
	_, isDecimal := s.Scale()
	switch {
	case from.IsNested() || from == connect.Instant || (from == connect.Bytes && !isDecimal && c.target != connect.String):
		return v, fmt.Errorf("%s can't be cast to %s", from, c.target)
	case c.target == connect.String:
		return c.toText(arena, s, v), nil
	case isDecimal:
		c.scratch = tostring.Append(c.scratch[:0], connect.Data{Schema: s, Value: v})
		return fromDecimalText(connect.BorrowedString(c.scratch).Text(), c.target)
	case from == connect.String:
		return fromText(v.Text(), c.target)
	case from.IsFloat():
		return fromFloat(v.Float(), c.target)
	case v.Bool():
		return fromInt(1, c.target)
	default:
		return fromInt(v.Int(), c.target)
	}
}

func (c *caster) toText(arena *connect.Arena, s *connect.Schema, v connect.Value) connect.Value {
	switch {
	case v.Type() == connect.String:
		return v
	case isTemporal(s):
		at, _ := connect.Data{Schema: s, Value: v}.Time()
		c.scratch = isoFormat(s, at).Append(c.scratch[:0], at)
	default:
		c.scratch = tostring.Append(c.scratch[:0], connect.Data{Schema: s, Value: v})
	}
	return keepText(arena, c.scratch)
}

var (
	isoDate       = simpledate.MustCompile("yyyy-MM-dd")
	isoTimes      = withFractions("HH:mm:ss.")
	isoTimestamps = withFractions("yyyy-MM-dd'T'HH:mm:ss.")
)

// withFractions returns formats to the millisecond, microsecond and nanosecond.
func withFractions(start string) (formats [3]*simpledate.Format) {
	for i := range formats {
		formats[i] = simpledate.MustCompile(start + strings.Repeat("SSS", i+1) + "'Z'")
	}
	return formats
}

// isoFormat picks by the value, as Connect does, except that Connect prints
// only the time of day for anything before 2 January 1970.
func isoFormat(s *connect.Schema, at time.Time) *simpledate.Format {
	millis, fineness := at.UnixMilli(), 0
	for unit := int(time.Millisecond); at.Nanosecond()%unit != 0; unit /= 1000 {
		fineness++
	}
	switch {
	case millis >= 0 && millis < millisPerDay && s.Name != connect.DateName:
		return isoTimes[fineness]
	case millis%millisPerDay == 0 && fineness == 0:
		return isoDate
	default:
		return isoTimestamps[fineness]
	}
}
