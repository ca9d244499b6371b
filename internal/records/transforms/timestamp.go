package transforms

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/simpledate"
)

const millisPerDay = 24 * 60 * 60 * 1000

var errTimeRange = errors.New("the time is too far from 1970 for the target type")

func timestampConverterClass() dataClass {
	return dataClass{
		name: "TimestampConverter",
		help: "Converts the %s, or one field of it, between text, Unix time and Connect's date and time types.",
		keys: connect.Keys{
			{Name: "field", Type: connect.StringKey, Help: "The field to convert. If it is unset, the whole is converted."},
			{
				Name: "target.type", Type: connect.StringKey, Required: true,
				Choices: []string{"string", "unix", "Date", "Time", "Timestamp"}, Help: "What to convert to.",
			},
			{Name: "format", Type: connect.StringKey, Help: "The SimpleDateFormat pattern that text is read or written with, in UTC."},
			{
				Name: "unix.precision", Type: connect.StringKey, Default: "milliseconds",
				Choices: []string{"seconds", "milliseconds", "microseconds", "nanoseconds"},
				Help:    "The unit that Unix time is written in, and read in unless its schema gives one.",
			},
			nullDefaultKey,
		},
		new: newTimestampConverter,
	}
}

var unixUnits = map[string]time.Duration{
	"seconds": time.Second, "milliseconds": time.Millisecond, "microseconds": time.Microsecond, "nanoseconds": time.Nanosecond,
}

func newTimestampConverter(cfg *connect.Config) dataTransform {
	c := &timeConverter{target: exactChoice(cfg, "target.type"), unit: unixUnits[exactChoice(cfg, "unix.precision")]}
	if cfg.IsSet("format") {
		c.format = dateFormat(cfg, "format")
	} else if c.target == "string" {
		cfg.Errorf("format", "it is required when target.type is string")
	}
	if !cfg.IsSet("field") {
		return &editWhole{editor: c}
	}
	fields := &editFields{withDefaults: cfg.Bool(nullDefaultKey.Name)}
	fields.add(cfg.String("field"), c)
	return fields
}

func dateFormat(cfg *connect.Config, name string) *simpledate.Format {
	format, err := simpledate.Compile(text(cfg, name))
	if err != nil {
		cfg.Errorf(name, "%v", err)
	}
	return format
}

type timeConverter struct {
	target  string
	format  *simpledate.Format
	unit    time.Duration
	scratch []byte
}

func (c *timeConverter) schemaFor(s *connect.Schema) (*connect.Schema, error) {
	if s.Temporal().Kind == connect.Duration {
		return nil, fmt.Errorf("a %s is a length of time, not a point in it", s.Name)
	}
	if s.Temporal().Kind == connect.NoTime && s.Type != connect.String && s.Type != connect.Int64 {
		return nil, notTime(s.Type)
	}
	switch c.target {
	case "string":
		return primitive(connect.String, s.Optional), nil
	case "unix":
		return primitive(connect.Int64, s.Optional), nil
	case "Date":
		return logical(connect.Int32, connect.DateName, s.Optional), nil
	case "Time":
		return logical(connect.Int32, connect.TimeName, s.Optional), nil
	default:
		return logical(connect.Int64, connect.TimestampName, s.Optional), nil
	}
}

func notTime(t connect.Type) error {
	return fmt.Errorf("it needs STRING, INT64, a date, a time or a timestamp, and got %s", t)
}

func (c *timeConverter) edit(arena *connect.Arena, s *connect.Schema, v connect.Value) (connect.Value, error) {
	at, err := c.read(s, v)
	if err != nil {
		return v, err
	}
	millis, nanos := at.UnixMilli(), at.Nanosecond()%int(time.Millisecond)
	timeOfDay := (millis%millisPerDay + millisPerDay) % millisPerDay
	switch c.target {
	case "string":
		c.scratch = c.format.Append(c.scratch[:0], at)
		return keepText(arena, c.scratch), nil
	case "unix":
		return c.toUnix(millis, nanos)
	case "Date":
		days := (millis - timeOfDay) / millisPerDay
		if days < math.MinInt32 || days > math.MaxInt32 {
			return v, errTimeRange
		}
		return temporal(s, connect.Int32Value(int32(days)), millis-timeOfDay), nil
	case "Time":
		return temporal(s, connect.Int32Value(int32(timeOfDay)), timeOfDay).WithNanos(nanos), nil
	default:
		return temporal(s, connect.Int64Value(millis), millis).WithNanos(nanos), nil
	}
}

// read returns the time that v stands for. Its milliseconds fit in an int64.
func (c *timeConverter) read(s *connect.Schema, v connect.Value) (time.Time, error) {
	if at, ok := (connect.Data{Schema: s, Value: v}).Time(); ok {
		return at, nil
	}
	switch t := v.Type(); {
	case t == connect.Int64:
		return c.fromUnix(v.Int())
	case t != connect.String:
		return time.Time{}, notTime(t)
	}
	at, err := c.readText(v.Text())
	if err != nil && s.Temporal().Kind == connect.Timestamp { // its schema says that it is ISO 8601
		if iso, isoErr := time.Parse(time.RFC3339Nano, v.Text()); isoErr == nil {
			return iso, nil
		}
	}
	if err != nil {
		return at, fmt.Errorf("%s: %w", connect.Quote("%.80q", v.Text()), err)
	}
	return at, nil
}

func (c *timeConverter) readText(text string) (time.Time, error) {
	switch {
	case c.format == nil:
		return time.Time{}, errors.New("it is text, and no format is set to read it with")
	case c.target == "Date":
		return c.format.ParseDate(text)
	default:
		return c.format.Parse(text)
	}
}

func (c *timeConverter) fromUnix(n int64) (time.Time, error) {
	if c.unit == time.Second && (n > math.MaxInt64/1000 || n < math.MinInt64/1000) {
		return time.Time{}, errTimeRange
	}
	perSecond := int64(time.Second / c.unit)
	return time.Unix(n/perSecond, n%perSecond*int64(c.unit)), nil
}

func (c *timeConverter) toUnix(millis int64, nanos int) (connect.Value, error) {
	if c.unit == time.Second {
		return connect.Int64Value(time.UnixMilli(millis).Unix()), nil
	}
	perMilli := int64(time.Millisecond / c.unit)
	whole := millis * perMilli
	n := whole + int64(nanos)/int64(c.unit)
	if whole/perMilli != millis || n < whole {
		return connect.Value{}, errTimeRange
	}
	return connect.Int64Value(n), nil
}

// temporal returns typed where a schema gives it its meaning, and else an Instant.
func temporal(s *connect.Schema, typed connect.Value, millis int64) connect.Value {
	if s == nil {
		return connect.InstantValue(millis)
	}
	return typed
}
