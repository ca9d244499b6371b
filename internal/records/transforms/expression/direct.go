package expression

import (
	"cmp"
	"math"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/sinkworker/sinkworker/connect"
)

// direct works out the commonest expressions, of fields, literals and
// operators, at a fraction of the machine's cost. It gives null for whatever is
// not plain, such as a null, a decimal or an error, and the machine then decides.
type direct func(r *connect.Record) connect.Value

var null connect.Value

func constant(v connect.Value) direct { return func(*connect.Record) connect.Value { return v } }

func compileDirect(node ast.Node) direct {
	switch n := node.(type) {
	case *ast.IntegerNode:
		return constant(connect.Int64Value(int64(n.Value)))
	case *ast.FloatNode:
		return constant(connect.Float64Value(n.Value))
	case *ast.StringNode:
		return constant(connect.StringValue(n.Value))
	case *ast.BoolNode:
		return constant(connect.BoolValue(n.Value))
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			return directNot(compileDirect(n.Node))
		}
	case *ast.BinaryNode:
		return directLogic(n.Operator, compileDirect(n.Left), compileDirect(n.Right))
	case *ast.CallNode:
		if f := fieldOf(n); f != nil && f.isData() {
			return f.plain
		}
		if len(n.Arguments) == 2 {
			return directOperator(calleeOf(n), compileDirect(n.Arguments[0]), compileDirect(n.Arguments[1]))
		}
	}
	return constant(null)
}

// plain returns the field if it is a Bool, an Int64, a Float64 or a String, and means just that.
func (f *field) plain(r *connect.Record) connect.Value {
	var v connect.Value
	if f.root == theValue && len(f.path) == 1 && r.Value.Schema == nil {
		v, _ = r.Value.Value.Lookup(f.path[0])
	} else if d, err := f.find(r); err == nil && (d.Schema == nil || d.Schema.Name == "") {
		v = d.Value
	}
	switch t := v.Type(); {
	case t.IsInteger():
		return connect.Int64Value(v.Int())
	case t == connect.Bool, t == connect.String, t == connect.Float64 && v.Digits() == "":
		return v
	}
	return null
}

func directNot(operand direct) direct {
	return func(r *connect.Record) connect.Value {
		if v := operand(r); v.Type() == connect.Bool {
			return connect.BoolValue(!v.Bool())
		}
		return null
	}
}

func directLogic(op string, left, right direct) direct {
	isOr := op == "||" || op == "or"
	switch {
	case op == "??":
		return left
	case !isOr && op != "&&" && op != "and":
		return constant(null)
	}
	return func(r *connect.Record) connect.Value {
		v := left(r)
		if v.Type() == connect.Bool && v.Bool() != isOr {
			v = right(r)
		}
		if v.Type() != connect.Bool {
			return null
		}
		return v
	}
}

// comparisons says whether each holds for a lesser, an equal and a greater operand.
var comparisons = map[string][3]bool{
	"<": {true, false, false}, "<=": {true, true, false}, "==": {false, true, false},
	">": {false, false, true}, ">=": {false, true, true}, "!=": {true, false, true},
}

func directOperator(op string, left, right direct) direct {
	if holds, isComparison := comparisons[op]; isComparison {
		return func(r *connect.Record) connect.Value {
			if order, ok := comparePlain(left(r), right(r)); ok {
				return connect.BoolValue(holds[order+1])
			}
			return null
		}
	}
	if len(op) == 1 && strings.Contains("+-*/", op) {
		return func(r *connect.Record) connect.Value { return calculatePlain(op[0], left(r), right(r)) }
	}
	return constant(null)
}

func plainFloat(v connect.Value) (float64, bool) {
	if v.Type() == connect.Int64 {
		return float64(v.Int()), v.Int() >= -maxExactInt && v.Int() <= maxExactInt
	}
	return v.Float(), v.Type() == connect.Float64 && !math.IsNaN(v.Float())
}

func comparePlain(a, b connect.Value) (order int, ok bool) {
	switch s, t := a.Type(), b.Type(); {
	case s == connect.Int64 && t == s:
		return cmp.Compare(a.Int(), b.Int()), true
	case s == connect.String && t == s:
		return strings.Compare(a.Text(), b.Text()), true
	}
	x, xFits := plainFloat(a)
	y, yFits := plainFloat(b)
	return cmp.Compare(x, y), xFits && yFits
}

func calculatePlain(op byte, a, b connect.Value) connect.Value {
	if a.Type() == connect.Int64 && b.Type() == connect.Int64 && op != '/' {
		if n, err := calculateInts(op, int(a.Int()), int(b.Int())); err == nil {
			return connect.Int64Value(int64(n))
		}
		return null
	}
	x, xFits := plainFloat(a)
	y, yFits := plainFloat(b)
	if f, err := calculateFloats(op, x, y); xFits && yFits && err == nil && math.Abs(f) <= math.MaxFloat64 {
		return connect.Float64Value(f)
	}
	return null
}
