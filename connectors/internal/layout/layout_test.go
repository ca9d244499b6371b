package layout

import (
	"net/url"
	"path"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
)

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := Zone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func instant(t *testing.T, text string) int64 {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.UnixMilli()
}

func withField(name string, v connect.Value) *connect.Record {
	value := connect.MapValue([]connect.Value{connect.StringValue(name), v})
	return &connect.Record{Topic: "t", Origin: connect.Partition{Topic: "o", Index: 3}, Value: connect.Data{Value: value}}
}

func TestPatterns(t *testing.T) {
	at := time.Date(2024, 12, 30, 0, 5, 9, 70e6, zone(t, "Asia/Kolkata"))
	for text, want := range map[string]string{
		"'year'=YYYY/'month'=MM/'day'=dd/'hour'=HH": "year=2024/month=12/day=30/hour=00",

		"YYYY yyyy xxxx ww e D": "2024 2024 2025 01 1 365",
		"YY y yyyyy C G":        "24 2024 02024 20 AD",
		"M MMM MMMM E EEEE":     "12 Dec December Mon Monday",
		"H k K h a":             "0 24 0 12 AM",
		"m mm s S SS SSS SSSS":  "5 05 9 0 07 070 0700",
		"Z ZZ ZZZ z":            "+0530 +05:30 Asia/Kolkata IST",
		"'o''clock' '' é_1":     "o'clock ' é_1",
		"dd'unclosed":           "30unclosed",
	} {
		pattern, err := ParsePattern(text)
		if got := string(pattern.Append(nil, at)); err != nil || got != want {
			t.Errorf("%s gave %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"hour=HH", "YYYY-QQ", strings.Repeat("-", maxPatternLength+1)} {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%.20s was accepted", text)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("'year'=YYYY/'it''s'/MMMM-SSSS ZZZ", int64(0))
	f.Add("xx/ww/'", int64(earliest))
	f.Fuzz(func(t *testing.T, text string, millis int64) {
		at := time.UnixMilli(min(max(millis, earliest), latest)).UTC()
		if pattern, err := ParsePattern(text); err == nil {
			if got := pattern.Append([]byte("kept"), at); !strings.HasPrefix(string(got), "kept") || len(got) > 4+9*len(text) {
				t.Errorf("%q gave %q", text, got)
			}
		}
		quoted, err := ParsePattern("'<" + strings.ReplaceAll(text, "'", "''") + ">'")
		if got := string(quoted.Append(nil, at)); err == nil && got != "<"+text+">" {
			t.Errorf("%q in quotes gave %q", text, got)
		}
	})
}

func TestPeriodsFollowTheWallClock(t *testing.T) {
	pattern, _ := ParsePattern("YYYY-MM-dd HH:mm")
	for _, c := range []struct {
		zone, at string
		period   time.Duration
		want     string
	}{
		{"UTC", "2024-03-01T10:44:59Z", 15 * time.Minute, "2024-03-01 10:30"},
		{"UTC", "1969-12-31T23:59:59Z", time.Hour, "1969-12-31 23:00"},
		{"Asia/Kolkata", "2024-03-01T10:20:00Z", time.Hour, "2024-03-01 15:00"},
		{"UTC-5", "2024-03-01T04:59:00Z", 24 * time.Hour, "2024-02-29 00:00"},
		{"Europe/Berlin", "2024-03-31T21:59:00Z", 24 * time.Hour, "2024-03-31 00:00"}, // a day of 23 hours
		{"Europe/Berlin", "2024-10-27T22:59:00Z", 24 * time.Hour, "2024-10-27 00:00"}, // and one of 25
		{"Europe/Berlin", "2024-10-27T00:30:00Z", time.Hour, "2024-10-27 02:00"},
		{"Europe/Berlin", "2024-10-27T01:30:00Z", time.Hour, "2024-10-27 02:00"},
		{"America/Sao_Paulo", "2018-11-04T15:00:00Z", 24 * time.Hour, "2018-11-04 01:00"}, // a day with no midnight
		{"Asia/Beirut", "2024-03-31T12:00:00Z", 24 * time.Hour, "2024-03-31 01:00"},
	} {
		got, err := ByTime{pattern, c.period, zone(t, c.zone)}.appendPath(nil, nil, instant(t, c.at))
		if err != nil || string(got) != c.want {
			t.Errorf("%s in %s, by %v: got %s, %v; want %s", c.at, c.zone, c.period, got, err, c.want)
		}
	}
	for _, name := range []string{"", "Local", "Mars/Olympus", "+19:00"} {
		if _, err := Zone(name); err == nil {
			t.Errorf("%q is taken for a zone", name)
		}
	}
}

func TestFieldClock(t *testing.T) {
	noon := instant(t, "2024-06-01T12:00:00Z")
	clock := FieldClock("a.at", zone(t, "+02:00"), false)
	read := func(v connect.Value) (int64, error) { return clock(withField("a", withField("at", v).Value.Value), 0) }
	for _, v := range []connect.Value{
		connect.Int64Value(noon), connect.Float64Value(float64(noon)), connect.InstantValue(noon),
		connect.StringValue("2024-06-01T12:00:00.000Z"), connect.StringValue("2024-06-01T13:00:00+0100"), connect.StringValue("2024-06-01T14:00:00"),
	} {
		if got, err := read(v); err != nil || got != noon {
			t.Errorf("%v gave %d, %v; want %d", v, got, err, noon)
		}
	}
	for _, v := range []connect.Value{{}, connect.BoolValue(true), connect.StringValue("noon"), connect.Int64Value(noon * 1e3)} {
		if got, err := read(v); err == nil {
			t.Errorf("%v gave %d", v, got)
		}
	}
	if _, err := RecordClock(&connect.Record{Timestamp: connect.NoTimestamp}, 0); err == nil {
		t.Error("a record with no timestamp has a time")
	}
}

func withTyped(s connect.Schema, v connect.Value) *connect.Record {
	schema := connect.Intern(connect.Schema{Type: connect.Struct, Fields: []connect.Field{{Name: "f", Schema: connect.Intern(s)}}})
	return &connect.Record{Value: connect.Data{Schema: schema, Value: connect.StructValue([]connect.Value{v})}}
}

func TestUnitsComeFromTheSchema(t *testing.T) {
	noon, midnight := instant(t, "2024-06-01T12:00:00Z"), instant(t, "2024-06-01T00:00:00-05:00")
	clock := FieldClock("f", zone(t, "-05:00"), false)
	for name, c := range map[string]struct {
		value connect.Value
		want  int64 // 0 for an error
	}{
		"sinkworker.time.EpochMicros":     {connect.Int64Value(noon * 1e3), noon},
		"io.debezium.time.MicroTimestamp": {connect.Int64Value(5_000_000), 5000},
		"io.debezium.time.NanoTimestamp":  {connect.Int64Value(noon * 1e6), noon},
		"io.debezium.time.Date":           {connect.Int32Value(19875), midnight},
		connect.DateName:                  {connect.Int32Value(19875), midnight},
		"io.debezium.time.IsoDate":        {connect.StringValue("2024-06-01Z"), midnight},
		"io.debezium.time.MicroTime":      {connect.Int64Value(5), 0},
	} {
		got, err := clock(withTyped(connect.Schema{Type: c.value.Type(), Name: name}, c.value), 0)
		if got != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%s gave %d, %v; want %d", name, got, err, c.want)
		}
	}
	_, err := clock(&connect.Record{Value: connect.Data{Value: connect.StringValue(`{"f":1}`)}}, 0)
	if err == nil || !strings.Contains(err.Error(), "is a string") || !strings.Contains(err.Error(), "value.converter") {
		t.Errorf("JSON that was read as a string gave %v", err)
	}
}

func TestNullKeepsItsFolder(t *testing.T) {
	day := connect.Schema{Type: connect.Int32, Name: "io.debezium.time.Date", Optional: true, Default: connect.Int32Value(1)}
	for orDefault, want := range map[bool]string{false: "f=null", true: "f=1970-01-02"} {
		if got, err := (ByFields{[]string{"f"}, "/", orDefault}).appendPath(nil, withTyped(day, connect.Value{}), 0); string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func FuzzFieldStaysInItsFolder(f *testing.F) {
	for _, text := range []string{"", "..", "../../x", "a/b\\c", "%2F", "100%", "\x00\n\xff", "é "} {
		f.Add(text)
	}
	folders := &Folders{Root: "r", Partitioner: ByFields{[]string{"f"}, "/", false}, FolderDelimiter: "/", NameDelimiter: "+", OffsetWidth: 2}
	f.Fuzz(func(t *testing.T, text string) {
		r := withField("f", connect.StringValue(text))
		folder, err := folders.AppendPath(nil, r, 0)
		name := folders.Stem(string(folder), r.Origin, 7)
		parts := strings.Split(name, "/")
		if err != nil || path.Clean(name) != name || len(parts) != 4 || !strings.HasPrefix(name, "r/t/f=") || parts[3] != "o+3+07" {
			t.Fatalf("%q gave %q, %v", text, name, err)
		}
		if err := Check(name); err != nil && len(parts[2]) <= maxFolderLength {
			t.Errorf("%q: %v", text, err)
		}
		if back, _ := url.PathUnescape(parts[2]); utf8.ValidString(text) && !strings.Contains(text, "%") && back != "f="+text {
			t.Errorf("%q reads back as %q", text, back)
		}
	})
}

func TestTemplates(t *testing.T) {
	at, r := instant(t, "2024-12-30T23:00:00Z"), withField("f", connect.Value{})
	for text, want := range map[string]string{
		"{{topic}}-{{partition}}-{{start_offset}}.jsonl.gz":                        "t-3-42|.jsonl.gz",
		"a.b/{{ topic }}/{{partition:padding=true}}/{{start_offset:padding=true}}": "a.b/t/0000000003/00000000000000000042|",

		"{{timestamp:unit=yyyy}}{{timestamp:unit=MM}}{{timestamp:unit=dd}}{{timestamp:unit=HH}}/{{topic}}{{partition}}{{start_offset}}": "2024123108/t342|",
	} {
		template, err := ParseTemplate(text, zone(t, "Asia/Tokyo"))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		folder, _ := template.AppendPath(nil, r, at)
		if got := template.Stem(string(folder), r.Origin, 42) + "|" + template.Extension; got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
	const valid = "{{topic}}{{partition}}{{start_offset}}"
	for text, want := range map[string]string{
		"{{topic}}-{{partition}}": "must hold", "{{key}}": "overwriting", valid + "{{": "never closed",
		valid + "{{timestamp:unit=mm}}": "not a variable", "../" + valid: `a part ".."`,
	} {
		if _, err := ParseTemplate(text, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("x/{{timestamp:unit=HH}}/{{topic}}-{{partition}}-{{start_offset:padding=true}}.gz")
	f.Add("{{{topic}}}}{{partition}}{{ start_offset }}/.{{")
	f.Fuzz(func(t *testing.T, text string) {
		template, err := ParseTemplate(text, time.UTC)
		if err != nil {
			return
		}
		names := make(map[string]bool)
		for _, r := range []connect.Record{{Topic: "a"}, {Topic: "b"}, {Topic: "a", Offset: 1}, {Topic: "a", Origin: connect.Partition{Index: 1}}} {
			folder, err := template.AppendPath(nil, &r, 0)
			name := template.Stem(string(folder), r.Origin, r.Offset) + template.Extension
			if err != nil || names[name] || strings.ContainsAny(name, offsetMark+paddedOffsetMark) {
				t.Fatalf("%q gave %q after %v: %v", text, name, names, err)
			}
			names[name] = true
		}
	})
}
