package cell

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
)

// Loss is how a column would change a value.
type Loss string

// The losses. Each follows the value in a sentence.
const (
	NoLoss       Loss = ""
	lostDigits   Loss = "would be rounded"
	lostSpelling Loss = "is a string that would read differently as a number"
	lostText     Loss = "is too long for the column"
	lostMember   Loss = "is none of the column's members, and would be read as the number of one"
	lostClock    Loss = "would lose its time of day"
	lostDate     Loss = "would lose its date"
	lostZone     Loss = "would lose its time zone, as it is not in ISO 8601"
)

// Describe returns a sentence about the value that suffers the loss.
func (b *Binding) Describe(v connect.Value, loss Loss) string {
	own := b.Own(v)
	text, _ := own.AppendText(nil, v) // without it, the sentence still names the cause
	return fmt.Sprintf("the value %s %s", connect.Quote("%.80s", text), loss)
}

// MayLose reports whether [Binding.Nearest] has anything to do for some value
// of the schema. Where it has not, a record costs nothing.
func (b *Binding) MayLose() bool {
	switch to, own := b.To, b.own; {
	case to.Guesses, to.Least > 0, to.Kind == Other && to.InBytes:
		return true
	case own.Kind == Float && own.Size == 64 && (to.Kind == Float || to.Doubles):
		return true // JSON Schema's "number" may have more digits than its double
	case to.Doubles:
		return own.Kind != Int && own.Kind != Float && own.Kind != Bool
	case to.Kind == Int, to.Kind == Float, to.Kind == Date:
		return own.Kind != to.Kind
	case to.Kind == Decimal && (own.Kind == Decimal || own.Kind == Int):
		return to.Size > 0 && to.Scale < own.Scale
	case to.Kind == Text:
		return to.Size > 0
	case to.Kind == Timestamp:
		return own.Kind == Any || own.Kind == Text
	case to.Kind == Time, to.Kind == ZonedTime:
		return own.Kind != Time && own.Kind != ZonedTime
	case to.Kind == Array:
		return b.item.MayLose()
	}
	return b.To.Kind == Decimal || b.To.Members != ""
}

// Nearest returns the value to write in v's place, and what is lost by that. A
// value that the column can't take at all is left for its conversion to refuse.
func (b *Binding) Nearest(v connect.Value) (connect.Value, Loss) {
	if loss := b.lossByGuess(v); loss != NoLoss {
		return v, loss
	}
	switch b.To.Kind {
	case Int, Float, Decimal, Any:
		return b.nearestNumber(v)
	case Text:
		return b.nearestText(v)
	case Date, Timestamp, Time, ZonedTime:
		return v, b.lossOfTime(v)
	case JSON:
		return v, b.lossInJSON(v)
	case Array:
		return b.nearestArray(v)
	case Interval:
		if b.To.Least > 0 {
			return b.nearestInterval(v)
		}
	case Other:
		if b.To.InBytes {
			return b.nearestText(v)
		}
		if b.To.Members != "" && v.Type() == connect.String && isNumber(v.Text()) && !strings.Contains(b.To.Members, "'"+v.Text()+"'") {
			return v, lostMember
		}
	}
	return v, NoLoss
}

// lossByGuess judges text that the column would take for a number. To JSON, 1.10 is 1.1.
func (b *Binding) lossByGuess(v connect.Value) Loss {
	if !b.To.Guesses || v.Type().IsNested() && b.from.kind != Decimal {
		return NoLoss
	}
	text, err := b.AppendText(nil, v)
	number := bytes.TrimSpace(text)
	if err != nil || !isFinite(number) || !isNumber(string(number)) {
		return NoLoss
	}
	if trimmed, _ := trimFraction(text); b.To.Kind != JSON && v.Type() == connect.String && (!plainNumber.Match(text) || len(trimmed) < len(text)) {
		return lostSpelling
	}
	if number, err = withoutExponent(number); err != nil || !integerOrDoubleHolds(number) {
		return lostDigits
	}
	return NoLoss
}

// plainNumber is a string that a number column gives back, but for last zeros.
var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

