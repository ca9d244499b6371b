package transforms

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/records/transforms/expression"
)

const setPrefix = "set."

func computeClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: "Compute",
		Help: "Filters, sets fields and routes by expressions, each of which sees the record as it came in.",
		Keys: connect.Keys{
			{Name: "where", Type: connect.StringKey, Protects: true, Help: "A condition. Only the records for which it holds are kept."},
			{Name: setPrefix + "*", Type: connect.StringKey, Help: "What a field of the value is set to. Dots lead to nested fields."},
			{Name: "topic", Type: connect.StringKey, Help: "The new topic."},
		},
		New: newCompute,
	}
}

type compute struct {
	where, topic *expression.Program // nil if unset
	fields       []computedField
}

type computedField struct {
	key     string
	program *expression.Program
	setter  *setter
}

func compileExpression(cfg *connect.Config, key, source string, want reflect.Kind) *expression.Program {
	if strings.TrimSpace(source) == "" {
		return nil
	}
	program, err := expression.Compile(source, want)
	if err != nil {
		cfg.Errorf(key, "%v", err)
	}
	return program
}

func newCompute(cfg *connect.Config) (connect.Transform, error) {
	t := &compute{
		where: compileExpression(cfg, "where", cfg.String("where"), reflect.Bool),
		topic: compileExpression(cfg, "topic", cfg.String("topic"), reflect.String),
	}
	sources := cfg.WithPrefix(setPrefix)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		key, steps := setPrefix+name, splitSetPath(cfg, name)
		if strings.TrimSpace(sources[name]) == "" {
			cfg.Errorf(key, "it is blank: write nil for a null, or \"\" for an empty text")
		}
		t.fields = append(t.fields, computedField{key, compileExpression(cfg, key, sources[name], reflect.Invalid), newSetter(steps...)})
	}
	if !cfg.IsSet("where") && !cfg.IsSet("topic") && len(sources) == 0 {
		cfg.Errorf("where", "nothing is computed: set it, topic or set.FIELD")
	}
	return t, nil
}

func splitSetPath(cfg *connect.Config, name string) []string {
	steps, err := splitPath(name)
	if err != nil || slices.Contains(steps, "") {
		cfg.Errorf(setPrefix+name, "it names no field: write set.FIELD or set.OUTER.INNER")
	}
	return steps
}

func (t *compute) Apply(arena *connect.Arena, r *connect.Record) (bool, error) {
	// A delete or a truncate has no row to judge, and the sink needs it.
	if t.where != nil && !debezium.IsUnwrappedTruncate(r) {
		holds, err := t.where.Test(r)
		if err != nil && !errors.Is(err, expression.ErrTombstone) {
			return false, fmt.Errorf("where: %w", err)
		}
		if err == nil && !holds {
			return false, nil
		}
	}
	value, err := t.computeValue(arena, r)
	if err != nil {
		return false, err
	}
	if t.topic != nil {
		topic, err := t.topic.Eval(r)
		if err == nil {
			err = routeTo(arena, r, topic)
		}
		if err != nil {
			return false, fmt.Errorf("topic: %w", err)
		}
	}
	r.Value = value
	return true, nil
}

func (t *compute) computeValue(arena *connect.Arena, r *connect.Record) (connect.Data, error) {
	value := r.Value
	if !hasRow(r) {
		return value, nil
	}
	for _, f := range t.fields {
		result, err := f.program.EvalField(r)
		if err == nil {
			err = f.setter.set(arena, &value, result)
		}
		if err != nil {
			return value, fmt.Errorf("%s: %w", f.key, err)
		}
	}
	return value, nil
}

func conditionClass() connect.Class[connect.Predicate] {
	return connect.Class[connect.Predicate]{
		Name: "Condition",
		Help: "Holds for a record for which an expression is true.",
		Keys: connect.Keys{{Name: "expression", Type: connect.StringKey, Required: true, Help: "The condition. One that reads a field of a tombstone does not hold."}},
		New: func(cfg *connect.Config) (connect.Predicate, error) {
			return condition{compileExpression(cfg, "expression", cfg.String("expression"), reflect.Bool)}, nil
		},
	}
}

type condition struct{ program *expression.Program }

func (p condition) Test(r *connect.Record) (bool, error) {
	holds, err := p.program.Test(r)
	if errors.Is(err, expression.ErrTombstone) {
		return false, nil
	}
	return holds, err
}
