package cell

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

func named(t connect.Type, name string) *connect.Schema {
	return connect.Intern(connect.Schema{Type: t, Name: name})
}

func text(s *connect.Schema, to Type, v connect.Value) (string, error) {
	b := Bind(s, to, time.UTC)
	out, err := b.AppendText(nil, v)
	return string(out), err
}

func TestText(t *testing.T) {
	const debezium = "io.debezium.time."
	str, num, float := connect.StringValue, connect.Int64Value, connect.Float64Value
	small, big, words := Type{Kind: Int, Size: 16}, Type{Kind: Int, Size: 64}, Type{Kind: Array, Item: &Type{Kind: Text}}
	for _, c := range []struct {
		schema *connect.Schema
		to     Type
		value  connect.Value
		want   string // after a "!", part of an error
	}{
		{nil, Type{Kind: Bool}, str(" Yes"), "true"},
		{nil, Type{Kind: Bool}, num(2), "!boolean"},
		{nil, small, num(-32768), "-32768"},
		{nil, small, num(32768), "!range"},
		{nil, Type{Kind: Int, Size: 8, Unsigned: true}, num(255), "255"},
		{nil, big, str("9007199254740993.00"), "9007199254740993"},
		{nil, big, str("1e3"), "1000"},
		{nil, big, str("1.5e1"), "15"},
		{nil, big, str("1e999999999"), "!"},
		{nil, big, float(1e18), "1000000000000000000"},
		{nil, big, float(1.5), "!fraction"},
		{nil, big, float(math.NaN()), "!integer"},
		{nil, Type{Kind: Float, Size: 32}, float(1e39), "!range"},
		{nil, Type{Kind: Decimal}, str("0x10"), "!decimal"},
		{nil, Type{Kind: UUID}, str("{0A1B2C3D000040008000000000000001}"), "0a1b2c3d-0000-4000-8000-000000000001"},
		{nil, Type{Kind: UUID}, str("0a1b"), "!UUID"},
		{nil, Type{Kind: Instant}, str("2024-03-01 00:30+01:00"), "2024-02-29 23:30:00"},
		{named(connect.String, debezium+"ZonedTimestamp"), Type{Kind: Instant, Endless: true}, str("-0004-02-29T12:00:00Z"), "0005-02-29 12:00:00 BC"},
		{named(connect.String, debezium+"ZonedTimestamp"), Type{Kind: Instant}, str("+20000-01-01T00:00:00Z"), "!9999"},
		{nil, Type{Kind: Date}, num(math.MaxInt64), "!9999"},
		{nil, Type{Kind: Interval}, num(1), "!no unit"},
		{nil, Type{Kind: Bits, Size: 4}, num(5), "0101"},
		{nil, Type{Kind: JSON}, str("a\"b"), `"a\"b"`},
		{nil, words, connect.ArrayValue([]connect.Value{str(`"\`), {}, str("NULL")}), `{"\"\\",NULL,"NULL"}`},
		{named(connect.String, "io.debezium.data.Json"), Type{Kind: JSON}, str("{"), "!not JSON"},
		{named(connect.Int64, debezium+"MicroTimestamp"), Type{Kind: Timestamp}, num(negativeInfinity), "-infinity"},
		{named(connect.Int64, debezium+"MicroTime"), Type{Kind: Time}, num(86_400_000_000), "24:00:00"},
		{named(connect.Int64, debezium+"MicroDuration"), Type{Kind: Interval}, num(-360_000_000_001), "-100:00:00.000001"},
		{named(connect.Int64, connect.TimestampName), Type{Kind: Timestamp, Step: time.Microsecond}, num(1).WithNanos(234_567), "1970-01-01 00:00:00.001234"},
		{named(connect.Int32, connect.TimeName), Type{Kind: Time}, connect.Int32Value(1).WithNanos(234_567), "00:00:00.001234567"},
		{named(connect.Int32, connect.TimeName), Type{Kind: ZonedTime}, connect.Int32Value(36_000_000), "10:00:00+00:00"},
		{nil, Type{Kind: Instant}, connect.InstantValue(-1).WithNanos(1000), "1969-12-31 23:59:59.999001"},
		{named(connect.Int32, connect.DateName), Type{Kind: Text}, connect.Int32Value(2932896), "9999-12-31"},
	} {
		got, err := text(c.schema, c.to, c.value)
		if part, fails := strings.CutPrefix(c.want, "!"); fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && got != c.want {
			t.Errorf("%s as %s: got %q, %v; want %s", tostring.Append(nil, connect.Data{Value: c.value}), c.to.Kind, got, err, c.want)
		}
	}
}

func TestDecimalsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		raw, scale := rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "unscaled"), rapid.IntRange(-20, 60).Draw(t, "scale")
		schema := connect.Intern(connect.Schema{Type: connect.Bytes, Name: connect.DecimalName, Parameters: map[string]string{"scale": strconv.Itoa(scale)}})
		want, _ := new(big.Rat).SetString(connect.Unscaled(connect.BytesValue(raw)).String() + "e" + strconv.Itoa(-scale))
		if got, err := text(schema, Type{Kind: Decimal}, connect.BytesValue(raw)); err != nil || got != want.FloatString(max(scale, 0)) {
			t.Fatalf("got %s, %v; want %s", got, err, want.FloatString(max(scale, 0)))
		}
	})
}

func TestALossIsReportedExactlyWhenTheNumberChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := rapid.StringMatching(`-?[1-9][05-9]{0,8}(\.[0059]{1,6})?`).Draw(t, "number")
		b := Bind(nil, Type{Kind: Decimal, Size: 30, Scale: rapid.IntRange(-3, 6).Draw(t, "scale")}, time.UTC)
		nearest, loss := b.Nearest(connect.StringValue(written))
		before, _ := new(big.Rat).SetString(written)
		after, _ := new(big.Rat).SetString(nearest.Text())
		unit, _ := new(big.Rat).SetString("1e" + strconv.Itoa(-b.To.Scale))
		change := new(big.Rat).Sub(after, before)
		isNear := new(big.Rat).Abs(new(big.Rat).Quo(change, unit)).Cmp(big.NewRat(1, 2)) <= 0
		if !isNear || !new(big.Rat).Quo(after, unit).IsInt() || (loss == NoLoss) != (change.Sign() == 0) {
			t.Fatalf("got %s and the loss %q", nearest.Text(), loss)
		}
	})
}

func TestATimeIsTheSameAsANumberAndAsAString(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		micros := rapid.Int64Range(-62135596800e6+86400e6, 253402300800e6-86400e6).Draw(t, "micros")
		zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "quarters"))
		want := time.UnixMicro(micros).UTC().Format("2006-01-02 15:04:05.999999")
		fromNumber, _ := text(named(connect.Int64, "io.debezium.time.MicroTimestamp"), Type{Kind: Instant}, connect.Int64Value(micros))
		fromString, _ := text(nil, Type{Kind: Instant}, connect.StringValue(time.UnixMicro(micros).In(zone).Format(time.RFC3339Nano)))
		if fromNumber != want || fromString != want {
			t.Fatalf("got %q and %q, want %q", fromNumber, fromString, want)
		}
	})
}

func TestLoadZone(t *testing.T) {
	for name, want := range map[string]int{"z": 0, "UTC+2": 7200, "-05:30": -19800, "GMT-00:30": -1800, "Asia/Tokyo": 32400} {
		zone, err := LoadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		if _, got := time.Unix(0, 0).In(zone).Zone(); got != want {
			t.Errorf("%s is %d s from UTC, want %d", name, got, want)
		}
	}
	for _, name := range []string{"Local", "Mars/Olympus", "UTC+19", "../etc"} {
		if _, err := LoadZone(name); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestANumberLongerThanItsSchemasDoubleIsNotRoundedUnseen(t *testing.T) {
	for _, to := range []Type{{Kind: Float, Size: 64}, {Kind: Decimal, Doubles: true}} {
		b := Bind(&connect.Schema{Type: connect.Float64}, to, time.UTC)
		for text, want := range map[string]Loss{"1234567890123456.78": lostDigits, "1e-400": lostDigits, "0.10000000000000001": NoLoss, "1.5": NoLoss} {
			f, _ := strconv.ParseFloat(text, 64)
			v := connect.Float64Value(f).WithDigits(text)
			if _, loss := b.Nearest(v); loss != want || !b.MayLose() {
				t.Errorf("%s into %+v: the loss is %q, want %q; MayLose is %v", text, to, loss, want, b.MayLose())
			}
			if wider, widens := b.Wider(v); to.Kind == Float && (b.MayOutgrow() && widens && wider.Kind == Decimal) != (want != NoLoss) {
				t.Errorf("%s: Wider gave %+v, %v", text, wider, widens)
			}
		}
	}
}

// FuzzText binds a string and a number to each kind of column. What comes out
// must be of that kind, and Fits may promise nothing that then fails.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"12.50", "-1e3", "true", "2024-02-29T23:00:00.5-02:00", `{"a":[1]}`, "0a1b2c3d-0000-4000-8000-000000000001", "AP8="} {
		f.Add(seed, int64(len(seed))<<40)
	}
	schemas := []*connect.Schema{nil, named(connect.Int64, "io.debezium.time.NanoTimestamp"), named(connect.Int64, connect.TimeName), named(connect.Int64, connect.DateName)}
	f.Fuzz(func(t *testing.T, s string, n int64) {
		for kind := range Other + 1 {
			to := Type{Kind: kind, Size: 64, Item: &Type{Kind: Text}}
			checkText(t, Bind(nil, to, time.UTC), connect.StringValue(s))
			checkText(t, Bind(nil, to, time.UTC), connect.Float64Value(math.Float64frombits(uint64(n))))
			for _, schema := range schemas {
				checkText(t, Bind(schema, to, time.FixedZone("", 3600)), connect.Int64Value(n))
			}
		}
	})
}

func checkText(t *testing.T, b Binding, v connect.Value) {
	if _, loss := b.Nearest(v); loss != NoLoss && !b.MayLose() {
		t.Errorf("a %s %s, and a %s column was said to be safe", v.Type(), loss, b.To.Kind)
	}
	out, err := b.AppendText(nil, v)
	if err != nil {
		if b.Fits(v) {
			t.Errorf("a %s fits %s, and yet: %v", v.Type(), b.To.Kind, err)
		}
		return
	}
	sound := true
	switch b.To.Kind {
	case JSON:
		sound = json.Valid(out)
	case Int:
		if written, ok := new(big.Rat).SetString(strings.TrimSpace(v.Text())); ok {
			sound = written.RatString() == string(out)
		}
	case Date, Timestamp, Instant:
		_, _, err := parseTime(string(out))
		sound = err == nil || b.Infinity(v) != 0
	}
	if !sound {
		t.Errorf("a %s became the %s %q", v.Type(), b.To.Kind, out)
	}
}
