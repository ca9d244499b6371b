package transforms

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

func adjustmentKey(name string) connect.Key {
	return connect.Key{
		Name: name, Type: connect.StringKey, Default: "none", Choices: []string{"none", "avro", "avro_unicode"},
		Help: "Whether a character that Avro allows in no name stays, becomes _, or becomes _uXXXX.",
	}
}

// adjustment is a value of an [adjustmentKey].
type adjustment string

// apply leaves the characters in spared as they are.
func (a adjustment) apply(name, spared string) string {
	if a == "none" {
		return name
	}
	var out strings.Builder
	for i, c := range utf16.Encode([]rune(name)) {
		isLetter, isDigit := c|0x20 >= 'a' && c|0x20 <= 'z', c >= '0' && c <= '9'
		switch {
		case isLetter || i > 0 && (isDigit || strings.ContainsRune(spared, rune(c))):
			out.WriteByte(byte(c))
		case a == "avro_unicode":
			fmt.Fprintf(&out, "_u%04x", c)
		case isDigit:
			out.Write([]byte{'_', byte(c)})
		default:
			out.WriteByte('_')
		}
	}
	return out.String()
}

func logicalTableRouterClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: debeziumPackage + "ByLogicalTableRouter",
		Help: "Routes the topics of several tables to one, and adds to each key the table that it came from.",
		Keys: connect.Keys{
			{Name: "topic.regex", Type: connect.StringKey, Required: true, Help: "A Java regular expression for the whole topic."},
			{Name: "topic.replacement", Type: connect.StringKey, Required: true, Help: "The new topic, in which $1 stands for a group."},
			{Name: "key.enforce.uniqueness", Type: connect.BoolKey, Default: "true", Help: "Whether the key gains a field that tells the tables apart."},
			{Name: "key.field.name", Type: connect.StringKey, Default: "__dbz__physicalTableIdentifier", Help: "That field's name."},
			{Name: "key.field.regex", Type: connect.StringKey, Help: "A pattern for the old topic. Unless it matches, the field holds that topic."},
			{Name: "key.field.replacement", Type: connect.StringKey, Help: "What the field holds if it matches."},
			adjustmentKey("schema.name.adjustment.mode"),
			{Name: "logical.table.cache.size", Type: connect.IntKey, Effect: connect.Ignored},
		},
		New: newTableRouter,
	}
}

type tableRouter struct {
	topic, table regexRouter // table has no regex if the topic names the table
	keyField     *setter     // nil if keys are not made unique
	adjustment   adjustment
	routes       topicCache[*tableRoute]
}

// tableRoute is what becomes of one topic. It is nil for one that is not routed.
type tableRoute struct {
	topic        string
	table        connect.Data
	keys, events plans.Cache[*connect.Schema]
}

func newTableRouter(cfg *connect.Config) (connect.Transform, error) {
	router := func(prefix string) regexRouter {
		r := regexRouter{regex: compileRegex(cfg, prefix+"regex"), replacement: cfg.String(prefix + "replacement")}
		if r.replacement == "" {
			cfg.Errorf(prefix+"replacement", "it is required and has no value")
		} else if r.regex != nil {
			if err := r.regex.CheckReplacement(r.replacement); err != nil {
				cfg.Errorf(prefix+"replacement", "%v", err)
			}
		}
		return r
	}
	t := &tableRouter{topic: router("topic."), adjustment: adjustment(cfg.String("schema.name.adjustment.mode"))}
	if cfg.IsSet("key.field.regex") {
		t.table = router("key.field.")
	}
	if cfg.Bool("key.enforce.uniqueness") {
		t.keyField = newSetter(cfg.String("key.field.name"))
	}
	return t, nil
}

func (t *tableRouter) route(from string) (*tableRoute, error) {
	if matches, err := t.topic.regex.Matches(from); !matches {
		return nil, blameRegex("topic.regex", err)
	}
	to, err := t.topic.route(from)
	if err != nil || to == "" {
		return nil, blameRegex("topic.regex", err)
	}
	table := from
	if t.table.regex != nil {
		table, err = t.table.route(from)
	}
	identifier := connect.Data{Schema: primitive(connect.String, false), Value: connect.StringValue(table)}
	return &tableRoute{topic: to, table: identifier}, blameRegex("key.field.regex", err)
}

func (t *tableRouter) Apply(arena *connect.Arena, r *connect.Record) (bool, error) {
	to, err := t.routes.get(r.Topic, t.route)
	if err != nil || to == nil {
		return true, err
	}
	r.Topic = to.topic
	if debezium.IsEnvelope(r.Value.Schema) && !r.Value.Value.IsNull() {
		r.Value.Schema, _ = to.events.Get(r.Value.Schema, func(s *connect.Schema) (*connect.Schema, error) { return t.event(s, to.topic), nil })
	}
	if r.Key.Value.IsNull() {
		r.Key.Schema = nil
		return true, nil
	}
	if r.Key.Value.Type() == connect.Struct {
		r.Key.Schema, _ = to.keys.Get(r.Key.Schema, func(s *connect.Schema) (*connect.Schema, error) { return t.named(*s, to.topic+".Key"), nil })
	}
	if t.keyField == nil {
		return true, nil
	}
	if err := t.keyField.set(arena, &r.Key, to.table); err != nil {
		return false, fmt.Errorf("the key: %w", err)
	}
	return true, nil
}

func (t *tableRouter) named(s connect.Schema, name string) *connect.Schema {
	s.Name = t.adjustment.apply(name, ".")
	return connect.Intern(s)
}

func (t *tableRouter) event(s *connect.Schema, topic string) *connect.Schema {
	out := *s
	out.Fields = slices.Clone(s.Fields)
	for i, field := range s.Fields {
		if (field.Name == "before" || field.Name == "after") && field.Schema.Type == connect.Struct {
			out.Fields[i].Schema = t.named(*field.Schema, topic+".Value")
		}
	}
	return t.named(out, topic+".Envelope")
}
