package simpledate

import (
	"errors"
	"fmt"
	"math"
	"time"
)

type field int

const (
	era field = iota
	year
	month
	dayOfMonth
	dayOfYear
	dayOfWeek
	weekOfYear
	weekOfMonth
	weekdayInMonth
	halfDay
	hourOfHalfDay
	hourOfDay
	minute
	second
	milli
	fieldCount
)

// fields is what a text said. Those read last pick the time, by the rules of
// java.util.Calendar, and the others must agree with it.
type fields struct {
	value      [fieldCount]int64
	order      [fieldCount]int // 0 if it was not read
	read       int
	isWeekYear bool
	nanos      int64 // of a fraction of a second

	offset int64 // from UTC, in milliseconds
	zone   *zone // adds its standard offset at the time
}

func (f *fields) set(which field, value int64) {
	f.read++
	f.value[which], f.order[which] = value, f.read
}

func (f *fields) or(which field, unset int64) int64 {
	if f.order[which] == 0 {
		return unset
	}
	return f.value[which]
}

var fieldOfLetter = [128]field{
	'y': year, 'Y': year, 'M': month, 'L': month, 'd': dayOfMonth, 'D': dayOfYear, 'u': dayOfWeek,
	'w': weekOfYear, 'W': weekOfMonth, 'F': weekdayInMonth,
	'h': hourOfHalfDay, 'K': hourOfHalfDay, 'H': hourOfDay, 'k': hourOfDay, 'm': minute, 's': second, 'S': milli,
}

func (f *fields) setNumber(letter byte, n int64) {
	switch {
	case letter == 'y' || letter == 'Y':
		f.isWeekYear = letter == 'Y'
	case letter == 'u' && n == 7:
		n = 0
	case letter == 'h' && n == 12, letter == 'k' && n == 24:
		n = 0
	}
	f.set(fieldOfLetter[letter], n)
}

// both returns when the later of two fields was read, or 0 if either was not.
func (f *fields) both(a, b field) int {
	if f.order[a] == 0 || f.order[b] == 0 {
		return 0
	}
	return max(f.order[a], f.order[b])
}

func (f *fields) resolve() (time.Time, error) {
	millis := ((f.hour()*60+f.value[minute])*60+f.value[second])*1000 + f.value[milli]
	day := f.day()
	if last := day + floorDiv(millis, millisPerDay); max(last, -last) >= math.MaxInt64/millisPerDay-2 {
		return time.Time{}, errors.New("the time is too far from 1970")
	}
	said := *f
	if f.value[hourOfDay] == 24 && millis == millisPerDay && f.nanos == 0 { // ISO 8601's end of a day
		said.value[hourOfDay] = 0
	}
	if err := said.check(momentOf(day*millisPerDay + floorMod(millis, millisPerDay))); err != nil {
		return time.Time{}, err
	}
	millis += day*millisPerDay - f.offset
	if f.zone != nil {
		standard, err := f.zone.standardOffset(millis)
		if err != nil {
			return time.Time{}, err
		}
		millis -= standard
	}
	return time.UnixMilli(millis).Add(time.Duration(f.nanos)).UTC(), nil
}

var fieldInfo = [fieldCount]struct {
	letter byte
	name   string
}{
	era: {'G', "era"}, year: {'y', "year"}, month: {'M', "month"}, dayOfMonth: {'d', "day"}, dayOfYear: {'D', "day"},
	dayOfWeek: {'u', "weekday"}, weekOfYear: {'w', "week"}, weekOfMonth: {'W', "week"}, weekdayInMonth: {'F', "week"},
	halfDay: {'a', "AM or PM"}, hourOfHalfDay: {'K', "hour"}, hourOfDay: {'H', "hour"},
	minute: {'m', "minute"}, second: {'s', "second"}, milli: {'S', "millisecond"},
}

// check returns an error unless m has every field that was read. The smallest
// comes first, since one that rolls over spoils those above it.
func (f *fields) check(m moment) error {
	for which := milli; which >= era; which-- {
		if f.order[which] == 0 {
			continue
		}
		got := m.number(fieldInfo[which].letter)
		switch {
		case which == dayOfWeek:
			got %= 7
		case which == year && f.isWeekYear:
			got = m.number('Y')
		}
		if got != f.value[which] {
			return fmt.Errorf("there is no such time: its %s is out of range, or at odds with the rest", fieldInfo[which].name)
		}
	}
	return nil
}

func (f *fields) hour() int64 {
	if f.order[hourOfDay] > f.both(hourOfHalfDay, halfDay) {
		return f.value[hourOfDay]
	}
	return f.value[hourOfHalfDay] + 12*f.value[halfDay]
}

func (f *fields) day() int64 {
	y := f.or(year, 1970)
	if f.or(era, 1) == 0 {
		y = 1 - y
	}
	if f.isWeekYear {
		return dayInWeek(dayOf(y, 1, 1), f.or(weekOfYear, 1), f.value[dayOfWeek])
	}

	m, wanted := f.or(month, 1), f.value[dayOfWeek]
	switch f.decidingField() {
	case dayOfYear:
		return dayOf(y, 1, f.value[dayOfYear])
	case weekOfYear:
		return dayInWeek(dayOf(y, 1, 1), f.value[weekOfYear], wanted)
	case weekOfMonth:
		return dayInWeek(dayOf(y, m, 1), f.value[weekOfMonth], wanted)
	case weekdayInMonth:
		n := f.or(weekdayInMonth, 1)
		from := dayOf(y, m, 1) + 7*(n-1)
		if n < 0 {
			from = dayOf(y, m+1, 1) + 7*n
		}
		return from + floorMod(wanted-weekday(from), 7)
	default:
		return dayOf(y, m, f.or(dayOfMonth, 1))
	}
}

// decidingField returns the field that picks the day: the one whose group was
// completed last, or failing that the last that was read.
func (f *fields) decidingField() field {
	weekly := weekOfMonth
	for _, other := range [...]field{weekdayInMonth, weekOfYear} {
		if f.order[other] > f.order[weekly] {
			weekly = other
		}
	}
	complete := f.both(weekly, dayOfWeek)
	switch latest := max(f.order[dayOfMonth], f.order[dayOfYear], complete); {
	case latest == 0 && f.order[weekly] > 0:
		return weekly
	case latest == 0 && f.order[dayOfWeek] > 0:
		return weekdayInMonth
	case latest == f.order[dayOfMonth]:
		return dayOfMonth
	case latest == f.order[dayOfYear]:
		return dayOfYear
	default:
		return weekly
	}
}
