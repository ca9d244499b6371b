package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

const timeHelp = "A TIME is RFC 3339, a date in the local zone, or a duration ago such as 90m or 7d."

// timeFlag is a TIME on the command line. Its word, if it has one, leaves at as it is.
type timeFlag struct {
	word string
	at   time.Time
}

func (*timeFlag) Type() string   { return "TIME" }
func (*timeFlag) String() string { return "" }

func (f *timeFlag) Set(text string) error {
	if text = strings.TrimSpace(text); f.word != "" && strings.EqualFold(text, f.word) {
		return nil
	}
	at, ok := parseTime(text, time.Now())
	if !ok {
		return errors.New("write a time such as 2026-01-31T08:00:00Z, a date such as 2026-01-31, or a duration ago such as 90m")
	}
	if f.at = at; at.Unix() < 0 { // Kafka has no earlier time
		f.at = time.UnixMilli(0)
	}
	return nil
}

func parseTime(text string, now time.Time) (_ time.Time, ok bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1), now.Location()); err == nil {
			return at, true
		}
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return now.AddDate(0, 0, -int(days)), err == nil
	}
	ago, err := time.ParseDuration(text)
	return now.Add(-ago), err == nil && ago >= 0 && text != "0" // a bare 0 may be meant as an offset
}
