package tostring

import (
	"math"
	"math/big"
	"strconv"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func decimalData(unscaled *big.Int, scale int) connect.Data {
	s := connect.Schema{Type: connect.Bytes, Name: connect.DecimalName, Version: 1, Parameters: map[string]string{"scale": strconv.Itoa(scale)}}
	return connect.Data{Schema: connect.Intern(s), Value: connect.DecimalValue(unscaled)}
}

func renderedOrder() connect.Data {
	text, number := connect.StringValue, connect.Int64Value
	return connect.Data{Value: connect.MapValue([]connect.Value{
		text("id"), number(41), text("item"), text("kettle"), text("qty"), number(2),
		text("price"), connect.Float64Value(19.75), text("paid"), connect.BoolValue(true), text("note"), {},
	})}
}

func renderedStruct() connect.Data {
	amount := decimalData(big.NewInt(1050), 2)
	ints := connect.Intern(connect.Schema{Type: connect.Int32})
	return connect.Data{
		Schema: connect.Intern(connect.Schema{Type: connect.Struct, Name: "Row", Fields: []connect.Field{
			{Name: "tier", Schema: connect.Intern(connect.Schema{Type: connect.String, Optional: true, Default: connect.StringValue("basic")})},
			{Name: "amount", Schema: amount.Schema},
			{Name: "counts", Schema: connect.Intern(connect.Schema{Type: connect.Map, Key: ints, Item: ints})},
		}}),
		Value: connect.StructValue([]connect.Value{{}, amount.Value, connect.MapValue([]connect.Value{connect.Int32Value(17), connect.Int32Value(1), connect.Int32Value(16), connect.Int32Value(2)})}),
	}
}

func TestAppend(t *testing.T) {
	padded := decimalData(big.NewInt(1050), 2)
	padded.Value = padded.Value.Padded(1)
	double := func(f float64) connect.Data { return connect.Data{Value: connect.Float64Value(f)} }
	buf := make([]byte, 0, 4096)
	for want, d := range map[string]connect.Data{
		"{note=null, item=kettle, price=19.75, qty=2, paid=true, id=41}": renderedOrder(),
		"Struct{amount=10.50,counts={16=2, 17=1}}":                       renderedStruct(),

		"[a, null, AP8=]": {Value: connect.ArrayValue([]connect.Value{connect.StringValue("a"), {}, connect.BytesValue([]byte{0, 255})})},
		"100.0":           double(100), "1.0E7": double(1e7), "0.001": double(1e-3), "1.25E-4": double(1.25e-4),
		"-0.0": double(math.Copysign(0, -1)), "4.9E-324": double(5e-324), "-Infinity": double(math.Inf(-1)),
		"0.1": {Value: connect.Float32Value(0.1)}, "1.0E100": double(1e100), "1048576.1": {Value: connect.Float32Value(1048576.125)},
		"-0.000001": decimalData(big.NewInt(-1), 6), "1E-7": decimalData(big.NewInt(1), 7),
		"1.2E+3": decimalData(big.NewInt(12), -2), "0E-2000000000": decimalData(big.NewInt(0), 2e9),
		"10.5": padded,

		"Tue Nov 14 22:13:20 UTC 2023": {Value: connect.InstantValue(1700000000123)},
		"Fri Jan 02 00:00:00 UTC 1970": {Schema: connect.Intern(connect.Schema{Type: connect.Int32, Name: connect.DateName}), Value: connect.Int32Value(1)},
		"Thu Oct 04 23:59:59 UTC 1582": {Value: connect.InstantValue(gregorianStart - 1)},
		"Mon Jan 03 00:00:00 UTC 1":    {Value: connect.InstantValue(-62135596800000)},
	} {
		if got := string(Append(nil, d)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if n := testing.AllocsPerRun(10, func() { Append(buf, d) }); n != 0 {
			t.Errorf("%s: %v allocations", want, n)
		}
	}
}
