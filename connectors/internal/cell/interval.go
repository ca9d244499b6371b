package cell

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// The long units of an interval. A month is what Debezium counts for one.
const (
	Day   = 24 * time.Hour
	Month = Day * 487 / 16
	Year  = 12 * Month
)

var (
	intervalPart  = regexp.MustCompile(`(\d+):(\d+)(?::([\d.]+))?|([\d.]+) *(mo|mil?|[a-z]?)`)
	intervalUnits = map[string]time.Duration{
		"y": Year, "mo": Month, "w": 7 * Day, "d": Day, "h": time.Hour, "mi": time.Minute, "m": time.Minute, "s": time.Second, "mil": time.Millisecond,
	}
)

// nearestInterval is for a column with a Least unit. PostgreSQL keeps months, days
// and hours apart, so that 48 hours are nothing in a column of days.
func (b *Binding) nearestInterval(v connect.Value) (connect.Value, Loss) {
	least := b.To.Least
	if unit := b.from.time.Unit; v.Type().IsInteger() && unit > 0 && unit <= least {
		perLeast, loss := int64(least/unit), NoLoss
		if v.Int()%perLeast != 0 {
			loss = lostDigits
		}
		name := map[time.Duration]string{Year: "years", Month: "months", Day: "days", time.Hour: "hours", time.Minute: "minutes"}[least]
		return connect.StringValue(fmt.Sprint(v.Int()/perLeast, " ", name)), loss
	}
	text := strings.ToLower(v.Text())
	if date, clock, _ := strings.Cut(text, "t"); strings.HasPrefix(text, "p") { // in ISO 8601, M has two meanings
		text = strings.ReplaceAll(date, "m", "mo") + " " + clock
	}
	isLost := func(number string, unit time.Duration) bool {
		n, _ := strconv.ParseFloat(number, 64)
		if unit >= Month && least < Month {
			unit = 30 * Day // as PostgreSQL splits a fraction of one
		}
		isApart := unit < Day && least >= Day || unit < Month && least >= Month
		return n != 0 && unit != 0 && (isApart || math.Mod(n*unit.Seconds(), least.Seconds()) != 0)
	}
	for _, part := range intervalPart.FindAllStringSubmatch(text, -1) {
		if isLost(part[1], time.Hour) || isLost(part[2], time.Minute) || isLost(part[3], time.Second) || isLost(part[4], intervalUnits[part[5]]) {
			return v, lostDigits
		}
	}
	return v, NoLoss
}
