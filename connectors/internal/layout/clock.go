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

// FieldClock reads a field of the value: a Timestamp or Date, a number of
// milliseconds, or ISO 8601 text, which is in zone if it has no offset.
func FieldClock(name string, zone *time.Location) Clock {
	return func(r *connect.Record, _ int64) (int64, error) {
		field, ok := lookup(r.Value, name)
		switch v := field.Value; {
		case !ok:
			return 0, fmt.Errorf("the value has no field %q to take its time from", name)
		case v.Type() == connect.Int32 && field.Schema != nil && field.Schema.Name == connect.DateName:
			return checkTime(v.Int() * 86_400_000)
		case v.Type().IsInteger() || v.Type() == connect.Instant:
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

// The years 1 to 294,247. They keep arithmetic on times from overflowing, and
// still let through microseconds that were mistaken for milliseconds.
const (
	earliest = -62_135_596_800_000
	latest   = 1<<63/1000 - 1
)

func checkTime(millis int64) (int64, error) {
	if millis < earliest || millis > latest {
		return 0, fmt.Errorf("the time %d is out of range for milliseconds since 1970", millis)
	}
	return millis, nil
}

func parseISO(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range [...]string{
		time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
		"2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly,
	} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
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
