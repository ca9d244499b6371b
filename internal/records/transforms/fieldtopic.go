package transforms

import (
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/transforms/expression"
	"github.com/sinkworker/sinkworker/internal/records/transforms/jsonpath"
)

func extractTopicClasses() (classes []connect.Class[connect.Transform]) {
	const fieldHelp = "The field that holds the topic. If it is unset, the whole does."
	confluentKeys := connect.Keys{
		{Name: "field", Type: connect.StringKey, Help: fieldHelp},
		{Name: "field.format", Type: connect.StringKey, Default: "PLAIN", Choices: []string{"PLAIN", "JSON_PATH"}, Help: "Whether field is a name or a JSONPath."},
		skipMissingKey,
	}
	add := func(name string, from side, keys connect.Keys) {
		classes = append(classes, connect.Class[connect.Transform]{
			Name: name + from.suffix, Keys: keys,
			Help: "Takes the topic from the " + from.name + ".",
			New: func(cfg *connect.Config) (connect.Transform, error) {
				return newExtractTopic(cfg, from, keys[0].Name), nil
			},
		})
	}
	for _, from := range sides {
		add(confluentPackage+"ExtractTopic", from, confluentKeys)
		add(aivenPackage+"ExtractTopic", from, connect.Keys{{Name: "field.name", Type: connect.StringKey, Help: fieldHelp}, skipMissingKey})
	}
	add(confluentPackage+"ExtractTopic", side{suffix: "$Header", name: "header"},
		confluentKeys.With(connect.Key{Name: "field", Type: connect.StringKey, Required: true, Help: "The header that holds the topic."}))
	return classes
}

type extractTopic struct {
	from  side
	field string
	path  *jsonpath.Path // nil if field is a name
	skips bool
}

func newExtractTopic(cfg *connect.Config, from side, fieldKey string) *extractTopic {
	t := &extractTopic{from: from, field: cfg.String(fieldKey), skips: cfg.Bool(skipMissingKey.Name)}
	if cfg.Declares("field.format") && cfg.String("field.format") == "JSON_PATH" {
		t.path = compilePath(cfg, fieldKey)
	}
	return t
}

func (t *extractTopic) find(r *connect.Record) (connect.Data, error) {
	if t.from.of == nil {
		return expression.LastHeader(r, t.field), nil
	}
	d := t.from.of(r)
	if err := d.CheckText(t.from.name); err != nil || t.field == "" || d.Value.IsNull() {
		return d, err
	}
	if t.path != nil {
		first, _, err := t.path.First(d)
		return first, err
	}
	if !d.Value.Type().IsNested() {
		return d, checkFields(&d)
	}
	field, _ := d.Field(t.field)
	return field, nil
}

func (t *extractTopic) Apply(arena *connect.Arena, r *connect.Record) (bool, error) {
	d, err := t.find(r)
	switch {
	case err != nil:
		return false, err
	case !d.Value.IsNull() && !d.Value.IsString(""):
		return true, routeTo(arena, r, d)
	case t.skips:
		return true, nil
	}
	return false, missingOrNull(subject(t.field))
}

// routeTo makes a text, number or boolean the topic.
func routeTo(arena *connect.Arena, r *connect.Record, d connect.Data) error {
	if t := d.Value.Type(); t == connect.Null || t > connect.String || d.Value.IsString("") {
		return fmt.Errorf("a topic needs a number or a text that is not empty, and got %s", t)
	}
	var buf [64]byte
	name, err := d.AppendPlain(buf[:0])
	r.Topic = keepText(arena, name).Text()
	return err
}
