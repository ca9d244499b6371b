package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// maxReferences bounds the schemas that one refers to, directly or not.
const maxReferences = 1000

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
	versions map[string]int // by subject
	size     int
	unusable error // why no record with this ID can be read
}

type answer struct {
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

func (c *client) fetch(ctx context.Context, id schemaID) (*fetched, error) {
	var a answer
	if err := c.getSchema(ctx, id.path(), &a); err != nil {
		return nil, err
	}
	f := &fetched{Source: Source{Text: a.Schema}, format: cmp.Or(a.SchemaType, "AVRO"), size: len(a.Schema)}
	for _, r := range append(a.RuleSet.DomainRules, a.RuleSet.EncodingRules...) {
		if r.Kind == "TRANSFORM" && strings.Contains(r.Mode, "READ") && !r.Disabled {
			f.unusable = fmt.Errorf("it has a %.40s rule that changes data as it is read, and rules are not supported", r.Type)
		}
	}
	if err := c.fetchReferences(ctx, f, a.References, map[reference]bool{}); err != nil {
		return nil, err
	}
	var err error
	f.versions, err = c.fetchVersions(ctx, id)
	return f, err
}

func (c *client) getSchema(ctx context.Context, path string, a *answer) error {
	err := c.get(ctx, path, a)
	if err == nil && a.Schema == "" {
		return connect.Outage(fmt.Errorf("schema registry %s: its answer holds no schema", c.servers[c.current].url))
	}
	return err
}

func (c *client) fetchReferences(ctx context.Context, f *fetched, references []reference, seen map[reference]bool) error {
	for _, ref := range references {
		if seen[ref] {
			continue
		}
		if seen[ref] = true; len(seen) > maxReferences || f.size > maxAnswer {
			f.unusable = fmt.Errorf("it refers to more than %d schemas or %d MiB", maxReferences, maxAnswer>>20)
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
		if err := c.fetchReferences(ctx, f, a.References, seen); err != nil {
			return err
		}
		f.References = append(f.References, Reference{ref.Name, a.Schema})
	}
	return nil
}

// fetchVersions does without an answer if the registry lacks the resource or
// denies it, since a version only labels the schema.
func (c *client) fetchVersions(ctx context.Context, id schemaID) (map[string]int, error) {
	if id.isGUID {
		return nil, nil
	}
	var uses []reference
	err := c.request(ctx, &c.servers[c.current], id.path()+"/versions", &uses)
	refusal, isRefusal := errors.AsType[*statusError](err)
	if isRefusal && refusal.isTransient() || !isRefusal && err != nil && !errors.Is(err, errNotJSON) {
		return nil, connect.Outage(fmt.Errorf("schema registry %s: %w", c.servers[c.current].url, err))
	}
	versions := make(map[string]int, len(uses))
	for _, use := range uses {
		versions[use.Subject] = max(versions[use.Subject], use.Version)
	}
	return versions, nil
}

func (e *statusError) isTransient() bool {
	return e.status == http.StatusTooManyRequests || e.status >= http.StatusBadGateway
}
