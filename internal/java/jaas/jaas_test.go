package jaas

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	alice := map[string]string{"username": "alice", "password": "s3cret"}
	for line, want := range map[string]map[string]string{
		`a.b.M required username="alice" password="s3cret";`:                           alice,
		`a.b.M REQUIRED username='alice' password = s3cret ; `:                         alice,
		"\ufeffa.b.M required \\\r\n  username=\"alice\" \\\r\n  password=\"s3cret\";": alice,
		"a.b.M /* why */ required // who\n username=alice password=\"s3cret\"; // end": alice,
		`a.b.M required;`: {},
		`a.b.M required p="" "user_a b"="x;y=//z'";`: {"p": "", "user_a b": "x;y=//z'"},
		`a.b.M required p="\"\\\t\101\477\qé";`:      {"p": "\"\\\tA'7qé"},
		`a.b.M required p=1 p=2;`:                    {"p": "2"},
	} {
		got, err := Parse(line)
		if err != nil || got.Module != "a.b.M" || got.ShortModule() != "M" || got.Flag != "required" || !maps.Equal(got.Options, want) {
			t.Errorf("Parse(%q) = %q, %v; want options %q", line, got, err, want)
		}
	}
}

func TestErrorsGiveThePlaceAndNoText(t *testing.T) {
	for line, want := range map[string]string{
		" ":                                    "is empty",
		`"M required p=SECRET;"`:               "character 1: expected the login module",
		`M SECRET p=x;`:                        "character 3: expected required",
		`M required p="SECRET"`:                "character 22: expected a closing semicolon",
		`M required p="SECRET;`:                "character 14: this quote is never closed",
		`M required p=my SECRET;`:              "expected = after",
		`M required SECRET=;`:                  "expected an option's value",
		`M required p=my;SECRET;`:              "text follows",
		"M" + strings.Repeat(" SECRET", 2<<17): "is longer than",
	} {
		_, err := Parse(line)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("Parse(%.40q): got error %v, want %q", line, err, want)
		}
	}
}

func format(e Entry) string {
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	line := e.Module + " " + e.Flag
	for name, value := range e.Options {
		line += fmt.Sprintf(` "%s"="%s"`, escaper.Replace(name), escaper.Replace(value))
	}
	return line + ";"
}

func TestAnyQuotedValueSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "options")
		got, err := Parse(format(Entry{"M", "optional", want}))
		if err != nil || !maps.Equal(got.Options, want) {
			t.Fatalf("got %q, %v", got.Options, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`a.M required /* c */ username=alice password="a\"\101"; // d`)
	f.Fuzz(func(t *testing.T, line string) {
		first, err := Parse(line)
		if err != nil {
			return
		}
		second, err := Parse(format(Entry{"M", first.Flag, first.Options}))
		if err != nil || !maps.Equal(first.Options, second.Options) {
			t.Fatalf("%q became %q, %v", first, second, err)
		}
	})
}
