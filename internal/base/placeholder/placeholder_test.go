package placeholder

import (
	"strings"
	"testing"
)

func TestOnlyClosedNamesAreExpanded(t *testing.T) {
	for text, want := range map[string]string{"": "", "a${b}c${d.e}": "aBcD.E", "${}x${y}${z": "${}xY${z", "$a{b}": "$a{b}"} {
		template := Parse(text)
		if got := template.Expand(strings.ToUpper); got != want || template.Malformed() != strings.Contains(want, "${") {
			t.Errorf("%q gives %q (malformed: %v), want %q", text, got, template.Malformed(), want)
		}
	}
}

func FuzzParseLosesNothing(f *testing.F) {
	f.Add("a${b}${}${c${d}e${")
	f.Fuzz(func(t *testing.T, text string) {
		if got := Parse(text).Expand(Literal); got != text {
			t.Errorf("%q comes back as %q", text, got)
		}
	})
}
