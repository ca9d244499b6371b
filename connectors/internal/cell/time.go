package cell

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there are no zone files

	"github.com/sinkworker/sinkworker/connect"
)

// Debezium's stand-ins for PostgreSQL's infinite timestamps, and what its
// snapshots make of them for a date.
const (
	positiveInfinity, positiveInfinityDay = 9223372036825200000, -622191234
	negativeInfinity, negativeInfinityDay = -9223372036832400000, -625821272
)

// The years that PostgreSQL holds whole.
const firstEndlessYear, lastEndlessYear = -4712, 294_276

var (
	errYear     = errors.New("the time is outside the years 1 to 9999")
	errUnparsed = errors.New("the string is not an ISO 8601 date or time")
)

// Infinity returns 1 or -1 if v stands for an infinite date or timestamp, and else 0.
func (b *Binding) Infinity(v connect.Value) int {
	n := v.Int()
	isTimestamp, isDate, inMillis := b.from.kind == Timestamp, b.from.kind == Date, b.from.time.Unit == time.Millisecond
	switch {
	case isTimestamp && (n == positiveInfinity || inMillis && n == positiveInfinity/1000), isDate && n == positiveInfinityDay:
		return 1
	case isTimestamp && (n == negativeInfinity || inMillis && n == negativeInfinity/1000), isDate && n == negativeInfinityDay:
		return -1
	}
	return 0
}

// What an integer with no logical type counts.
var (
	plainDays   = connect.Intern(connect.Schema{Type: connect.Int64, Name: connect.DateName})
	plainMillis = connect.Intern(connect.Schema{Type: connect.Int64, Name: connect.TimestampName})
)

// Time converts v for a Date, Timestamp or Instant column, and cuts it to the
// column's Step. The result is in UTC for an Instant; for the others, only its
// wall clock counts.
func (b *Binding) Time(v connect.Value) (time.Time, error) {
	t, isWallClock, err := b.readTime(v)
	switch {
	case err != nil:
		return t, err
	case b.To.Kind != Instant && !isWallClock:
		t = t.In(b.zone)
	case b.To.Kind == Instant && isWallClock && b.zone != time.UTC:
		t = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), b.zone).UTC()
	}
	// Without a logical type, a far year more likely comes from another unit.
	year := t.Year()
	if (year < 1 || year > 9999) && (!b.To.Endless || b.from.kind == Any || year < firstEndlessYear || year > lastEndlessYear) {
		return t, errYear
	}
	if b.To.Step > 0 {
		t = t.Add(-(time.Duration(t.Nanosecond()) % b.To.Step))
	}
	return t, nil
}

func (b *Binding) readTime(v connect.Value) (t time.Time, isWallClock bool, err error) {
	schema := b.Schema
	switch {
	case v.Type() == connect.String:
		t, zoned, err := parseTime(strings.TrimSpace(v.Text()))
		return t, !zoned || b.from.time.WallClock, err
	case !v.Type().IsInteger() && v.Type() != connect.Instant:
		return t, false, b.mismatch(v)
	case b.from.kind == Any && b.To.Kind == Date && v.Type() != connect.Instant:
		schema = plainDays
	case b.from.kind == Any:
		schema = plainMillis
	case b.from.kind != Date && b.from.kind != Timestamp:
		return t, false, b.mismatch(v)
	}
	meaning := schema.Temporal()
	if meaning.Kind == connect.Date && v.Int() != int64(int32(v.Int())) { // its seconds would overflow
		return t, false, errYear
	}
	t, _ = connect.Data{Schema: schema, Value: v}.Time()
	return t, meaning.WallClock || meaning.Kind == connect.Date, nil
}

// signedYear is how ISO 8601 writes the years before 0 and after 9999.
var signedYear = regexp.MustCompile(`^([+-]\d{4,6})(-.*)$`)

// parseTime reads ISO 8601, and reports whether it named a zone.
func parseTime(s string) (t time.Time, zoned bool, err error) {
	if parts := signedYear.FindStringSubmatch(s); parts != nil {
		const cycle = 400 // after which the calendar repeats
		year, _ := strconv.Atoi(parts[1])
		standIn := 2000 + year%cycle
		t, zoned, err = parseTime(strconv.Itoa(standIn) + parts[2])
		return t.AddDate(year-standIn, 0, 0), zoned, err
	}
	if len(s) > len(time.DateOnly) && s[len(time.DateOnly)] == ' ' {
		s = strings.Replace(s, " ", "T", 1)
	}
	if local, ok := strings.CutSuffix(s, " UTC"); ok {
		s = local + "Z"
	}
	for _, layout := range [...]string{
		time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
		"2006-01-02T15:04Z07:00", "2006-01-02T15:04", "2006-01-02Z07:00", "2006-01-02T15:04:05 Z07:00", "2006-01-02T15:04:05 Z0700",
		"2006-01-02T15:04Z0700", "2006-01-02T15:04Z07", "20060102T150405Z0700", "20060102T150405Z07", "20060102T150405",
	} {
		if t, err = time.Parse(layout, s); err == nil {
			return t.UTC(), strings.Contains(layout, "Z07"), nil
		}
	}
	return t, false, errUnparsed
}

