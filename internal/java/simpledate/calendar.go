package simpledate

import "time"

// Days count from 1 January 1970, years are astronomical (0 is 1 BC), and a
// weekday is 0 for Sunday.
const (
	secondsPerDay = 24 * 60 * 60
	millisPerHour = 60 * 60 * 1000
	millisPerDay  = 24 * millisPerHour
)

func floorMod(a, b int64) int64 { return (a%b + b) % b }
func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

func weekday(day int64) int64 { return floorMod(day+4, 7) }

func dateOf(day int64) (year, month, dayOfMonth int64) {
	y, m, d := time.Unix(day*secondsPerDay, 0).UTC().Date()
	return int64(y), int64(m), int64(d)
}

// dayOf lets a month or day that is out of range roll over.
func dayOf(year, month, dayOfMonth int64) int64 {
	return time.Date(int(year), time.Month(month), 1, 0, 0, 0, 0, time.UTC).Unix()/secondsPerDay + dayOfMonth - 1
}

// weekOf goes by the week's Saturday, since week 1 is the one with 1 January.
func weekOf(day int64) (weekYear, week int64) {
	saturday := day + 6 - weekday(day)
	weekYear, _, _ = dateOf(saturday)
	return weekYear, (saturday-dayOf(weekYear, 1, 1))/7 + 1
}

// dayInWeek returns a weekday of the nth week, where the first week holds first.
func dayInWeek(first, n, dayOfWeek int64) int64 {
	return first - weekday(first) + 7*(n-1) + dayOfWeek
}

var (
	monthNames = [...]string{
		"January", "February", "March", "April", "May", "June",
		"July", "August", "September", "October", "November", "December",
	}
	dayNames     = [...]string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}
	eraNames     = [...]string{"BC", "AD"}
	halfDayNames = [...]string{"AM", "PM"}
)
