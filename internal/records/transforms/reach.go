package transforms

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/plans"
	"github.com/sinkworker/sinkworker/internal/base/toast"
)

// reacher sees to it that MaskField and ReplaceField miss nothing that they
// list. It follows dots through structs, objects, maps and arrays, looks into
// envelopes, and refuses a name in another case. A record whose top-level names
// call for none of that goes to the faster flat transform.
type reacher struct {
	flat         flatTransform
	rules        []rule
	finder       *finder
	mask         editor // nil in ReplaceField
	withDefaults bool
	schemas      plans.Cache[*connect.Schema]
}

// flatTransform changes top-level fields only.
type flatTransform interface {
	dataTransform

	// applyToHits is apply for an object whose fields were already found.
	applyToHits(arena *connect.Arena, d *connect.Data, hits []hit) error
}

func (t *reacher) apply(arena *connect.Arena, r *connect.Record, d *connect.Data) error {
	if d.Schema == nil && d.Value.Type() == connect.Map {
		hits, doubt := t.finder.find(d.Value)
		if doubt {
			return t.applyInDoubt(arena, d, hits)
		}
		return t.flat.applyToHits(arena, d, hits)
	}
	if d.Schema == nil || d.Value.Type() != connect.Struct {
		return t.flat.apply(arena, r, d)
	}
	to, err := t.schemas.Get(d.Schema, t.plan)
	if err != nil {
		return err
	}
	if to == nil {
		return t.flat.apply(arena, r, d)
	}
	d.Value, err = t.value(arena, d.Schema, d.Value, t.rules)
	d.Schema = to
	return err
}

func (t *reacher) applyInDoubt(arena *connect.Arena, d *connect.Data, hits []hit) error {
	isDeep, err := t.leadsInside(keyNames(d.Value))
	if err != nil {
		return err
	}
	if !isDeep {
		return t.flat.applyToHits(arena, d, hits)
	}
	d.Value, err = t.value(arena, nil, d.Value, t.rules)
	return err
}

func (t *reacher) leadsInside(names []string) (bool, error) {
	fates, err := fatesOf(names, t.rules)
	return slices.ContainsFunc(fates, func(f fate) bool { return f.inner != nil }), err
}

// plan returns the schema that records of s get, or nil if they are flat.
func (t *reacher) plan(s *connect.Schema) (*connect.Schema, error) {
	if isDeep, err := t.leadsInside(fieldNames(s)); !isDeep {
		return nil, err
	}
	if t.mask != nil {
		return s, nil
	}
	return t.schema(withPresence(s, false, connect.Value{}), t.rules)
}

func keyNames(object connect.Value) []string {
	names := make([]string, len(object.Items())/2)
	for i := range names {
		names[i] = object.Items()[2*i].Text()
	}
	return names
}

func fieldNames(s *connect.Schema) []string {
	names := make([]string, len(s.Fields))
	for i, field := range s.Fields {
		names[i] = field.Name
	}
	return names
}

// schema returns the schema of what value makes from values of s.
func (t *reacher) schema(s *connect.Schema, rules []rule) (_ *connect.Schema, err error) {
	if len(rules) == 0 || !s.Type.IsNested() {
		return s, nil
	}
	out := *s
	switch s.Type {
	case connect.Array:
		out.Item, err = t.schema(s.Item, rules)
	case connect.Map:
		forEach, _ := splitForMap(s, rules)
		out.Item, err = t.schema(s.Item, forEach)
	default:
		out.Fields, err = t.fields(s, rules)
	}
	if err != nil {
		return nil, err
	}
	if out.Default, err = t.value(new(connect.Arena), s, s.Default, rules); err != nil {
		return nil, err
	}
	return connect.Intern(out), nil
}

func (t *reacher) fields(s *connect.Schema, rules []rule) (fields []connect.Field, err error) {
	fates, err := fatesOf(fieldNames(s), rules)
	if err != nil {
		return nil, err
	}
	for i, f := range fates {
		if !f.keep {
			continue
		}
		inner, err := t.schema(s.Fields[i].Schema, f.inner)
		if err != nil {
			return nil, inField(s.Fields[i].Name, err)
		}
		fields = append(fields, connect.Field{Name: f.name, Schema: inner})
	}
	_, err = structLike(s, fields)
	return fields, err
}

