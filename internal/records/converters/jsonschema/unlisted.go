package jsonschema

import (
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
)

// maxUnlisted bounds the fields that one record adds to its schema.
const maxUnlisted = 10_000

// decodeWidened reads a record again, with a schema of its own that has an
// optional field for each property that was allowed but not listed.
func (d *decoder) decodeWidened(arena *connect.Arena, payload []byte) (connect.Data, error) {
	w := widener{unlisted: map[*decode.Record][]jsonconv.Member{}, copies: map[*decode.Record]*decode.Record{}}
	for _, m := range d.json.Unlisted {
		w.unlisted[m.Of] = append(w.unlisted[m.Of], m)
	}
	root := w.widen(d.root)
	if w.added > maxUnlisted {
		return connect.Data{}, fmt.Errorf("it has more than %d properties that its schema does not list", maxUnlisted)
	}
	v, err := d.json.Decode(arena, root, payload)
	if err != nil {
		return connect.Data{}, err
	}
	schemas, err := decode.NewSchemas(root)
	if err != nil {
		return connect.Data{}, err
	}
	return schemas.Of(v)
}

type widener struct {
	unlisted map[*decode.Record][]jsonconv.Member
	copies   map[*decode.Record]*decode.Record
	added    int
}

// widen copies t. The copy's records are closed, so nothing can be passed over.
func (w *widener) widen(t *decode.Type) *decode.Type {
	if t == nil || !t.Head.Type.IsNested() {
		return t
	}
	c := *t
	c.Key, c.Item, c.Record = w.widen(t.Key), w.widen(t.Item), w.copies[t.Record]
	if t.Record != nil && c.Record == nil {
		c.Record = &decode.Record{Union: t.Record.Union}
		w.copies[t.Record] = c.Record
		for _, field := range t.Record.Fields {
			_ = c.Record.Add(field.Name, w.widen(field.Type)) // the names are distinct
		}
		w.addFields(c.Record, w.unlisted[t.Record])
	}
	return &c
}

func (w *widener) addFields(r *decode.Record, members []jsonconv.Member) {
	var names []string
	values := make(map[string][]connect.Value)
	for _, m := range members {
		if values[m.Name] == nil {
			if w.added++; w.added > maxUnlisted {
				return
			}
			names = append(names, m.Name)
		}
		values[m.Name] = append(values[m.Name], m.Value)
	}
	for _, name := range names {
		_ = r.Add(name, w.inferred(values[name])) // it is not listed
	}
}

func (w *widener) inferred(values []connect.Value) *decode.Type {
	t := w.infer(values).Optional()
	t.Head.Doc = decode.Inferred
	return t
}

func standIn(name string) *decode.Type {
	t := verbatim()
	t.Head.Name = name
	return t
}

// infer returns a type that holds all the values.
func (w *widener) infer(values []connect.Value) *decode.Type {
	common := connect.Null
	for _, v := range values {
		switch t := v.Type(); {
		case t == connect.Null || t == common:
		case common == connect.Null:
			common = t
		case min(t, common) == connect.Int64 && max(t, common) == connect.Float64:
			common = connect.Float64
		default:
			return standIn(decode.JSONName)
		}
	}
	switch common {
	case connect.Null:
		return standIn(decode.UnknownName)
	case connect.Array:
		var elements []connect.Value
		for _, v := range values {
			elements = append(elements, v.Items()...)
		}
		return decode.NewArray(w.inferred(elements))
	case connect.Map:
		var members []jsonconv.Member
		for _, v := range values {
			for name, value := range decode.Members(v) {
				members = append(members, jsonconv.Member{Name: name, Value: value})
			}
		}
		t := decode.NewStruct("")
		w.addFields(t.Record, members)
		return t
	default:
		return decode.Primitive(common)
	}
}
