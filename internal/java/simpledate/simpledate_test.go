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
// is a text that Java does not parse.
func TestAgreesWithJava(t *testing.T) {
	file, err := os.ReadFile("testdata/java.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(file) {
		var c struct {
			Op, Pattern, Text string
			Millis            *int64
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		f := MustCompile(c.Pattern)
		f.centuryStart = time.Date(1946, 12, 25, 7, 41, 0, 0, time.UTC)
		if c.Op == "format" {
			if got := string(f.Append(nil, *c.Millis)); got != c.Text {
				t.Errorf("%s: got %q", line, got)
			}
		} else if got, err := f.Parse(c.Text); (err != nil) != (c.Millis == nil) || err == nil && got != *c.Millis {
			t.Errorf("%s: got %d, %v", line, got, err)
		}
	}
}

func TestQuoting(t *testing.T) {
	if got := string(MustCompile("h 'o''clock' ''é").Append(nil, 0)); got != "12 o'clock 'é" {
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
	patterns := []string{"G yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "G yyyy DDD kkmmssSSS Z", "EEEE d MMMM yyyy G h:m:s.S a zzzz"}
	rapid.Check(t, func(t *rapid.T) {
		f := MustCompile(rapid.SampledFrom(patterns).Draw(t, "pattern"))
		want := rapid.Int64Range(-1e14, 1e14).Draw(t, "millis")
		text := string(f.Append(nil, want))
		if got, err := f.Parse(text); err != nil || got != want {
			t.Fatalf("%s: got %d, %v", text, got, err)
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
		_, _ = format.Parse(string(format.Append(nil, millis)))
		if parsed, err := format.Parse(text); err == nil && parsed >= 0 {
			want := time.UnixMilli(parsed).UTC().Format("2006-01-02 15:04:05.000")
			if got := string(plain.Append(nil, parsed)); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	})
}
