package connect

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func decimalData(unscaled *big.Int, scale int) Data {
	s := Schema{Type: Bytes, Name: DecimalName, Version: 1, Parameters: map[string]string{"scale": strconv.Itoa(scale)}}
	return Data{Intern(s), DecimalValue(unscaled)}
}

func renderedOrder() Data {
	text, number := StringValue, Int64Value
	return Data{Value: MapValue([]Value{
		text("id"), number(41), text("item"), text("kettle"), text("qty"), number(2),
		text("price"), Float64Value(19.75), text("paid"), BoolValue(true), text("note"), {},
	})}
}

func renderedStruct() Data {
	amount := decimalData(big.NewInt(1050), 2)
	ints := Intern(Schema{Type: Int32})
	return Data{
		Intern(Schema{Type: Struct, Name: "Row", Fields: []Field{
			{"tier", Intern(Schema{Type: String, Optional: true, Default: StringValue("basic")})},
			{"amount", amount.Schema},
			{"counts", Intern(Schema{Type: Map, Key: ints, Item: ints})},
		}}),
		StructValue([]Value{{}, amount.Value, MapValue([]Value{Int32Value(17), Int32Value(1), Int32Value(16), Int32Value(2)})}),
	}
}

func TestAppendJSON(t *testing.T) {
	for _, tc := range []struct {
		data Data
		opts JSONOptions
		want string
	}{
		{renderedOrder(), JSONOptions{}, `{"id":41,"item":"kettle","qty":2,"price":19.75,"paid":true,"note":null}`},
		{renderedStruct(), JSONOptions{}, `{"tier":null,"amount":"BBo=","counts":[[17,1],[16,2]]}`},
		{renderedStruct(), JSONOptions{NumericDecimals: true, ReplaceNullWithDefault: true, Envelope: true},
			`{"schema":{"type":"struct","fields":[{"type":"string","optional":true,"default":"basic","field":"tier"},` +
				`{"type":"bytes","optional":false,"name":"` + DecimalName + `","version":1,"parameters":{"scale":"2"},"field":"amount"},` +
				`{"type":"map","keys":{"type":"int32","optional":false},"values":{"type":"int32","optional":false},` +
				`"optional":false,"field":"counts"}],"optional":false,"name":"Row"},` +
				`"payload":{"tier":"basic","amount":10.50,"counts":[[17,1],[16,2]]}}`},
		{Data{}, JSONOptions{Envelope: true}, `null`},
		{Data{Value: Float64Value(math.NaN())}, JSONOptions{Envelope: true}, `{"schema":null,"payload":"NaN"}`},
		{Data{Value: StringValue("a\"\\\n\x1f\xffé")}, JSONOptions{}, `"a\"\\\n\u001F` + "\uFFFDé\""},
	} {
		if got, err := tc.data.AppendJSON(nil, tc.opts); err != nil || string(got) != tc.want {
			t.Errorf("got %s, %v\nwant %s", got, err, tc.want)
		}
	}
	got, err := Data{Value: ArrayValue([]Value{StructValue(nil)})}.AppendJSON([]byte("kept"), JSONOptions{})
	if err == nil || string(got) != "kept" {
		t.Errorf("a struct with no schema gave %q, %v", got, err)
	}
}

func TestJSONStringReadsBack(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "b", "plain", " ", "#", "]", "\"", "\\", "\x00", "\x1f", "\x7f", "é", "😀", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		var got string
		text := AppendJSONString([]byte(" "), s)
		if err := json.Unmarshal(text, &got); err != nil || got != string([]rune(s)) {
			t.Fatalf("%q became %s: %v", s, text, err)
		}
	})
}

func TestNumbersReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := rapid.OneOf(rapid.Float64(), rapid.Map(rapid.Int32(), func(n int32) float64 { return float64(n) / 1000 })).Draw(t, "f")
		text := string(appendFloat(nil, Float64Value(f)))
		if got, err := strconv.ParseFloat(text, 64); err != nil || got != f || !strings.Contains(text, ".") {
			t.Fatalf("%v became %s", f, text)
		}
		v := BytesValue(rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "unscaled"))
		if got, want := string(appendUnscaled(nil, v)), Unscaled(v).String(); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestRenderingDoesNotAllocate(t *testing.T) {
	buf := make([]byte, 0, 4096)
	for _, d := range []Data{renderedOrder(), renderedStruct(), {Value: InstantValue(1)}, {Value: Float64Value(1e30)}} {
		if n := testing.AllocsPerRun(10, func() {
			_, _ = d.AppendJSON(buf, JSONOptions{NumericDecimals: true, Envelope: true})
		}); n != 0 {
			t.Errorf("%s: %v allocations", d.Value.Type(), n)
		}
	}
}

func BenchmarkAppendJSON(b *testing.B) {
	d, buf := renderedOrder(), make([]byte, 0, 4096)
	for b.Loop() {
		buf, _ = d.AppendJSON(buf[:0], JSONOptions{})
	}
}
