package layout

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// Template is Aiven's layout: text with variables, such as
// {{topic}}-{{partition}}-{{start_offset:padding=true}}.
type Template struct {
	parts []templatePart
	zone  *time.Location

	// Extension is the end of the template, which Stem leaves out.
	Extension string

	// UsesTime reports whether a name depends on the records' time.
	UsesTime bool
}

type templatePart struct {
	variable string // empty for literal text
	text     string // or a time's layout
	width    int
}

// A path holds these where the offset goes, which its object settles.
const (
	offsetMark       = "\x00"
	paddedOffsetMark = "\x01"
)

// ParseTemplate parses a template whose times are in zone.
func ParseTemplate(text string, zone *time.Location) (*Template, error) {
	if err := Check(text); err != nil {
		return nil, err
	}
	t := &Template{zone: zone}
	seen := make(map[string]bool)
	for {
		literal, rest, opens := strings.Cut(text, "{{")
		if !opens {
			break
		}
		variable, rest, closes := strings.Cut(rest, "}}")
		if !closes {
			return nil, errors.New("a {{ is never closed")
		}
		part, err := parseVariable(variable)
		if err != nil {
			return nil, err
		}
		t.parts, text = append(t.parts, templatePart{text: literal}, part), rest
		seen[part.variable] = true
	}
	if !seen["topic"] || !seen["partition"] || !seen["start_offset"] {
		return nil, errors.New("it must hold {{topic}}, {{partition}} and {{start_offset}}")
	}
	last := strings.LastIndexByte(text, '/') + 1
	if dot := strings.IndexByte(text[last:], '.'); dot >= 0 {
		text, t.Extension = text[:last+dot], text[last+dot:]
	}
	t.parts = append(t.parts, templatePart{text: text})
	t.UsesTime = seen["timestamp"] || seen["utc_date"] || seen["local_date"]
	return t, nil
}

func parseVariable(text string) (templatePart, error) {
	text = strings.ReplaceAll(text, " ", "")
	name, parameter, _ := strings.Cut(text, ":")
	part := templatePart{variable: name}
	switch text {
	case "topic", "partition", "partition:padding=false":
	case "partition:padding=true":
		part.width = 10
	case "start_offset", "start_offset:padding=false":
		part.text = offsetMark
	case "start_offset:padding=true":
		part.text = paddedOffsetMark
	case "utc_date", "local_date":
		part.text = time.DateOnly
	case "key":
		return part, errors.New("{{key}} keeps only each key's latest record, by overwriting objects, which is never done here")
	default:
		part.text = map[string]string{
			"unit=yyyy": "2006", "unit=YYYY": "2006", "unit=MM": "01", "unit=dd": "02", "unit=HH": "15",
		}[parameter]
		if name != "timestamp" || part.text == "" {
			return part, fmt.Errorf("{{%.80s}} is not a variable: write topic, partition, start_offset "+
				"(those two may have :padding=true) or timestamp:unit=yyyy, MM, dd or HH", text)
		}
	}
	return part, nil
}

// AppendPath implements [Layout].
func (t *Template) AppendPath(dst []byte, r *connect.Record, millis int64) ([]byte, error) {
	for _, part := range t.parts {
		switch part.variable {
		case "topic":
			dst = append(dst, r.Topic...)
		case "partition":
			dst = appendPadded(dst, int64(r.Origin.Index), part.width)
		case "timestamp":
			dst = time.UnixMilli(millis).In(t.zone).AppendFormat(dst, part.text)
		case "utc_date":
			dst = time.Now().UTC().AppendFormat(dst, part.text)
		case "local_date":
			dst = time.Now().AppendFormat(dst, part.text)
		default:
			dst = append(dst, part.text...)
		}
	}
	return dst, nil
}

// Stem implements [Layout].
func (t *Template) Stem(path string, _ connect.Partition, offset int64) string {
	path = strings.ReplaceAll(path, offsetMark, string(appendPadded(nil, offset, 0)))
	return strings.ReplaceAll(path, paddedOffsetMark, string(appendPadded(nil, offset, 20)))
}
