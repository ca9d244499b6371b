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
	got, err := template.url(&connect.Record{Topic: "t", Key: text("../é ?&#+")})
	const key = "..%2F%C3%A9%20%3F%26%23%2B"
	if want := "http://h/a%20b%2Fc/" + key + "?q=" + key + "&t=t"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	for _, key := range []connect.Data{{}, text(""), text("."), text(".."), text(strings.Repeat("x", maxURL))} {
		if got, err := template.url(&connect.Record{Topic: "t", Key: key}); err == nil {
			t.Errorf("got %.100s, want an error", got)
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
			filled, err := template.url(&connect.Record{Topic: "t", Key: text(key)})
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
