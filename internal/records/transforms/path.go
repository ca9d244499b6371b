package transforms

import (
	"fmt"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

var syntaxKey = connect.Key{
	Name: "field.syntax.version", Type: connect.StringKey, Default: "V1", Choices: []string{"V1", "V2"},
	Help: "In V1 a name is a top-level field. In V2 dots lead to nested fields, and backticks quote a name that holds dots.",
}

// path names a field, perhaps a nested one.
type path struct {
	text  string
	steps []string
}

func newPath(cfg *connect.Config, key, text string) path {
	if cfg.String(syntaxKey.Name) == "V1" {
		return path{text, []string{text}}
	}
	steps, err := splitPath(text)
	if err != nil {
		cfg.Errorf(key, "%v", err)
	}
	return path{text, steps}
}

// splitPath splits at dots. A step that starts with a backtick runs to one that
// is last or before a dot, unless a backslash comes before that.
func splitPath(text string) ([]string, error) {
	var steps []string
	for rest, more := text, true; more; {
		var step string
		if quoted, ok := strings.CutPrefix(rest, "`"); ok {
			if step, rest, more, ok = cutQuoted(quoted); !ok {
				return nil, fmt.Errorf("a backtick in %.200q is not closed", text)
			}
		} else {
			step, rest, more = strings.Cut(rest, ".")
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func cutQuoted(text string) (step, rest string, more, closed bool) {
	var name strings.Builder
	for {
		part, after, found := strings.Cut(text, "`.")
		if !found {
			part, closed = strings.CutSuffix(text, "`")
			return name.String() + part, "", false, closed && !strings.HasSuffix(part, `\`)
		}
		part, escaped := strings.CutSuffix(part, `\`)
		name.WriteString(part)
		if !escaped {
			return name.String(), after, true, true
		}
		name.WriteString("`.")
		text = after
	}
}

// lookup returns the field of a schemaless object, which is null under a null.
func (p *path) lookup(v connect.Value) (connect.Value, error) {
	for _, step := range p.steps {
		if v.IsNull() {
			break
		}
		if v.Type() != connect.Map {
			return v, inField(p.text, notA("an object", v.Type()))
		}
		var found bool
		if v, found = v.Lookup(step); !found {
			return v, missingField(p.text)
		}
	}
	return v, nil
}

// route is a path within one schema.
type route struct {
	schema *connect.Schema // of the field that it ends at
	hops   []hop
}

type hop struct {
	index  int
	ifNull connect.Value
}

// resolve finds the path in s.
func (p *path) resolve(s *connect.Schema, withDefault bool) (route, error) {
	r := route{schema: s}
	for _, step := range p.steps {
		if r.schema.Type != connect.Struct {
			return r, inField(p.text, notA("a struct", r.schema.Type))
		}
		next := hop{index: r.schema.FieldIndex(step)}
		if next.index < 0 {
			return r, noSuchField(p.text)
		}
		r.schema = r.schema.Fields[next.index].Schema
		if withDefault {
			next.ifNull = r.schema.Default
		}
		r.hops = append(r.hops, next)
	}
	return r, nil
}

func (r *route) follow(v connect.Value) connect.Value {
	for i := range r.hops {
		if v.IsNull() {
			break
		}
		if v = v.Items()[r.hops[i].index]; v.IsNull() {
			v = r.hops[i].ifNull
		}
	}
	return v
}
