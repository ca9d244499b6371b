package wire

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/sinkworker/sinkworker/connect"
	"pgregory.net/rapid"
)

func diff(want, got []connect.Record) string {
	return cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.Comparer(func(a, b *connect.Schema) bool { return a == b }))
}

func drawValue(t *rapid.T, depth int) connect.Value {
	typ := connect.Type(rapid.IntRange(0, int(connect.Instant)).Draw(t, "type"))
	var items []connect.Value
	if typ.IsNested() {
		for range 2 * rapid.IntRange(0, depth).Draw(t, "pairs") {
			items = append(items, drawValue(t, depth-1))
		}
	}
	switch typ {
	case connect.Null:
		return connect.Value{}
	case connect.Bool:
		return connect.BoolValue(rapid.Bool().Draw(t, "bool"))
	case connect.Float32:
		return connect.Float32Value(rapid.Float32().Draw(t, "float"))
	case connect.Float64:
		if rapid.Bool().Draw(t, "long") {
			return connect.Float64Value(1234567890123456.78).WithDigits("1234567890123456.78")
		}
		return connect.Float64Value(rapid.Float64().Draw(t, "double"))
	case connect.String:
		return connect.StringValue(rapid.String().Draw(t, "string"))
	case connect.Bytes:
		return connect.BytesValue(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
	case connect.Array:
		return connect.ArrayValue(items)
	case connect.Map:
		return connect.MapValue(items)
	case connect.Struct:
		return connect.StructValue(items)
	default:
		return connect.IntValue(typ, rapid.Int64().Draw(t, "int")).WithNanos(rapid.SampledFrom([]int{0, 999_999}).Draw(t, "nanos"))
	}
}

func schemas() []*connect.Schema {
	decimal := connect.Intern(connect.Schema{
		Type: connect.Bytes, Optional: true, Default: connect.BytesValue([]byte{1}), Name: connect.DecimalName,
		Version: 2, Doc: "a price", Parameters: map[string]string{"scale": "2", "precision": "9"},
	})
	prices := connect.Intern(connect.Schema{Type: connect.Map, Key: connect.Intern(connect.Schema{Type: connect.String}), Item: decimal})
	order := connect.Intern(connect.Schema{Type: connect.Struct, Fields: []connect.Field{{Name: "total", Schema: decimal}, {Name: "prices", Schema: prices}}})
	return []*connect.Schema{nil, order, decimal, prices}
}

func drawRecord(t *rapid.T) connect.Record {
	data := func() connect.Data {
		return connect.Data{Schema: rapid.SampledFrom(schemas()).Draw(t, "schema"), Value: drawValue(t, 2)}
	}
	topics := rapid.SampledFrom([]string{"", "a", "b"})
	r := connect.Record{
		Origin: connect.Partition{
			Topic: topics.Draw(t, "origin"), TopicID: connect.TopicID{15: rapid.ByteMax(1).Draw(t, "id")},
			Index: rapid.Int32Range(0, 1).Draw(t, "index"),
		},
		Offset: rapid.Int64().Draw(t, "offset"), Timestamp: rapid.Int64().Draw(t, "timestamp"),
		Topic: topics.Draw(t, "topic"), Key: data(), Value: data(),
	}
	if rapid.IntRange(0, 3).Draw(t, "written") == 0 {
		r.Value = connect.WrittenJSON([]byte(`{"a":"` + strings.Repeat("b", rapid.IntRange(0, 200).Draw(t, "length")) + `"}`))
	}
	for range rapid.IntRange(0, 2).Draw(t, "headers") {
		r.Headers = append(r.Headers, connect.Header{Key: topics.Draw(t, "header"), Data: data()})
	}
	return r
}

func TestBatchesSurviveTheTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var encoder Encoder
		var decoder Decoder
		for range 3 {
			want := rapid.SliceOfN(rapid.Custom(drawRecord), 0, 5).Draw(t, "records")
			got, err := decoder.Decode(encoder.Append(nil, want))
			if d := diff(want, got); err != nil || d != "" {
				t.Fatalf("%v\n%s", err, d)
			}
		}
	})
}

func TestSchemasAreSentOnceAndForgottenInTime(t *testing.T) {
	var encoder Encoder
	var decoder Decoder
	sent := 0
	for i := range 2*maxSchemas + 100 {
		fresh := connect.Intern(connect.Schema{Type: connect.String, Name: strconv.Itoa(i)})
		want := []connect.Record{{Key: connect.Data{Schema: fresh}, Value: connect.Data{Schema: schemas()[1]}}}
		batch := encoder.Append(nil, want)
		sent += bytes.Count(batch, []byte("a price"))
		got, err := decoder.Decode(batch)
		if err != nil || got[0].Key.Schema != fresh || got[0].Value.Schema != want[0].Value.Schema {
			t.Fatalf("batch %d: %v", i, err)
		}
	}
	if sent != 3 || len(decoder.schemas) > maxSchemas {
		t.Errorf("a schema was sent %d times, want 3, and %d are remembered", sent, len(decoder.schemas))
	}
}

