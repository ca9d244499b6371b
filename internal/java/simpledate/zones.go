package simpledate

import (
	"sync"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zone database
)

const utcName = "Coordinated Universal Time"

// zone is a time zone's names. CST is American, as in Java. IST is left out,
// since Java's is Israel's and most people's is India's.
type zone struct {
	id                 string
	standard, daylight [2]string // short and long
}

var zones = [...]zone{
	{"UTC", [2]string{"UTC", utcName}, [2]string{}},
	{"UTC", [2]string{"", "Greenwich Mean Time"}, [2]string{}},
	{"Europe/London", [2]string{}, [2]string{"BST", "British Summer Time"}},
	{"America/New_York", [2]string{"EST", "Eastern Standard Time"}, [2]string{"EDT", "Eastern Daylight Time"}},
	{"America/Chicago", [2]string{"CST", "Central Standard Time"}, [2]string{"CDT", "Central Daylight Time"}},
	{"America/Denver", [2]string{"MST", "Mountain Standard Time"}, [2]string{"MDT", "Mountain Daylight Time"}},
	{"America/Los_Angeles", [2]string{"PST", "Pacific Standard Time"}, [2]string{"PDT", "Pacific Daylight Time"}},
	{"America/Anchorage", [2]string{"AKST", "Alaska Standard Time"}, [2]string{"AKDT", "Alaska Daylight Time"}},
	{"America/Halifax", [2]string{"AST", "Atlantic Standard Time"}, [2]string{"ADT", "Atlantic Daylight Time"}},
	{"America/St_Johns", [2]string{"NST", "Newfoundland Standard Time"}, [2]string{"NDT", "Newfoundland Daylight Time"}},
	{"Pacific/Honolulu", [2]string{"HST", "Hawaii-Aleutian Standard Time"}, [2]string{}},
	{"America/Sao_Paulo", [2]string{"BRT", "Brasilia Standard Time"}, [2]string{"BRST", "Brasilia Summer Time"}},
	{"America/Argentina/Buenos_Aires", [2]string{"ART", "Argentina Standard Time"}, [2]string{}},
	{"America/Santiago", [2]string{"CLT", "Chile Standard Time"}, [2]string{"CLST", "Chile Summer Time"}},
	{"America/Bogota", [2]string{"COT", "Colombia Standard Time"}, [2]string{}},
	{"Europe/Lisbon", [2]string{"WET", "Western European Standard Time"}, [2]string{"WEST", "Western European Summer Time"}},
	{"Europe/Paris", [2]string{"CET", "Central European Standard Time"}, [2]string{"CEST", "Central European Summer Time"}},
	{"Europe/Paris", [2]string{"MET", "Middle Europe Time"}, [2]string{"MEST", "Middle Europe Summer Time"}},
	{"Europe/Bucharest", [2]string{"EET", "Eastern European Standard Time"}, [2]string{"EEST", "Eastern European Summer Time"}},
	{"Europe/Moscow", [2]string{"MSK", "Moscow Standard Time"}, [2]string{"MSD", "Moscow Summer Time"}},
	{"Europe/Istanbul", [2]string{"TRT", "Turkey Time"}, [2]string{}},
	{"Africa/Lagos", [2]string{"WAT", "West Africa Standard Time"}, [2]string{}},
	{"Africa/Maputo", [2]string{"CAT", "Central Africa Time"}, [2]string{}},
	{"Africa/Nairobi", [2]string{"EAT", "East Africa Time"}, [2]string{}},
	{"Africa/Johannesburg", [2]string{"SAST", "South Africa Standard Time"}, [2]string{}},
	{"Asia/Jerusalem", [2]string{"", "Israel Standard Time"}, [2]string{"IDT", "Israel Daylight Time"}},
	{"Asia/Dubai", [2]string{"GST", "Gulf Standard Time"}, [2]string{}},
	{"Asia/Karachi", [2]string{"PKT", "Pakistan Standard Time"}, [2]string{}},
	{"Asia/Kolkata", [2]string{"", "India Standard Time"}, [2]string{}},
	{"Asia/Bangkok", [2]string{"ICT", "Indochina Time"}, [2]string{}},
	{"Asia/Jakarta", [2]string{"WIB", "Western Indonesia Time"}, [2]string{}},
	{"Asia/Singapore", [2]string{"SGT", "Singapore Standard Time"}, [2]string{}},
	{"Asia/Kuching", [2]string{"MYT", "Malaysia Time"}, [2]string{}},
	{"Asia/Hong_Kong", [2]string{"HKT", "Hong Kong Standard Time"}, [2]string{}},
	{"Asia/Shanghai", [2]string{"", "China Standard Time"}, [2]string{}},
	{"Asia/Seoul", [2]string{"KST", "Korean Standard Time"}, [2]string{}},
	{"Asia/Tokyo", [2]string{"JST", "Japan Standard Time"}, [2]string{}},
	{"Australia/Perth", [2]string{"AWST", "Australian Western Standard Time"}, [2]string{}},
	{"Australia/Darwin", [2]string{"ACST", "Australian Central Standard Time"}, [2]string{"ACDT", "Australian Central Daylight Time"}},
	{"Australia/Sydney", [2]string{"AEST", "Australian Eastern Standard Time"}, [2]string{"AEDT", "Australian Eastern Daylight Time"}},
	{"Pacific/Auckland", [2]string{"NZST", "New Zealand Standard Time"}, [2]string{"NZDT", "New Zealand Daylight Time"}},
}

