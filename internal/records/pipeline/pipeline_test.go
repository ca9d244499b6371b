package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

var errRefused = errors.New("refused")

// describing is a converter whose every result describes its own config.
type describing string

func (d describing) Convert(_ context.Context, _ *connect.Arena, in *connect.Encoded) (connect.Data, error) {
	if string(in.Bytes) == "bad" {
		return connect.Data{}, errRefused
	}
	if string(in.Bytes) == "binary" {
		return connect.Data{}, connect.ErrNotText
	}
	return connect.Data{Value: connect.StringValue(string(d))}, nil
}

// routing is a transform that sets the topic, or drops or fails the record.
type routing string

func (t routing) Apply(_ *connect.Arena, r *connect.Record) (bool, error) {
	if t == "fail" {
		return false, errRefused
	}
	r.Topic = string(t)
	return t != "drop", nil
}

type topicIs string

func (t topicIs) Test(r *connect.Record) (bool, error) { return r.Topic == string(t), nil }

func testRegistry() *connect.Registry {
	var registry connect.Registry
	for _, name := range []string{stringConverter, jsonConverter, headerConverter} {
		registry.Converters.Add(connect.Class[connect.Converter]{
			Name: name,
			Keys: connect.Keys{
				{Name: connect.ConverterTypeKey},
				{Name: "schemas.enable", Type: connect.BoolKey, Default: "true"},
				{Name: "password", Type: connect.PasswordKey},
			},
			New: func(cfg *connect.Config) (connect.Converter, error) {
				short := name[strings.LastIndex(name, ".")+1:]
				return describing(fmt.Sprint(short, " ", cfg.String(connect.ConverterTypeKey), " ", cfg.Bool("schemas.enable"))), nil
			},
		})
	}
	topic := connect.Keys{{Name: "topic", Required: true}}
	registry.Transforms.Add(connect.Class[connect.Transform]{
		Name: "test.Route", Aliases: []string{"test.Sided$Value"}, Keys: topic,
		New: func(cfg *connect.Config) (connect.Transform, error) { return routing(cfg.String("topic")), nil },
	})
	registry.Predicates.Add(connect.Class[connect.Predicate]{
		Name: "test.TopicIs", Keys: topic,
		New: func(cfg *connect.Config) (connect.Predicate, error) { return topicIs(cfg.String("topic")), nil },
	})
	return &registry
}

func props(text string) map[string]string {
	out := make(map[string]string)
	for _, pair := range strings.Fields(text) {
		key, value, _ := strings.Cut(pair, "=")
		out[key] = value
	}
	return out
}

func mustBuild(t *testing.T, worker, connector string) *Pipeline {
	t.Helper()
	p, problems := New(testRegistry(), props(worker), props(connector))
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestChoiceOfConverter(t *testing.T) {
	for _, tt := range []struct{ worker, connector, want string }{
		{"", "", "JsonConverter value false"},
		{"value.converter.schemas.enable=true", "", "JsonConverter value true"},
		{"value.converter=Json", "", "JsonConverter value true"},
		{"value.converter=Json", "value.converter.schemas.enable=false", "JsonConverter value true"},
		{"value.converter=Json value.converter.schemas.enable=false", "value.converter=Json", "JsonConverter value true"},
		{"value.converter=Json", "value.converter=String", "StringConverter value true"},
	} {
		r := connect.Record{Headers: make([]connect.Header, 3)}
		_, err := mustBuild(t, tt.worker, tt.connector).Process(t.Context(), nil, &r, nil, nil, []connect.RawHeader{{Key: "h"}})
		if got := r.Value.Value.Text(); err != nil || got != tt.want {
			t.Errorf("worker %q, connector %q: got %q, %v, want %q", tt.worker, tt.connector, got, err, tt.want)
		}
		if r.Key.Value.Text() != "StringConverter key true" || len(r.Headers) != 1 ||
			r.Headers[0].Value.Text() != "SimpleHeaderConverter header true" {
			t.Errorf("got the key %q and %d headers", r.Key.Value.Text(), len(r.Headers))
		}
	}
}

const guarded = `transforms=a,a.b transforms.a.type=Route transforms.a.topic=first
	transforms.a.b.type=Route transforms.a.b.predicate=p predicates=p predicates.p.type=TopicIs predicates.p.topic=first `

func TestPredicatesGuardTransforms(t *testing.T) {
	for extra, want := range map[string]string{
		"transforms.a.b.topic=second":                            "second true",
		"transforms.a.b.topic=second transforms.a.b.negate=true": "first true",
		"transforms.a.b.topic=second predicates.p.topic=in":      "first true",
		"transforms.a.b.topic=drop":                              "drop false",
	} {
		r := connect.Record{Topic: "in"}
		keep, err := mustBuild(t, "", guarded+extra).Process(t.Context(), nil, &r, nil, nil, nil)
		if got := fmt.Sprint(r.Topic, " ", keep); err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", extra, got, err, want)
		}
	}
}