// splitForMap tells the rules that name a field of a map's structs, and so
// apply to each, from those that name a key.
func splitForMap(s *connect.Schema, rules []rule) (forEach, byKey []rule) {
	item := s
	for item != nil && item.Type != connect.Struct {
		item = item.Item
	}
	if item == nil {
		return nil, rules
	}
	for _, r := range rules {
		first := firstStep(r.name)
		if slices.ContainsFunc(item.Fields, func(f connect.Field) bool { return strings.EqualFold(f.Name, first) || f.Name == r.name }) {
			forEach = append(forEach, r)
		} else {
			byKey = append(byKey, r)
		}
	}
	return forEach, byKey
}

// value applies rules to v, whose schema may be nil.
func (t *reacher) value(arena *connect.Arena, s *connect.Schema, v connect.Value, rules []rule) (connect.Value, error) {
	if len(rules) == 0 || v.IsNull() || toast.Default.Matches(v) {
		return v, nil
	}
	switch v.Type() {
	case connect.Struct:
		return t.inStruct(arena, s, v, rules)
	case connect.Map:
		return t.inMap(arena, s, v, rules)
	case connect.Array:
		return t.inArray(arena, s, v, rules)
	}
	text := strings.TrimSpace(v.Text())
	mayBeJSON := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
	for _, r := range rules {
		if r.includes() || r.hides() && mayBeJSON && v.Type() == connect.String {
			return v, fmt.Errorf("it is %s, in which %.200q can't be reached: list the field as a whole", v.Type(), r.listed)
		}
	}
	return v, nil
}

func (t *reacher) field(arena *connect.Arena, s *connect.Schema, v connect.Value, f *fate) (connect.Value, error) {
	if f.mask {
		return editUnlessNull(t.mask, arena, s, v)
	}
	return t.value(arena, s, v, f.inner)
}

func itemOf(s *connect.Schema) *connect.Schema {
	if s == nil {
		return nil
	}
	return s.Item
}

func (t *reacher) inArray(arena *connect.Arena, s *connect.Schema, v connect.Value, rules []rule) (_ connect.Value, err error) {
	out := arena.Values(len(v.Items()))
	for i, item := range v.Items() {
		if out[i], err = t.value(arena, itemOf(s), item, rules); err != nil {
			return v, err
		}
	}
	return connect.ArrayValue(out), nil
}

func (t *reacher) inStruct(arena *connect.Arena, s *connect.Schema, v connect.Value, rules []rule) (connect.Value, error) {
	fates, err := fatesOf(fieldNames(s), rules)
	if err != nil {
		return v, err
	}
	out := arena.Values(len(fates))[:0]
	for i, item := range v.Items() {
		if !fates[i].keep {
			continue
		}
		if t.withDefaults {
			item = s.Fields[i].Schema.OrDefault(item)
		}
		if item, err = t.field(arena, s.Fields[i].Schema, item, &fates[i]); err != nil {
			return v, inField(s.Fields[i].Name, err)
		}
		out = append(out, item)
	}
	return connect.StructValue(out), nil
}

func (t *reacher) inMap(arena *connect.Arena, s *connect.Schema, v connect.Value, rules []rule) (connect.Value, error) {
	pairs, names, item := v.Items(), keyNames(v), itemOf(s)
	forEach, byKey := splitForMap(s, rules)
	fates, err := fatesOf(names, byKey)
	if err != nil {
		return v, err
	}
	out, isRenamed := object(arena.Values(len(pairs))[:0]), false
	for i := range fates {
		f, key := &fates[i], pairs[2*i]
		if !f.keep {
			continue
		}
		if err := t.checkEntry(item, f.inner); err != nil {
			return v, inField(names[i], err)
		}
		f.inner = append(f.inner, forEach...)
		value, err := t.field(arena, item, pairs[2*i+1], f)
		if err != nil && forEach != nil { // the key is data, not a name from the config
			return v, fmt.Errorf("entry %s: %w", connect.Quote("%.200q", names[i]), err)
		} else if err != nil {
			return v, inField(names[i], err)
		}
		if f.name != names[i] {
			key, isRenamed = connect.StringValue(f.name), true
		}
		out = append(out, key, value)
	}
	if isRenamed {
		if name, found := out.repeatedName(map[string]struct{}{}); found {
			return v, nameClash(name)
		}
	}
	return connect.MapValue(out), nil
}

// checkEntry refuses rules that would give one entry of a map a schema of its own.
func (t *reacher) checkEntry(item *connect.Schema, rules []rule) error {
	if item == nil || t.mask != nil {
		return nil
	}
	changed, err := t.schema(item, rules)
	if err == nil && changed != item {
		return fmt.Errorf("a map's entries share one schema: leave the key out of %.200q", rules[0].listed)
	}
	return err
}
