package http

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/internal/base/placeholder"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

const (
	topicVariable  = "topic"
	keyVariable    = "key"
	keyFieldPrefix = "key."

	// maxURL is what common servers and proxies take.
	maxURL = 8000
)

var variableName = regexp.MustCompile(`^[\w.@-]+$`)

// template is text in which variables stand for parts of a record.
type template placeholder.Template

// parseURLTemplate returns the URL in canonical form. Left with one stray space, net/url would encode the whole path
// anew, and a key's %2F would become a slash.
func parseURLTemplate(text string) (template, error) {
	marker := "qvariablez"
	for strings.Contains(text, marker) {
		marker += "z"
	}
	marker += "x"
	t, malformed := placeholder.Parse(text), false
	marked := t.Expand(func(name string) string {
		malformed = malformed || !variableName.MatchString(name)
		return marker
	})
	if malformed || t.Malformed() {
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
		t[i].Text = texts[i]
	}
	return template(t), nil
}

func (t template) varies() bool { return len(t) > 1 }

func (t template) usesKey() bool {
	return slices.ContainsFunc(t, func(p placeholder.Part) bool {
		return p.Name == keyVariable || strings.HasPrefix(p.Name, keyFieldPrefix)
	})
}

func (t template) usesValue() bool {
	return slices.ContainsFunc(t, func(p placeholder.Part) bool { return p.Name != "" && p.Name != topicVariable && p.Name != keyVariable })
}

// url fills in each variable, escaped so that it stays within one path segment or query value.
func (t template) url(r *connect.Record, spell spelling) (string, error) {
	if !t.varies() {
		return t[0].Text, nil
	}
	url, inQuery := make([]byte, 0, 256), false
	for _, p := range t {
		url, inQuery = append(url, p.Text...), inQuery || strings.Contains(p.Text, "?")
		if p.Name == "" {
			break
		}
		text, kind := spell(lookUp(r, p.Name))
		switch {
		case kind == connect.Null:
			return "", fmt.Errorf("the URL needs ${%s}, which is null or missing", p.Name)
		case kind.IsNested():
			return "", fmt.Errorf("${%s} is a %s and not one value, so it can't stand in a URL; ${key.FIELD} takes one field of a key", p.Name, kind)
		case !inQuery && (text == "" || text == "." || text == ".."):
			// Servers resolve even %2E%2E, and the request would reach another resource.
			return "", fmt.Errorf("${%s} is %s, which can't be a segment of the URL's path", p.Name, connect.Quote("%q", text))
		}
		url = appendEscaped(url, text[:min(len(text), maxURL)], "")
	}
	if len(url) > maxURL {
		return "", fmt.Errorf("the record makes a URL longer than %d bytes", maxURL)
	}
	return string(url), nil
}

// identity is the same for two records if each variable is.
func (t template) identity(r *connect.Record) string {
	if !t.varies() {
		return ""
	}
	return placeholder.Template(t).Expand(func(name string) string {
		text, _ := javaSpelling(lookUp(r, name))
		return text
	})
}

func lookUp(r *connect.Record, variable string) connect.Data {
	switch variable {
	case topicVariable:
		return connect.Data{Value: connect.StringValue(r.Topic)}
	case keyVariable:
		return r.Key
	}
	if name, ok := strings.CutPrefix(variable, keyFieldPrefix); ok {
		if field, found := r.Key.Field(name); found {
			return field
		}
	}
	field, _ := r.Value.Field(variable)
	return field
}

// spelling returns a variable's text, and the type of what that stands for.
type spelling func(connect.Data) (string, connect.Type)

// javaSpelling makes a string of anything but null, as in Struct{id=12}.
func javaSpelling(d connect.Data) (string, connect.Type) {
	switch {
	case d.Value.IsNull():
		return "null", connect.Null
	case isText(d):
		return d.Value.Text(), connect.String
	}
	return string(tostring.Append(nil, d)), connect.String
}

// plainSpelling takes a struct or a map of one field for that field. Floats, decimals and times read as in Java.
func plainSpelling(d connect.Data) (string, connect.Type) {
	switch kind, items := d.Value.Type(), d.Value.Items(); {
	case kind == connect.Struct && d.Schema != nil && len(d.Schema.Fields) == 1 && len(items) == 1:
		return plainSpelling(connect.Data{Schema: d.Schema.Fields[0].Schema, Value: items[0]})
	case kind == connect.Map && len(items) == 2 && items[0].Type() == connect.String:
		field, _ := d.Field(items[0].Text())
		return plainSpelling(field)
	case kind.IsNested(), kind.IsInteger() && (d.Schema == nil || d.Schema.Name == ""):
		text, _ := d.AppendPlain(nil) // only a nested value can fail, and no URL takes one
		return string(text), kind
	}
	return javaSpelling(d)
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
