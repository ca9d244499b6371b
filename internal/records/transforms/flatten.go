package transforms

import (
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

// Every flattened name repeats the names above it, so a small record could
// otherwise grow without end.
const (
	maxFlatFields    = 100_000
	maxFlatNameBytes = 16 << 20
)

func flattenClass() dataClass {
	return dataClass{
		name: "Flatten",
		help: "Lifts the nested fields of the %s to the top, under joined names. Arrays stay as they are.",
		keys: connect.Keys{{Name: "delimiter", Type: connect.StringKey, Default: ".", Help: "What joins the names."}, nullDefaultKey},
		new: func(cfg *connect.Config) dataTransform {
			return &flatten{delimiter: text(cfg, "delimiter"), withDefaults: cfg.Bool(nullDefaultKey.Name), seen: make(map[string]struct{})}
		},
	}
}

type flatten struct {
	delimiter    string
	withDefaults bool
	plans        plans.Cache[*flatPlan]
	seen         map[string]struct{}

	fields, nameBytes int // joined so far, for one record or schema
}

type flatPlan struct {
	schema *connect.Schema
	routes []route
}

func (t *flatten) apply(arena *connect.Arena, _ *connect.Record, d *connect.Data) error {
	if d.Value.IsNull() {
		return nil
	}
	if err := checkFields(d); err != nil {
		return err
	}
	t.fields, t.nameBytes = 0, 0
	if d.Schema == nil {
		return t.applyToObject(arena, d)
	}
	plan, err := t.plans.Get(d.Schema, t.plan)
	if err != nil {
		return err
	}
	out := arena.Values(len(plan.routes))
	for i := range plan.routes {
		out[i] = plan.routes[i].follow(d.Value)
	}
	*d = connect.Data{Schema: plan.schema, Value: connect.StructValue(out)}
	return nil
}

func (t *flatten) join(arena *connect.Arena, prefix, name string) (string, error) {
	size := len(prefix) + len(t.delimiter) + len(name)
	t.fields++
	if t.nameBytes += size; t.fields > maxFlatFields || t.nameBytes > maxFlatNameBytes {
		return "", fmt.Errorf("it is too large to flatten: the limits are %d fields and %d MiB of names", maxFlatFields, maxFlatNameBytes>>20)
	}
	if prefix == "" {
		return name, nil
	}
	return connect.BorrowedString(append(append(append(arena.Bytes(size)[:0], prefix...), t.delimiter...), name...)).Text(), nil
}

func (t *flatten) applyToObject(arena *connect.Arena, d *connect.Data) error {
	out, err := t.appendLeaves(arena, arena.Values(2 * countLeaves(d.Value))[:0], "", d.Value)
	if err != nil {
		return err
	}
	if name, found := out.repeatedName(t.seen); found {
		return nameClash(name)
	}
	d.Value = connect.MapValue(out)
	return nil
}

func countLeaves(v connect.Value) (n int) {
	if v.Type() != connect.Map {
		return 1
	}
	for pairs := v.Items(); len(pairs) >= 2; pairs = pairs[2:] {
		n += countLeaves(pairs[1])
	}
	return n
}

func (t *flatten) appendLeaves(arena *connect.Arena, out object, prefix string, v connect.Value) (object, error) {
	for pairs := v.Items(); len(pairs) >= 2; pairs = pairs[2:] {
		name, err := t.join(arena, prefix, pairs[0].Text())
		if err != nil {
			return nil, err
		}
		switch value := pairs[1]; value.Type() {
		case connect.Map:
			if out, err = t.appendLeaves(arena, out, name, value); err != nil {
				return nil, err
			}
		case connect.Instant:
			return nil, fmt.Errorf("field %.200q holds a time without a schema: flatten before converting it", name)
		default:
			out = append(out, connect.StringValue(name), value)
		}
	}
	return out, nil
}

func (t *flatten) plan(root *connect.Schema) (_ *flatPlan, err error) {
	var (
		plan   flatPlan
		fields []connect.Field
		names  connect.Arena
		walk   func(s *connect.Schema, prefix string, hops []hop, optional bool, defaults connect.Value) error
	)
	// A leaf is optional if a struct above it is, and takes its default from
	// such a struct's default if it has none of its own.
	walk = func(s *connect.Schema, prefix string, hops []hop, optional bool, defaults connect.Value) error {
		for i, field := range s.Fields {
			name, err := t.join(&names, prefix, field.Name)
			if err != nil {
				return err
			}
			child, inherited := field.Schema, field.Schema.Default
			if inherited.IsNull() && !defaults.IsNull() {
				inherited = defaults.Items()[i]
			}
			to := append(hops[:len(hops):len(hops)], hop{index: i})
			switch child.Type {
			case connect.Map:
				return fmt.Errorf("field %.200q is a MAP, which has no fixed fields to flatten", name)
			case connect.Struct:
				if err := walk(child, name, to, optional || child.Optional, inherited); err != nil {
					return err
				}
			default:
				if t.withDefaults {
					to[len(hops)].ifNull = child.Default // a null struct, though, stays null
				}
				fields = append(fields, connect.Field{Name: name, Schema: withPresence(child, optional || child.Optional, inherited)})
				plan.routes = append(plan.routes, route{hops: to})
			}
		}
		return nil
	}
	if err = walk(root, "", nil, root.Optional, root.Default); err != nil {
		return nil, err
	}
	plan.schema, err = structLike(root, fields)
	return &plan, err
}
