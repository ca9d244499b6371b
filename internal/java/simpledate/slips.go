package simpledate

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// CheckJoda finds in a Joda-Time pattern the slips that [Compile] refuses. There,
// Y is the calendar year and x the week year.
func CheckJoda(pattern string) error { return findSlips(pattern, 'x', "yY") }

// run is a stretch of one pattern letter.
type run struct {
	letter     byte
	start, end int
}

func letterRuns(pattern string) (runs []run) {
	quoted := false
	for i, c := range []byte(pattern) {
		switch last := len(runs) - 1; {
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
		case last >= 0 && runs[last].letter == c && runs[last].end == i:
			runs[last].end++
		default:
			runs = append(runs, run{c, i, i + 1})
		}
	}
	return runs
}

// findSlips refuses a pattern with a letter that is valid but surely not meant,
// and gives the pattern that was.
func findSlips(pattern string, weekYear byte, years string) error {
	runs, meant := letterRuns(pattern), []byte(pattern)
	has := func(letters string) bool {
		return slices.ContainsFunc(runs, func(r run) bool { return strings.IndexByte(letters, r.letter) >= 0 })
	}
	is := func(i int, letters string) bool {
		return i >= 0 && i < len(runs) && strings.IndexByte(letters, runs[i].letter) >= 0
	}
	const hours = "HhKk"
	var reasons []string
	for i := range runs {
		r := &runs[i]
		var letter byte
		var meaning string
		switch {
		case r.letter == weekYear && (!has("w") || has("dD") && !has(years)):
			letter, meaning = 'y', "the week year, which differs around New Year"
		case is(i, years) && has("w") && !has("MLdD"+string(weekYear)):
			letter, meaning = weekYear, "the calendar year, which is not the week's around New Year"
		case r.letter == 'D' && has("ML") && !has("d") && r.end-r.start < 3:
			letter, meaning = 'd', "the day of the year"
		case r.letter == 'm' && !is(i-1, hours) && !has("ML") && (is(i-1, "yYdD") || is(i+1, "yYdD")):
			letter, meaning = 'M', "the minute"
		case r.letter == 'M' && is(i-1, hours) && !has("m") && pattern[r.start-1] == ':':
			letter, meaning = 'm', "the month"
		case r.letter == 'S' && is(i-1, "m") && !has("s") && r.end-r.start == 2:
			letter, meaning = 's', "a part of a second"
		case is(i, "hK") && is(i-1, "dDyYM") && !has("aHk"):
			letter, meaning = 'H', "the hour of a 12-hour clock, and there is no a for AM or PM"
		default:
			continue
		}
		reasons = append(reasons, fmt.Sprintf("%c is %s", r.letter, meaning))
		copy(meant[r.start:], bytes.Repeat([]byte{letter}, r.end-r.start))
		r.letter = letter
	}
	if reasons == nil {
		return nil
	}
	return fmt.Errorf("%s: write %s", strings.Join(slices.Compact(reasons), "; "), meant)
}