func (b *Binding) nearestNumber(v connect.Value) (connect.Value, Loss) {
	to, t := b.To, v.Type()
	isFloat := t.IsFloat() && !v.IsRounded()
	if isFloat && to.Kind == Float && to.Size == 32 && v.Float() != 0 && float32(v.Float()) == 0 {
		return v, lostDigits
	}
	if to.Kind == Int && t.IsInteger() || isFloat && (to.Kind == Float || to.Doubles) || to.Kind == Any && !to.Doubles {
		return v, NoLoss
	}
	var scratch [64]byte
	number, err := b.appendNumber(scratch[:0], v)
	if err != nil || !isFinite(number) {
		return v, NoLoss
	}
	loss := NoLoss
	if t == connect.String && (!plainNumber.MatchString(v.Text()) || v.Text() == "-0") {
		loss = lostSpelling
	}
	if to.Kind == Decimal && to.Size == 0 && !to.Doubles {
		return v, loss
	}
	switch number, err = withoutExponent(number); {
	case err != nil, to.Kind == Float && !floatHolds(number, to.Size), to.Doubles && !integerOrDoubleHolds(number):
		return v, lostDigits
	case to.Kind == Int, to.Kind == Decimal && to.Size > 0:
		if scaleHolds(number, to.Scale) {
			return v, loss
		}
		if !isNoise(v, to) {
			loss = lostDigits
		}
		return connect.StringValue(round(number, to.Scale)), loss
	}
	return v, loss
}

func isFinite(number []byte) bool { return len(bytes.Trim(number, "+-.0123456789eE")) == 0 }

// trimFraction drops the last zeros of a number's fraction.
func trimFraction(number []byte) (trimmed []byte, scale int) {
	point := bytes.IndexByte(number, '.')
	if point < 0 {
		return number, 0
	}
	number = bytes.TrimRight(number, "0")
	return bytes.TrimSuffix(number, []byte(".")), len(number) - point - 1
}

// scaleHolds reports whether a number has only zeros beyond the scale, which may be negative.
func scaleHolds(number []byte, scale int) bool {
	number, has := trimFraction(number)
	if significant := bytes.TrimRight(number, "0"); has == 0 {
		return len(significant) == 0 || len(significant)-len(number) <= scale
	}
	return has <= scale
}

// floatHolds reports whether the nearest float prints as the number.
func floatHolds(number []byte, bits int) bool {
	number, scale := trimFraction(bytes.TrimPrefix(number, []byte("+")))
	f, err := strconv.ParseFloat(string(number), bits)
	if err != nil {
		return false
	}
	var scratch [64]byte
	return bytes.Equal(strconv.AppendFloat(scratch[:0], f, 'f', -1, bits), number) ||
		bytes.Equal(strconv.AppendFloat(scratch[:0], f, 'f', scale, bits), number)
}

func integerOrDoubleHolds(number []byte) bool {
	_, err := strconv.ParseInt(string(number), 10, 64)
	return err == nil || floatHolds(number, 64)
}

// isNoise reports whether v is a double whose 15 sure digits fit the scale, as
// 0.1 + 0.2 fits a scale of 1. Debezium also sends a Single's value as a double.
func isNoise(v connect.Value, to Type) bool {
	if v.Type() != connect.Float64 || v.IsRounded() {
		return false
	}
	digits, bits := 14, 64
	if to.Single {
		digits, bits = -1, 32
	}
	sure, err := withoutExponent(strconv.AppendFloat(nil, v.Float(), 'e', digits, bits))
	return err == nil && scaleHolds(sure, to.Scale)
}

// round rounds a half away from zero, as the databases do.
func round(number []byte, scale int) string {
	exact, _ := new(big.Rat).SetString(string(number) + "e" + strconv.Itoa(min(scale, 0)))
	if exact == nil {
		return string(number) // it has over a million digits, which no column takes
	}
	return exact.FloatString(max(scale, 0)) + strings.Repeat("0", max(-scale, 0))
}

func (b *Binding) nearestText(v connect.Value) (connect.Value, Loss) {
	text := v.Text()
	if v.Type() != connect.String {
		own, err := b.appendOwnText(nil, v)
		if err != nil {
			return v, NoLoss
		}
		text = string(own)
	}
	if b.To.Size == 0 || len(text) <= b.To.Size {
		return v, NoLoss
	}
	characters := 0
	for end, c := range text {
		if characters++; characters > b.To.Size || b.To.InBytes && end+utf8.RuneLen(c) > b.To.Size {
			return connect.StringValue(text[:end]), lostText
		}
	}
	return v, NoLoss
}

