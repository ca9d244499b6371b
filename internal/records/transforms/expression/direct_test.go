package expression

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func TestDirectAgreesWithTheMachine(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var write func(depth int) string
	write = func(depth int) string {
		if depth == 0 {
			return pick("value.a", "value.b", "value.a", "value.b", "2", "0.5", `"x"`, "true", "-value.a")
		}
		op := pick("+", "-", "*", "/", "%", "<", "<=", "==", "!=", ">", ">=", "&&", "||", "??")
		return pick("", "", "", "!") + "(" + write(random.IntN(depth)) + " " + op + " " + write(random.IntN(depth)) + ")"
	}
	values := []connect.Value{
		{}, connect.BoolValue(true), connect.BoolValue(false), connect.StringValue("x"), connect.Int64Value(0), connect.Int32Value(-3),
		connect.Int64Value(math.MaxInt64), connect.Int64Value(1<<53 + 1), connect.Float64Value(1 << 53), connect.Float64Value(1e308),
	}
	answered := 0
	for range 300 {
		source := write(2)
		p, err := Compile(source, reflect.Invalid)
		for i := 0; err == nil && i < len(values)*len(values); i++ {
			pairs := []connect.Value{connect.StringValue("a"), values[i/len(values)], connect.StringValue("b"), values[i%len(values)]}
			r := &connect.Record{Value: connect.Data{Value: connect.MapValue(pairs)}}
			got := p.direct(r)
			if got.IsNull() {
				continue
			}
			answered++
			result, err := p.run(r)
			if want, _ := p.toValue(result); err != nil || !got.Equal(want) {
				t.Fatalf("%s on pair %d: the machine gives %v, %v", source, i, result, err)
			}
		}
	}
	if answered < 1000 {
		t.Errorf("only %d were answered directly", answered)
	}
}
