package decode

import (
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
)

// maxSchemaSize bounds the types in a schema, counting each use, since a sink
// walks them all and a few named types can stand for billions.
const maxSchemaSize = 250_000

// Schemas gives the values of one Type their schema. A recursive type is
// unrolled as deep as the value is, and ends in structs with no fields, where
// the value has only nulls and empty collections.
type Schemas struct {
	root      *Type
	fixed     *connect.Schema  // if the type is not recursive
	recursive map[*Record]bool // a record on each cycle
	unrolled  map[level]sizedSchema
}

type level struct {
	*Type
	depth int // how many recursive records may yet be entered
}

type sizedSchema struct {
	schema       *connect.Schema
	size, height int
}

// NewSchemas checks a finished type.
func NewSchemas(root *Type) (*Schemas, error) {
	s := &Schemas{root: root, recursive: map[*Record]bool{}, unrolled: map[level]sizedSchema{}}
	if err := s.survey(root, map[*Record]bool{}, map[*Type]bool{}); err != nil {
		return nil, err
	}
	if len(s.recursive) > 0 {
		return s, nil
	}
	fixed, err := s.atDepth(0)
	return &Schemas{fixed: fixed}, err
}

// survey checks the logical types and finds the cycles. A record is in open
// once it is reached, and is true there until all below it is done.
func (s *Schemas) survey(t *Type, open map[*Record]bool, done map[*Type]bool) error {
	if t == nil || done[t] {
		return nil
	}
	if err := checkLogical(&t.Head); err != nil {
		return err
	}
	if isOpen, reached := open[t.Record]; isOpen {
		s.recursive[t.Record] = true
	} else if t.Record != nil && !reached {
		open[t.Record] = true
		for _, field := range t.Record.Fields {
			if err := s.survey(field.Type, open, done); err != nil {
				return InField(field.Name, err)
			}
		}
		open[t.Record] = false
	}
	if err := s.survey(t.Key, open, done); err != nil {
		return err
	}
	err := s.survey(t.Item, open, done)
	done[t] = true
	return err
}

func checkLogical(head *connect.Schema) error {
	if carrier := carrierOf(head.Name); carrier != connect.Null && carrier != head.Type {
		return fmt.Errorf("%s must be of type %s, not %s", head.Name, carrier, head.Type)
	}
	if scale, ok := head.Scale(); head.Name == connect.DecimalName && (!ok || max(scale, -scale) > maxScale) {
		return fmt.Errorf("a Decimal needs a scale from %d to %d", -maxScale, maxScale)
	}
	return nil
}

// Of returns v with its schema.
func (s *Schemas) Of(v connect.Value) (connect.Data, error) {
	if s.fixed != nil {
		return connect.Data{Schema: s.fixed, Value: v}, nil
	}
	schema, err := s.atDepth(max(1, s.depthOf(s.root, v)))
	return connect.Data{Schema: schema, Value: v}, err
}

func (s *Schemas) atDepth(depth int) (*connect.Schema, error) {
	if len(s.unrolled) > maxSchemaSize {
		clear(s.unrolled)
	}
	u := s.unroll(s.root, depth)
	switch {
	case u.size > maxSchemaSize:
		return nil, fmt.Errorf("its schema, written out, has more than %d types", maxSchemaSize)
	case u.height > 4*MaxDepth: // a schema goes on below its value
		return nil, ErrTooDeep
	}
	return u.schema, nil
}

func (s *Schemas) depthOf(t *Type, v connect.Value) (depth int) {
	for i, item := range v.Items() {
		switch {
		case !item.Type().IsNested():
		case t.Record != nil:
			depth = max(depth, s.depthOf(t.Record.Fields[i].Type, item))
		case t.Key != nil && i%2 == 0:
			depth = max(depth, s.depthOf(t.Key, item))
		case t.Item != nil:
			depth = max(depth, s.depthOf(t.Item, item))
		}
	}
	if v.Type() == connect.Struct && s.recursive[t.Record] {
		depth++
	}
	return depth
}

// unroll gives up, with no schema, as soon as the size is past the limit.
func (s *Schemas) unroll(t *Type, depth int) sizedSchema {
	if t == nil {
		return sizedSchema{}
	}
	u, ok := s.unrolled[level{t, depth}]
	if ok {
		return u
	}
	schema, below := t.Head, depth
	if s.depthOf(t, schema.Default) > depth {
		schema.Default = connect.Value{}
	}
	if s.recursive[t.Record] {
		below--
	}
	child := func(t *Type) *connect.Schema {
		if u.size > maxSchemaSize {
			return nil
		}
		c := s.unroll(t, below)
		u.size, u.height = u.size+c.size, max(u.height, c.height+1)
		return c.schema
	}
	u.size = 1
	schema.Key, schema.Item = child(t.Key), child(t.Item)
	if t.Record != nil && below >= 0 {
		for _, field := range t.Record.Fields {
			schema.Fields = append(schema.Fields, connect.Field{Name: field.Name, Schema: child(field.Type)})
		}
	}
	if u.size <= maxSchemaSize {
		u.schema = connect.Intern(schema)
	}
	s.unrolled[level{t, depth}] = u
	return u
}