// These find the parts of a time that only the database can read whole.
var (
	someClock = regexp.MustCompile(`\d:\d`)
	someDate  = regexp.MustCompile(`\d[-/]\w+[-/]\d`)
	someZone  = regexp.MustCompile(`(?i):\d\d(\.\d+)? ?([ap]m ?|\d{4} )?([+-]\d|z\b|[a-z]{3})`)
	finalUTC  = regexp.MustCompile(`(?i)(gmt|utc|z|[+-]00(:?00)?)$`)
)

// namesOtherZone reports whether the database would drop a zone that is not the column's.
func (b *Binding) namesOtherZone(text string) bool {
	if b.zone == time.UTC {
		text = finalUTC.ReplaceAllString(text, "")
	}
	return someZone.MatchString(text)
}

func (b *Binding) lossOfTime(v connect.Value) Loss {
	if b.Infinity(v) != 0 || b.To.Kind == Timestamp && v.Type() != connect.String {
		return NoLoss
	}
	if isClock := b.To.Kind == Time || b.To.Kind == ZonedTime; isClock && b.from.kind == Any && v.Type().IsInteger() {
		return NoLoss
	}
	t, err := b.Time(v)
	isUnread := err != nil && v.Type() == connect.String
	switch kind := b.To.Kind; {
	case kind == Date && isUnread && someClock.MatchString(v.Text()):
		return lostClock
	case kind == Timestamp && isUnread && b.namesOtherZone(v.Text()), kind == Time && isUnread && b.namesOtherZone(b.clockOfText(v.Text())):
		return lostZone
	case (kind == Time || kind == ZonedTime) && isUnread && someDate.MatchString(v.Text()):
		return lostDate
	case err != nil || kind == Timestamp:
		return NoLoss
	case kind == Date && !t.Equal(time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())):
		return lostClock
	case kind != Date && !isOnEpochDay(t) && !isOnEpochDay(t.UTC()):
		return lostDate
	}
	return NoLoss
}

// isOnEpochDay tells a time of day that is carried as a timestamp.
func isOnEpochDay(t time.Time) bool { return t.Year() == 1970 && t.YearDay() == 1 }

// longNumber finds what may be a number that no double holds.
var longNumber = regexp.MustCompile(`[\d.]{17}|\d[eE]-\d{3}`)

func (b *Binding) lossInJSON(v connect.Value) Loss {
	if !b.To.Doubles {
		return NoLoss
	}
	document, err := b.appendJSON(nil, v)
	if err != nil || !longNumber.Match(document) {
		return NoLoss
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		text, isNumber := token.(json.Number)
		if _, err := strconv.ParseUint(string(text), 10, 64); !isNumber || err == nil {
			continue
		}
		if number, err := withoutExponent([]byte(text)); err != nil || !integerOrDoubleHolds(number) {
			return lostDigits
		}
	}
	return NoLoss
}

func (b *Binding) nearestArray(v connect.Value) (connect.Value, Loss) {
	if v.Type() != connect.Array {
		return b.nearestArrayText(v)
	}
	elements, loss := slices.Clone(v.Items()), NoLoss
	for i, element := range elements {
		if element.IsNull() {
			continue
		}
		binding := b.item
		if element.Type() == connect.Array {
			binding = b
		}
		nearest, lost := binding.Nearest(element)
		elements[i], loss = nearest, cmp.Or(loss, lost)
	}
	return connect.ArrayValue(elements), loss
}

var (
	// arrayElement skips the bounds that may come first, as in [0:1]={"a b",c}.
	arrayElement = regexp.MustCompile(`(?s)^[^{]*\{|"(?:[^"\\]|\\.)*"|(?:[^\s{},"\\]|\\.)(?:\s*(?:[^\s{},"\\]|\\.))*`)
	escaped      = regexp.MustCompile(`(?s)\\(.)|"`)
)

// nearestArrayText judges each element of PostgreSQL's text for an array, where
// a number has no spelling of its own.
func (b *Binding) nearestArrayText(v connect.Value) (_ connect.Value, loss Loss) {
	text := arrayElement.ReplaceAllStringFunc(v.Text(), func(element string) string {
		if strings.HasSuffix(element, "{") || strings.EqualFold(element, "NULL") {
			return element
		}
		nearest, lost := b.item.Nearest(connect.StringValue(escaped.ReplaceAllString(element, "$1")))
		if lost == NoLoss || lost == lostSpelling {
			return element
		}
		loss = lost
		return string(escapeElement([]byte(`"`+nearest.Text()), 1)) + `"`
	})
	if loss == NoLoss {
		return v, NoLoss
	}
	return connect.StringValue(text), loss
}
