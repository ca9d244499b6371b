package cli

import (
	"testing"
	"time"
)

func TestProgressEstimatesFromWhatThisRunHasDone(t *testing.T) {
	p := progress{label: "Delivering", doneAtStart: 500}
	if got, want := p.describe(600, 1000, 10*time.Second), "Delivering: 600 of 1000 (60%), about 40s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"2026-01-31T08:00:00Z": "2026-01-31 08:00:00", "2026-01-31 08:00:00.5+02:00": "2026-01-31 06:00:00", "2026-01-31": "2026-01-30 23:00:00",
		"90m": "2026-03-10 09:30:00", "1h30m": "2026-03-10 09:30:00", "7d": "2026-03-03 11:00:00",
		"": "", "0": "", "1042": "", "-5m": "", "d": "", "31/01/2026": "", "2026-01-31T08:00:00": "", "2026-02-30": "",
	} {
		if at, ok := parseTime(text, now); ok != (want != "") || ok && at.UTC().Format(time.DateTime) != want {
			t.Errorf("%q: got %v, %v, want %q", text, at, ok, want)
		}
	}
}
