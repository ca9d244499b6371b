package converters

import (
	"context"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
)

func headerClass() class {
	return class{
		Name: "org.apache.kafka.connect.storage.SimpleHeaderConverter",
		Help: "Reads UTF-8 text, as a boolean, number, date, time, array or map if that is written the same. The default for headers.",
		New:  func(*connect.Config) (connect.Converter, error) { return newHeaderConverter(), nil },
	}
}

// headerConverter infers types as Connect's Values.parseString does, except
// that it keeps the text unless the typed value is written the same, but for
// spaces inside brackets.
type headerConverter struct {
	decode.Builder
	rest    string // what is yet to be parsed
	printed []byte

	primitives            [connect.String + 1]*connect.Schema
	date, time, timestamp *connect.Schema
}

func newHeaderConverter() *headerConverter {
	c := &headerConverter{
		date:      connect.Intern(decode.Logical(connect.DateName).Head),
		time:      connect.Intern(decode.Logical(connect.TimeName).Head),
		timestamp: connect.Intern(decode.Logical(connect.TimestampName).Head),
	}
	for t := connect.Bool; t <= connect.String; t++ {
		c.primitives[t] = connect.Intern(connect.Schema{Type: t})
	}
	return c
}

func (c *headerConverter) Convert(_ context.Context, arena *connect.Arena, in *connect.Encoded) (connect.Data, error) {
	if in.Bytes == nil {
		return connect.Data{}, nil
	}
	text, err := decode.String(in.Bytes)
	if err != nil {
		return connect.Data{}, err
	}
	c.Start(arena, len(in.Bytes))
	c.rest = text.Text()
	if strings.HasPrefix(c.rest, "[") || strings.HasPrefix(c.rest, "{") {
		if d, ok := c.element(0); ok && c.rest == "" {
			return d, nil
		}
	} else if d, ok := c.scalar(c.rest); ok {
		return d, nil
	}
	return c.primitive(text), nil
}

func (c *headerConverter) primitive(v connect.Value) connect.Data {
	return connect.Data{Schema: c.primitives[v.Type()], Value: v}
}

// trim is Java's, which takes every control character for a space.
func trim(s string) string {
	for s != "" && s[0] <= ' ' {
		s = s[1:]
	}
	for s != "" && s[len(s)-1] <= ' ' {
		s = s[:len(s)-1]
	}
	return s
}

func (c *headerConverter) consume(delimiter string) (found bool) {
	c.rest, found = strings.CutPrefix(trim(c.rest), delimiter)
	return found
}

// element parses a value inside brackets, where text needs quotes.
func (c *headerConverter) element(depth int) (connect.Data, bool) {
	const maxDepth = 100
	switch {
	case depth > maxDepth, !c.Spend(1):
		return connect.Data{}, false
	case c.consume("["):
		return c.array(depth + 1)
	case c.consume("{"):
		return c.object(depth + 1)
	case c.consume(`"`):
		return c.quoted()
	}
	for _, length := range [...]int{len(timestampLayout), len(timeLayout)} { // these hold colons
		if len(c.rest) >= length {
			if d, ok := c.temporal(c.rest[:length]); ok {
				c.rest = c.rest[length:]
				return d, true
			}
		}
	}
	end := strings.IndexAny(c.rest, `:,{}[]"`)
	if end < 0 {
		return connect.Data{}, false
	}
	token := trim(c.rest[:end])
	c.rest = c.rest[end:]
	return c.scalar(token)
}

// quoted gives up at an escape, which Connect would leave in the string.
func (c *headerConverter) quoted() (connect.Data, bool) {
	text, rest, closed := strings.Cut(c.rest, `"`)
	c.rest = rest
	if d, ok := c.temporal(text); ok {
		return d, closed
	}
	return c.primitive(connect.StringValue(text)), closed && !strings.Contains(text, `\`)
}

func (c *headerConverter) array(depth int) (connect.Data, bool) {
	mark := len(c.Stack)
	var items column
	for !c.consume("]") {
		if !c.push(&items, depth) || !c.consume(",") && !strings.HasPrefix(c.rest, "]") {
			return connect.Data{}, false
		}
	}
	if !items.align(c.Stack[mark:], 1) {
		return connect.Data{}, false
	}
	schema := connect.Intern(connect.Schema{Type: connect.Array, Item: items.schema})
	return connect.Data{Schema: schema, Value: c.Array(mark)}, true
}

func (c *headerConverter) object(depth int) (connect.Data, bool) {
	mark := len(c.Stack)
	var keys, items column
	for !c.consume("}") {
		if !c.push(&keys, depth) || keys.hasNull || !c.consume(":") || !c.push(&items, depth) {
			return connect.Data{}, false
		}
		c.consume(",")
	}
	if keys.mixed {
		items.schema, items.mixed = nil, true
	}
	if pairs := c.Stack[mark:]; len(pairs) > 0 && (!keys.align(pairs, 2) || !items.align(pairs[1:], 2)) {
		return connect.Data{}, false
	}
	schema, written := connect.Intern(connect.Schema{Type: connect.Map, Key: keys.schema, Item: items.schema}), len(c.Stack)-mark
	v := c.Map(mark)
	return connect.Data{Schema: schema, Value: v}, len(v.Items()) == written // or a key repeats
}

func (c *headerConverter) push(col *column, depth int) bool {
	d, ok := c.element(depth)
	c.Stack = append(c.Stack, d.Value)
	col.add(d.Schema)
	return ok
}

// column finds the schema that an array's elements, or a map's keys or values,
// have in common.
type column struct {
	schema                     *connect.Schema
	mixed, hasNull, hasLogical bool
}

func (col *column) add(s *connect.Schema) {
	col.hasLogical = col.hasLogical || holdsLogical(s)
	switch {
	case s == nil:
		col.hasNull = true
	case col.mixed || s == col.schema:
	case col.schema == nil:
		col.schema = s
	case !isNumber(s) || !isNumber(col.schema):
		col.schema, col.mixed = nil, true
	case s.Type > col.schema.Type:
		col.schema = s
	}
}

func isNumber(s *connect.Schema) bool {
	return s.Name == "" && (s.Type.IsInteger() || s.Type.IsFloat())
}

func holdsLogical(s *connect.Schema) bool {
	return s != nil && (s.Name != "" || holdsLogical(s.Key) || holdsLogical(s.Item))
}

// align widens every step-th value to the common type. It reports false if that
// would change one, or if a date or decimal would be left without its schema.
func (col *column) align(values []connect.Value, step int) bool {
	if col.schema == nil {
		return !col.hasLogical
	}
	for i := 0; i < len(values) && !col.hasNull && isNumber(col.schema); i += step {
		var ok bool
		if values[i], ok = widen(values[i], col.schema.Type); !ok {
			return false
		}
	}
	return !col.hasNull
}