// TestTheDocumentedExample pins the encoding, which other languages rely on.
func TestTheDocumentedExample(t *testing.T) {
	record := connect.Record{
		Origin: connect.Partition{Topic: "t", Index: 1}, Topic: "t", Offset: 5, Timestamp: connect.NoTimestamp,
		Value: connect.Data{Value: connect.MapValue([]connect.Value{connect.StringValue("a"), connect.Int64Value(7)})},
	}
	want := "\x01\x01" + "\x01\x01t" + strings.Repeat("\x00", 16) + "\x02" + "\x0a\x01" + "\x00" +
		"\x00\x00" + "\x00\x0b\x02\x08\x01a\x05\x0e" + "\x00"
	if got := new(Encoder).Append(nil, []connect.Record{record}); string(got) != want {
		t.Errorf("got % x\nwant % x", got, want)
	}
}

func TestMalformedBatches(t *testing.T) {
	const record = "\x01\x01\x00\x00\x00\x00" // up to its key
	padding := strings.Repeat("\x00", 1000)
	for want, batch := range map[string]string{
		"ends early":                   "",
		"never sent":                   record + "\x09" + padding,
		"type is unknown":              record + "\x00\x63" + padding,
		"key with no value":            record + "\x00\x0b\x01" + padding,
		"bytes follow":                 record + padding,
		"larger than the batch":        record + "\x00" + strings.Repeat("\x0a\xe8\x07", 100) + padding,
		"values are nested too deeply": record + "\x00" + strings.Repeat("\x0a\x01", maxDepth+1) + padding,
	} {
		if _, err := new(Decoder).Decode([]byte(batch)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range 8 {
		f.Add(new(Encoder).Append(nil, []connect.Record{rapid.Custom(drawRecord).Example(seed)}))
	}
	f.Fuzz(func(t *testing.T, batch []byte) {
		records, err := new(Decoder).Decode(batch)
		if err != nil {
			return
		}
		encoded := new(Encoder).Append(nil, records)
		again, err := new(Decoder).Decode(encoded)
		if err != nil || !bytes.Equal(new(Encoder).Append(nil, again), encoded) {
			t.Fatalf("the records do not survive a second trip: %v", err)
		}
	})
}

func TestAPluginThatIsNotPreciseGetsOnlyTagsThatItKnows(t *testing.T) {
	fine := connect.ArrayValue([]connect.Value{connect.Int64Value(1).WithNanos(5), connect.Float64Value(0).WithDigits("1e-400")})
	coarse := connect.ArrayValue([]connect.Value{connect.Int64Value(1), connect.Float64Value(0)})
	encoder := Encoder{Rounds: true}
	got, err := new(Decoder).Decode(encoder.Append(nil, []connect.Record{{Value: connect.Data{Value: fine}}}))
	if err != nil || !got[0].Value.Value.Equal(coarse) || encoder.Rounded != 2 {
		t.Errorf("got %v and %d rounded", err, encoder.Rounded)
	}
}

// FuzzFlatRecord holds the quick way to what the general one reads.
func FuzzFlatRecord(f *testing.F) {
	for _, data := range []string{
		"\x00\x00", "\x00\x08\x01a", "\x02\x09\x00", "\x00\x10\x02{}", "\x02\x10\x02{}", "\x09\x08\x01a", "\x00\x05\x02", "\x00\x08\x7fa",
		"\x03\x08\x80\x01" + strings.Repeat("a", 128),
	} {
		f.Add([]byte("\x00\x02\x03\x00" + data + "\x00\x08\x01b\x00"))
		f.Add([]byte("\x00\x02\x03\x00\x00\x00" + data + "\x00"))
	}
	previous := rapid.Custom(drawRecord).Example(1)
	f.Fuzz(func(t *testing.T, in []byte) {
		quick := Decoder{schemas: schemas()[1:], in: in, budget: len(in)}
		general := quick
		got, want := []connect.Record{previous}, []connect.Record{previous}
		if !quick.flatRecord(&got[0], &previous) {
			quick.record(&got[0], &previous)
		}
		general.record(&want[0], &previous)
		if d := diff(want, got); d != "" || quick.position != general.position || (quick.err == nil) != (general.err == nil) {
			t.Fatalf("it read %d bytes and %v, want %d and %v\n%s", quick.position, quick.err, general.position, general.err, d)
		}
	})
}
