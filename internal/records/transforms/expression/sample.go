package expression

import (
	"reflect"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/shopspring/decimal"

	"github.com/sinkworker/sinkworker/connect"
)

const maxSamples = 4096

// sampleFor returns a value of the type that the expression gives for records
// with the schemas of r, or nil if only a record can tell.
func (p *Program) sampleFor(r *connect.Record) any {
	schemas := [2]*connect.Schema{theValue: r.Value.Schema, theKey: r.Key.Schema}
	sample, ok := p.samples[schemas]
	if !ok {
		if p.samples == nil || len(p.samples) >= maxSamples {
			p.samples = make(map[[2]*connect.Schema]any)
		}
		s := sampler{functions: p.functions, schemas: schemas, bound: make(map[string]any)}
		_ = connect.Safely(func() error { // the language's operators panic on operands that they don't take
			sample = s.of(p.code.Node())
			return nil
		})
		p.samples[schemas] = sample
	}
	return sample
}

// sampler runs an expression on made-up values, down both sides of each branch.
type sampler struct {
	functions map[string]function
	schemas   [2]*connect.Schema
	bound     map[string]any // by let, and under "#" by a loop
	made      int            // numbers differ, so that no difference is a zero to divide by
}

func (s *sampler) of(node ast.Node) any {
	switch n := node.(type) {
	case *ast.IntegerNode:
		return n.Value
	case *ast.FloatNode:
		return n.Value
	case *ast.ConstantNode:
		return n.Value
	case *ast.IdentifierNode:
		return s.bound[n.Value]
	case *ast.PointerNode:
		return s.bound["#"+n.Name]
	case *ast.ChainNode:
		return s.of(n.Node)
	case *ast.VariableDeclaratorNode:
		s.bound[n.Name] = s.of(n.Value)
		return s.of(n.Expr)
	case *ast.ConditionalNode:
		return wider(s.of(n.Exp1), s.of(n.Exp2))
	case *ast.BinaryNode:
		if n.Operator == "??" {
			return wider(s.of(n.Left), s.of(n.Right))
		}
	case *ast.MemberNode:
		if name, ok := n.Property.(*ast.StringNode); ok {
			object, _ := s.of(n.Node).(map[string]any)
			return object[name.Value]
		}
		return firstOf(s.of(n.Node))
	case *ast.BuiltinNode:
		switch n.Name {
		case "filter":
			return s.of(n.Arguments[0])
		case "first", "last", "find", "findLast":
			return firstOf(s.of(n.Arguments[0]))
		case "map":
			s.bound["#"] = firstOf(s.of(n.Arguments[0]))
			return []any{s.of(n.Arguments[1].(*ast.PredicateNode).Node)}
		}
	case *ast.CallNode:
		if result := s.ofCall(n); result != nil {
			return result
		}
	}
	return samplesByType[node.Type()]
}

var samplesByType = map[reflect.Type]any{
	reflect.TypeFor[string](): "1", reflect.TypeFor[bool](): true, reflect.TypeFor[int](): 1, reflect.TypeFor[int64](): 1,
	reflect.TypeFor[float64](): 1.5, reflect.TypeFor[time.Time](): time.Unix(1, 0),
}

func firstOf(sample any) any {
	if list, _ := sample.([]any); len(list) > 0 {
		return list[0]
	}
	return nil
}

func (s *sampler) ofCall(n *ast.CallNode) any {
	if f := fieldOf(n); f != nil {
		return s.ofField(f)
	}
	call := s.functions[calleeOf(n)]
	if call == nil || calleeOf(n) == "fromJSON" {
		return nil
	}
	args := make([]any, len(n.Arguments))
	for i, arg := range n.Arguments {
		args[i] = s.of(arg)
	}
	if result, err := call(args...); err == nil {
		return result
	}
	return nil
}

func (s *sampler) ofField(f *field) any {
	switch f.root {
	case theHeaders:
		return nil
	case theTopic:
		return "1"
	case thePartition, theOffset, theTimestamp:
		return 1
	}
	schema := s.schemas[f.root]
	for _, name := range f.path {
		if schema == nil {
			break
		}
		if i := schema.FieldIndex(name); i >= 0 {
			schema = schema.Fields[i].Schema
		} else {
			schema = schema.Item
		}
	}
	return s.ofSchema(schema)
}

func (s *sampler) ofSchema(schema *connect.Schema) any {
	s.made++
	if scale, isDecimal := schema.Scale(); isDecimal {
		return exact{n: decimal.New(int64(s.made), int32(-scale))}
	}
	switch kind := schema.Temporal().Kind; {
	case schema == nil || schema.Type == connect.Map:
		return nil
	case schema.Name == "io.debezium.data.VariableScaleDecimal":
		return exact{n: decimal.New(int64(s.made), 0)}
	case schema.Type == connect.String:
		return "1"
	case kind == connect.Timestamp || kind == connect.Date:
		return time.Unix(int64(s.made), 0)
	case schema.Type.IsInteger():
		return s.made
	case schema.Type.IsFloat():
		return float64(s.made) + 0.5
	case schema.Type == connect.Bool:
		return true
	case schema.Type == connect.Bytes:
		return []byte{1}
	case schema.Type == connect.Array:
		return []any{s.ofSchema(schema.Item)}
	}
	object := make(map[string]any)
	for _, field := range schema.Fields {
		object[field.Name] = s.ofSchema(field.Schema)
	}
	return object
}
