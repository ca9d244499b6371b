package transforms

import (
	"errors"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/placeholder"
	"github.com/sinkworker/sinkworker/internal/java/regex"
	"github.com/sinkworker/sinkworker/internal/java/simpledate"
)

func regexRouterClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: transformPackage + "RegexRouter",
		Help: "Renames the topic, if a pattern matches the whole of it.",
		Keys: connect.Keys{
			{Name: "regex", Type: connect.StringKey, Required: true, Help: "A Java regular expression."},
			{
				Name: "replacement", Type: connect.StringKey,
				Help: "The new topic, in which $1 and ${name} stand for groups. It is required, and may be blank.",
			},
		},
		New: func(cfg *connect.Config) (connect.Transform, error) {
			t := &regexRouter{regex: compileRegex(cfg, "regex"), replacement: requiredText(cfg, "replacement")}
			if t.regex != nil {
				if err := t.regex.CheckReplacement(t.replacement); err != nil {
					cfg.Warnf("replacement", "every record whose topic matches will fail: %v", err)
				}
			}
			return t, nil
		},
	}
}

type regexRouter struct {
	regex       *regex.Regexp
	replacement string
	topics      topicCache[string]
}

func (t *regexRouter) Apply(_ *connect.Arena, r *connect.Record) (bool, error) {
	topic, err := t.topics.get(r.Topic, t.route)
	if err != nil {
		return false, blameRegex("regex", err)
	}
	r.Topic = topic
	return true, nil
}

func (t *regexRouter) route(topic string) (string, error) {
	if matches, err := t.regex.Matches(topic); !matches {
		return topic, err
	}
	return t.regex.ReplaceFirst(topic, t.replacement)
}

var topicFormatKey = connect.Key{
	Name: "topic.format", Type: connect.StringKey, Default: "${topic}-${timestamp}",
	Help: "The new topic, in which ${topic} and ${timestamp} are filled in.",
}

func timestampRouterClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: transformPackage + "TimestampRouter",
		Help: "Renames the topic by the record's timestamp.",
		Keys: connect.Keys{
			topicFormatKey,
			{
				Name: "timestamp.format", Type: connect.StringKey, Default: "yyyyMMdd",
				Help: "The SimpleDateFormat pattern that the timestamp is written with, in UTC.",
			},
		},
		New: func(cfg *connect.Config) (connect.Transform, error) {
			template := placeholder.Parse(text(cfg, "topic.format"))
			return &timestampRouter{template: template, format: dateFormat(cfg, "timestamp.format")}, nil
		},
	}
}

type timestampRouter struct {
	template placeholder.Template
	format   *simpledate.Format
	scratch  []byte
	names    topicCache[string]
}

func (t *timestampRouter) Apply(_ *connect.Arena, r *connect.Record) (bool, error) {
	if r.Timestamp == connect.NoTimestamp {
		return false, errors.New("the record has no timestamp")
	}
	return true, t.route(r, time.UnixMilli(r.Timestamp))
}

func (t *timestampRouter) route(r *connect.Record, at time.Time) (err error) {
	name := t.scratch[:0]
	for _, part := range t.template {
		name = append(name, part.Text...)
		switch part.Name {
		case "":
		case "topic":
			name = append(name, r.Topic...)
		case "timestamp":
			name = t.format.Append(name, at)
		default:
			name = append(name, placeholder.Literal(part.Name)...)
		}
	}
	t.scratch = name
	r.Topic, err = t.names.get(connect.BorrowedString(name).Text(), func(kept string) (string, error) { return kept, nil })
	return err
}
