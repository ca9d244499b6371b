package cell

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there are no zone files

	"github.com/sinkworker/sinkworker/connect"
)

// Debezium's stand-ins for PostgreSQL's infinite timestamps.
const (
	positiveInfinity = 9223372036825200000
	negativeInfinity = -9223372036832400000
)

const secondsPerDay = 24 * 60 * 60

var (
	errYear     = errors.New("the time is outside the years 1 to 9999")
	errUnparsed = errors.New("the string is not an ISO 8601 date or time")
)

// Infinity returns 1 or -1 if v stands for an infinite timestamp, and else 0.
func (b *Binding) Infinity(v connect.Value) int {
	switch {
	case b.from.kind == Timestamp && v.Int() == positiveInfinity:
		return 1
	case b.from.kind == Timestamp && v.Int() == negativeInfinity:
		return -1
	}
	return 0
}

// Time converts v for a Date, Timestamp or Instant column. The result is in
// UTC for an Instant; for the others, only its wall clock counts. An integer
// with no logical type counts days for a Date and milliseconds for the rest.
func (b *Binding) Time(v connect.Value) (t time.Time, err error) {
	from := b.from
	if from.kind == Any {
		from = meaning{Timestamp, millisecond, true}
		if b.To.Kind == Date && v.Type() != connect.Instant {
			from = meaning{kind: Date}
		}
	}
	const farthest = 1 << 40 // seconds; it keeps the arithmetic from overflowing
	switch n := v.Int(); {
	case v.Type() == connect.String:
		if t, from.inUTC, err = parseTime(strings.TrimSpace(v.Text())); err != nil {
			return t, err
		}
		from.inUTC = from.inUTC && (b.from.kind == Any || b.from.kind == Instant || b.from.inUTC)
	case !v.Type().IsInteger() && v.Type() != connect.Instant:
		return t, b.mismatch(v)
	case from.kind == Date:
		t = time.Unix(max(-farthest, min(farthest, n))*secondsPerDay, 0).UTC()
	case from.kind == Timestamp:
		perSecond := int64(time.Second) / from.tick
		t = time.Unix(max(-farthest, min(farthest, n/perSecond)), n%perSecond*from.tick).UTC()
	default:
		return t, b.mismatch(v)
	}

	switch {
	case b.To.Kind != Instant && from.inUTC:
		t = t.In(b.zone)
	case b.To.Kind == Instant && !from.inUTC && b.zone != time.UTC:
		t = time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), b.zone).UTC()
	}
	if year := t.Year(); year < 1 || year > 9999 {
		return t, errYear
	}
	return t, nil
}

// parseTime reads ISO 8601, and reports whether it named a zone.
func parseTime(s string) (t time.Time, zoned bool, err error) {
	if len(s) > len(time.DateOnly) && s[len(time.DateOnly)] == ' ' {
		s = strings.Replace(s, " ", "T", 1)
	}
	for _, layout := range [...]string{
		time.RFC3339, "2006-01-02T15:04:05", time.DateOnly, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
		"2006-01-02T15:04Z07:00", "2006-01-02T15:04", "2006-01-02Z",
	} {
		if t, err = time.Parse(layout, s); err == nil {
			return t.UTC(), strings.Contains(layout, "Z07"), nil
		}
	}
	return t, false, errUnparsed
}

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
	dst = t.AppendFormat(dst, time.DateOnly)
	if b.To.Kind == Date {
		return dst, nil
	}
	return t.AppendFormat(append(dst, ' '), "15:04:05.999999999"), nil
}

// appendClock appends a time of day or a duration as hours:minutes:seconds.
func (b *Binding) appendClock(dst []byte, v connect.Value) ([]byte, error) {
	from := b.from
	switch {
	case v.Type() == connect.String && b.To.Kind == Time:
		return append(dst, strings.TrimSuffix(v.Text(), "Z")...), nil
	case v.Type() == connect.String:
		return append(dst, v.Text()...), nil
	case v.Type() == connect.Instant || from.kind == Timestamp:
		t, err := b.Time(v)
		return t.AppendFormat(dst, "15:04:05.999999999"), err
	case !v.Type().IsInteger() || from.kind == Date:
		return nil, b.mismatch(v)
	case from.kind == Any && b.To.Kind == Interval:
		return nil, errors.New("an integer with no logical type is not an interval, since it has no unit")
	case from.kind == Any:
		from.tick = millisecond
	case from.inUTC && b.To.Kind == Time && b.zone != time.UTC:
		return time.UnixMilli(v.Int()).In(b.zone).AppendFormat(dst, "15:04:05.999"), nil
	}
	ticks, perSecond := uint64(v.Int()), uint64(int64(time.Second)/from.tick)
	if v.Int() < 0 {
		dst, ticks = append(dst, '-'), -ticks
	}
	hours := ticks / perSecond / 3600
	if hours < 10 {
		dst = append(dst, '0')
	}
	rest := time.Unix(0, int64(ticks%(3600*perSecond))*from.tick).UTC()
	return rest.AppendFormat(strconv.AppendUint(dst, hours, 10), ":04:05.999999999"), nil
}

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
