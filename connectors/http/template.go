package http

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

const (
	topicVariable = "topic"
	keyVariable   = "key"

	// maxURL is what common servers and proxies take.
	maxURL = 8000
)

var variablePattern = regexp.MustCompile(`\$\{([\w.@-]+)\}`)

// template is text in which variables stand for parts of a record.
type template []part

// part is text, and then a variable unless it is the last.
type part struct{ text, variable string }

func parseTemplate(text string) (t template) {
	end := 0
	for _, match := range variablePattern.FindAllStringSubmatchIndex(text, -1) {
		t, end = append(t, part{text[end:match[0]], text[match[2]:match[3]]}), match[1]
	}
	return append(t, part{text: text[end:]})
}

// parseURLTemplate returns the URL in canonical form. Left with one stray space, net/url would encode the whole path
// anew, and a key's %2F would become a slash.
func parseURLTemplate(text string) (template, error) {
	marker := "qvariablez"
	for strings.Contains(text, marker) {
		marker += "z"
	}
	marker += "x"
	t := parseTemplate(text)
	marked := variablePattern.ReplaceAllLiteralString(text, marker)
	if strings.Contains(marked, "${") {
		return nil, errors.New("it holds a ${ that does not start ${topic}, ${key} or ${FIELD}, or a provider that is not declared")
	}
	u, err := httpclient.ParseURL(marked)
	if err != nil {
		return nil, err
	}
	if u.RawPath != "" {
		u.RawPath = string(appendEscaped(nil, u.RawPath, "/%!$&'()*+,;=:@"))
	}
	if strings.Count(u.EscapedPath()+"?"+u.RawQuery, marker) != len(t)-1 {
		return nil, errors.New("a variable may stand only in the path or the query, so that no record can choose the server")
	}
	texts := strings.Split(u.String(), marker)
	if len(texts) != len(t) {
		return nil, errors.New("its host name must be written without percent-encoding")
	}
	for i := range t {
		t[i].text = texts[i]
	}
	return t, nil
}

func (t template) uses(variable string) bool {
	return slices.ContainsFunc(t, func(p part) bool { return p.variable == variable })
}

// url fills in each variable, escaped so that it stays within one path segment or query value.
func (t template) url(r *connect.Record) (string, error) {
	if len(t) == 1 {
		return t[0].text, nil
	}
	url, inQuery := make([]byte, 0, 256), false
	for _, p := range t {
		url, inQuery = append(url, p.text...), inQuery || strings.Contains(p.text, "?")
		if p.variable == "" {
			break
		}
		data := lookUp(r, p.variable)
		text := textOf(data)
		switch {
		case data.Value.IsNull():
			return "", fmt.Errorf("the URL needs ${%s}, which is null or missing", p.variable)
		case !inQuery && (text == "" || text == "." || text == ".."):
			// Servers resolve even %2E%2E, and the request would reach another resource.
			return "", fmt.Errorf("${%s} is %q, which can't be a segment of the URL's path", p.variable, text)
		}
		url = appendEscaped(url, text[:min(len(text), maxURL)], "")
	}
	if len(url) > maxURL {
		return "", fmt.Errorf("the record makes a URL longer than %d bytes", maxURL)
	}
	return string(url), nil
}

// text fills in each variable as it is.
func (t template) text(r *connect.Record) string {
	if len(t) <= 1 {
		return ""
	}
	var out strings.Builder
	for _, p := range t {
		if out.WriteString(p.text); p.variable != "" {
			out.WriteString(textOf(lookUp(r, p.variable)))
		}
	}
	return out.String()
}

func lookUp(r *connect.Record, variable string) connect.Data {
	switch schema, value := r.Value.Schema, r.Value.Value; {
	case variable == topicVariable:
		return connect.Data{Value: connect.StringValue(r.Topic)}
	case variable == keyVariable:
		return r.Key
	case value.Type() == connect.Struct && schema != nil:
		if i := schema.FieldIndex(variable); i >= 0 && i < len(value.Items()) {
			return connect.Data{Schema: schema.Fields[i].Schema, Value: value.Items()[i]}
		}
	}
	field, _ := r.Value.Value.Lookup(variable)
	return connect.Data{Value: field}
}

func textOf(d connect.Data) string {
	if isText(d) {
		return d.Value.Text()
	}
	return string(tostring.Append(nil, d))
}

// appendEscaped percent-encodes all but letters, digits, "-._~" and the bytes of keep.
func appendEscaped(dst []byte, text, keep string) []byte {
	const hex = "0123456789ABCDEF"
	for _, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' ||
			strings.IndexByte("-._~", c) >= 0 || strings.IndexByte(keep, c) >= 0 {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		}
	}
	return dst
}
