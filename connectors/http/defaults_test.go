package http

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

func TestATombstoneForAKeyedURLNeedsADecision(t *testing.T) {
	for _, c := range []struct {
		class, path, behavior string
		bad                   int
	}{
		{"http", "/${key}", "", 1}, {confluentClass, "/?id=${key}", "", 1}, {"http", "/${key}", "ignore", 0}, {"http", "/${topic}", "", 0},
	} {
		e := newEndpoint(t, nil)
		rejected, err := write(t, build(t, c.class, e.URL+c.path, props{nullsKey: c.behavior}), recordsOf(connect.Data{})...)
		if err != nil || len(rejected) != c.bad || len(e.accepted()) > 0 {
			t.Errorf("%+v: rejected %v, sent %v, %v", c, rejected, e.accepted(), err)
		}
	}
}

func TestADeleteThatFindsNothingPassesOnceARequestHasSucceeded(t *testing.T) {
	e := newEndpoint(t, func(c call, _ http.Header) int {
		if c.method == http.MethodDelete {
			return http.StatusNotFound
		}
		return http.StatusOK
	})
	s := build(t, "http", e.URL+"/${key}", props{nullsKey: "delete"})
	var tombstone connect.Data
	if _, err := write(t, s, recordsOf(tombstone, tombstone)...); !strings.Contains(fmt.Sprint(err), "the URL may be wrong") {
		t.Errorf("before any success: got %v", err)
	}
	for _, records := range [][]connect.Record{recordsOf(tombstone, text("a")), recordsOf(tombstone)} {
		if rejected, err := write(t, s, records...); err != nil || rejected != nil || len(e.accepted()) != 1 {
			t.Errorf("rejected %v, sent %v, %v", rejected, e.accepted(), err)
		}
	}
}

func TestAnUnclearStatusIsTheRecordsOnlyIfOthersPass(t *testing.T) {
	const tolerance = "errors.tolerance"
	for _, c := range []struct {
		status    int
		values    string
		props     props
		delivered string
		rejected  []int
	}{
		{500, "a x b c", nil, "a b c", []int{1}},
		{409, "a x b c", props{batchSizeKey: "4"}, "a b c", []int{1}},
		{500, "x x a", nil, "a a", []int{0, 1}},
		{500, "x x x", nil, "", nil},
		{503, "a x b", nil, "a", nil},
		{500, "a x b", props{tolerance: "none"}, "a", nil},
	} {
		e := newEndpoint(t, func(call call, _ http.Header) int {
			if strings.Contains(call.body, "x") {
				return c.status
			}
			return http.StatusOK
		})
		all := props{tolerance: "all", "errors.deadletterqueue.topic.name": "dead", formatKey: "string", separatorKey: " "}
		maps.Copy(all, c.props)
		s := build(t, "http", e.URL, all)
		s.(*sink).patience = 0
		var values []connect.Data
		for value := range strings.FieldsSeq(c.values) {
			values = append(values, text(value))
		}
		records := recordsOf(values...)
		var rejected []int
		for range 10 {
			task := openTask(t, s)
			records, _ = task.drain(records)
			rejected = append(rejected, task.rejected...)
		}
		var delivered []string
		for _, call := range e.accepted() {
			delivered = append(delivered, call.body)
		}
		if strings.Join(delivered, " ") != c.delivered || !slices.Equal(rejected, c.rejected) {
			t.Errorf("%+v: delivered %q, rejected %v", c, delivered, rejected)
		}
	}
}

func TestTooLargeIsTheRecordsFaultWithoutRetryAfter(t *testing.T) {
	e := newEndpoint(t, func(call, http.Header) int { return http.StatusRequestEntityTooLarge })
	if rejected, err := write(t, build(t, "http", e.URL, nil), recordsOf(text("a"))...); err != nil || len(rejected) != 1 {
		t.Errorf("rejected %v, %v", rejected, err)
	}
}

func TestConnectorsDifferInTheirIdempotencyKeys(t *testing.T) {
	e := newEndpoint(t, nil)
	for _, name := range []string{"one", "two\n", "one"} {
		w, _ := build(t, "http", e.URL, nil).Open(t.Context(), connect.Task{Connector: name})
		if _, err := (&task{TB: t, writer: w}).write(recordsOf(text("a"))); err != nil {
			t.Fatal(err)
		}
	}
	key := func(i int) string { return e.accepted()[i].header.Get("Idempotency-Key") }
	if key(0) == key(1) || key(0) != key(2) {
		t.Errorf("got %s, %s and %s", key(0), key(1), key(2))
	}
}

func TestTheClientSecretIsFormEncoded(t *testing.T) {
	tokens := newEndpoint(t, nil)
	_, _ = write(t, build(t, "http", tokens.URL, props{ // the reply holds no token
		authKey: "oauth2", "oauth2.token.url": tokens.URL, clientIDKey: "id", clientSecretKey: "p+q/r=",
	}), recordsOf(text("a"))...)
	if _, secret, _ := (&http.Request{Header: tokens.accepted()[0].header}).BasicAuth(); secret != "p%2Bq%2Fr%3D" {
		t.Errorf("got %q", secret)
	}
}

func TestANullStaysNull(t *testing.T) {
	tier := connect.Intern(connect.Schema{Type: connect.String, Optional: true, Default: connect.StringValue("basic")})
	value := connect.Data{
		Schema: connect.Intern(connect.Schema{Type: connect.Struct, Fields: []connect.Field{{Name: "tier", Schema: tier}}}),
		Value:  connect.StructValue([]connect.Value{{}}),
	}
	for _, class := range []string{"http", confluentClass, aivenClass} {
		e := newEndpoint(t, nil)
		if _, err := write(t, build(t, class, e.URL, props{formatKey: "json"}), recordsOf(value)...); err != nil || !strings.Contains(e.accepted()[0].body, `"tier":null`) {
			t.Errorf("%s: got %v, %v", class, e.accepted(), err)
		}
	}
}

// Making a sink connects to nothing.
func TestALoginInClearTextIsAWarning(t *testing.T) {
	for _, c := range []struct {
		props props
		want  bool
	}{
		{props{urlKey: "http://api.invalid/${key}", authKey: "bearer", "bearer.token": "t"}, true},
		{props{urlKey: "http://u:p@api.invalid"}, true},
		{props{urlKey: "http://api.invalid", headersKey: "X-Api-Key:k"}, true},
		{props{urlKey: "https://api.invalid", authKey: "oauth2", "oauth2.token.url": "http://login.invalid", clientIDKey: "i", clientSecretKey: "s"}, true},
		{props{urlKey: "http://api.invalid"}, false},
		{props{urlKey: "https://u:p@api.invalid"}, false},
		{props{urlKey: "http://u:p@[::1]:80"}, false},
	} {
		if _, problems := classNamed("http").Build(c.props); problems.Err() != nil || strings.Contains(fmt.Sprint(problems), "clear text") != c.want {
			t.Errorf("%v: got %v", c.props, problems)
		}
	}
}
