package converters

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
)

func TestCharacterSets(t *testing.T) {
	const bad = "error: ByteArrayConverter, or name its character set in converter.encoding"
	for name, examples := range map[string][]example{
		"UTF-8":     {{"caf\xe9", bad}, {"\xed\xa0\x80", bad}, {"\uFFFD", "\"\uFFFD\""}},
		"ISO8859_1": {{"\xe9\x80", "\"é\u0080\""}},
		"Cp1252":    {{"\x80\x80", `"€€"`}, {"\x81", bad}},
		"ASCII":     {{"a\xe9", bad}},
		"UTF-16LE":  {{"h\x00i", bad}, {"\x00\xd8h\x00", bad}, {"\xfd\xff", "\"\uFFFD\""}},
		"SJIS":      {{"\x8e\x52", `"山"`}, {"\x8e", bad}},
	} {
		checkExamples(t, mustBuild(t, "String", map[string]string{"converter.encoding": name}), examples...)
	}
}

// Connect keeps a part of most of these, and drops the rest.
func TestHeadersLoseNothing(t *testing.T) {
	deep := strings.Repeat("[", 100_000)
	checkExamples(t, mustBuild(t, "SimpleHeader", nil),
		example{"12:30", `"12:30"`},
		example{"1,2,3", `"1,2,3"`},
		example{"[1] more", `"[1] more"`},
		example{"2023-13-45", `"2023-13-45"`},
		example{"2023-11-14", "19675"},
		example{"12e45678", `"12e45678"`},
		example{"3.141592653589793", "3.141592653589793"},
		example{"0.12345678901234567890", "0.12345678901234567890"},
		example{"[1, 300]", "[1,300]"},
		example{"-2.5", "-2.5"},
		example{`["a\"b"]`, `"[\"a\\\"b\"]"`},
		example{"[16777217, 2.5]", `"[16777217, 2.5]"`},
		example{deep, `"` + deep + `"`},
	)
	for _, text := range []string{"00501", "1.10", "1234e567", "+4712345678", "-0", " 5", "true ", "1.", "[007]", "[1, 2.5]", "{1:2,1:3}"} {
		checkExamples(t, mustBuild(t, "SimpleHeader", nil), example{text, `"` + text + `"`})
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"", "1e3", "-0.5", `{"a":[1,null],2:"22:13:20.123Z"}`, "[[1],[300.5]]", "\xf0\x9f"} {
		f.Add(seed)
	}
	converters := []connect.Converter{mustBuild(f, "SimpleHeader", nil), mustBuild(f, "String", nil)}
	f.Fuzz(func(t *testing.T, record string) {
		for _, c := range converters {
			d, err := convert(t, c, record)
			if errors.Is(err, connect.ErrNotText) && !utf8.ValidString(record) {
				continue
			}
			if err != nil || !json.Valid([]byte(render(t, d, connect.JSONOptions{Envelope: true}))) {
				t.Fatal(err)
			}
			if got := d.Value.Text(); d.Value.Type() == connect.String && (!utf8.ValidString(got) || got != record) {
				t.Fatalf("got %q", got)
			}
		}
	})
}

// FuzzPlain covers the converters that FuzzText does not: text in any other
// character set is valid or refused, and a number has exactly its width.
func FuzzPlain(f *testing.F) {
	for _, seed := range []string{"", "\x01", "\xff\xfe", "\x1b$B!", "\xd8\x00\x00\x00\x80\x00\x00\x01"} {
		f.Add(seed)
	}
	var texts []connect.Converter
	for _, name := range []string{"ISO-8859-1", "Cp1252", "UTF-16", "SJIS", "EUC-KR", "GB18030", "Big5", "ISO-2022-JP"} {
		texts = append(texts, mustBuild(f, "String", map[string]string{"converter.encoding": name}))
	}
	widths := map[connect.Converter]int{}
	for name, width := range map[string]int{"Short": 2, "Integer": 4, "Long": 8, "Float": 4, "Double": 8} {
		widths[mustBuild(f, name, nil)] = width
	}
	boolean := mustBuild(f, "Boolean", nil)
	f.Fuzz(func(t *testing.T, record string) {
		for i, c := range texts {
			if d, err := convert(t, c, record); err != nil && !errors.Is(err, connect.ErrNotText) || !utf8.ValidString(d.Value.Text()) {
				t.Fatalf("character set %d: got %q, %v", i, d.Value.Text(), err)
			}
		}
		for c, width := range widths {
			if _, err := convert(t, c, record); (err == nil) != (len(record) == width) {
				t.Fatalf("a number of %d bytes: %v", width, err)
			}
		}
		if _, err := convert(t, boolean, record); (err == nil) != (record == "\x00" || record == "\x01") {
			t.Fatalf("a boolean: %v", err)
		}
	})
}
