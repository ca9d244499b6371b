// Package registry is the part that Confluent's Avro, Protobuf and JSON Schema
// converters share: it finds a record's schema ID, fetches the schema from a
// Schema Registry, and keeps a decoder for it.
package registry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// Decoder decodes the messages of one schema, for one task.
type Decoder interface {
	Decode(arena *connect.Arena, m Message) (connect.Data, error)
}

// Compiler makes the decoder for a schema.
type Compiler func(Source) (Decoder, error)

type converter struct {
	format  string
	compile Compiler
	client  *client
	store   *store

	header, subjectSuffix string
	missingTTL            time.Duration
	maxPlans              int

	plans map[schemaID]*plan
	last  *plan
}

// plan is how the records with one ID are read, or why they can't be.
type plan struct {
	id      schemaID
	decoder Decoder
	err     error
	expires time.Time // of errNotFound

	versions map[string]int
	// The last record's topic and schema, and that schema with the topic's version.
	topic             string
	schema, versioned *connect.Schema
}

// NewConverter returns a converter for schemas of the format, as the registry
// names it. The config must declare [Keys].
func (p *Pool) NewConverter(cfg *connect.Config, format string, compile Compiler) connect.Converter {
	c := &converter{
		format: format, compile: compile, client: newClient(cfg), store: p.storeFor(cfg),
		missingTTL: time.Duration(cfg.Int(missingTTLKey)) * time.Second,
		maxPlans:   cfg.Int(cacheSizeKey), plans: make(map[schemaID]*plan),
	}
	if role := cfg.String(connect.ConverterTypeKey); role != "header" {
		c.header, c.subjectSuffix = "__"+role+"_schema_id", "-"+role
	}
	return c
}

func (c *converter) Convert(ctx context.Context, arena *connect.Arena, in *connect.Encoded) (connect.Data, error) {
	if in.Bytes == nil {
		return connect.Data{}, nil
	}
	id, message, err := unframe(in, c.header)
	if err != nil {
		return connect.Data{}, err
	}
	if c.last == nil || c.last.id != id {
		p, err := c.planFor(ctx, id)
		if err != nil {
			return connect.Data{}, fmt.Errorf("schema %s: %w", id, err)
		}
		c.last = p
	}
	d, err := c.last.decoder.Decode(arena, message)
	if err != nil {
		return connect.Data{}, fmt.Errorf("with schema %s: %w", id, err)
	}
	if p := c.last; len(p.versions) > 0 && d.Schema != nil {
		if d.Schema != p.schema || in.Topic != p.topic {
			p.setVersion(d.Schema, in.Topic, c.subjectSuffix)
		}
		d.Schema = p.versioned
	}
	return d, nil
}

func (c *converter) planFor(ctx context.Context, id schemaID) (*plan, error) {
	if p := c.plans[id]; p != nil && (p.expires.IsZero() || time.Now().Before(p.expires)) {
		return p, p.err
	}
	f, err := c.store.get(ctx, c.client, id)
	p := &plan{id: id, err: err}
	switch {
	case errors.Is(err, errNotFound) && c.missingTTL > 0:
		p.expires = time.Now().Add(c.missingTTL)
	case err != nil:
		return nil, err
	case f.format != c.format:
		p.err = fmt.Errorf("it is of type %.40s, and this converter reads %s", f.format, c.format)
	case f.unusable != nil:
		p.err = f.unusable
	default:
		p.decoder, p.err = c.compile(f.Source)
		p.versions = f.versions
	}
	for other := range c.plans { // in random order
		if len(c.plans) < c.maxPlans {
			break
		}
		delete(c.plans, other)
	}
	c.plans[id] = p
	return p, p.err
}

// setVersion labels a schema that has no version with the one under the topic's
// subject, or under the schema's only subject.
func (p *plan) setVersion(schema *connect.Schema, topic, subjectSuffix string) {
	version := p.versions[topic+subjectSuffix]
	if len(p.versions) == 1 {
		for _, only := range p.versions {
			version = only
		}
	}
	if schema.Version != 0 {
		version = schema.Version
	}
	if schema != p.schema || version != p.versioned.Version {
		versioned := *schema
		versioned.Version = version
		p.schema, p.versioned = schema, connect.Intern(versioned)
	}
	p.topic = topic
}