func TestErrorsNameTheStageAndClass(t *testing.T) {
	p, bad := mustBuild(t, "", guarded+"transforms.a.b.topic=fail"), []byte("bad")
	for _, tt := range []struct {
		key, value, header []byte
		stage, class       string
	}{
		{bad, bad, bad, StageKey, stringConverter},
		{nil, bad, bad, StageValue, jsonConverter},
		{nil, nil, bad, StageHeader, headerConverter},
		{nil, nil, nil, StageTransform, "test.Route"},
	} {
		keep, err := p.Process(t.Context(), nil, &connect.Record{}, tt.key, tt.value, []connect.RawHeader{{Value: tt.header}})
		failure, ok := errors.AsType[*Error](err)
		if keep || !ok || failure.Stage != tt.stage || failure.Class != tt.class || !errors.Is(err, errRefused) {
			t.Errorf("got %v, want a failure of %s in %s", err, tt.class, tt.stage)
		}
	}
}

func TestProblems(t *testing.T) {
	const route = "transforms=a transforms.a.type=Route transforms.a.topic=x "
	for _, tt := range []struct {
		worker, connector, want string
		warning                 bool
	}{
		{"", "value.converter=Nothing", "value.converter: no class", false},
		{"", "key.converter=Json key.converter.schemas.enable=no", "key.converter.schemas.enable: ", false},
		{"key.converter.schemas.enable=no key.converter.x=1", "", "key.converter.schemas.enable: in the worker's", false},
		{"", "value.converter.schemas.enable=true", "value.converter.schemas.enable: it has no effect", true},
		{"", "key.converter=Json key.converter.schema.enable=true", "did you mean key.converter.schemas.enable?", true},
		{"", "transforms=a transforms.a.type=Sided", "write Sided$Key or Sided$Value", false},
		{"", "transforms=a", "transforms.a.type: it is required", false},
		{"", "transforms=a transforms.a.type=Route", "transforms.a.topic: it is required", false},
		{"", route + "transforms=a,a", "listed twice", false},
		{"", route + "transforms=", `transforms.a.type: "a" is configured but not listed`, true},
		{"", route + "transforms.m.type=MaskField$Value transforms.m.fields=x", "write transforms=a,m", false},
		{"", route + "transforms.a.b.type=org.apache.kafka.connect.transforms.ReplaceField$Key", "write transforms=a,a.b", false},
		{"", route + "transforms.a.negate=true", "transforms.a.negate: ", false},
		{"", route + "transforms.a.predicate=p", "transforms.a.predicate: ", false},
		{"", route + "transforms.a.predicat=p", "did you mean transforms.a.predicate?", true},
		{"", "transforms=" + strings.Repeat("a,", maxAliases+1), "the limit is 1000", false},
	} {
		_, got := New(testRegistry(), props(tt.worker), props(tt.connector))
		if len(got) != 1 || !strings.Contains(got[0].Error(), tt.want) || got[0].Warning != tt.warning {
			t.Errorf("%.80s: got %#v, want one problem with %q", tt.connector, got, tt.want)
		}
	}
	if got := CheckWorker(testRegistry(), props("header.converter=Nothing key.converter.x=1")); len(got) != 2 {
		t.Errorf("CheckWorker: got %v, want a warning and an error", got)
	}
}

func TestKeysAndSecrets(t *testing.T) {
	p := mustBuild(t, "key.converter.password=one", guarded+"transforms.a.b.topic=x value.converter=Json value.converter.password=two")
	if got := p.Secrets(); !slices.Equal(got, []string{"one", "two"}) {
		t.Errorf("got the secrets %q", got)
	}
	for _, name := range []string{"transforms.a.type", "transforms.a.b.topic", "transforms.a.negate", "predicates.p.topic"} {
		if _, ok := p.Keys().Find(name); !ok {
			t.Errorf("%s is not among the keys", name)
		}
	}
}

func TestProcessAllocatesNothing(t *testing.T) {
	p, r, headers := mustBuild(t, "", guarded+"transforms.a.b.topic=x"), &connect.Record{}, make([]connect.RawHeader, 2)
	if got := testing.AllocsPerRun(100, func() { _, _ = p.Process(t.Context(), nil, r, nil, nil, headers) }); got != 0 {
		t.Errorf("got %v allocations per record", got)
	}
}

// using is a sink that uses the header of its name, and the keys of the topic of its name.
type using struct {
	connect.Sink
	name string
}

func (u using) UsesKey(r *connect.Record) bool { return r.Topic == u.name }
func (u using) UsesHeader(name string) bool    { return name == u.name }

func TestAKeyOrHeaderThatIsNotTextIsBadWhereItIsUsed(t *testing.T) {
	for _, tc := range []struct {
		sink         connect.Sink
		value, stage string
	}{
		{nil, "", StageKey},
		{using{name: "routed"}, "", StageKey},
		{using{name: "trace"}, "", StageHeader},
		{using{name: "\xff"}, "", StageHeader},
		{using{name: "other"}, "", ""},
		{using{name: "other"}, "binary", StageValue},
	} {
		p, _ := New(testRegistry(), nil, map[string]string{"transforms": "a", "transforms.a.type": "test.Route", "transforms.a.topic": "routed"})
		p.Feed(tc.sink)
		headers := []connect.RawHeader{{Key: "trace", Value: []byte("binary")}, {Key: "\xff"}}
		keep, err := p.Process(t.Context(), new(connect.Arena), new(connect.Record), []byte("binary"), []byte(tc.value), headers)
		if failure, _ := errors.AsType[*Error](err); keep != (tc.stage == "") || !keep && failure.Stage != tc.stage {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}
