package simpledate

import "strconv"

// Append appends the time, given in milliseconds since the epoch.
func (f *Format) Append(dst []byte, unixMilli int64) []byte {
	m := moment{day: floorDiv(unixMilli, millisPerDay), millis: floorMod(unixMilli, millisPerDay)}
	m.year, m.month, m.dayOfMonth = dateOf(m.day)
	for _, t := range f.tokens {
		switch {
		case t.letter == 0:
			dst = append(dst, t.text...)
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

func (m *moment) number(letter byte) int64 {
	hour := m.millis / millisPerHour
	switch letter {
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
		return eraNames[min(max(m.year, 0), 1)]
	case 'a':
		return halfDayNames[m.millis/(12*millisPerHour)]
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
