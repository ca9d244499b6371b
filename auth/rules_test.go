package auth_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/auth"
)

type ruleCase struct{ Rules, DN, Principal, Error string }

func recordedRules(t testing.TB) []ruleCase {
	t.Helper()
	data, err := os.ReadFile("testdata/principal-rules.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var all []ruleCase
	for line := range bytes.Lines(data) {
		var c ruleCase
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		all = append(all, c)
	}
	return all
}

func TestRulesConformance(t *testing.T) {
	for _, c := range recordedRules(t) {
		noMatch := strings.HasPrefix(c.Error, "NoMatchingRule")
		rules, err := auth.ParseMappingRules(c.Rules)
		if invalid := c.Error != "" && !noMatch; (err != nil) != invalid {
			t.Errorf("%+v: parsing gives %v", c, err)
		}
		if err != nil {
			continue
		}
		if got, err := rules.Apply(c.DN); got != c.Principal || (err != nil) != noMatch {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestRuleErrorsSayWhichRule(t *testing.T) {
	for text, want := range map[string]string{
		"DEFAULT,RULE:a/b":                "rule 2, at `RULE:a/b`",
		"RULE:a/b/,RULE:(a/b/":            "rule 2: ",
		"RULE:(a)/${name}/":               "rule 1: invalid replacement",
		strings.Repeat("DEFAULT,", 10000): "the limit is 65536",
	} {
		if _, err := auth.ParseMappingRules(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzMappingRules(f *testing.F) {
	for _, c := range recordedRules(f) {
		f.Add(c.Rules, c.DN)
	}
	f.Fuzz(func(t *testing.T, text, dn string) {
		rules, err := auth.ParseMappingRules(text)
		if err != nil {
			return
		}
		withDefault, err := auth.ParseMappingRules(text + ",DEFAULT")
		if err != nil {
			t.Skip("past the size limit")
		}
		want, err := rules.Apply(dn)
		if err != nil {
			want = dn
		}
		if got, err := withDefault.Apply(dn); err == nil && got != want {
			t.Errorf("with a last DEFAULT, %q makes %q of %q, want %q", text, got, dn, want)
		}
	})
}
