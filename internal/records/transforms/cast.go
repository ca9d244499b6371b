package transforms

import (
	"bytes"
	"fmt"
	"math"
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
	t := &cast{dataTransform: fields}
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
			whole := t.newCaster("the whole", target)
			whole.keepsName, t.dataTransform = true, &editWhole{editor: whole}
		default:
			name := strings.TrimSpace(parts[0])
			fields.edits = slices.DeleteFunc(fields.edits, func(e fieldEdit) bool { return e.name == name })
			fields.edits = append(fields.edits, fieldEdit{name: name, editor: t.newCaster(fmt.Sprintf("field %.200q", name), target)})
		}
	}
	return t
}

func castType(name string) (connect.Type, bool) {
	for t := connect.Bool; t <= connect.String; t++ {
		if strings.EqualFold(t.String(), strings.TrimSpace(name)) {
			return t, true
		}
	}
	return connect.Null, false
}

// cast leaves a null as it is, with its schema.
type cast struct {
	dataTransform
	warner
}

func (t *cast) newCaster(what string, target connect.Type) *caster {
	cut := connect.Warning{Kind: "rounded", Message: fmt.Sprintf("%s lost digits in a Cast to %s", what, target), Count: 1}
	return &caster{target: target, countCut: func() { t.warn(cut) }}
}

func (t *cast) apply(arena *connect.Arena, r *connect.Record, d *connect.Data) error {
	if d.Value.IsNull() {
		return nil
	}
	return t.dataTransform.apply(arena, r, d)
}

type caster struct {
	target    connect.Type
	keepsName bool
	countCut  func()
	scratch   []byte
}

func (c *caster) schemaFor(s *connect.Schema) (_ *connect.Schema, err error) {
	out := connect.Schema{Type: c.target, Optional: s.Optional}
	// A logical type's name would give the new type a meaning that it lacks.
	if c.keepsName && s.Temporal().Kind == connect.NoTime && s.Name != connect.DecimalName {
		out.Name, out.Version, out.Doc, out.Parameters = s.Name, s.Version, s.Doc, s.Parameters
	}
	if s.Default.IsNull() {
		return connect.Intern(out), nil
	}
	if out.Default, err = c.convert(new(connect.Arena), s, s.Default); err != nil {
		return nil, fmt.Errorf("its default: %w", err)
	}
	return connect.Intern(out), nil
}

func (c *caster) edit(arena *connect.Arena, s *connect.Schema, v connect.Value) (connect.Value, error) {
	out, err := c.convert(arena, s, v)
	if err != nil || c.target == connect.String || c.target == connect.Bool || !c.losesDigits(s, v, out) {
		return out, err
	}
	if c.target.IsFloat() && out.Float() == 0 {
		return v, outOfRange(c.target)
	}
	c.countCut()
	return out, nil
}

// losesDigits reports whether the number out is another than v.
func (c *caster) losesDigits(s *connect.Schema, v, out connect.Value) bool {
	switch from := v.Type(); {
	case from == connect.Bool || from == connect.String && c.target.IsInteger():
		return false
	case from.IsInteger():
		return v.Nanos() != 0 || c.target.IsFloat() && (out.Float() >= math.MaxInt64 || int64(out.Float()) != v.Int())
	case v.Digits() != "" && c.target == connect.Float64:
		return v.IsRounded()
	case v.Digits() != "": // compared as text, below
	case from.IsFloat() && c.target.IsInteger():
		return v.Float() != math.Trunc(v.Float())
	case from.IsFloat() && v.Float() == out.Float():
		return false
	}
	c.scratch = tostring.Append(c.scratch[:0], connect.Data{Schema: s, Value: v})
	middle := len(c.scratch)
	c.scratch = tostring.Append(c.scratch, connect.Data{Value: out})
	return !bytes.Equal(significantDigits(c.scratch[:middle]), significantDigits(c.scratch[middle:]))
}

func (c *caster) convert(arena *connect.Arena, s *connect.Schema, v connect.Value) (connect.Value, error) {
	from := v.Type()
	_, isDecimal := s.Scale()
	switch {
	case from.IsNested() || from == connect.Instant || (from == connect.Bytes && !isDecimal && c.target != connect.String):
		return v, fmt.Errorf("%s can't be cast to %s", from, c.target)
	case c.target == connect.String:
		return c.toText(arena, s, v), nil
	case v.Digits() != "":
		return fromDecimalText(v.Digits(), c.target)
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

// isoFormat leaves out a midnight, as Connect does. Connect also leaves out
// any date before 2 January 1970.
func isoFormat(s *connect.Schema, at time.Time) *simpledate.Format {
	millis, fineness := at.UnixMilli(), 0
	for unit := int(time.Millisecond); at.Nanosecond()%unit != 0; unit /= 1000 {
		fineness++
	}
	switch {
	case s.Name == connect.TimeName:
		return isoTimes[fineness]
	case millis%millisPerDay == 0 && fineness == 0:
		return isoDate
	default:
		return isoTimestamps[fineness]
	}
}
