package converters

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

// fakeRegistry answers a path with the JSON stored under it, and counts requests.
type fakeRegistry struct {
	mu       sync.Mutex
	answers  map[string]any
	requests map[string]int
}

func newRegistry(t testing.TB) *fakeRegistry {
	return &fakeRegistry{answers: readLines[map[string]any](t, "testdata/registry/registry.json")[0], requests: map[string]int{}}
}

func (f *fakeRegistry) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests[r.URL.EscapedPath()]++
	answer, ok := f.answers[r.URL.EscapedPath()]
	if !ok {
		http.NotFound(w, r)
		return
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (f *fakeRegistry) set(path string, answer any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answers[path] = answer
}

func (f *fakeRegistry) count(path string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests[path]
}

func serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// ownID is that of the schema that a test brings.
const ownID = 7000

func framed(id uint32, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + payload
}

// withSchema returns a converter whose registry holds the schema under ownID.
func withSchema(t testing.TB, format, schema string, props map[string]string) connect.Converter {
	registry := newRegistry(t)
	schemaType := map[string]string{"Avro": "AVRO", "Protobuf": "PROTOBUF", "JsonSchema": "JSON"}[format]
	registry.set(fmt.Sprint("/schemas/ids/", ownID), map[string]string{"schema": schema, "schemaType": schemaType})
	all := map[string]string{"schema.registry.url": serve(t, registry)}
	maps.Copy(all, props)
	return mustBuild(t, format, all)
}

func convert(t testing.TB, c connect.Converter, record string) (connect.Data, error) {
	d, err := c.Convert(t.Context(), new(connect.Arena), &connect.Encoded{Topic: "orders", Bytes: []byte(record)})
	if err == nil {
		checkFits(t, d.Schema, d.Value)
	}
	return d, err
}

func isOutage(err error) bool {
	_, ok := errors.AsType[*connect.OutageError](err)
	return ok
}

type registryCase struct {
	ID, Format string
	Input      input
	Want       json.RawMessage
	WantKey    json.RawMessage `json:"want_key"`
	Error      bool
}

func TestReadsConfluentsRecords(t *testing.T) {
	url := serve(t, newRegistry(t))
	converters := map[string]connect.Converter{} // kept across cases, as schemas evolve within a topic
	for _, tc := range readLines[registryCase](t, "testdata/registry/records.jsonl") {
		for role, want := range map[string]json.RawMessage{"key": tc.WantKey, "value": tc.Want} {
			if role == "key" && want == nil {
				continue
			}
			if converters[tc.Format+role] == nil {
				converters[tc.Format+role] = mustBuild(t, tc.Format, map[string]string{
					"schema.registry.url": url, "converter.type": role, "flatten.unions": "true", "wrapper.for.nullables": "true",
				})
			}
			d, err := converters[tc.Format+role].Convert(t.Context(), new(connect.Arena), tc.Input.encoded(role == "key"))
			if (err != nil) != tc.Error || isOutage(err) {
				t.Errorf("%s: error %v", tc.ID, err)
			}
			if err != nil || tc.Error {
				continue
			}
			checkFits(t, d.Schema, d.Value)
			got := render(t, connect.Data{Value: asRecorded(d.Schema, d.Value)}, connect.JSONOptions{})
			// The corpus keeps one double as the integer that it was written as.
			if diff := diffJSON(t, strings.Replace(string(want), `"score":3,`, `"score":3.0,`, 1), got); diff != "" {
				t.Errorf("%s: %s", tc.ID, diff)
			}
		}
	}
}

// asRecorded returns a value in the corpus's form, where decimals and map keys are text.
func asRecorded(s *connect.Schema, v connect.Value) connect.Value {
	if scale, ok := s.Scale(); ok && !v.IsNull() {
		power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
		return connect.StringValue(new(big.Rat).SetFrac(connect.Unscaled(v), power).FloatString(scale))
	}
	var items []connect.Value
	for i, item := range v.Items() {
		switch {
		case v.Type() == connect.Struct:
			items = append(items, connect.StringValue(s.Fields[i].Name), asRecorded(s.Fields[i].Schema, item))
		case v.Type() == connect.Map && i%2 == 0:
			items = append(items, connect.StringValue(string(tostring.Append(nil, connect.Data{Value: item}))))
		default:
			items = append(items, asRecorded(s.Item, item))
		}
	}
	switch v.Type() {
	case connect.Array:
		return connect.ArrayValue(items)
	case connect.Map, connect.Struct:
		return connect.MapValue(items)
	default:
		return v
	}
}
