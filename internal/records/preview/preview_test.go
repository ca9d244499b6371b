package preview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
)

// topicsOf returns the topic of each sample, or its error.
func topicsOf(r io.Reader) []string {
	var out []string
	for sample, err := range Samples(r) {
		if err != nil {
			sample.Topic = err.Error()
		}
		out = append(out, sample.Topic)
	}
	return out
}

func TestSamplesAsPeopleSaveThem(t *testing.T) {
	const text = "{\"topic\":\"a\"}\r\n\r\n  \n {\"topic\":\"b\",\"timestamp\":null}"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, input := range []string{text, "\ufeff" + text, utf16} {
		if got := topicsOf(strings.NewReader(input)); !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("%q: got %q", input, got)
		}
	}
}

func TestABadLineIsNamedAndTheRestAreRead(t *testing.T) {
	for line, want := range map[string]string{
		`{"topic":`:                            "not one whole JSON object",
		`[1]`:                                  "not a JSON object",
		`{"id":1}`:                             "no topic",
		`{"topic":"a","value":{"id":1}}`:       "value must be text",
		`{"topic":"a","partition":3000000000}`: "32 bits",
		`{"topic":"a","headers":{"k":"v"}}`:    "a list",
		`{"topic":"a","key":"k","key_base64":"aw=="}`:    "both",
		`{"topic":"a","headers":[{"value_base64":"*"}]}`: "value_base64",
		"{\"topic\":\"a\",\"value\":\"\xff\"}":           "UTF-8",
	} {
		got := topicsOf(strings.NewReader("\n" + line + "\n" + `{"topic":"next"}`))
		if len(got) != 2 || !strings.HasPrefix(got[0], "line 2: ") || !strings.Contains(got[0], want) || got[1] != "next" {
			t.Errorf("%s: got %q, want an error with %q", line, got, want)
		}
	}
}

// endless is a line that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestLineLimit(t *testing.T) {
	if got := topicsOf(endless{}); len(got) != 1 || !strings.Contains(got[0], "line 1: it is longer than 64 MiB") {
		t.Errorf("got %q", got)
	}
}

func TestAbsentAndEmptyDiffer(t *testing.T) {
	got := run(t, map[string]string{"value.converter": "String"}, []byte(`{"topic":"t","value":""}`))
	const text = `{"schema":{"type":"string","optional":true},"payload":`
	if want := `{"topic":"t","timestamp":null,"key":` + text + `null},"value":` + text + `""},"headers":[]}` + "\n"; string(got) != want {
		t.Errorf("got %s want %s", got, want)
	}
}

// leaky is a converter that fails with its password in the message.
type leaky string

func (l leaky) Convert(_ context.Context, _ *connect.Arena, in *connect.Encoded) (connect.Data, error) {
	err := fmt.Errorf("login %s failed", string(l))
	if in.Topic == "down" {
		err = connect.Outage(err)
	}
	return connect.Data{}, err
}

func TestAnOutageIsNoResultAndSecretsAreHidden(t *testing.T) {
	var registry connect.Registry
	converters.Register(&registry)
	registry.Converters.Add(connect.Class[connect.Converter]{
		Name: "leaky", Keys: connect.Keys{{Name: "password", Type: connect.PasswordKey}},
		New: func(cfg *connect.Config) (connect.Converter, error) { return leaky(cfg.String("password")), nil },
	})
	p, _ := pipeline.New(&registry, nil, map[string]string{"key.converter": "leaky", "key.converter.password": "hunter2"})
	var out bytes.Buffer
	printer := NewPrinter(p, &out)
	err := errors.Join(printer.Print(t.Context(), Sample{Topic: "up"}), printer.Print(t.Context(), Sample{Topic: "down"}))
	if want := `{"error":"login [hidden] failed","stage":"KEY_CONVERTER"}` + "\n"; out.String() != want {
		t.Errorf("got %s want %s", &out, want)
	}
	if want := "down-0 at offset 0: KEY_CONVERTER (leaky): login [hidden] failed"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func FuzzSamples(f *testing.F) {
	f.Add([]byte(`{"topic":"t","partition":1,"key_base64":"aw==","value":"1","headers":[{"key":"h","value":null}]}` + "\n{"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for sample, err := range Samples(bytes.NewReader(input)) {
			if err == nil && sample.Topic == "" || err != nil && !strings.HasPrefix(err.Error(), "line ") {
				t.Fatalf("got %+v, %v", sample, err)
			}
		}
	})
}
