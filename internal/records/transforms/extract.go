package transforms

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

func extractFieldClass() dataClass {
	return dataClass{
		name: "ExtractField",
		help: "Replaces the %s with one of its fields.",
		keys: connect.Keys{
			{Name: "field", Type: connect.StringKey, Required: true, Help: "The field to keep."},
			syntaxKey, nullDefaultKey,
		},
		new: func(cfg *connect.Config) dataTransform {
			return &extractField{path: newPath(cfg, "field", cfg.String("field")), withDefault: cfg.Bool(nullDefaultKey.Name)}
		},
	}
}

type extractField struct {
	path        path
	withDefault bool
	routes      plans.Cache[route]
}

func (t *extractField) apply(_ *connect.Arena, _ *connect.Record, d *connect.Data) (err error) {
	if d.Schema == nil {
		d.Value, err = t.path.lookup(d.Value)
		return err
	}
	to, err := t.routes.Get(d.Schema, func(s *connect.Schema) (route, error) { return t.path.resolve(s, t.withDefault) })
	if err != nil {
		return err
	}
	*d = connect.Data{Schema: to.schema, Value: to.follow(d.Value)}
	return nil
}

func valueToKeyClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: transformPackage + "ValueToKey",
		Help: "Replaces the key with a struct or object of some of the value's fields.",
		Keys: connect.Keys{
			{Name: "fields", Type: connect.ListKey, Required: true, Help: "The value's fields that make up the key."},
			syntaxKey, nullDefaultKey,
		},
		New: func(cfg *connect.Config) (connect.Transform, error) {
			t := &valueToKey{withDefaults: cfg.Bool(nullDefaultKey.Name)}
			for _, field := range distinctList(cfg, "fields") {
				t.paths = append(t.paths, newPath(cfg, "fields", field))
			}
			return t, nil
		},
	}
}

type valueToKey struct {
	paths        []path
	withDefaults bool
	plans        plans.Cache[*keyPlan]
}

type keyPlan struct {
	schema *connect.Schema
	routes []route
}

func (t *valueToKey) Apply(arena *connect.Arena, r *connect.Record) (_ bool, err error) {
	if debezium.IsUnwrappedTruncate(r) {
		return true, nil
	}
	if err = checkFields(&r.Value); err != nil {
		return false, err
	}
	if r.Value.Schema == nil {
		pairs := arena.Values(2 * len(t.paths))
		for i := range t.paths {
			pairs[2*i] = connect.StringValue(t.paths[i].text)
			if pairs[2*i+1], err = t.paths[i].lookup(r.Value.Value); err != nil {
				return false, err
			}
		}
		r.Key = connect.Data{Value: connect.MapValue(pairs)}
		return true, nil
	}
	plan, err := t.plans.Get(r.Value.Schema, t.plan)
	if err != nil {
		return false, err
	}
	fields := arena.Values(len(plan.routes))
	for i := range plan.routes {
		to := &plan.routes[i]
		if fields[i] = to.follow(r.Value.Value); fields[i].IsNull() && !to.schema.Optional {
			return false, requiredNull(t.paths[i].text)
		}
	}
	r.Key = connect.Data{Schema: plan.schema, Value: connect.StructValue(fields)}
	return true, nil
}

func (t *valueToKey) plan(s *connect.Schema) (*keyPlan, error) {
	var routes []route
	key := connect.Schema{Type: connect.Struct}
	for _, p := range t.paths {
		to, err := p.resolve(s, t.withDefaults)
		if err != nil {
			return nil, err
		}
		routes = append(routes, to)
		key.Fields = append(key.Fields, connect.Field{Name: p.text, Schema: to.schema})
	}
	return &keyPlan{connect.Intern(key), routes}, nil
}
