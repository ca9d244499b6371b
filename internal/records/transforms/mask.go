package transforms

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

// maxMaskScale bounds the power of ten that a replacement is scaled by.
const maxMaskScale = 20000

func maskFieldClass() dataClass {
	return dataClass{
		name: "MaskField",
		help: "Replaces fields of the %s with zero, false, an empty value or a replacement. A null stays null.",
		keys: connect.Keys{
			{Name: "fields", Type: connect.ListKey, Required: true, Help: "The fields to mask. Dots lead to nested fields."},
			{Name: "replacement", Type: connect.StringKey, Help: "What to put in place of a string or a number."},
			nullDefaultKey,
		},
		new: newMaskField,
	}
}

func newMaskField(cfg *connect.Config) dataTransform {
	var mask editor = blanker{}
	if cfg.IsSet("replacement") {
		mask = newReplacer(cfg.String("replacement"))
	} else if _, present := cfg.Raw("replacement"); present {
		cfg.Errorf("replacement", "it is blank: leave it out to mask with empty values")
	}
	t, names := &maskField{editFields{withDefaults: cfg.Bool(nullDefaultKey.Name)}}, distinctList(cfg, "fields")
	for _, name := range names {
		t.edits = append(t.edits, fieldEdit{name: name, editor: mask})
	}
	rules := newRules(maskIt, names...)
	return &reacher{flat: t, rules: rules, finder: newFinder(rules), mask: mask, withDefaults: t.withDefaults}
}

// maskField refuses a null, as Connect's does.
type maskField struct{ editFields }

func (t *maskField) apply(arena *connect.Arena, r *connect.Record, d *connect.Data) error {
	if d.Value.IsNull() {
		return checkFields(d)
	}
	return t.editFields.apply(arena, r, d)
}

func (t *maskField) applyToHits(arena *connect.Arena, d *connect.Data, hits []hit) (err error) {
	out := copyObject(arena, d.Value, 0)
	for _, h := range hits {
		e := &t.edits[h.rule]
		if out[h.at+1], err = editUnlessNull(e.editor, arena, nil, out[h.at+1]); err != nil {
			return inField(e.name, err)
		}
	}
	d.Value = connect.MapValue(out)
	return nil
}

// blanker masks with the empty value of each type.
type blanker struct{}

func (blanker) schemaFor(s *connect.Schema) (*connect.Schema, error) { return s, nil }

func (blanker) edit(arena *connect.Arena, s *connect.Schema, v connect.Value) (connect.Value, error) {
	switch t := v.Type(); t {
	case connect.String:
		return connect.StringValue(""), nil
	case connect.Array:
		return connect.ArrayValue(nil), nil
	case connect.Map:
		return connect.MapValue(nil), nil
	case connect.Instant:
		return connect.InstantValue(0), nil
	case connect.Bytes, connect.Struct:
		if _, isDecimal := s.Scale(); isDecimal {
			return connect.BytesValue(arena.Bytes(1)), nil
		}
		return v, fmt.Errorf("%s can't be masked", t)
	default:
		return fromInt(0, t)
	}
}

// replacer masks with a text, read as each field's type.
type replacer struct {
	blanker
	text     string
	byType   [connect.Instant + 1]connect.Value // null where the text is not of that type
	decimals plans.Cache[connect.Value]
}

func newReplacer(text string) *replacer {
	m := &replacer{text: text}
	m.byType[connect.String] = connect.StringValue(text)
	if _, err := strconv.ParseFloat(text, 64); err != nil || strings.Trim(text, "0123456789+-.eE") != "" {
		return m
	}
	for t := connect.Int8; t <= connect.Float64; t++ {
		if v, err := fromDecimalText(text, t); err == nil {
			m.byType[t] = v
		}
	}
	return m
}

func (m *replacer) edit(_ *connect.Arena, s *connect.Schema, v connect.Value) (connect.Value, error) {
	if _, isDecimal := s.Scale(); isDecimal {
		return m.decimals.Get(s, m.decimal)
	}
	if isTemporal(s) {
		return v, fmt.Errorf("a %s can't be masked with a replacement", s.Name)
	}
	if masked := m.byType[v.Type()]; !masked.IsNull() {
		return masked, nil
	}
	return v, fmt.Errorf("%s can't be masked with the replacement %.80q", v.Type(), m.text)
}

func (m *replacer) decimal(s *connect.Schema) (connect.Value, error) {
	scale, _ := s.Scale()
	if !m.byType[connect.Float64].IsNull() && max(scale, -scale) <= maxMaskScale {
		n, isNumber := new(big.Rat).SetString(m.text)
		factor, _ := new(big.Rat).SetString("1e" + strconv.Itoa(scale))
		if isNumber && n.Mul(n, factor).IsInt() {
			return connect.DecimalValue(n.Num()), nil
		}
	}
	return connect.Value{}, fmt.Errorf("the replacement %.80q is not a decimal of scale %d", m.text, scale)
}
