package jsonconv

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
)

// Class returns JsonConverter.
func Class() connect.Class[connect.Converter] {
	return connect.Class[connect.Converter]{
		Name: "org.apache.kafka.connect.json.JsonConverter",
		Help: "Reads JSON: plain, in a schema and payload envelope, or with a schema from the config.",
		Keys: connect.Keys{
			{Name: "schemas.enable", Type: connect.BoolKey, Default: "true",
				Help: `Whether records have a schema, in a {"schema","payload"} envelope or in schema.content.`},
			{Name: "schema.content", Type: connect.StringKey,
				Help: "The schema of every record, which then has no envelope. It needs schemas.enable."},
			{Name: "replace.null.with.default", Type: connect.BoolKey,
				Help: "Whether a null or missing field takes its schema's default. If it is unset, only a missing one does."},
			{Name: "decimal.format", Type: connect.StringKey, Default: "BASE64", Choices: []string{"BASE64", "NUMERIC"},
				Help: "How decimals are written. Both forms are read, whichever is set."},
			{Name: "schemas.cache.size", Type: connect.IntKey, Default: "1000",
				Help: "How many parsed schemas a task keeps."},
		},
		New: newConverter,
	}
}

// maxCachedText bounds the schemas that a task keeps by the size of their JSON.
const maxCachedText = 8 << 20

type converter struct {
	Decoder
	fixed *plan // for every record, or nil if each has an envelope

	last       *plan
	plans      map[string]*plan
	maxPlans   int
	cachedText int
}

func newConverter(cfg *connect.Config) (connect.Converter, error) {
	c := &converter{plans: make(map[string]*plan), maxPlans: cfg.Int("schemas.cache.size")}
	if cfg.Bool("replace.null.with.default") {
		c.Dialect = ConnectReplacingNulls
	} else if cfg.IsSet("replace.null.with.default") {
		c.Dialect = ConnectWithoutDefaults
	}
	switch content := cfg.String("schema.content"); {
	case !cfg.Bool("schemas.enable"):
		c.fixed = &plan{}
		if content != "" {
			cfg.Warnf("schema.content", "it has no effect, since schemas.enable is false")
		}
	case content != "":
		var err error
		if c.fixed, err = newPlan([]byte(content), c.Dialect); err != nil {
			cfg.Errorf("schema.content", "it is not a valid schema: %v", err)
		}
	}
	return c, nil
}

func (c *converter) Convert(_ context.Context, arena *connect.Arena, in *connect.Encoded) (connect.Data, error) {
	switch {
	case in.Bytes == nil:
		return connect.Data{}, nil
	case c.fixed == nil:
		return c.envelope(arena, in.Bytes)
	}
	v, err := c.Decode(arena, c.fixed.root, in.Bytes)
	return connect.Data{Schema: c.fixed.schema, Value: v}, err
}

// ReadsPlainJSON reports whether Convert is just a [Decoder] with no type.
func (c *converter) ReadsPlainJSON() bool { return c.fixed != nil && c.fixed.root == nil }

var errNoEnvelope = errors.New(`with schemas.enable=true, a record must be an object of just "schema" and "payload": ` +
	"for plain JSON, set the converter's schemas.enable to false")

func (c *converter) envelope(arena *connect.Arena, data []byte) (connect.Data, error) {
	first, i := c.start(arena, data)
	if first != '{' {
		if _, err := c.Decode(arena, nil, data); err != nil {
			return connect.Data{}, err
		}
		return connect.Data{}, errNoEnvelope
	}
	var p, decodedWith *plan
	var name, payload connect.Value
	var payloadAt int
	i, more := c.first(i, '}', 0)
	for ; more; i, more = c.next(i, '}') {
		switch name, i = c.name(i); {
		case i == failed:
		case name.Text() == "schema":
			p, i = c.planAt(i)
		case name.Text() != "payload":
			return connect.Data{}, errNoEnvelope
		case p == nil:
			payloadAt, i = i, c.skip(i, 1)
		default:
			payloadAt, decodedWith = i, p
			payload, i = c.typed(p.root, i, 1)
		}
	}
	if i = c.finish(i); i != failed && (p == nil || payloadAt == 0) {
		return connect.Data{}, errNoEnvelope
	}
	if i != failed && decodedWith != p {
		payload, i = c.typed(p.root, payloadAt, 1)
	}
	if i == failed {
		return connect.Data{}, c.err
	}
	return connect.Data{Schema: p.schema, Value: payload}, nil
}

// planAt reads an envelope's schema. It is nearly always the last record's, and
// then comparing bytes takes the place of parsing.
func (c *converter) planAt(i int) (*plan, int) {
	_, i = token(c.data, i)
	if c.last != nil && hasPrefixAt(c.data, i, c.last.text) {
		return c.last, i + len(c.last.text)
	}
	end := c.skip(i, 1)
	if end == failed {
		return nil, failed
	}
	p := c.plans[string(c.data[i:end])]
	if p == nil {
		var err error
		if p, err = newPlan(c.data[i:end], c.Dialect); err != nil {
			c.err = fmt.Errorf("the envelope's schema is invalid: %w", err)
			return nil, failed
		}
		if c.cachedText += len(p.text); c.cachedText > maxCachedText || len(c.plans) >= c.maxPlans {
			c.plans, c.cachedText = make(map[string]*plan), len(p.text)
		}
		c.plans[p.text] = p
	}
	c.last = p
	return p, end
}
