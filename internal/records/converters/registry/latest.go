package registry

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// Evolver is a [Decoder] that needs a message's own decoder to read it with a
// later schema. Any other reads such a message as it is.
type Evolver interface {
	DecodeFrom(writer Decoder, arena *connect.Arena, m Message) (connect.Data, error)
}

// latest is the state of use.latest.version. The subject is asked for with each
// new ID, so that a record is never read with a schema older than its own.
type latest struct {
	ttl     time.Duration      // 0 for no end
	readers map[string]*reader // by topic
}

type reader struct {
	use
	plan    *plan
	checked map[schemaID]bool // the IDs that it is known to be no older than
	period  int64
}

func newLatest(cfg *connect.Config) *latest {
	if !cfg.Bool(useLatestKey) {
		return nil
	}
	role := cfg.String(connect.ConverterTypeKey)
	if role == "header" {
		cfg.Errorf(useLatestKey, "a header has no subject to take the latest version of")
	} else if strategy := cfg.String(role + ".subject.name.strategy"); strategy != "" && !strings.HasSuffix(strategy, "TopicNameStrategy") {
		cfg.Errorf(useLatestKey, "it works only with TopicNameStrategy, whose subject is TOPIC-%s", role)
	}
	return &latest{ttl: time.Duration(max(0, cfg.Int(latestTTLKey))) * time.Second, readers: make(map[string]*reader)}
}

func (c *converter) decodeAsLatest(ctx context.Context, arena *connect.Arena, m Message) (d connect.Data, err error) {
	r, err := c.latestReader(ctx, c.last.place)
	if err != nil {
		return d, fmt.Errorf("the latest version of subject %.300q: %w", c.last.topic+c.subjectSuffix, err)
	}
	if evolver, ok := r.plan.decoder.(Evolver); ok && r.digest != c.last.digest {
		d, err = evolver.DecodeFrom(c.lastPlan.decoder, arena, m)
	} else {
		d, err = r.plan.decoder.Decode(arena, m)
	}
	if err != nil {
		return d, fmt.Errorf("from schema %s to the latest, version %d: %w", c.last.id, r.version, err)
	}
	d.Schema = r.withVersion(d.Schema)
	return d, nil
}

func (c *converter) latestReader(ctx context.Context, at place) (*reader, error) {
	var period int64
	if c.latest.ttl > 0 {
		period = time.Now().UnixNano() / int64(c.latest.ttl)
	}
	r := c.latest.readers[at.topic]
	if r != nil && r.period == period && r.checked[at.id] {
		return r, r.plan.err
	}
	f, err := c.store.get(ctx, c.client, lookup{id: at.id, subject: at.topic + c.subjectSuffix, latest: true, period: period})
	if err != nil {
		return nil, err
	}
	if r == nil || r.period != period || f.version > r.version {
		r = &reader{use: use{digest: f.digest, version: f.version}, plan: c.planFor(f), checked: make(map[schemaID]bool), period: period}
		makeRoom(c.latest.readers, maxUses)
		c.latest.readers[at.topic] = r
	}
	makeRoom(r.checked, c.maxPlans)
	r.checked[at.id] = true
	return r, r.plan.err
}

func (c *client) fetchLatest(ctx context.Context, subject string) (*fetched, error) {
	var a answer
	if err := c.getSchema(ctx, "/subjects/"+url.PathEscape(subject)+"/versions/latest", &a); err != nil {
		return nil, err
	}
	return c.complete(ctx, &a, reference{Subject: subject, Version: a.Version})
}
