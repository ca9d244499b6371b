package expression

import (
	"errors"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/shopspring/decimal"
)

// The functions that only a rewritten expression can name. So are the operators.
const (
	readCall  = "(read)"
	weighCall = "(weigh)"
	sumCall   = "(sum)"
)

// rewriter visits each node after its children.
type rewriter struct {
	source []rune
	err    error
}

func call(name string, args ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: args}
}

func (w *rewriter) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == "$env" {
			w.err = errors.New("$env is not available: name key, value, headers, topic, partition, offset or timestamp")
		} else if root, ok := roots[n.Value]; ok {
			ast.Patch(node, call(readCall, &ast.ConstantNode{Value: &field{root: root}}))
		}
	case *ast.MemberNode:
		w.member(node, n)
	case *ast.FloatNode:
		written := string(w.source[n.Location().From:n.Location().To])
		if d, err := decimal.NewFromString(strings.ReplaceAll(written, "_", "")); err == nil && n.Value != 0 && !d.Equal(decimal.NewFromFloat(n.Value)) {
			ast.Patch(node, &ast.ConstantNode{Value: exact{n: d}})
		}
	case *ast.UnaryNode:
		if n.Operator == "-" {
			ast.Patch(node, call("-", &ast.IntegerNode{}, n.Node))
		}
	case *ast.BinaryNode:
		w.binary(node, n)
	case *ast.BuiltinNode:
		w.builtin(node, n)
	}
}

func (w *rewriter) member(node *ast.Node, n *ast.MemberNode) {
	f := fieldOf(n.Node)
	name, isNamed := n.Property.(*ast.StringNode)
	switch {
	case f == nil || n.Method:
	case n.Optional:
		f.mayLack = true
	case isNamed && f.isData():
		// A chained comparison shares its operand between two nodes, so this one stays as it is.
		longer := &field{root: f.root, path: append(f.path[:len(f.path):len(f.path)], name.Value)}
		ast.Patch(node, call(readCall, &ast.ConstantNode{Value: longer}))
	}
}

func (w *rewriter) binary(node *ast.Node, n *ast.BinaryNode) {
	_, isNilTest := n.Right.(*ast.NilNode)
	if f := fieldOf(n.Left); f != nil && (isNilTest || n.Operator == "??") {
		f.mayLack = true
	}
	readAsText(n.Left, n.Right)
	readAsText(n.Right, n.Left)
	switch n.Operator {
	case "+", "-", "*", "/", "%", "**", "^", "==", "!=", "<", "<=", ">", ">=", "in":
		ast.Patch(node, call(n.Operator, n.Left, n.Right))
	case "matches", "contains":
		n.Left = weighed(n.Left, 1)
	}
}

// readAsText has a header read as it was sent, if the other operand is a text or a list of texts.
func readAsText(operand, other ast.Node) {
	if list, ok := other.(*ast.ArrayNode); ok && len(list.Nodes) > 0 {
		other = list.Nodes[0]
	}
	if _, isText := other.(*ast.StringNode); isText {
		if f := fieldOf(operand); f != nil && f.root == theHeaders && len(f.path) == 1 {
			f.asText = true
		}
	}
}

// builtin charges for a function's input, and for a loop's body each time round.
func (w *rewriter) builtin(node *ast.Node, n *ast.BuiltinNode) {
	if len(n.Arguments) == 0 {
		return
	}
	factor := 1
	if body, isLoop := n.Arguments[min(1, len(n.Arguments)-1)].(*ast.PredicateNode); isLoop {
		factor += countNodes(body) / 8
	} else if n.Name == "uniq" {
		factor = squared
	}
	n.Arguments[0] = weighed(n.Arguments[0], factor)
	if n.Name != "sum" {
		return
	}
	terms := n.Arguments[0]
	if len(n.Arguments) > 1 {
		terms = &ast.BuiltinNode{Name: "map", Arguments: n.Arguments}
	}
	ast.Patch(node, call(sumCall, terms))
}

func weighed(node ast.Node, factor int) ast.Node {
	charged := call(weighCall, node, &ast.IntegerNode{Value: factor})
	charged.SetLocation(node.Location())
	return charged
}

func countNodes(node ast.Node) (n int) {
	ast.Find(node, func(ast.Node) bool { n++; return false })
	return n
}

// fieldOf returns the field that a rewritten node reads, or nil.
func fieldOf(node ast.Node) *field {
	if c, ok := node.(*ast.CallNode); ok && calleeOf(c) == readCall {
		return c.Arguments[0].(*ast.ConstantNode).Value.(*field)
	}
	return nil
}

func calleeOf(c *ast.CallNode) string {
	if name, ok := c.Callee.(*ast.IdentifierNode); ok {
		return name.Value
	}
	return ""
}
