package transforms

import (
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/plans"
	"github.com/sinkworker/sinkworker/internal/base/toast"
)

func caseKeys() connect.Keys {
	formats := []string{"LOWER_HYPHEN", "LOWER_UNDERSCORE", "LOWER_CAMEL", "UPPER_CAMEL", "UPPER_UNDERSCORE"}
	return connect.Keys{
		{Name: "from", Type: connect.StringKey, Required: true, Choices: formats, Help: "How names are written now."},
		{Name: "to", Type: connect.StringKey, Required: true, Choices: formats, Help: "How they are to be written."},
	}
}

// caseChange converts a name between two of Guava's case formats.
type caseChange struct {
	from, to string
	names    topicCache[string]
}

func newCaseChange(cfg *connect.Config) caseChange {
	return caseChange{from: cfg.String("from"), to: cfg.String("to")}
}

var wordSeparators = map[string]string{"LOWER_HYPHEN": "-", "LOWER_UNDERSCORE": "_", "UPPER_UNDERSCORE": "_"}

func (c *caseChange) rename(name string) string {
	renamed, _ := c.names.get(name, func(name string) (string, error) { return c.convert(name), nil })
	return renamed
}

func (c *caseChange) convert(name string) string {
	if c.from == c.to {
		return name
	}
	words := c.words(name)
	for i, word := range words {
		switch {
		case c.to == "UPPER_UNDERSCORE":
			words[i] = shiftASCII(word, 'a', 'A')
		case wordSeparators[c.to] != "" && wordSeparators[c.from] != "" && c.from != "UPPER_UNDERSCORE":
			// Between the two lower-case formats, only the separator changes.
		case word != "" && (c.to == "UPPER_CAMEL" || c.to == "LOWER_CAMEL" && i > 0):
			words[i] = shiftASCII(word[:1], 'a', 'A') + shiftASCII(word[1:], 'A', 'a')
		default:
			words[i] = shiftASCII(word, 'A', 'a')
		}
	}
	return strings.Join(words, wordSeparators[c.to])
}

func (c *caseChange) words(name string) (words []string) {
	if separator := wordSeparators[c.from]; separator != "" {
		return strings.Split(name, separator)
	}
	start := 0
	for i := 1; i < len(name); i++ {
		if name[i] >= 'A' && name[i] <= 'Z' {
			words, start = append(words, name[start:i]), i
		}
	}
	return append(words, name[start:])
}

// shiftASCII moves the letters of the alphabet that starts at from to the one at to.
func shiftASCII(word string, from, to byte) string {
	out := []byte(word)
	for i, c := range out {
		if c-from < 26 {
			out[i] = c - from + to
		}
	}
	return string(out)
}

func changeTopicCaseClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: commonPackage + "ChangeTopicCase",
		Help: "Renames the topic from one case format to another.",
		Keys: caseKeys(),
		New:  func(cfg *connect.Config) (connect.Transform, error) { return &changeTopicCase{newCaseChange(cfg)}, nil },
	}
}

type changeTopicCase struct{ caseChange }

func (t *changeTopicCase) Apply(_ *connect.Arena, r *connect.Record) (bool, error) {
	r.Topic = t.rename(r.Topic)
	return true, nil
}

func changeCaseClass() dataClass {
	return dataClass{
		pkg: commonPackage, name: "ChangeCase",
		help: "Renames the fields of the %s, nested ones too, from one case format to another.",
		keys: caseKeys(),
		new: func(cfg *connect.Config) dataTransform {
			return &changeCase{caseChange: newCaseChange(cfg), seen: make(map[string]struct{})}
		},
	}
}

type changeCase struct {
	caseChange
	schemas plans.Cache[*connect.Schema]
	seen    map[string]struct{}
}

func (t *changeCase) apply(arena *connect.Arena, _ *connect.Record, d *connect.Data) (err error) {
	if d.Schema == nil {
		d.Value, err = t.value(arena, d.Value)
	} else {
		d.Schema, err = t.schemas.Get(d.Schema, t.schema)
	}
	return err
}

func (t *changeCase) schema(s *connect.Schema) (_ *connect.Schema, err error) {
	if strings.HasPrefix(s.Name, "io.debezium.data.") { // a decimal or a geometry, which sinks know by its fields
		return s, nil
	}
	out := *s
	if s.Type == connect.Array {
		if out.Item, err = t.schema(s.Item); err != nil {
			return nil, err
		}
	}
	out.Fields = nil
	for _, field := range s.Fields {
		inner, err := t.schema(field.Schema)
		if err != nil {
			return nil, inField(field.Name, err)
		}
		out.Fields = append(out.Fields, connect.Field{Name: t.convert(field.Name), Schema: inner})
	}
	_, err = structLike(s, out.Fields)
	return connect.Intern(out), err
}

func (t *changeCase) value(arena *connect.Arena, v connect.Value) (_ connect.Value, err error) {
	if !v.Type().IsNested() || v.Type() == connect.Map && toast.Default.Matches(v) {
		return v, nil
	}
	out := copyObject(arena, v, 0)
	for i, item := range out {
		if v.Type() == connect.Map && i%2 == 0 {
			out[i] = connect.StringValue(t.rename(item.Text()))
		} else if out[i], err = t.value(arena, item); err != nil {
			return v, err
		}
	}
	if v.Type() == connect.Array {
		return connect.ArrayValue(out), nil
	}
	if name, found := out.repeatedName(t.seen); found {
		return v, nameClash(name)
	}
	return connect.MapValue(out), nil
}
