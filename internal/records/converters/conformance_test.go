package converters

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sinkworker/sinkworker/connect"
)

// part is a key and a value, each as text or as bytes.
type part struct {
	Key, Value  *string
	KeyBase64   []byte `json:"key_base64"`
	ValueBase64 []byte `json:"value_base64"`
}

func bytesOf(text *string, raw []byte) []byte {
	if text != nil {
		return []byte(*text)
	}
	return raw
}

type input struct {
	part
	Topic   string
	Headers []part
}

func (in input) encoded(isKey bool) *connect.Encoded {
	e := &connect.Encoded{Topic: in.Topic, Bytes: bytesOf(in.Value, in.ValueBase64)}
	if isKey {
		e.Bytes = bytesOf(in.Key, in.KeyBase64)
	}
	for _, h := range in.Headers {
		e.Headers = append(e.Headers, connect.RawHeader{Key: *h.Key, Value: bytesOf(h.Value, h.ValueBase64)})
	}
	return e
}

func readLines[T any](t testing.TB, path string) (lines []T) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var line T
		if err := decoder.Decode(&line); errors.Is(err, io.EOF) {
			return lines
		} else if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
}

func build(name string, props map[string]string) (connect.Converter, error) {
	var r connect.Registry
	Register(&r)
	class, err := r.Converters.Find(name)
	if err != nil {
		return nil, err
	}
	c, problems := class.Build(props)
	return c, problems.Err()
}

func mustBuild(t testing.TB, name string, props map[string]string) connect.Converter {
	t.Helper()
	c, err := build(name, props)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func render(t testing.TB, d connect.Data, opts connect.JSONOptions) string {
	t.Helper()
	text, err := d.AppendJSON(nil, opts)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// diffJSON compares integers exactly and other numbers by value.
func diffJSON(t testing.TB, want, got string) string {
	t.Helper()
	parse := func(text string) (v any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&v); err != nil {
			t.Fatalf("%v in %s", err, text)
		}
		return v
	}
	return cmp.Diff(parse(want), parse(got), cmp.Transformer("number", func(n json.Number) string {
		if f, err := n.Float64(); err == nil && strings.ContainsAny(n.String(), ".eE") {
			return fmt.Sprint("float ", f)
		}
		return n.String()
	}))
}

type recordCase struct {
	ID     string
	Config map[string]string
	Input  input
	Quirk  bool
	Want   result
	Ours   *result // in place of an accident of Connect's; "why" gives the reason
}

type result struct {
	Key, Value    json.RawMessage
	Headers       []struct{ Value json.RawMessage }
	Stage         string
	InvalidConfig string `json:"invalid_config"`
}

// run returns the envelopes of the key, the value and the headers, or the stage that failed.
func (tc recordCase) run(t *testing.T) (envelopes []string, stage string) {
	converters := map[string]connect.Converter{}
	for _, role := range []string{"key", "value", "header"} {
		name := tc.Config[role+".converter"]
		if name == "" {
			name = "SimpleHeaderConverter"
		}
		var err error
		if converters[role], err = build(name, connect.Keys{}.Parse(tc.Config).WithPrefix(role+".converter.")); err != nil {
			return nil, "config"
		}
	}
	roles, inputs := []string{"key", "value"}, []*connect.Encoded{tc.Input.encoded(true), tc.Input.encoded(false)}
	for _, h := range inputs[0].Headers {
		roles, inputs = append(roles, "header"), append(inputs, &connect.Encoded{Bytes: h.Value})
	}
	for i, in := range inputs {
		d, err := converters[roles[i]].Convert(t.Context(), new(connect.Arena), in)
		if err != nil {
			return nil, strings.ToUpper(roles[i]) + "_CONVERTER"
		}
		checkFits(t, d.Schema, d.Value)
		envelopes = append(envelopes, render(t, d, connect.JSONOptions{Envelope: true}))
	}
	return envelopes, ""
}

func TestAgreesWithConnect(t *testing.T) {
	for _, tc := range readLines[recordCase](t, "testdata/records.jsonl") {
		t.Run(tc.ID, func(t *testing.T) {
			got, stage := tc.run(t)
			if tc.Ours != nil {
				tc.Want = *tc.Ours
			}
			if tc.Want.InvalidConfig != "" {
				tc.Want.Stage = "config"
			}
			if tc.Quirk {
				return
			}
			if stage != tc.Want.Stage {
				t.Fatalf("failed at %q, want %q", stage, tc.Want.Stage)
			}
			want := []json.RawMessage{tc.Want.Key, tc.Want.Value}
			for _, h := range tc.Want.Headers {
				want = append(want, h.Value)
			}
			for i := range got {
				if diff := diffJSON(t, string(want[i]), got[i]); diff != "" {
					t.Error(diff)
				}
			}
		})
	}
}

// checkFits holds a converter to its promise that a value fits its schema.
func checkFits(t testing.TB, s *connect.Schema, v connect.Value) {
	if s == nil || v.IsNull() && s.Optional {
		return
	}
	if v.Type() != s.Type || s.Type == connect.Struct && len(v.Items()) != len(s.Fields) {
		t.Fatalf("a %s of %d items has the schema %+v", v.Type(), len(v.Items()), s)
	}
	for i, item := range v.Items() {
		switch {
		case s.Type == connect.Struct:
			checkFits(t, s.Fields[i].Schema, item)
		case s.Type == connect.Map && i%2 == 0:
			checkFits(t, s.Key, item)
		default:
			checkFits(t, s.Item, item)
		}
	}
}
