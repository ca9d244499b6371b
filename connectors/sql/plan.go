package sql

import (
	"cmp"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

type planKey struct {
	keyLayout, valueLayout *connect.Schema
	action                 action
}

// plan says how the changes of one layout become rows of one table.
type plan struct {
	planKey
	madeFor *db.Table
	err     error // why none can

	shape    *shape
	inputs   []input // in the order of the shape's fields
	keys     []int   // the inputs that may not be null
	verbatim bool    // the row is the value's fields as they are
	places   []int   // of the inputs among the shape's fields, if that has more to be null

	missing []input // the fields that have no column
	growths []growth
	lossy   []int // the inputs that their column may change
	evolves bool
}

// input is a field of a change, and the column that it goes to.
type input struct {
	field    string
	name     string // of the column
	schema   *connect.Schema
	isKey    bool
	inKey    bool // it is read from the change's key, not its value
	index    int
	fallback connect.Value
	column   *db.Column
}

func (in *input) of(c *change) connect.Value {
	var v connect.Value
	if in.inKey {
		v = c.key.values[in.index]
	} else {
		v = c.value.values[in.index]
	}
	if v.IsNull() {
		return in.fallback
	}
	return v
}

// maxFields is above the number of columns that any of the databases allows.
const maxFields = 4096

// inputs lists the fields that a change writes, the key's first.
func (p *planner) inputs(topic string, key planKey) ([]input, error) {
	var inputs []input
	keyLayout, inKey := key.keyLayout, true
	if p.keyMode == keyFromValue {
		keyLayout, inKey = key.valueLayout, false
	}
	isKey := make(map[string]bool)
	if keyLayout != nil {
		names := p.keyFields
		if len(names) == 0 {
			for _, f := range keyLayout.Fields {
				names = append(names, f.Name)
			}
		}
		if len(names) == 0 {
			return nil, db.Refuse("the record's key has no fields")
		}
		for _, name := range names {
			i := keyLayout.FieldIndex(name)
			if i < 0 {
				return nil, db.Refuse("the record lacks the key field %q that %s names", name, p.keys.keyFields)
			}
			isKey[name] = true
			inputs = append(inputs, input{field: name, schema: keyLayout.Fields[i].Schema, isKey: true, inKey: inKey, index: i})
		}
	}
	if key.action == write {
		for i, f := range key.valueLayout.Fields {
			if !isKey[f.Name] && p.writes(topic, f.Name) {
				inputs = append(inputs, input{field: f.Name, schema: f.Schema, index: i})
			}
		}
	}
	if len(inputs) > maxFields {
		return nil, db.Refuse("the record has %d fields, and the limit is %d", len(inputs), maxFields)
	}
	for i := range inputs {
		if err := p.complete(&inputs[i]); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func (p *planner) complete(in *input) (err error) {
	if in.schema != nil && p.nullIsDefault {
		in.fallback = in.schema.Default
	}
	if in.schema != nil && p.readsEnvelopes { // there if the source has column.propagate.source.type
		in.field = cmp.Or(in.schema.Parameters["__debezium.source.column.name"], in.field)
	}
	if slices.Contains(p.timestampFields, in.field) {
		in.schema = cell.AsTimestamp(in.schema, p.timestampNanos)
	}
	in.name, err = p.database.Identifier(in.field, p.quoted)
	return err
}

func (p *planner) build(plan *plan, r *route) error {
	t := r.table
	inputs, err := p.inputs(r.topic, plan.planKey)
	if err != nil {
		return err
	}
	if err := p.matchColumns(t, inputs); err != nil {
		return err
	}
	op := p.op
	if plan.action == remove {
		op = db.Delete
	}
	plan.evolves = p.evolve
	for _, in := range inputs {
		switch {
		case in.column == nil:
			plan.missing = append(plan.missing, in)
		case !in.column.Generated || in.isKey && op != db.Insert:
			plan.inputs = append(plan.inputs, in)
			if g, ok := p.growthOf(in, plan.valueLayout); ok {
				plan.growths = append(plan.growths, g)
			}
		}
	}
	plan.arrange(t, op, p.settings)
	return nil
}

// arrange puts the inputs in the table's order, and finds their shape.
func (p *plan) arrange(t *table, op db.Op, s *settings) {
	rank := func(in input) int {
		if in.isKey && op != db.Insert {
			return in.column.Position - len(t.Columns)
		}
		return in.column.Position
	}
	slices.SortFunc(p.inputs, func(a, b input) int { return rank(a) - rank(b) })

	p.verbatim = p.action == write && len(p.inputs) == len(p.valueLayout.Fields)
	fields := make([]db.Field, len(p.inputs))
	for i, in := range p.inputs {
		to := in.column.Type
		if t.CutsTimes && !in.isKey {
			to.Step = min(to.Step, time.Microsecond)
		}
		fields[i] = db.Field{Column: in.column, Binding: cell.Bind(in.schema, to, s.zone)}
		p.verbatim = p.verbatim && !in.inKey && in.index == i && in.fallback.IsNull()
		if in.isKey {
			p.keys = append(p.keys, i)
		}
		if fields[i].MayLose() {
			p.lossy = append(p.lossy, i)
		}
	}
	if op != db.Insert {
		p.shape = t.shape(op, fields, len(p.keys), nil)
		return
	}
	if slices.ContainsFunc(p.inputs, func(in input) bool { return in.schema == nil && !in.isKey }) {
		fields, p.places = t.fillWithNulls(fields, s.zone)
	}
	p.shape = t.shape(op, fields, 0, nil)
}

// outgrownBy reports whether the table has to be widened for the change.
func (p *plan) outgrownBy(c *change, placeholders *unavailable) bool {
	for i := range p.missing {
		if p.needsColumn(&p.missing[i], c) {
			return true
		}
	}
	for i := range p.growths {
		if _, isNeeded := p.growths[i].needed(p.shape.table, c, placeholders); isNeeded {
			return true
		}
	}
	return false
}

// needsColumn lets a null go without one, unless its type is known and columns
// may be added.
func (p *plan) needsColumn(in *input, c *change) bool {
	return in.isKey || !in.of(c).IsNull() || p.evolves && in.schema != nil
}

func (p *plan) values(c *change, arena *connect.Arena) ([]connect.Value, error) {
	values := c.value.values
	if !p.verbatim {
		values = arena.Values(len(p.inputs))
		for i := range p.inputs {
			values[i] = p.inputs[i].of(c)
		}
	}
	for _, i := range p.keys {
		if values[i].IsNull() {
			return nil, db.Refuse("the key field %q is null", p.inputs[i].field)
		}
	}
	if len(values) == 0 {
		return nil, errNoFields
	}
	return values, nil
}

var errNoFields = db.Refuse("the record has no field to write")
