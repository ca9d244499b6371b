package avro

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

// DecodeFrom follows Avro's rules of schema resolution, but keeps an enum's
// symbol that the later schema lacks, and changes no number's value.
func (d *decoder) DecodeFrom(writer registry.Decoder, arena *connect.Arena, m registry.Message) (connect.Data, error) {
	written, err := writer.Decode(arena, m)
	if err != nil || written.Schema == nil {
		return written, err
	}
	v, err := evolve(arena, writer.(*decoder).root, d.root, written.Value)
	if err != nil {
		return connect.Data{}, err
	}
	return d.schemas.Of(v)
}

// branchOf returns the branch of a union that a value was written with.
func branchOf(n *node, v connect.Value) (*node, connect.Value) {
	for i, branch := range n.children {
		if n.kind == choiceKind && branch.kind != nullKind {
			return branch, v
		}
		if n.kind == unionKind && n.slots[i] >= 0 && !v.Items()[n.slots[i]].IsNull() {
			return branch, v.Items()[n.slots[i]]
		}
	}
	return n, v
}

func (n *node) isCalled(name string) bool {
	return shortName(n.name) == shortName(name) || slices.Contains(n.aliases, shortName(name))
}

// reads reports whether values of a type that is no union can become n's.
func (n *node) reads(from *node) bool {
	fromScale, _ := from.typ.Head.Scale()
	scale, _ := n.typ.Head.Scale()
	switch {
	case from.kind == recordKind:
		return n.kind == recordKind && n.isCalled(from.name)
	case fromScale != scale || from.kind <= longKind && from.typ.Head.Name != "" && from.typ.Head.Name != n.typ.Head.Name:
		return false // the number would mean something else
	case from.kind >= intKind && from.kind <= doubleKind:
		return n.kind >= from.kind && n.kind <= doubleKind
	case from.kind == bytesKind || from.kind == stringKind:
		return n.kind == bytesKind || n.kind == stringKind
	}
	return n.kind == from.kind
}

func evolve(arena *connect.Arena, from, to *node, v connect.Value) (connect.Value, error) {
	if v.IsNull() && to.typ.Head.Optional {
		return v, nil
	}
	if v.IsNull() {
		return v, fmt.Errorf("a null can't be read as %s", to.name)
	}
	from, v = branchOf(from, v)
	switch {
	case to.kind == choiceKind || to.kind == unionKind:
		return evolveToUnion(arena, from, to, v)
	case !to.reads(from):
		return v, fmt.Errorf("%s can't be read as %s", cmp.Or(from.typ.Head.Name, from.name), cmp.Or(to.typ.Head.Name, to.name))
	case to.kind == recordKind:
		return evolveRecord(arena, from, to, v)
	case v.Type().IsNested():
		return evolveItems(arena, from, to, v)
	}
	return promote(v, to.typ.Head.Type)
}

func evolveToUnion(arena *connect.Arena, from, to *node, v connect.Value) (connect.Value, error) {
	i := slices.IndexFunc(to.children, func(branch *node) bool { return branch.name == from.name })
	if i < 0 {
		i = slices.IndexFunc(to.children, func(branch *node) bool { return branch.reads(from) })
	}
	if i < 0 {
		return v, fmt.Errorf("no branch of the union reads %s", from.name)
	}
	v, err := evolve(arena, from, to.children[i], v)
	if to.kind == choiceKind {
		return v, err
	}
	fields := arena.Values(len(to.typ.Record.Fields))
	fields[to.slots[i]] = v
	return connect.StructValue(fields), err
}

func evolveRecord(arena *connect.Arena, from, to *node, v connect.Value) (_ connect.Value, err error) {
	out := arena.Values(len(to.children))
	for i, field := range to.typ.Record.Fields {
		source := from.typ.Record.Index(field.Name)
		for _, alias := range to.fieldAliases[i] {
			if source < 0 {
				source = from.typ.Record.Index(alias)
			}
		}
		if source >= 0 {
			out[i], err = evolve(arena, from.children[source], to.children[i], v.Items()[source])
		} else if out[i] = field.Type.Head.Default; out[i].IsNull() && !field.Type.Head.Optional {
			err = errors.New("the record lacks it, and it has no default")
		}
		if err != nil {
			return v, decode.InField(field.Name, err)
		}
	}
	return connect.StructValue(out), nil
}

func evolveItems(arena *connect.Arena, from, to *node, v connect.Value) (_ connect.Value, err error) {
	out := arena.Values(len(v.Items()))
	for i, item := range v.Items() {
		switch {
		case from.kind == entriesKind:
			out[i], err = evolve(arena, from.children[0].children[i%2], to.children[0].children[i%2], item)
		case from.kind == mapKind && i%2 == 0:
			out[i] = item
		default:
			out[i], err = evolve(arena, from.children[0], to.children[0], item)
		}
		if err != nil {
			return v, err
		}
	}
	if from.kind == arrayKind {
		return connect.ArrayValue(out), nil
	}
	return connect.MapValue(out), nil
}

func promote(v connect.Value, to connect.Type) (connect.Value, error) {
	from, n := v.Type(), v.Int()
	switch {
	case from == to:
		return v, nil
	case from.IsInteger() && to.IsInteger() && to > from:
		return connect.IntValue(to, n), nil
	case from.IsInteger() && to == connect.Float32 && int64(float32(n)) == n:
		return connect.Float32Value(float32(n)), nil
	case from.IsInteger() && to == connect.Float64 && int64(float64(n)) == n:
		return connect.Float64Value(float64(n)), nil
	case from == connect.Float32:
		return connect.Float64Value(v.Float()), nil
	case from == connect.String:
		return connect.BytesValue(v.Bytes()), nil
	case from == connect.Bytes && utf8.Valid(v.Bytes()):
		return connect.StringValue(v.Text()), nil
	}
	return v, fmt.Errorf("the %s would change as %s", from, to)
}

func aliasesOf(schema connect.Value) (names []string) {
	for _, alias := range decode.Elements(decode.Member(schema, "aliases")) {
		names = append(names, shortName(alias.Text()))
	}
	return names
}
