package http

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sinktest"
)

func TestContract(t *testing.T) {
	for name, more := range map[string]props{
		"fixed":   {batchSizeKey: "3"},
		"single":  {urlKey: "/${topic}/${key}", nullsKey: "delete"},
		"batched": {urlKey: "/${topic}", batchSizeKey: "7", compressionKey: "gzip"},
	} {
		t.Run(name, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Destination {
				var broken atomic.Bool
				var brokenTopic atomic.Value
				brokenTopic.Store("none")
				e := newEndpoint(t, func(c call, _ http.Header) int {
					switch {
					case broken.Load():
						return http.StatusServiceUnavailable
					case strings.HasPrefix(c.uri, fmt.Sprint("/", brokenTopic.Load())):
						return http.StatusForbidden
					case strings.Contains(c.body, "spoilt"):
						return http.StatusUnprocessableEntity
					}
					return http.StatusOK
				})
				all := props{urlKey: e.URL + more[urlKey], nullsKey: more[nullsKey], batchSizeKey: more[batchSizeKey], compressionKey: more[compressionKey]}
				spoil := func(r *connect.Record) { r.Value = text("spoilt") }
				destination := sinktest.Destination{
					Class: classNamed("http"), Props: all,
					Break: func() { broken.Store(true) }, Mend: func() { broken.Store(false) },
					Spoil: spoil, Drop: spoil, DropProps: props{"behavior.on.error": "ignore"}, Hurries: true,
					Read: func() (rows []sinktest.Row) {
						for _, c := range e.accepted() {
							var some []sinktest.Row
							if err := json.Unmarshal([]byte("["+strings.Trim(c.body, "[]")+"]"), &some); err != nil {
								t.Fatal(err)
							}
							rows = append(rows, some...)
						}
						return rows
					},
				}
				if more[urlKey] != "" {
					destination.BreakTopic = func(topic string) { brokenTopic.Store(topic) }
					destination.MendTopic = func(string) { brokenTopic.Store("none") }
				}
				return destination
			})
		})
	}
}

func TestBodies(t *testing.T) {
	price := connect.Intern(connect.Schema{Type: connect.Bytes, Name: connect.DecimalName, Parameters: props{"scale": "1"}})
	order := connect.Data{
		Schema: connect.Intern(connect.Schema{Type: connect.Struct, Fields: []connect.Field{{Name: "p", Schema: price}}}),
		Value:  connect.StructValue([]connect.Value{connect.BytesValue([]byte{15})}),
	}
	const plain, asJSON = "text/plain; charset=UTF-8 ", "application/json "
	for _, c := range []struct {
		class string
		props props
		want  []string
	}{
		{"http", nil, []string{asJSON + `{"p":1.5}`, plain + "a"}},
		{"http", props{formatKey: "JSON"}, []string{asJSON + `{"p":1.5}`, asJSON + `"a"`}},
		{"http", props{batchSizeKey: "5"}, []string{asJSON + `[{"p":1.5},"a"]`}},
		{"http", props{batchSizeKey: "5", batchBytesKey: "14"}, []string{asJSON + `[{"p":1.5}]`, asJSON + `["a"]`}},
		{"http", props{batchSizeKey: "5", formatKey: "json", separatorKey: "\n"}, []string{`application/x-ndjson {"p":1.5}` + "\n" + `"a"`}},
		{"http", props{batchSizeKey: "5", "batch.key.pattern": "${p}"}, []string{asJSON + `[{"p":1.5}]`, asJSON + `["a"]`}},
		{confluentClass, props{headersKey: "content-type: x/y | A:b"}, []string{"x/y Struct{p=1.5}", "x/y a"}},
		{confluentClass, props{formatKey: "json"}, []string{asJSON + `[{"p":1.5}]`, asJSON + `["a"]`}},
		{confluentClass, props{batchSizeKey: "2", prefixKey: "<", suffixKey: "> "}, []string{plain + "<Struct{p=1.5},a> "}},
		{confluentClass, props{"regex.patterns": `^~\d`, "regex.replacements": "${key}@${topic} ~#"}, []string{plain + "k$#@out Struct{p=#.#}", plain + "k$#@out a"}},
		{aivenClass, nil, []string{` {"p":"Dw=="}`, " a"}},
		{aivenClass, props{"batching.enabled": "true", "decimal.format": "numeric"}, []string{` {"p":1.5}` + "\na\n"}},
	} {
		e := newEndpoint(t, nil)
		rejected, err := write(t, build(t, c.class, e.URL, c.props), recordsOf(order, text("a"), connect.Data{})...)
		var got []string
		for _, call := range e.accepted() {
			got = append(got, call.header.Get("Content-Type")+" "+call.body)
		}
		if err != nil || !slices.Equal(got, c.want) || (len(rejected) == 1) != (c.class == aivenClass) {
			t.Errorf("%s %v: got %q, rejected %v, %v; want %q", c.class, c.props, got, rejected, err, c.want)
		}
	}
}

func TestStatuses(t *testing.T) {
	for _, c := range []struct {
		props    props
		statuses []int
		want     string
	}{
		{nil, []int{200, 201, 204}, "gone"},
		{nil, []int{400, 422}, "rejected"},
		{nil, []int{207, 304, 401, 403, 404, 405, 408, 409, 413, 429, 500, 503}, "outage"},
		{props{statusesKey: "404,409-410"}, []int{404, 409, 410}, "rejected"},
		{props{retriedKey: "500-"}, []int{409}, "rejected"},
		{props{retriedKey: "500-"}, []int{401, 429}, "outage"},
		{props{"behavior.on.error": "log"}, []int{400}, "gone"},
		{props{"behavior.on.error": "ignore"}, []int{503}, "outage"},
		{props{"behavior.on.error": "log", "errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"}, []int{400}, "rejected"},
	} {
		for _, status := range c.statuses {
			e := newEndpoint(t, func(_ call, reply http.Header) int {
				reply.Set("Retry-After", "9")
				return status
			})
			got := "gone"
			rejected, err := write(t, build(t, "http", e.URL, c.props), recordsOf(text("a"))...)
			if outage, ok := errors.AsType[*connect.OutageError](err); ok && outage.RetryAfter == 9*time.Second && rejected == nil {
				got = "outage"
			} else if err != nil {
				got = err.Error()
			} else if rejected != nil {
				got = "rejected"
			}
			if got != c.want {
				t.Errorf("%d with %v: got %s, want %s", status, c.props, got, c.want)
			}
		}
	}
}

