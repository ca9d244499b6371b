package transforms

import (
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

// editor changes one value. Cast, MaskField and TimestampConverter each have one.
type editor interface {
	// schemaFor returns the schema of what edit makes from values of s.
	schemaFor(s *connect.Schema) (*connect.Schema, error)

	// edit changes a value that is not null. Its schema may be nil.
	edit(arena *connect.Arena, s *connect.Schema, v connect.Value) (connect.Value, error)
}

func editUnlessNull(e editor, arena *connect.Arena, s *connect.Schema, v connect.Value) (connect.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	return e.edit(arena, s, v)
}

// editWhole applies an editor to a whole key or value.
type editWhole struct {
	editor  editor
	schemas plans.Cache[*connect.Schema]
}

func (t *editWhole) apply(arena *connect.Arena, _ *connect.Record, d *connect.Data) (err error) {
	from := d.Schema
	if from != nil {
		if d.Schema, err = t.schemas.Get(from, t.editor.schemaFor); err != nil {
			return err
		}
	}
	d.Value, err = editUnlessNull(t.editor, arena, from, d.Value)
	return err
}

// editFields applies editors to fields. One that is missing stays so, since a
// null would wipe its column.
type editFields struct {
	edits        []fieldEdit
	withDefaults bool
	plans        plans.Cache[*editPlan]
}

type fieldEdit struct {
	name   string
	editor editor
	path   string // that leads through this field, unless a field has it for a name

	// Set in a plan.
	index int
	from  *connect.Schema
}

type editPlan struct {
	*projection
	edits []fieldEdit
}

// add makes an edit of the named field, or else of the one that its dots lead to.
func (t *editFields) add(name string, e editor) {
	t.edits = append(t.edits, fieldEdit{name: name, editor: e})
	if outer, rest, isPath := strings.Cut(name, "."); isPath {
		inner := &editFields{withDefaults: t.withDefaults}
		inner.add(rest, e)
		t.edits = append(t.edits, fieldEdit{name: outer, editor: inner, path: name})
	}
}

func (t *editFields) schemaFor(s *connect.Schema) (*connect.Schema, error) {
	d := connect.Data{Schema: s}
	if !s.Type.IsNested() {
		return s, nil
	}
	err := t.apply(nil, nil, &d)
	return d.Schema, err
}

func (t *editFields) edit(arena *connect.Arena, s *connect.Schema, v connect.Value) (connect.Value, error) {
	d := connect.Data{Schema: s, Value: v}
	if !v.Type().IsNested() {
		return v, nil
	}
	err := t.apply(arena, nil, &d)
	return d.Value, err
}

func (t *editFields) apply(arena *connect.Arena, _ *connect.Record, d *connect.Data) error {
	if d.Schema == nil {
		return t.applyToObject(arena, d)
	}
	plan, err := t.plans.Get(d.Schema, t.plan)
	if err != nil {
		return err
	}
	d.Schema = plan.schema
	d.Value, err = plan.edit(arena, d.Value)
	return err
}

func (t *editFields) applyToObject(arena *connect.Arena, d *connect.Data) (err error) {
	if d.Value.IsNull() {
		return nil
	}
	if err = checkFields(d); err != nil {
		return err
	}
	out := copyObject(arena, d.Value, 0)
	for i := range t.edits {
		e := &t.edits[i]
		slot := out.find(e.name)
		if slot == nil || e.path != "" && out.find(e.path) != nil {
			continue
		}
		if *slot, err = editUnlessNull(e.editor, arena, nil, *slot); err != nil {
			return inField(e.name, err)
		}
	}
	d.Value = connect.MapValue(out)
	return nil
}

func (t *editFields) plan(s *connect.Schema) (*editPlan, error) {
	all, err := project(s, keepAll, t.withDefaults)
	if err != nil {
		return nil, err
	}
	plan, edited := &editPlan{projection: all}, *s
	edited.Fields = slices.Clone(s.Fields)
	for _, e := range t.edits {
		if e.index = s.FieldIndex(e.name); e.index < 0 || e.path != "" && s.FieldIndex(e.path) >= 0 {
			continue
		}
		e.from = s.Fields[e.index].Schema
		if edited.Fields[e.index].Schema, err = e.editor.schemaFor(e.from); err != nil {
			return nil, inField(e.name, err)
		}
		plan.edits = append(plan.edits, e)
	}
	if !slices.Equal(edited.Fields, s.Fields) {
		if edited.Default, err = plan.edit(new(connect.Arena), s.Default); err != nil {
			return nil, err
		}
	}
	plan.schema = connect.Intern(edited)
	return plan, nil
}

func (p *editPlan) edit(arena *connect.Arena, v connect.Value) (_ connect.Value, err error) {
	if v.IsNull() {
		return v, nil
	}
	out := p.copy(arena, v)
	for i := range p.edits {
		e := &p.edits[i]
		if out[e.index], err = editUnlessNull(e.editor, arena, e.from, out[e.index]); err != nil {
			return v, inField(e.name, err)
		}
	}
	return connect.StructValue(out), nil
}
