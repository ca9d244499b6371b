// Package expression runs expr-lang/expr over a record. It changes a parsed
// expression in three ways: fields are read where they lie, arithmetic is
// exact, and work is counted.
package expression

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/toast"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
)

// The limits on one expression, and on its work for one record.
const (
	maxLength = 64 << 10
	maxNodes  = 2000
	maxWork   = 5_000_000
)

// ErrTombstone is in the error of an expression that reads a field of a null value.
var ErrTombstone error = fault("the record is a tombstone, which has no fields: write value?.FIELD, or test value == nil first")

// fault is an error that holds none of a record's data.
type fault string

func (f fault) Error() string { return string(f) }

func faultf(format string, args ...any) error { return fault(fmt.Sprintf(format, args...)) }

// variables declares what an expression may name, for the type checker.
type variables struct {
	Key       any            `expr:"key"`
	Value     any            `expr:"value"`
	Headers   map[string]any `expr:"headers"`
	Topic     string         `expr:"topic"`
	Partition int            `expr:"partition"`
	Offset    int            `expr:"offset"`
	Timestamp int            `expr:"timestamp"`
}

// Program is a compiled expression. It is not safe for concurrent use.
type Program struct {
	code      *vm.Program
	direct    direct
	machine   vm.VM
	functions map[string]function
	json      connect.Converter
	copies    *field // if the expression is nothing but a field

	samples    map[[2]*connect.Schema]any // by the schemas of the key and the value
	lastKey    schemaKey
	lastSchema *connect.Schema

	record *connect.Record
	work   int

	reads, unchanged int // of variables, and how many gave the TOAST placeholder
}

type function = func(args ...any) (any, error)

// Compile checks an expression, which must give the kind of value that is
// wanted, if that is not [reflect.Invalid].
func Compile(source string, want reflect.Kind) (*Program, error) {
	if len(source) > maxLength {
		return nil, fmt.Errorf("an expression may be %d bytes long", maxLength)
	}
	p := new(Program)
	p.functions = p.library()
	class := jsonconv.Class()
	p.json, _ = class.Build(map[string]string{"schemas.enable": "false"}) // which is valid
	options := []expr.Option{expr.Env(variables{}), expr.Optimize(false)}
	for name, call := range p.functions {
		options = append(options, expr.Function(name, call, signatures[name]...))
	}
	// The rewritten expression has few types left to check, so it is checked as written first.
	checked, err := expr.Compile(source, append(options, expr.MaxNodes(maxNodes))...)
	if err != nil {
		return nil, located(err, source, false)
	}
	if got := checked.Node().Type(); want != reflect.Invalid && got != nil && got.Kind() != reflect.Interface && got.Kind() != want {
		return nil, fmt.Errorf("it must give a %s, and gives %s", want, got)
	}
	rewrite := &rewriter{source: []rune(source)}
	if p.code, err = expr.Compile(source, append(options, expr.Patch(rewrite))...); err != nil {
		return nil, located(err, source, false)
	}
	p.copies, p.direct = fieldOf(p.code.Node()), compileDirect(p.code.Node())
	return p, rewrite.err
}

// located puts an error of the library on one line, with its place.
func located(err error, source string, mayHoldData bool) error {
	at, ok := errors.AsType[*file.Error](err)
	if !ok {
		return err
	}
	cause := errors.New(at.Message)
	if own, isOwn := errors.AsType[fault](at.Prev); isOwn {
		cause = own
	} else if mayHoldData {
		cause = errors.New(connect.Quote("%.200s", at.Message))
	}
	text := []rune(source)
	near, _, _ := strings.Cut(string(text[min(max(at.From, 0), len(text)):]), "\n")
	return fmt.Errorf("%w (%d:%d), at %.30q", cause, at.Line, at.Column+1, near)
}

func (p *Program) run(r *connect.Record) (any, error) {
	p.record, p.work = r, 0
	result, err := p.machine.Run(p.code, nil)
	if err != nil {
		return nil, located(err, p.code.Source().String(), true)
	}
	return result, nil
}

func (p *Program) charge(work int) error {
	if p.work += work; p.work > maxWork {
		return faultf("it passed the limit of %d steps for one record", maxWork)
	}
	return nil
}

// Test runs a condition.
func (p *Program) Test(r *connect.Record) (bool, error) {
	if v := p.direct(r); v.Type() == connect.Bool {
		return v.Bool(), nil
	}
	result, err := p.run(r)
	holds, isBool := result.(bool)
	if err == nil && !isBool {
		err = fmt.Errorf("it must give true or false, and gave %s", typeName(result))
	}
	return holds, err
}

// Eval runs the expression. If the record's value has a schema, so has a result
// that is no array or object.
func (p *Program) Eval(r *connect.Record) (connect.Data, error) {
	if p.copies != nil && p.copies.isData() {
		if d, err := p.copies.find(r); err == nil && (d.Schema != nil || r.Value.Schema == nil) {
			return d, nil
		}
	}
	if r.Value.Schema == nil {
		if v := p.direct(r); !v.IsNull() {
			return connect.Data{Value: v}, nil
		}
	}
	result, err := p.run(r)
	if err != nil {
		return connect.Data{}, err
	}
	if r.Value.Schema != nil {
		return p.typed(result, p.sampleFor(r))
	}
	v, err := p.toValue(result)
	return connect.Data{Value: v}, err
}

// EvalField is Eval for a result that is stored. A text made from nothing but
// values that did not change has not changed either, and so is the placeholder.
func (p *Program) EvalField(r *connect.Record) (connect.Data, error) {
	p.reads, p.unchanged = 0, 0
	d, err := p.Eval(r)
	switch {
	case err != nil, p.unchanged == 0, d.Value.Type() == connect.Bool, toast.Default.Matches(d.Value):
	case strings.Contains(p.code.Source().String(), toast.DefaultText): // it sees to that itself
	case p.unchanged == p.reads && d.Value.Type() == connect.String:
		d.Value = connect.StringValue(toast.DefaultText)
	default:
		err = faultf("it reads Debezium's placeholder for an unchanged value: set REPLICA IDENTITY FULL on the source table, or test for %q", toast.DefaultText)
	}
	return d, err
}
