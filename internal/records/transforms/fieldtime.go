package transforms

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/placeholder"
)

func extractTimestampClass(pkg string) dataClass {
	keys := connect.Keys{{Name: "field.name", Type: connect.StringKey, Required: true, Help: "The field, which is a timestamp or an INT64 of Unix time."}}
	if pkg == aivenPackage {
		keys = keys.With(connect.Key{
			Name: "timestamp.resolution", Type: connect.StringKey, Default: "milliseconds", Choices: []string{"milliseconds", "seconds"},
			Help: "The unit of a number whose schema gives none.",
		})
	}
	return dataClass{
		pkg: pkg, name: "ExtractTimestamp", keys: keys,
		help: "Sets the record's timestamp from a field of the %s.",
		new: func(cfg *connect.Config) dataTransform {
			t := &extractTimestamp{field: cfg.String("field.name"), reader: timeConverter{unit: time.Millisecond}}
			if pkg == aivenPackage {
				t.reader.unit = unixUnits[cfg.String("timestamp.resolution")]
			}
			return t
		},
	}
}

type extractTimestamp struct {
	field  string
	reader timeConverter
}

func (t *extractTimestamp) apply(_ *connect.Arena, r *connect.Record, d *connect.Data) error {
	if d.Value.IsNull() {
		return checkFields(d)
	}
	field, _ := d.Field(t.field)
	if field.Value.IsNull() {
		return fmt.Errorf("field %.200q is missing or null", t.field)
	}
	at, err := t.reader.read(field.Schema, field.Value)
	if err != nil {
		return inField(t.field, err)
	}
	if at.UnixMilli() < 0 {
		return fmt.Errorf("field %.200q is before 1970, which a record's timestamp can't be", t.field)
	}
	r.Timestamp = at.UnixMilli()
	return nil
}

func messageTimestampRouterClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: confluentPackage + "MessageTimestampRouter",
		Help: "Renames the topic by a time in the value.",
		Keys: connect.Keys{
			{Name: "message.timestamp.keys", Type: connect.ListKey, Required: true, Help: "The fields that may hold the time. The first that is not null counts."},
			{Name: "message.timestamp.format", Type: connect.StringKey, Help: "The date pattern that text is read with. Without one it is Unix milliseconds or ISO 8601."},
			{Name: "topic.timestamp.format", Type: connect.StringKey, Default: "yyyy.MM.dd", Help: "The date pattern that the time is written with, in UTC."},
			topicFormatKey,
		},
		New: func(cfg *connect.Config) (connect.Transform, error) {
			t := &messageTimestampRouter{fields: cfg.List("message.timestamp.keys"), reader: timeConverter{unit: time.Millisecond}}
			t.router.template, t.router.format = placeholder.Parse(text(cfg, topicFormatKey.Name)), dateFormat(cfg, "topic.timestamp.format")
			if cfg.IsSet("message.timestamp.format") {
				t.reader.format = dateFormat(cfg, "message.timestamp.format")
			}
			return t, nil
		},
	}
}

type messageTimestampRouter struct {
	fields []string
	reader timeConverter
	router timestampRouter
}

func (t *messageTimestampRouter) Apply(_ *connect.Arena, r *connect.Record) (bool, error) {
	if err := checkFields(&r.Value); err != nil {
		return false, err
	}
	for _, name := range t.fields {
		if field, _ := r.Value.Field(name); !field.Value.IsNull() {
			at, err := t.read(field)
			if err != nil {
				return false, inField(name, err)
			}
			return true, t.router.route(r, at)
		}
	}
	return false, fmt.Errorf("the value has no time in %.200s", strings.Join(t.fields, " or "))
}

func (t *messageTimestampRouter) read(field connect.Data) (time.Time, error) {
	if t.reader.format == nil {
		if millis, err := strconv.ParseInt(field.Value.Text(), 10, 64); err == nil {
			return time.UnixMilli(millis), nil
		}
		if at, err := time.Parse(time.RFC3339Nano, field.Value.Text()); err == nil {
			return at, nil
		}
	}
	return t.reader.read(field.Schema, field.Value)
}
