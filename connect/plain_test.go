package connect_test

import (
	"math/big"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func TestAppendPlain(t *testing.T) {
	decimal := connect.Intern(connect.Schema{Type: connect.Bytes, Name: connect.DecimalName, Parameters: map[string]string{"scale": "2"}})
	date := connect.Intern(connect.Schema{Type: connect.Int32, Name: connect.DateName})
	for want, d := range map[string]connect.Data{
		`a/"é`:      {Value: connect.StringValue(`a/"é`)},
		"\xff\x00":  {Value: connect.BytesValue([]byte{0xff, 0})},
		"-12":       {Value: connect.Int64Value(-12)},
		"1.5":       {Value: connect.Float64Value(1.5)},
		"true":      {Value: connect.BoolValue(true)},
		"null":      {},
		"10.50":     {Schema: decimal, Value: connect.DecimalValue(big.NewInt(1050)).Padded(1)},
		"19000":     {Schema: date, Value: connect.Int32Value(19000)},
		"5":         {Value: connect.InstantValue(5)},
		`{"id":12}`: {Value: connect.MapValue([]connect.Value{connect.StringValue("id"), connect.Int32Value(12)})},
	} {
		if got, err := d.AppendPlain([]byte(">")); err != nil || string(got) != ">"+want {
			t.Errorf("got %q, %v; want %q", got, err, ">"+want)
		}
	}
}
