package transforms

import (
	"errors"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/records/transforms/jsonpath"
)

func pathFilterClasses() (classes []connect.Class[connect.Transform]) {
	for _, from := range sides {
		classes = append(classes, connect.Class[connect.Transform]{
			Name: confluentPackage + "Filter" + from.suffix,
			Help: "Keeps or drops the records in whose " + from.name + " a JSONPath finds something.",
			Keys: connect.Keys{
				{Name: "filter.condition", Type: connect.StringKey, Required: true, Help: "A JSONPath, such as $[?(@.status == 'paid')]."},
				{Name: "filter.type", Type: connect.StringKey, Required: true, Choices: []string{"include", "exclude"}, Help: "Whether a record that matches is kept or dropped."},
				{
					Name: "missing.or.null.behavior", Type: connect.StringKey, Default: "fail", Choices: []string{"fail", "include", "exclude"},
					Help: "What becomes of a record that lacks a field on which the answer depends.",
				},
			},
			New: func(cfg *connect.Config) (connect.Transform, error) {
				return &pathFilter{from, compilePath(cfg, "filter.condition"), cfg.String("filter.type") == "include", cfg.String("missing.or.null.behavior")}, nil
			},
		})
	}
	return classes
}

func compilePath(cfg *connect.Config, key string) *jsonpath.Path {
	path, err := jsonpath.Compile(cfg.String(key))
	if err != nil && cfg.IsSet(key) {
		cfg.Errorf(key, "%v", err)
	}
	return path
}

type pathFilter struct {
	from      side
	path      *jsonpath.Path
	includes  bool
	ifMissing string
}

func (t *pathFilter) Apply(_ *connect.Arena, r *connect.Record) (bool, error) {
	if debezium.IsUnwrappedTruncate(r) {
		return true, nil
	}
	d := t.from.of(r)
	if err := d.CheckText(t.from.name); err != nil {
		return false, err
	}
	_, answer, err := t.path.First(d)
	switch {
	case err != nil:
		return false, blameRegex("filter.condition", err)
	case answer != jsonpath.Unknown:
		return (answer == jsonpath.Yes) == t.includes, nil
	case t.ifMissing == "fail":
		return false, errors.New("a field of filter.condition is missing or null: set missing.or.null.behavior to include or exclude such records")
	}
	return t.ifMissing == "include", nil
}
