package transforms

import (
	"errors"
	"fmt"
	"math"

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
				Help:    "The unit that Unix time is read or written in.",
			},
			nullDefaultKey,
		},
		new: newTimestampConverter,
	}
}

func newTimestampConverter(cfg *connect.Config) dataTransform {
	c := &timeConverter{target: exactChoice(cfg, "target.type"), millisPerUnit: 1, unitsPerMilli: 1}
	switch exactChoice(cfg, "unix.precision") {
	case "seconds":
		c.millisPerUnit = 1e3
	case "microseconds":
		c.unitsPerMilli = 1e3
	case "nanoseconds":
		c.unitsPerMilli = 1e6
	}
	if cfg.IsSet("format") {
		c.format = dateFormat(cfg, "format")
	} else if c.target == "string" {
		cfg.Errorf("format", "it is required when target.type is string")
	}
	if !cfg.IsSet("field") {
		return &editWhole{editor: c}
	}
	return &editFields{
		edits:        []fieldEdit{{name: cfg.String("field"), editor: c}},
		withDefaults: cfg.Bool(nullDefaultKey.Name),
	}
}

func dateFormat(cfg *connect.Config, name string) *simpledate.Format {
	format, err := simpledate.Compile(text(cfg, name))
	if err != nil {
		cfg.Errorf(name, "%v", err)
		return nil
	}
	for _, pitfall := range format.Pitfalls() {
		cfg.Warnf(name, "%s", pitfall)
	}
	return format
}

type timeConverter struct {
	target                       string
	format                       *simpledate.Format
	millisPerUnit, unitsPerMilli int64
	scratch                      []byte
}

func (c *timeConverter) schemaFor(s *connect.Schema) (*connect.Schema, error) {
	if !isTemporal(s) && s.Type != connect.String && s.Type != connect.Int64 {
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
	return fmt.Errorf("it needs STRING, INT64 or Connect's Date, Time or Timestamp, and got %s", t)
}

func (c *timeConverter) edit(arena *connect.Arena, s *connect.Schema, v connect.Value) (connect.Value, error) {
	millis, err := c.read(s, v)
	if err != nil {
		return v, err
	}
	timeOfDay := (millis%millisPerDay + millisPerDay) % millisPerDay
	switch c.target {
	case "string":
		c.scratch = c.format.Append(c.scratch[:0], millis)
		return keepText(arena, c.scratch), nil
	case "unix":
		n, err := rescale(millis, c.unitsPerMilli, c.millisPerUnit)
		return connect.Int64Value(n), err
	case "Date":
		days := (millis - timeOfDay) / millisPerDay
		if days < math.MinInt32 || days > math.MaxInt32 {
			return v, errTimeRange
		}
		return temporal(s, connect.Int32Value(int32(days)), millis-timeOfDay), nil
	case "Time":
		return temporal(s, connect.Int32Value(int32(timeOfDay)), timeOfDay), nil
	default:
		return temporal(s, connect.Int64Value(millis), millis), nil
	}
}

// read returns the milliseconds since the epoch that v stands for.
func (c *timeConverter) read(s *connect.Schema, v connect.Value) (int64, error) {
	switch t := v.Type(); {
	case isTemporal(s):
		return temporalMillis(s, v), nil
	case t == connect.Instant:
		return v.Int(), nil
	case t == connect.Int64:
		return rescale(v.Int(), c.millisPerUnit, c.unitsPerMilli)
	case t != connect.String:
		return 0, notTime(t)
	case c.format == nil:
		return 0, errors.New("it is text, and no format is set to read it with")
	default:
		return c.format.Parse(v.Text())
	}
}

func temporalMillis(s *connect.Schema, v connect.Value) int64 {
	if s.Name == connect.DateName {
		return v.Int() * millisPerDay
	}
	return v.Int()
}

// temporal returns typed where a schema gives it its meaning, and else an Instant.
func temporal(s *connect.Schema, typed connect.Value, millis int64) connect.Value {
	if s == nil {
		return connect.InstantValue(millis)
	}
	return typed
}

func rescale(n, multiplier, divisor int64) (int64, error) {
	if n*multiplier/multiplier != n {
		return 0, errTimeRange
	}
	return n * multiplier / divisor, nil
}
