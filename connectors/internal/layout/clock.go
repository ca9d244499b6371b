package layout

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the binary must run where there is no zone database

	"github.com/sinkworker/sinkworker/connect"
)

// Clock returns a record's time, given the present one. Both are milliseconds
// since the epoch. An error is the record's.
type Clock func(r *connect.Record, now int64) (int64, error)

// WallClock is the time at which a record is written.
func WallClock(_ *connect.Record, now int64) (int64, error) { return now, nil }

// RecordClock is a record's Kafka timestamp.
func RecordClock(r *connect.Record, _ int64) (int64, error) {
	if r.Timestamp == connect.NoTimestamp {
		return 0, errors.New("the record has no timestamp")
	}
	return checkTime(r.Timestamp)
}

// FieldClock reads a field of the value: a date or timestamp in its schema's unit,
// a plain number of milliseconds, or ISO 8601 text. A date, and text with no offset,
// is in zone.
func FieldClock(name string, zone *time.Location, orDefault bool) Clock {
	return func(r *connect.Record, _ int64) (int64, error) {
		field, ok := lookup(r.Value, name, orDefault)
		kind := field.Schema.Temporal().Kind
		at, isTime := field.Time()
		switch v := field.Value; {
		case !ok:
			return 0, noField(r.Value, name, "to take its time from")
		case kind == connect.TimeOfDay || kind == connect.Duration:
			return 0, fmt.Errorf("the field %q is a %s, which has no date", name, field.Schema.Name)
		case isTime && kind == connect.Date:
			return checkTime(startOfDay(at, zone).UnixMilli())
		case isTime:
			return checkTime(at.UnixMilli())
		case v.Type().IsInteger():
			return checkTime(v.Int())
		case v.Type().IsFloat() && v.Float() >= earliest && v.Float() <= latest:
			return int64(v.Float()), nil
		case v.Type() == connect.String:
			if t, ok := parseISO(v.Text(), zone); ok {
				return t.UnixMilli(), nil
			}
			return 0, fmt.Errorf("the field %q holds text that is not an ISO 8601 time", name)
		default:
			return 0, fmt.Errorf("the field %q holds a %s that is not a time", name, v.Type())
		}
	}
}

// The years 1 to 9999. A later time is microseconds or nanoseconds in truth.
const (
	earliest = -62_135_596_800_000
	latest   = 253_402_300_799_999
)

func checkTime(millis int64) (int64, error) {
	if millis < earliest || millis > latest {
		return 0, fmt.Errorf("the time %s is not in the years 1 to 9999 as milliseconds since 1970: "+
			"if a field has another unit, convert it with TimestampConverter and unix.precision", connect.Quote("%d", millis))
	}
	return millis, nil
}

// startOfDay returns the first moment in zone of a date that is given in UTC.
func startOfDay(date time.Time, zone *time.Location) time.Time {
	start := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	if start.Day() != date.Day() { // the clocks skipped midnight
		return start.Add(time.Hour)
	}
	return start
}

func parseISO(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range [...]string{
		time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
		"2006-01-02T15:04Z07:00", "2006-01-02T15:04",
	} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, true
		}
	}
	date, err := time.Parse(time.DateOnly, strings.TrimSuffix(text, "Z")) // Debezium's IsoDate has one
	return startOfDay(date, zone), err == nil
}

// Zone returns the time zone of a name such as Europe/Berlin, or of an offset
// such as +02:00 or UTC-5.
func Zone(name string) (*time.Location, error) {
	if name == "Z" || strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	offset := regexp.MustCompile(`^(?:UTC|GMT|UT)?([+-])(1[0-8]|0?\d)(?::?([0-5]\d))?$`).FindStringSubmatch(name)
	if offset != nil {
		hours, _ := strconv.Atoi(offset[2])   // digits
		minutes, _ := strconv.Atoi(offset[3]) // digits, or none for 0
		seconds := hours*3600 + minutes*60
		if offset[1] == "-" {
			seconds = -seconds
		}
		return time.FixedZone(fmt.Sprintf("%s%02d:%02d", offset[1], hours, minutes), seconds), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("%.80q is not a time zone: write a name such as UTC or Europe/Berlin, or an offset such as +02:00", name)
	}
	return zone, nil
}
