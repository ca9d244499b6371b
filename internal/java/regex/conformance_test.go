package regex

import (
	"encoding/json"
	"os"
	"testing"
)

func readCases[T any](t testing.TB, path string) []T {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var cases []T
	for dec := json.NewDecoder(f); dec.More(); {
		var c T
		if err := dec.Decode(&c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		t.Fatalf("%s holds no cases", path)
	}
	return cases
}

type matchCase struct {
	Kind, Pattern  string
	Valid          bool
	Match, NoMatch []string
}

func TestMatchesAgreesWithJDK(t *testing.T) {
	for _, c := range readCases[matchCase](t, "testdata/java-regex.jsonl") {
		re, err := Compile(c.Pattern)
		if (err == nil) != c.Valid {
			t.Errorf("Compile(%#q) = %v, want valid = %v", c.Pattern, err, c.Valid)
		}
		if err != nil {
			continue
		}
		for want, names := range map[bool][]string{true: c.Match, false: c.NoMatch} {
			for _, name := range names {
				got, err := re.Matches(name)
				alone, _ := re.whole.MatchString(name)
				if err != nil || c.Kind != "jdk-quirk" && (got != want || alone != want) {
					t.Errorf("%#q on %q = %v, %v (backtracking alone: %v), want %v", c.Pattern, name, got, err, alone, want)
				}
			}
		}
	}
}

func TestReplaceFirstAgreesWithJDK(t *testing.T) {
	type routerCase struct {
		Pattern, Replacement, Topic, Result string
		Error                               bool
	}
	for _, c := range readCases[routerCase](t, "testdata/java-replace.jsonl") {
		re, got := mustCompile(t, c.Pattern), c.Topic
		matched, err := re.Matches(c.Topic)
		if matched { // RegexRouter leaves other topics alone
			got, err = re.ReplaceFirst(c.Topic, c.Replacement)
			if checked := re.CheckReplacement(c.Replacement); (checked != nil) != c.Error {
				t.Errorf("%#q: CheckReplacement(%#q) = %v, want error = %v", c.Pattern, c.Replacement, checked, c.Error)
			}
		}
		if (err != nil) != c.Error || got != c.Result {
			t.Errorf("%#q to %#q on %q = %q, %v, want %q, error = %v", c.Pattern, c.Replacement, c.Topic, got, err, c.Result, c.Error)
		}
	}
}

func mustCompile(t testing.TB, pattern string) *Regexp {
	t.Helper()
	re, err := Compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return re
}
