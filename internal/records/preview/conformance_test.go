package preview

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
	"github.com/sinkworker/sinkworker/internal/records/transforms"
)

func build(config map[string]string) (*pipeline.Pipeline, connect.Problems) {
	var registry connect.Registry
	converters.Register(&registry)
	transforms.Register(&registry)
	return pipeline.New(&registry, nil, config)
}

// run returns the result line for one sample line.
func run(t *testing.T, config map[string]string, input []byte) []byte {
	t.Helper()
	p, problems := build(config)
	if err := problems.Err(); err != nil {
		return fmt.Appendf(nil, `{"invalid_config":%s}`, connect.AppendJSONString(nil, err.Error()))
	}
	var out bytes.Buffer
	for sample, err := range Samples(bytes.NewReader(input)) {
		if err == nil {
			err = NewPrinter(p, &out).Print(t.Context(), sample)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return out.Bytes()
}

func readCases[T any](t *testing.T, path string) []T {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var cases []T
	for line := range bytes.Lines(text) {
		var c T
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

// comparableResult decodes a result line without what is free to differ.
func comparableResult(t *testing.T, line []byte) any {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	var result map[string]any
	if err := decoder.Decode(&result); err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	for _, message := range []string{"error", "invalid_config"} {
		if text, _ := result[message].(string); text != "" {
			result[message] = "any message"
		}
	}
	return normalise(result, nil)
}

// normalise turns fractions into floats, and sorts maps that are lists of pairs.
func normalise(v any, schema map[string]any) any {
	child := func(name string) map[string]any { s, _ := schema[name].(map[string]any); return s }
	switch v := v.(type) {
	case json.Number:
		if !strings.ContainsAny(string(v), ".eE") {
			return v
		}
		size := 64
		if schema["type"] == "float" {
			size = 32
		}
		f, _ := strconv.ParseFloat(string(v), size)
		return f
	case []any:
		for i := range v {
			v[i] = normalise(v[i], child("items"))
		}
		if schema["type"] == "map" {
			slices.SortFunc(v, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	case map[string]any:
		schemas := map[string]map[string]any{"default": v}
		schemas["payload"], _ = v["schema"].(map[string]any)
		fields, _ := schema["fields"].([]any)
		for _, field := range fields {
			s := field.(map[string]any)
			schemas[s["field"].(string)] = s
		}
		for name := range v {
			v[name] = normalise(v[name], schemas[name])
		}
	}
	return v
}

// The results in testdata were recorded from Kafka Connect 4.4 and Debezium 3.7, or for MongoDB 3.6.
func TestRecordsAgreeWithConnect(t *testing.T) {
	type recorded struct {
		ID          string
		Config      map[string]string
		Input, Want json.RawMessage
		Quirk       bool
		Ours        json.RawMessage // in place of an accident of Connect's; "why" gives the reason
	}
	for _, c := range append(readCases[recorded](t, "testdata/records.jsonl"), readCases[recorded](t, "testdata/debezium.jsonl")...) {
		t.Run(c.ID, func(t *testing.T) {
			if c.Ours != nil {
				c.Want = c.Ours
			}
			got := run(t, c.Config, c.Input)
			if diff := cmp.Diff(comparableResult(t, c.Want), comparableResult(t, got)); diff != "" && !c.Quirk {
				t.Errorf("config %v\ngot  %s\nwant %s", c.Config, got, c.Want)
			}
		})
	}
}

func TestRegexRouterAgreesWithJava(t *testing.T) {
	type recorded struct {
		Pattern, Replacement, Topic, Result string
		Error                               bool
	}
	for _, c := range readCases[recorded](t, "testdata/java-replace.jsonl") {
		line := run(t, map[string]string{
			"transforms": "a", "transforms.a.type": "RegexRouter",
			"transforms.a.regex": c.Pattern, "transforms.a.replacement": c.Replacement,
		}, fmt.Appendf(nil, `{"topic":%s}`, connect.AppendJSONString(nil, c.Topic)))
		var got struct {
			Topic *string
			Stage string
		}
		if err := json.Unmarshal(line, &got); err != nil {
			t.Fatal(err)
		}
		if c.Error && got.Stage != pipeline.StageTransform || !c.Error && (got.Topic == nil || *got.Topic != c.Result) {
			t.Errorf("%+v: got %s", c, line)
		}
	}
}
