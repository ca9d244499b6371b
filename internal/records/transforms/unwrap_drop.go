package transforms

import (
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// maxDropPlans bounds the sets of dropped fields that are remembered.
const maxDropPlans = 1024

// fieldDropper removes from an unwrapped row the fields that a header lists.
type fieldDropper struct {
	header       string
	fromKey      bool
	optionalOnly bool
	withDefaults bool

	dropped []byte // scratch: 1 for each field that goes
	plans   map[dropKey]*projection
}

type dropKey struct {
	schema  *connect.Schema
	dropped string
}

// apply spares that many fields at the end of the value.
func (t *fieldDropper) apply(arena *connect.Arena, r *connect.Record, spared int) error {
	index := headerIndex(r, t.header)
	if index < 0 || r.Headers[index].Value.IsNull() {
		return nil
	}
	names := r.Headers[index].Value
	if names.Type() != connect.Array {
		return fmt.Errorf("header %.200q is %s, not a list of field names", t.header, names.Type())
	}
	if t.fromKey {
		if err := t.drop(arena, &r.Key, names.Items(), 0); err != nil {
			return fmt.Errorf("the key: %w", err)
		}
	}
	return t.drop(arena, &r.Value, names.Items(), spared)
}

func (t *fieldDropper) drop(arena *connect.Arena, d *connect.Data, names []connect.Value, spared int) (err error) {
	s := d.Schema
	if d.Value.IsNull() || len(names) == 0 {
		return nil
	}
	if s == nil || s.Type != connect.Struct {
		return notA("a struct", d.Value.Type())
	}
	t.dropped = append(t.dropped[:0], make([]byte, len(s.Fields))...)
	for _, name := range names {
		if i := s.FieldIndex(name.Text()); i >= 0 && i < len(s.Fields)-spared && (s.Fields[i].Schema.Optional || !t.optionalOnly) {
			t.dropped[i] = 1
		}
	}
	if t.optionalOnly && !slices.Contains(t.dropped, 1) {
		return nil
	}
	plan, ok := t.plans[dropKey{s, connect.BorrowedString(t.dropped).Text()}]
	if !ok {
		plan, err = project(s, func(name string) (string, bool) { return name, t.dropped[s.FieldIndex(name)] == 0 }, t.withDefaults)
		if err != nil {
			return err
		}
		if t.plans == nil || len(t.plans) >= maxDropPlans {
			t.plans = make(map[dropKey]*projection)
		}
		t.plans[dropKey{s, string(t.dropped)}] = plan
	}
	plan.apply(arena, d)
	return nil
}
