package http

import (
	"net/url"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func TestURLs(t *testing.T) {
	template, err := parseURLTemplate("http://h/a b%2Fc/${key}?q=${key}&t=${topic}#x")
	if err != nil {
		t.Fatal(err)
	}
	got, err := template.url(&connect.Record{Topic: "t", Key: text("../é ?&#+")}, plainSpelling)
	const key = "..%2F%C3%A9%20%3F%26%23%2B"
	if want := "http://h/a%20b%2Fc/" + key + "?q=" + key + "&t=t"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	for _, key := range []connect.Data{{}, text(""), text("."), text(".."), text(strings.Repeat("x", maxURL))} {
		if got, err := template.url(&connect.Record{Topic: "t", Key: key}, plainSpelling); err == nil {
			t.Errorf("got %.100s, want an error", got)
		}
	}
}

func TestStructuredKeys(t *testing.T) {
	number := connect.Intern(connect.Schema{Type: connect.Int32})
	structOf := func(id connect.Value, more ...connect.Field) connect.Data {
		fields := append([]connect.Field{{Name: "id", Schema: number}}, more...)
		return connect.Data{
			Schema: connect.Intern(connect.Schema{Type: connect.Struct, Fields: fields}),
			Value:  connect.StructValue([]connect.Value{id, connect.Int32Value(3)}[:len(fields)]),
		}
	}
	twelve := connect.Int32Value(12)
	one, two := structOf(twelve), structOf(twelve, connect.Field{Name: "line", Schema: number})
	for _, c := range []struct {
		class, path string
		key         connect.Data
		want        string // "" if the record is rejected
	}{
		{"http", "/${key}", one, "/12"},
		{"http", "/${key}", connect.Data{Value: connect.MapValue([]connect.Value{connect.StringValue("id"), twelve})}, "/12"},
		{"http", "/${key}", connect.Data{Value: connect.Float64Value(1e10)}, "/1.0E10"},
		{"http", "/${key}", structOf(connect.Value{}), ""},
		{"http", "/${key}", two, ""},
		{"http", "/${key.id}/${key.line}", two, "/12/3"},
		{"http", "/${key.other}", two, ""},
		{confluentClass, "/${key}", one, "/Struct%7Bid%3D12%7D"},
		{confluentClass, "/${key.id}", one, "/12"},
	} {
		e, got := newEndpoint(t, nil), ""
		rejected, err := write(t, build(t, c.class, e.URL+c.path, props{nullsKey: "delete"}), connect.Record{Key: c.key})
		for _, call := range e.accepted() {
			got += call.uri
		}
		if err != nil || got != c.want || (rejected != nil) != (c.want == "") {
			t.Errorf("%s %s: got %q, rejected %v, %v; want %q", c.class, c.path, got, rejected, err, c.want)
		}
	}
}

// FuzzURL checks that no key changes the server, or the number of segments and query values.
func FuzzURL(f *testing.F) {
	f.Add("http://h/a b/${key}/c?d=${key}", "x/../y?z&#")
	f.Add("https://u:p@[::1]:1/qvariablez/é${key}", "%2F")
	f.Fuzz(func(t *testing.T, pattern, key string) {
		template, err := parseURLTemplate(pattern)
		if err != nil {
			return
		}
		shape := func(key string) (host string, segments, values int, ok bool) {
			filled, err := template.url(&connect.Record{Topic: "t", Key: text(key)}, plainSpelling)
			if err != nil {
				return "", 0, 0, false
			}
			u, err := url.Parse(filled)
			if err != nil {
				t.Fatalf("%q is no URL: %v", filled, err)
			}
			return u.Host, strings.Count(u.EscapedPath(), "/"), strings.Count(u.RawQuery, "&"), true
		}
		host, segments, values, plainOK := shape("k")
		if h, s, v, ok := shape(key); ok && plainOK && (h != host || s != segments || v != values) {
			t.Errorf("key %q changes the shape of %q", key, pattern)
		}
	})
}