// locations holds the *time.Location of each *zone that was used.
var locations sync.Map

// standardOffset returns the zone's offset around that time, without daylight saving.
func (z *zone) standardOffset(unixMilli int64) (int64, error) {
	location, ok := locations.Load(z)
	if !ok {
		loaded, err := time.LoadLocation(z.id)
		if err != nil {
			return 0, err
		}
		location, _ = locations.LoadOrStore(z, loaded)
	}
	t := time.UnixMilli(unixMilli).In(location.(*time.Location))
	_, seconds := t.Zone()
	if t.IsDST() {
		seconds -= 60 * 60
	}
	return int64(seconds) * 1000, nil
}

// zone reads +hhmm, GMT, GMT+h:mm or a name.
func (p *parser) zone() bool {
	if p.skipAnyCase("GMT") {
		if p.atSign() {
			return p.offset(gmtStyle)
		}
		return p.setOffset(0)
	}
	if p.atSign() {
		return p.offset(2)
	}
	for _, length := range [...]int{1, 0} { // "Western..." starts with WEST
		for i := range zones {
			z := &zones[i]
			if p.skipAnyCase(z.standard[length]) {
				p.fields.offset, p.fields.zone = 0, z
				return true
			}
			if p.skipAnyCase(z.daylight[length]) {
				p.fields.offset, p.fields.zone = millisPerHour, z
				return true
			}
		}
	}
	return false
}

func (p *parser) atSign() bool {
	return p.pos < len(p.text) && (p.text[p.pos] == '+' || p.text[p.pos] == '-')
}

const gmtStyle = 0

// offset reads +hh, +hhmm or +hh:mm for a style of 1, 2 or 3 (the number of Xs),
// and +h:mm or +hh:mm for gmtStyle.
func (p *parser) offset(style int) bool {
	sign := int64(1)
	if p.skip("-") {
		sign = -1
	} else if !p.skip("+") {
		return false
	}
	hours, digits := p.upToTwoDigits()
	if hours > 23 || digits == 0 || (digits == 1 && style != gmtStyle) {
		return false
	}
	var minutes int64
	if style == 1 && (p.skip(":") || p.atDigit()) { // Java would leave the minutes of +05:30 unread
		style = 2
	}
	if style != 1 {
		if style != 2 && !p.skip(":") {
			return false
		}
		if minutes, digits = p.upToTwoDigits(); minutes > 59 || digits < 2 {
			return false
		}
	}
	return p.setOffset(sign * (hours*60 + minutes) * 60_000)
}

func (p *parser) upToTwoDigits() (n int64, digits int) {
	for ; digits < 2; digits++ {
		digit, ok := p.digit()
		if !ok {
			break
		}
		n = n*10 + digit
	}
	return n, digits
}

func (p *parser) setOffset(millis int64) bool {
	p.fields.offset, p.fields.zone = millis, nil
	return true
}
