package elasticsearch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

// maxTargets bounds a writer's memory of topics, which a router can make without end.
const maxTargets = 10_000

// target is where one topic's records go, and how.
type target struct {
	name      string
	nameErr   error
	useSchema bool

	ids, keylessIDs idSource
	vacant          map[connect.Partition]bool // no document has the IDs that are to come
	claimed         bool                       // see [writer.claim]

	ready      bool // it needs no more preparing
	unmappable plans.Cache[error]
}

func (w *writer) targetFor(topic string) *target {
	if t, ok := w.targets[topic]; ok {
		return t
	}
	if len(w.targets) >= maxTargets {
		clear(w.targets)
	}
	topic = strings.Clone(topic)
	t := &target{ids: w.ids, useSchema: !w.ignoreSchema && !slices.Contains(w.schemalessTopics, topic)}
	t.vacant = make(map[connect.Partition]bool)
	if t.keylessIDs = w.keylessIDs; t.keylessIDs == fromKey {
		t.keylessIDs = fromPlace // for a record that has no key to use
	}
	if slices.Contains(w.keylessTopics, topic) {
		t.ids = w.keylessIDs
	}
	t.name, t.nameErr = w.nameFor(topic)
	w.targets[topic] = t
	return t
}

// prepare makes a target fit for its first document. A plain index that needs no mapping is left for the bulk request
// to create, which takes no more than the right to write. Bad is the record's own fault.
func (w *writer) prepare(ctx context.Context, t *target, schema *connect.Schema) (bad, err error) {
	wantsMapping := t.useSchema && (w.needsSchema || schema != nil && schema.Type == connect.Struct)
	if !wantsMapping && !w.streams && !w.existing {
		return nil, nil
	}
	bad, err = t.unmappable.Get(schema, func(schema *connect.Schema) (bad, err error) {
		exists, hasMapping, err := w.ensure(ctx, t.name)
		if err != nil || !wantsMapping || !exists || hasMapping {
			return nil, err
		}
		return w.putMapping(ctx, t.name, schema)
	})
	t.ready = bad == nil && err == nil
	return bad, err
}

// ensure creates the target if it is missing. It is created bare, so that a template's mapping comes before ours.
func (w *writer) ensure(ctx context.Context, name string) (exists, hasMapping bool, err error) {
	if exists, hasMapping, err = w.inspect(ctx, name); exists || err != nil {
		return exists, hasMapping, err
	}
	switch {
	case w.existing:
		err = connect.ConfigError(resourceMapKey, "%s does not exist", name)
	case w.streams:
		err = w.createStream(ctx, name)
	default:
		err = w.createIndex(ctx, name)
	}
	if err != nil {
		return false, false, err
	}
	return w.inspect(ctx, name)
}

func (w *writer) inspect(ctx context.Context, name string) (exists, hasMapping bool, err error) {
	reply, err := w.cluster.call(ctx, http.MethodGet, "/"+url.PathEscape(name)+"/_mapping", nil)
	if err != nil {
		return false, false, err
	}
	if !reply.OK() {
		if cause := causeOf(reply); cause.Type != indexNotFound {
			return false, false, fmt.Errorf("read the mapping of %s: %w", name, refusalOf(reply, cause))
		}
		return false, false, nil
	}
	var indexes map[string]struct {
		Mappings struct{ Properties map[string]struct{} }
	}
	if json.Unmarshal(reply.Body, &indexes) != nil {
		return false, false, reply.Outage(notOurServer)
	}
	for _, index := range indexes {
		if w.streams {
			delete(index.Mappings.Properties, w.timeField)
		}
		hasMapping = hasMapping || len(index.Mappings.Properties) > 0
	}
	return true, hasMapping, nil
}

func (w *writer) putMapping(ctx context.Context, name string, schema *connect.Schema) (bad, err error) {
	if schema == nil {
		return nil, connect.ConfigError(ignoreSchemaKey, "%s has no mapping, and the record has no schema to make one from: set this to true", name)
	}
	if schema.Type != connect.Struct {
		return nil, nil // its members are known only from the data
	}
	body, bad := w.mappingFor(schema)
	if bad != nil {
		return bad, nil
	}
	reply, err := w.cluster.call(ctx, http.MethodPut, "/"+url.PathEscape(name)+"/_mapping", body)
	if err != nil || reply.OK() {
		return nil, err
	}
	cause := causeOf(reply)
	if reply.Status == http.StatusBadRequest && !cause.blamesCluster() {
		return fmt.Errorf("its schema makes no mapping for %s: %s", name, cause), nil
	}
	return nil, fmt.Errorf("set the mapping of %s: %w", name, refusalOf(reply, cause))
}

func (s *sink) createIndex(ctx context.Context, name string) error {
	reply, err := s.cluster.call(ctx, http.MethodPut, "/"+url.PathEscape(name), nil)
	return created("index "+name, reply, err)
}

func (w *writer) createStream(ctx context.Context, name string) error {
	path := "/_data_stream/" + url.PathEscape(name)
	reply, err := w.cluster.call(ctx, http.MethodPut, path, nil)
	if err == nil && reply.Status == http.StatusMethodNotAllowed {
		w.Task.Log.Warn("the server has no API to create a data stream, so the first write creates it; without a matching template that makes a plain index", "name", name)
		return nil
	}
	if err == nil && strings.Contains(causeOf(reply).Reason, "no matching index template") {
		if err := w.createTemplate(ctx, name); err != nil {
			return err
		}
		reply, err = w.cluster.call(ctx, http.MethodPut, path, nil)
	}
	return created("data stream "+name, reply, err)
}

func (s *sink) createTemplate(ctx context.Context, stream string) error {
	body := connect.AppendJSONString([]byte(`{"priority":200,"index_patterns":[`), stream)
	body = append(body, `],"data_stream":{`...)
	if s.timeField != timestampField { // which only OpenSearch allows
		body = append(connect.AppendJSONString(append(body, `"timestamp_field":{"name":`...), s.timeField), '}')
	}
	name := cmp.Or(s.templateName, stream+"-connector-data-stream-template")
	reply, err := s.cluster.call(ctx, http.MethodPut, "/_index_template/"+url.PathEscape(name)+"?create=true", append(body, "}}"...))
	return created("index template "+name, reply, err)
}

// indexError is the server's refusal to show, create or map one index.
type indexError struct{ error }

func refusalOf(reply *httpclient.Reply, c cause) error {
	if c.Type == "" || reply.Status == http.StatusUnauthorized || reply.Status >= http.StatusInternalServerError ||
		judge("", &result{Status: reply.Status, Error: c}) == busy {
		return reply.Outage(c.String())
	}
	return indexError{reply.Err(c.String())}
}

// concernsOneIndex is for an error from preparing a target. A config error there is about that target alone.
func concernsOneIndex(err error) bool {
	if err == nil {
		return false
	}
	_, refused := errors.AsType[indexError](err)
	return refused || connect.ScopeOf(err) == connect.ConfigScope
}

// created counts it as success if another task was first.
func created(what string, reply *httpclient.Reply, err error) error {
	if err != nil || reply.OK() {
		return err
	}
	cause := causeOf(reply)
	switch {
	case strings.Contains(cause.Reason, "already exists"):
		return nil
	case strings.Contains(cause.Reason, "creates data streams only"):
		return streamMismatch(cause)
	}
	return fmt.Errorf("create %s: %w", what, refusalOf(reply, cause))
}