// A write is repeated, as the worker would, against an endpoint that refuses every few requests.
func TestEachRecordArrivesOnceAndInOrderThroughARateLimit(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		requests, limit := 0, 2+random.IntN(8)
		e := newEndpoint(t, func(c call, _ http.Header) int {
			if requests++; requests%limit == 0 {
				return http.StatusTooManyRequests
			} else if strings.Contains(c.body, "bad") {
				return http.StatusBadRequest
			}
			return http.StatusOK
		})
		s := build(t, "http", e.URL, props{
			batchSizeKey: strconv.Itoa(1 + random.IntN(6)), inFlightKey: strconv.Itoa(1 + random.IntN(3)), formatKey: "string",
		})
		records, want, wantBad := make([]connect.Record, 80), map[byte][]string{}, []int(nil)
		for i := range records {
			partition := random.Int32N(5)
			value := fmt.Sprint(partition, "/", i)
			if random.IntN(10) == 0 {
				value, wantBad = "bad", append(wantBad, i)
			} else {
				want[value[0]] = append(want[value[0]], value)
			}
			records[i] = connect.Record{Origin: connect.Partition{Topic: "t", Index: partition}, Offset: int64(i), Value: text(value)}
		}

		var bad []int
		attempts := 0
		for ; len(records) > 0; attempts++ {
			task := openTask(t, s)
			var err error
			if records, err = task.drain(records); attempts > 400 {
				t.Fatalf("seed %d: no end: %v", seed, err)
			}
			bad = append(bad, task.rejected...)
		}
		got, keys := map[byte][]string{}, map[string]bool{}
		for _, c := range e.accepted() {
			keys[c.header.Get("Idempotency-Key")] = true
			for value := range strings.SplitSeq(c.body, ",") {
				got[value[0]] = append(got[value[0]], value)
			}
		}
		if slices.Sort(bad); attempts < 2 || fmt.Sprint(got) != fmt.Sprint(want) || !slices.Equal(bad, wantBad) || len(keys) != len(e.accepted()) {
			t.Fatalf("seed %d, %d attempts, %d keys: got %v and rejected %v; want %v and %v", seed, attempts, len(keys), got, bad, want, wantBad)
		}
	}
}

func TestIdempotencyKeysNameExactlyTheirRecords(t *testing.T) {
	records := recordsOf(text("a"), text("b"), text("c"), text("a"), text("b"))
	records[3].Offset, records[3].Origin.TopicID[0] = 0, 1
	records[4].Offset, records[4].Origin.Index = 1, 3
	key := func(indexes ...int) string {
		var items []item
		for _, i := range indexes {
			items = append(items, item{index: i})
		}
		return coordinates(records, items)
	}
	if got, want := key(1), "in+2+1+AAAAAAAAAAAAAAAAAAAAAA"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	keys := []string{key(0), key(3), key(0, 1), key(0, 2), key(0, 4), key(0, 1, 2)}
	if slices.Sort(keys); len(slices.Compact(slices.Clone(keys))) != len(keys) {
		t.Errorf("different records share a key: %q", keys)
	}
}

func TestATombstoneDeletes(t *testing.T) {
	e := newEndpoint(t, nil)
	s := build(t, confluentClass, e.URL+"/${topic}/${key}", props{nullsKey: "delete", methodKey: "put", batchSizeKey: "9"})
	_, err := write(t, s, recordsOf(text("a"), connect.Data{}, text("b"))...)
	var got []string
	for _, c := range e.accepted() {
		got = append(got, c.method+" "+c.uri+" "+c.body)
	}
	if want := []string{"PUT /out/k%241 a", "DELETE /out/k%241 ", "PUT /out/k%241 b"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestConfigProblems(t *testing.T) {
	for _, c := range [][3]string{
		{urlKey, "sesame.example", urlKey}, {urlKey, "http://${key}/sesame", urlKey}, {urlKey, "http://h/${env:sesame}", urlKey},
		{headersKey, "sesame", headersKey}, {headersKey, "A:sesame\r\nB:c", headersKey}, {idempotencyKey, "a b", idempotencyKey},
		{authKey, "basic", "connection.user"}, {authKey, "bearer", "bearer.token"}, {authKey, "oauth2", "oauth2.token.url"},
		{statusesKey, "503", statusesKey}, {retriedKey, "x-", retriedKey}, {nullsKey, "delete", nullsKey},
		{"regex.patterns", "a~b", "regex.replacements"}, {"regex.patterns", "(", "regex.patterns"},
		{"oauth2.jwt.enabled", "true", "oauth2.jwt.enabled"}, {"https.ssl.truststore.location", "/no/such", "https.ssl.truststore.location"},
	} {
		all := props{urlKey: "http://localhost"}
		all[c[0]] = c[1]
		_, problems := classNamed("http").Build(all)
		if err := problems.Err(); err == nil || !strings.HasPrefix(err.Error(), c[2]+": ") || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s=%s: got %v, want an error for %s that holds no secret", c[0], c[1], err, c[2])
		}
	}
}
