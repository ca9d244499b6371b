package simpledate

import (
	"strconv"
	"time"
)

// Append appends the time.
func (f *Format) Append(dst []byte, at time.Time) []byte {
	m := momentOf(at.UnixMilli())
	for _, t := range f.tokens {
		switch {
		case t.letter == 0:
			dst = append(dst, t.text...)
		case t.isFraction:
			dst = appendFraction(dst, at.Nanosecond(), t.count)
		case !t.isNumeric():
			dst = append(dst, m.name(t)...)
		case (t.letter == 'y' || t.letter == 'Y') && t.count == 2:
			dst = appendPadded(dst, m.number(t.letter)%100, 2)
		default:
			dst = appendPadded(dst, m.number(t.letter), t.count)
		}
	}
	return dst
}

type moment struct {
	day, millis             int64 // since the epoch, and since midnight
	year, month, dayOfMonth int64
}

func momentOf(unixMilli int64) moment {
	m := moment{day: floorDiv(unixMilli, millisPerDay), millis: floorMod(unixMilli, millisPerDay)}
	m.year, m.month, m.dayOfMonth = dateOf(m.day)
	return m
}

func (m *moment) number(letter byte) int64 {
	hour := m.millis / millisPerHour
	switch letter {
	case 'G':
		return min(max(m.year, 0), 1)
	case 'a':
		return hour / 12
	case 'y':
		return max(m.year, 1-m.year)
	case 'Y':
		weekYear, _ := weekOf(m.day)
		return weekYear
	case 'M', 'L':
		return m.month
	case 'w':
		_, week := weekOf(m.day)
		return week
	case 'W':
		first := dayOf(m.year, m.month, 1)
		return (m.day-first+weekday(first))/7 + 1
	case 'D':
		return m.day - dayOf(m.year, 1, 1) + 1
	case 'd':
		return m.dayOfMonth
	case 'F':
		return (m.day-dayOf(m.year, m.month, 1))/7 + 1
	case 'u':
		return (weekday(m.day)+6)%7 + 1
	case 'H':
		return hour
	case 'k':
		return (hour+23)%24 + 1
	case 'K':
		return hour % 12
	case 'h':
		return (hour+11)%12 + 1
	case 'm':
		return m.millis / 60_000 % 60
	case 's':
		return m.millis / 1000 % 60
	default:
		return m.millis % 1000
	}
}

func (m *moment) name(t token) string {
	var long string
	switch t.letter {
	case 'G':
		return eraNames[m.number('G')]
	case 'a':
		return halfDayNames[m.number('a')]
	case 'Z':
		return "+0000"
	case 'X':
		return "Z"
	case 'z':
		if t.count < 4 {
			return "UTC"
		}
		return utcName
	case 'E':
		long = dayNames[weekday(m.day)]
	default:
		long = monthNames[m.month-1]
	}
	if t.count < 4 {
		return long[:3]
	}
	return long
}

func appendFraction(dst []byte, nanos, digits int) []byte {
	for range digits {
		dst, nanos = append(dst, byte('0'+nanos/1e8)), nanos%1e8*10
	}
	return dst
}

func appendPadded(dst []byte, n int64, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	for rest := n / 10; width > 1; width, rest = width-1, rest/10 {
		if rest == 0 {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, n, 10)
}
