package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// maxReferences bounds the schemas that one refers to, directly or not.
const maxReferences = 1000

var errTooManyReferences = fmt.Errorf("it refers to more than %d schemas or %d MiB", maxReferences, maxAnswer>>20)

// Source is the text of a schema and of all that it refers to.
type Source struct {
	Text       string
	References []Reference // each after those that it refers to
}

// Reference is a schema under the name that another uses for it.
type Reference struct{ Name, Text string }

// fetched is what the registry holds under an ID. It never changes.
type fetched struct {
	Source
	format   string
	version  int               // under the subject, or 0
	digest   [sha256.Size]byte // the same for all that are read alike
	size     int
	unusable error // why no record with this ID can be read
}

type answer struct {
	Subject    string
	Version    int
	Schema     string
	SchemaType string
	References []reference
	RuleSet    struct{ DomainRules, EncodingRules []rule }
}

type reference struct {
	Name, Subject string
	Version       int
}

type rule struct {
	Kind, Type, Mode string
	Disabled         bool
}

func (c *client) fetch(ctx context.Context, l lookup) (*fetched, error) {
	switch {
	case l.latest:
		return c.fetchLatest(ctx, l.subject)
	case l.id.kind == globalID || l.id.kind == contentID:
		return c.fetchArtifact(ctx, l.id)
	}
	var a answer
	asked := l
	err := c.getSchema(ctx, l.id.path()+asked.query(), &a)
	// The producer may name its subjects otherwise. Confluent's registry then
	// answers from the default context, where others need to be asked again.
	if refusal, ok := errors.AsType[*statusError](err); l.subject != "" && (errors.Is(err, errNotFound) || ok && refusal.status == http.StatusForbidden) {
		asked.subject = ""
		err = c.getSchema(ctx, l.id.path(), &a)
	}
	if err != nil {
		return nil, err
	}
	uses, err := c.fetchUses(ctx, asked)
	if err != nil {
		return nil, err
	}
	return c.complete(ctx, &a, useUnder(l.subject, uses))
}

// complete adds to a schema all that it refers to.
func (c *client) complete(ctx context.Context, a *answer, use reference) (*fetched, error) {
	f := &fetched{Source: Source{Text: a.Schema}, format: cmp.Or(a.SchemaType, "AVRO"), size: len(a.Schema), version: use.Version}
	for _, r := range append(a.RuleSet.DomainRules, a.RuleSet.EncodingRules...) {
		if r.Kind == "TRANSFORM" && strings.Contains(r.Mode, "READ") && !r.Disabled {
			f.unusable = fmt.Errorf("it has a %.40s rule that changes data as it is read, and rules are not supported", r.Type)
		}
	}
	if err := c.fetchReferences(ctx, f, cmp.Or(a.Subject, use.Subject), a.References, map[reference]bool{}); err != nil {
		return nil, err
	}
	f.digest = sha256.Sum256(fmt.Appendf(nil, "%q %q %v", f.format, f.Source, f.unusable))
	return f, nil
}

// cutContext splits ":.eu:cars-value" into ":.eu:" and "cars-value".
func cutContext(subject string) (context, rest string) {
	if name, ok := strings.CutPrefix(subject, ":."); ok {
		if name, rest, ok = strings.Cut(name, ":"); ok {
			return ":." + name + ":", rest
		}
	}
	return "", subject
}

// useUnder returns the latest use under the subject, or under the only subject.
func useUnder(subject string, uses []reference) (latest reference) {
	several := slices.ContainsFunc(uses, func(use reference) bool { return use.Subject != uses[0].Subject })
	for _, use := range uses {
		if _, name := cutContext(use.Subject); (name == subject || !several) && use.Version > latest.Version {
			latest = use
		}
	}
	return latest
}

func (c *client) getSchema(ctx context.Context, path string, a *answer) error {
	err := c.get(ctx, path, a)
	if err == nil && a.Schema == "" {
		return connect.Outage(fmt.Errorf("schema registry %s: its answer holds no schema", c.server().url))
	}
	return err
}

// fetchReferences looks for a subject that names no context in its parent's.
func (c *client) fetchReferences(ctx context.Context, f *fetched, parent string, references []reference, seen map[reference]bool) error {
	for _, ref := range references {
		if own, _ := cutContext(ref.Subject); own == "" {
			inherited, _ := cutContext(parent)
			ref.Subject = inherited + ref.Subject
		}
		if seen[ref] {
			continue
		}
		if seen[ref] = true; len(seen) > maxReferences || f.size > maxAnswer {
			f.unusable = errTooManyReferences
			return nil
		}
		version := strconv.Itoa(ref.Version)
		if ref.Version == -1 {
			version = "latest"
		}
		var a answer
		if err := c.getSchema(ctx, "/subjects/"+url.PathEscape(ref.Subject)+"/versions/"+version+"?deleted=true", &a); err != nil {
			return fmt.Errorf("it refers to version %s of subject %.200q: %w", version, ref.Subject, err)
		}
		f.size += len(a.Schema)
		if err := c.fetchReferences(ctx, f, ref.Subject, a.References, seen); err != nil {
			return err
		}
		f.References = append(f.References, Reference{ref.Name, a.Schema})
	}
	return nil
}

// fetchUses does without an answer if the registry lacks the resource or
// denies it, since a version only labels the schema.
func (c *client) fetchUses(ctx context.Context, l lookup) ([]reference, error) {
	if l.id.kind == guid {
		return nil, nil
	}
	var uses []reference
	err := c.request(ctx, c.server(), l.id.path()+"/versions"+l.query(), &uses)
	refusal, isRefusal := errors.AsType[*statusError](err)
	if isRefusal && refusal.isTransient() || !isRefusal && err != nil && !errors.Is(err, errNotJSON) {
		return nil, connect.Outage(fmt.Errorf("schema registry %s: %w", c.server().url, err))
	}
	return uses, nil
}

func (e *statusError) isTransient() bool {
	return e.status == http.StatusTooManyRequests || e.status >= http.StatusBadGateway
}