const clockLayout = "15:04:05.999999999"

func (b *Binding) appendTime(dst []byte, v connect.Value) ([]byte, error) {
	switch b.Infinity(v) {
	case 1:
		return append(dst, "infinity"...), nil
	case -1:
		return append(dst, "-infinity"...), nil
	}
	t, err := b.Time(v)
	if err != nil {
		return nil, err
	}
	year, era := t.Year(), ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	dst = t.AppendFormat(fmt.Appendf(dst, "%04d", year), "-01-02")
	if b.To.Kind != Date {
		dst = t.AppendFormat(dst, " "+clockLayout)
	}
	return append(dst, era...), nil
}

// appendClock appends a time of day or a duration as hours:minutes:seconds.
func (b *Binding) appendClock(dst []byte, v connect.Value) ([]byte, error) {
	clock, err := b.clock(v)
	return append(dst, cutFraction(clock, b.To.Step)...), err
}

func (b *Binding) clock(v connect.Value) (string, error) {
	layout := clockLayout
	if b.To.Kind == ZonedTime && !b.from.time.WallClock {
		layout += "-07:00"
	}
	switch from := b.from; {
	case v.Type() == connect.String:
		return b.clockOfText(v.Text()), nil
	case b.To.Kind != Interval && (v.Type() == connect.Instant || from.kind == Timestamp):
		t, err := b.Time(v)
		return t.Format(layout), err
	case !v.Type().IsInteger() || from.kind != Any && from.kind != Time && from.kind != Interval:
		return "", b.mismatch(v)
	case from.kind == Any && b.To.Kind == Interval:
		return "", errors.New("an integer with no logical type is not an interval, since it has no unit")
	case from.kind == Any:
		return elapsed(v, time.Millisecond), nil
	case from.kind == Time && !from.time.WallClock && b.To.Kind != Interval && b.zone != time.UTC:
		t, _ := connect.Data{Schema: b.Schema, Value: v}.Time()
		return t.In(b.zone).Format(layout), nil
	case from.kind == Time && !from.time.WallClock && b.To.Kind == ZonedTime: // or it would be in the server's zone
		return elapsed(v, from.time.Unit) + "+00:00", nil
	}
	return elapsed(v, b.from.time.Unit), nil
}

// clockOfText moves a time with an offset to the zone of a column that has none.
func (b *Binding) clockOfText(text string) string {
	if b.To.Kind != Time {
		return text
	}
	for _, dated := range [...]string{"1970-01-01T" + strings.TrimSpace(text), strings.TrimSpace(text)} {
		if t, zoned, err := parseTime(dated); err == nil && zoned && !b.from.time.WallClock {
			return t.In(b.zone).Format(clockLayout)
		} else if err == nil {
			return t.Format(clockLayout)
		}
	}
	return strings.TrimSuffix(text, "Z") // such as 24:00:00, which the database may read
}

func elapsed(v connect.Value, unit time.Duration) string {
	ticks, perHour, sign, nanos := uint64(v.Int()), uint64(time.Hour/unit), "", int64(v.Nanos())
	if v.Int() < 0 {
		ticks, sign, nanos = -ticks, "-", 0
	}
	rest := time.Unix(0, int64(ticks%perHour)*int64(unit)+nanos).UTC()
	return fmt.Sprintf("%s%02d%s", sign, ticks/perHour, rest.Format(":04:05.999999999"))
}

var secondsFraction = regexp.MustCompile(`:\d\d\.(\d+)|\.(\d+)S$`)

// cutFraction drops the digits of a second that are finer than step. A database
// would round them, and might carry into the next second or year.
func cutFraction(text string, step time.Duration) string {
	if step == 0 || !strings.Contains(text, ".") {
		return text
	}
	at := secondsFraction.FindStringSubmatchIndex(text)
	if at == nil {
		return text
	}
	start, end := max(at[2], at[4]), max(at[3], at[5])
	kept := start
	for ; kept < end && step < time.Second; step *= 10 {
		kept++
	}
	if kept == start {
		kept-- // the point goes too
	}
	return text[:kept] + text[end:]
}

// StepOf returns the Step of a time that keeps so many digits of a second.
func StepOf(digits int) time.Duration { return time.Second / time.Duration(math.Pow10(digits)) }

// LoadZone returns the zone that Java means by a name such as Europe/Oslo,
// UTC+2 or -05:30.
func LoadZone(name string) (*time.Location, error) {
	switch strings.ToUpper(name) {
	case "UTC", "GMT", "UT", "Z", "":
		return time.UTC, nil
	}
	offset := regexp.MustCompile(`^(?i:UTC|GMT|UT)?([+-])(1[0-8]|0?\d)(?::?([0-5]\d))?$`)
	if parts := offset.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])
		minutes, _ := strconv.Atoi(parts[1] + "0" + parts[3])
		return time.FixedZone(name, hours*3600+minutes*60), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("%.80q is not a time zone: write a name such as Europe/Oslo, or an offset such as UTC+2", name)
	}
	return zone, nil
}
