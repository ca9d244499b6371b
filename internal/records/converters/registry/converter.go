// Package registry is the part that Confluent's and Apicurio's
// converters share: it finds a record's schema ID, fetches the schema from a
// Schema Registry, and keeps a decoder for it.
package registry

import (
	"context"
	"crypto/sha256"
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

	unframe       func(*connect.Encoded) (schemaID, Message, error)
	latest        *latest // nil unless use.latest.version is set
	subjectSuffix string
	missingTTL    time.Duration
	maxPlans      int

	warn func(connect.Warning)

	// A thousand topics may share a schema, and then share its plan.
	uses  map[place]*use
	plans map[[sha256.Size]byte]*plan

	last     *use
	lastPlan *plan
}

// maxUses bounds the pairs of topic and ID that a task remembers.
const maxUses = 100_000

type place struct {
	id    schemaID
	topic string
}

// use is what an ID means in a topic.
type use struct {
	place
	digest  [sha256.Size]byte
	version int

	missing error // errNotFound, until it expires
	expires time.Time

	// The last record's schema, and that with the version.
	schema, versioned *connect.Schema
}

// plan is how the records of one schema are read, or why they can't be.
type plan struct {
	decoder Decoder
	err     error
}

// NewConverter returns a converter for schemas of the format, as the registry
// names it. The config must declare [Keys].
func (p *Pool) NewConverter(cfg *connect.Config, format string, compile Compiler) connect.Converter {
	c, header := p.newConverter(cfg, format, compile), ""
	if role := cfg.String(connect.ConverterTypeKey); role != "header" {
		header, c.subjectSuffix = "__"+role+"_schema_id", "-"+role
	}
	c.unframe = func(in *connect.Encoded) (schemaID, Message, error) { return unframe(in, header) }
	c.latest = newLatest(cfg)
	return c
}

func (p *Pool) newConverter(cfg *connect.Config, format string, compile Compiler) *converter {
	return &converter{
		format: format, compile: compile, client: newClient(cfg), store: p.storeFor(cfg),
		missingTTL: time.Duration(cfg.Int(missingTTLKey)) * time.Second,
		maxPlans:   cfg.Int(cacheSizeKey), warn: func(connect.Warning) {},
		uses: make(map[place]*use), plans: make(map[[sha256.Size]byte]*plan),
	}
}

func (c *converter) WarnWith(warn func(connect.Warning)) { c.warn = warn }

func (c *converter) Convert(ctx context.Context, arena *connect.Arena, in *connect.Encoded) (connect.Data, error) {
	if in.Bytes == nil {
		return connect.Data{}, nil
	}
	id, message, err := c.unframe(in)
	if err != nil {
		return connect.Data{}, err
	}
	if at := (place{id, in.Topic}); c.last == nil || c.last.place != at {
		u, p, err := c.find(ctx, at)
		if err != nil {
			return connect.Data{}, fmt.Errorf("schema %s: %w", id, err)
		}
		c.last, c.lastPlan = u, p
	}
	message.Warn = c.warn
	if c.latest != nil {
		return c.decodeAsLatest(ctx, arena, message)
	}
	d, err := c.lastPlan.decoder.Decode(arena, message)
	if err != nil {
		return connect.Data{}, fmt.Errorf("with schema %s: %w", id, err)
	}
	d.Schema = c.last.withVersion(d.Schema)
	return d, nil
}

func (c *converter) find(ctx context.Context, at place) (*use, *plan, error) {
	if u := c.uses[at]; u != nil {
		if p := c.plans[u.digest]; p != nil {
			return u, p, p.err
		}
		if time.Now().Before(u.expires) {
			return nil, nil, u.missing
		}
	}
	l := lookup{id: at.id}
	if c.subjectSuffix != "" && at.id.kind == numberID {
		l.subject = at.topic + c.subjectSuffix
	}
	f, err := c.store.get(ctx, c.client, l)
	makeRoom(c.uses, maxUses)
	if err != nil {
		if errors.Is(err, errNotFound) && c.missingTTL > 0 {
			c.uses[at] = &use{missing: err, expires: time.Now().Add(c.missingTTL)}
		}
		return nil, nil, err
	}
	u, p := &use{place: at, digest: f.digest, version: f.version}, c.planFor(f)
	c.uses[at] = u
	return u, p, p.err
}

func (c *converter) planFor(f *fetched) *plan {
	p := c.plans[f.digest]
	if p == nil {
		p = c.newPlan(f)
		makeRoom(c.plans, c.maxPlans)
		c.plans[f.digest] = p
	}
	return p
}

func (c *converter) newPlan(f *fetched) *plan {
	switch {
	case f.format != c.format:
		return &plan{err: fmt.Errorf("it is of type %.40s, and this converter reads %s", f.format, c.format)}
	case f.unusable != nil:
		return &plan{err: f.unusable}
	}
	decoder, err := c.compile(f.Source)
	return &plan{decoder, err}
}

func makeRoom[K comparable, V any](cache map[K]V, limit int) {
	for key := range cache { // in random order
		if len(cache) < limit {
			break
		}
		delete(cache, key)
	}
}

// withVersion labels a schema that has no version with the registry's.
func (u *use) withVersion(schema *connect.Schema) *connect.Schema {
	if u.version == 0 || schema == nil || schema.Version != 0 {
		return schema
	}
	if schema != u.schema {
		versioned := *schema
		versioned.Version = u.version
		u.schema, u.versioned = schema, connect.Intern(versioned)
	}
	return u.versioned
}
