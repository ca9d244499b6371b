package simpledate

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// The cases in testdata were recorded from JDK 17 in 2026. One without millis
// is a text that Java does not parse. One with "ours" holds an accident of
// Java's: the reason, and then our result in place of Java's.
func TestAgreesWithJava(t *testing.T) {
	file, err := os.ReadFile("testdata/java.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(file) {
		var c struct {
			Op, Pattern, Text string
			Millis            *int64
			Ours              *struct {
				Text   *string
				Millis *int64
			}
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		f, err := compile(c.Pattern)
		if err != nil {
			t.Fatal(err)
		}
		if c.Ours != nil && c.Op == "format" {
			c.Text = *c.Ours.Text
		} else if c.Ours != nil {
			c.Millis = c.Ours.Millis
		}
		f.centuryStart = time.Date(1946, 12, 25, 7, 41, 0, 0, time.UTC)
		if c.Op == "format" {
			if got := string(f.Append(nil, time.UnixMilli(*c.Millis))); got != c.Text {
				t.Errorf("%s: got %q", line, got)
			}
		} else if got, err := f.Parse(c.Text); (err != nil) != (c.Millis == nil) || err == nil && got.UnixMilli() != *c.Millis {
			t.Errorf("%s: got %d, %v", line, got.UnixMilli(), err)
		}
	}
}

func TestReading(t *testing.T) {
	const date, seconds, bad = "yyyy-MM-dd", "yyyy-MM-dd'T'HH:mm:ss", ""
	for _, tt := range []struct{ pattern, text, want, asDate string }{
		{"HH:mm:ss.SSS", "22:13:20.123456", "1970-01-01T22:13:20.123456Z", "1970-01-01"},
		{"HH:mm:ss,SSS", "22:13:20,5", "1970-01-01T22:13:20.5Z", "1970-01-01"},
		{"HHmmssSSSSSS", "221320000123", "1970-01-01T22:13:20.000123Z", "1970-01-01"},
		{"ss.S", "20.1234567891", bad, bad},
		{date, "0001-01-01", "0001-01-01T00:00:00Z", "0001-01-01"},
		{"HH:mm z", "10:00 IST", bad, bad},
		{date, "2030-02-31", bad, bad},
		{date, "31-12-2030", bad, bad},
		{date, "31-12-30", bad, bad},
		{date, "2030-13-01", bad, bad},
		{date, "2032-02-29", "2032-02-29T00:00:00Z", "2032-02-29"},
		{date, "2030-01-02 00:00:00", "2030-01-02T00:00:00Z", "2030-01-02"},
		{date, "2030-01-02T10:00:00.5Z", bad, "2030-01-02"},
		{date, "2030-01-02T23:00:00-05:00", bad, bad},
		{date, "2030-01-02 or so", bad, bad},
		{"dd.MM", "02.01.2030", bad, bad},
		{"EEE " + date, "Mon 2030-01-02", bad, bad},
		{seconds, "2030-01-02T10:00:00Z", "2030-01-02T10:00:00Z", "2030-01-02"},
		{seconds, "2030-01-02T10:00:00.000+00:00", "2030-01-02T10:00:00Z", "2030-01-02"},
		{seconds, "2030-01-02T10:00:00.25", bad, "2030-01-02"},
		{seconds, "2030-01-02T10:00:00+05:00", bad, bad},
		{seconds, "2030-01-02T24:00:00", "2030-01-03T00:00:00Z", "2030-01-03"},
		{seconds, "2030-01-02T24:00:01", bad, bad},
		{seconds, "2030-01-02T10:61:00", bad, bad},
		{seconds + "X", "2030-01-02T10:00:00+05:30", "2030-01-02T04:30:00Z", "2030-01-02"},
	} {
		f := MustCompile(tt.pattern)
		if got, err := f.Parse(tt.text); (err != nil) != (tt.want == bad) || err == nil && got.Format(time.RFC3339Nano) != tt.want {
			t.Errorf("%+v: got %v, %v", tt, got, err)
		}
		if got, err := f.ParseDate(tt.text); (err != nil) != (tt.asDate == bad) || err == nil && got.Format(time.DateOnly) != tt.asDate {
			t.Errorf("%+v: as a date, got %v, %v", tt, got, err)
		}
	}
}

func TestSlipsAreRefusedWithThePatternThatWasMeant(t *testing.T) {
	for pattern, meant := range map[string]string{
		"YYYY-MM-dd": "yyyy-MM-dd", "YYYY-MM-DD 'DD'": "yyyy-MM-dd 'DD'", "yyyy-ww": "YYYY-ww", "yyyymmdd": "yyyyMMdd",
		"YYYY-mm-DD hh:mm": "yyyy-MM-dd HH:mm", "HH:MM:SS": "HH:mm:ss",
		"YYYY-'W'ww-u": "", "yyyy-DDD": "", "h:mm a": "", "dd HH:mm": "", "yyyy/MM/ww": "",
	} {
		if _, err := Compile(pattern); (err == nil) != (meant == "") || err != nil && !strings.HasSuffix(err.Error(), ": write "+meant) {
			t.Errorf("%s: got %v, want %q", pattern, err, meant)
		}
	}
	for pattern, isSlip := range map[string]bool{"YYYY-MM-dd": false, "xxxx-ww": false, "yyyy-MM-DD": true, "xxxx-MM-dd": true} {
		if err := CheckJoda(pattern); (err != nil) != isSlip {
			t.Errorf("Joda's %s: got %v", pattern, err)
		}
	}
}

func TestQuoting(t *testing.T) {
	if got := string(MustCompile("H 'o''clock' ''é").Append(nil, time.Unix(0, 0))); got != "0 o'clock 'é" {
		t.Errorf("got %q", got)
	}
	for _, pattern := range []string{"yyyy-MM-ddTHH", "'open", "XXXX", strings.Repeat("y", maxPatternLength+1)} {
		if _, err := Compile(pattern); err == nil {
			t.Errorf("%.20q compiles", pattern)
		}
	}
}

func TestEveryZoneNameIsRead(t *testing.T) {
	for i := range zones {
		z := &zones[i]
		for _, name := range append(z.standard[:], z.daylight[:]...) {
			p := parser{text: name}
			if name != "" && (!p.zone() || p.fields.zone != z || p.pos != len(name)) {
				t.Errorf("%q is not read as %s", name, z.id)
			}
		}
		if _, err := z.standardOffset(0); err != nil {
			t.Error(err)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	patterns := []string{"G yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "G yyyy DDD kkmmssSSS Z", "EEEE d MMMM yyyy G h:m:s.SSS a zzzz"}
	rapid.Check(t, func(t *rapid.T) {
		f := MustCompile(rapid.SampledFrom(patterns).Draw(t, "pattern"))
		want := rapid.Int64Range(-1e14, 1e14).Draw(t, "millis")
		text := string(f.Append(nil, time.UnixMilli(want)))
		if got, err := f.Parse(text); err != nil || got.UnixMilli() != want {
			t.Fatalf("%s: got %v, %v", text, got, err)
		}
	})
}

func FuzzFormat(f *testing.F) {
	f.Add("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2023-11-14T22:13:20.123+05:30", int64(0))
	f.Add("YYwwu z EEE MMM", "23461 PST Mon Jan", int64(-1<<63))
	plain := MustCompile("yyyy-MM-dd HH:mm:ss.SSS")
	f.Fuzz(func(t *testing.T, pattern, text string, millis int64) {
		format, err := Compile(pattern)
		if err != nil {
			return
		}
		_, _ = format.Parse(string(format.Append(nil, time.UnixMilli(millis))))
		if parsed, err := format.Parse(text); err == nil && parsed.Unix() >= 0 {
			want := parsed.Format("2006-01-02 15:04:05.000")
			if got := string(plain.Append(nil, parsed)); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}
