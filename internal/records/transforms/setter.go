package transforms

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

const maxSetPlans = 4096

// setter sets one field of a struct or object, in its place or at the end. The
// field gains or loses its schema to suit what holds it.
type setter struct {
	name  string
	inner *setter // for the rest of a path
	plans map[setting]setPlan
}

type setting struct{ holder, field *connect.Schema }

type setPlan struct {
	schema *connect.Schema
	index  int
}

func newSetter(steps ...string) *setter {
	if len(steps) == 0 {
		return nil
	}
	return &setter{name: steps[0], inner: newSetter(steps[1:]...)}
}

func (s *setter) set(arena *connect.Arena, d *connect.Data, field connect.Data) (err error) {
	if err = checkFields(d); err != nil {
		return err
	}
	if s.inner != nil {
		if field, err = s.setInside(arena, *d, field); err != nil {
			return inField(s.name, err)
		}
	}
	if d.Schema == nil {
		out := copyObject(arena, d.Value, 1)
		*out.slot(s.name) = withoutSchema(field)
		d.Value = connect.MapValue(out)
		return nil
	}
	if field.Schema == nil {
		if field, err = withSchema(arena, "", field.Value); err != nil {
			return inField(s.name, err)
		}
	}
	plan := s.plan(setting{d.Schema, field.Schema})
	out := arena.Values(len(plan.schema.Fields))
	copy(out, d.Value.Items())
	out[plan.index] = field.Value
	*d = connect.Data{Schema: plan.schema, Value: connect.StructValue(out)}
	return nil
}

// setInside returns the next step of a path with the field set. A step that is
// missing is made, and a null struct stays null.
func (s *setter) setInside(arena *connect.Arena, d, field connect.Data) (connect.Data, error) {
	parent, found := d.Field(s.name)
	switch {
	case !parent.Value.IsNull():
	case d.Schema == nil:
		parent.Value = connect.MapValue(nil)
	case !found:
		parent = connect.Data{Schema: primitive(connect.Struct, true), Value: connect.StructValue(nil)}
	case parent.Schema.Type == connect.Struct:
		parent.Value = connect.StructValue(arena.Values(len(parent.Schema.Fields)))
		err := s.inner.set(arena, &parent, field)
		return connect.Data{Schema: parent.Schema}, err
	}
	err := s.inner.set(arena, &parent, field)
	return parent, err
}

func (s *setter) plan(of setting) setPlan {
	if plan, ok := s.plans[of]; ok {
		return plan
	}
	out, index := *of.holder, of.holder.FieldIndex(s.name)
	out.Default, out.Fields = connect.Value{}, slices.Clone(out.Fields)
	if index < 0 {
		index, out.Fields = len(out.Fields), append(out.Fields, connect.Field{Name: s.name})
	}
	field := of.field
	if old := out.Fields[index].Schema; old != nil && old.Optional {
		field = withPresence(field, true, field.Default)
	}
	out.Fields[index].Schema = field
	if s.plans == nil || len(s.plans) >= maxSetPlans {
		s.plans = make(map[setting]setPlan)
	}
	s.plans[of] = setPlan{connect.Intern(out), index}
	return s.plans[of]
}
