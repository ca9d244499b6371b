package elasticsearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	scrollSize = 500
	scrollTime = "5m"
)

type object = map[string]any

// inspector compares documents by ID.
type inspector struct {
	*writer // only to encode records as a writer does

	leaves   map[string]map[string]bool // the paths that upserts have set, by index
	topicIDs map[string]bool            // as they end the ID of a record that has given way
	item     connect.Item
}

func (s *sink) Inspect(context.Context, connect.Task) (connect.Inspector, error) {
	if s.versionHeader != "" {
		return nil, connect.ConfigError(versionKey, "it is set, so a document need not hold its key's last record")
	}
	return &inspector{
		writer: &writer{sink: s, targets: make(map[string]*target)},
		leaves: make(map[string]map[string]bool), topicIDs: make(map[string]bool),
	}, nil
}

// describe leaves the record's ID and document in the writer. The action is void if the sink ignores the record.
func (in *inspector) describe(r *connect.Record) (a action, refusal error) {
	t := in.targetFor(r.Topic)
	a.target, in.lines = t, in.lines[:0]
	switch tombstone := r.Value.Value.IsNull(); {
	case tombstone && in.onNull == "fail":
		return a, errTombstone
	case tombstone && (in.onNull == "ignore" || r.Key.Value.IsNull() || t.idsOf(r) != fromKey):
		return a, nil
	case t.nameErr != nil:
		return a, t.nameErr
	}
	refusal = in.encode(r, &a)
	return a, refusal
}

func (in *inspector) Expect(_ context.Context, records []connect.Record, yield func(*connect.Item)) error {
	for i := range records {
		a, refusal := in.describe(&records[i])
		in.item = connect.Item{Record: i, Target: a.target.name, Key: in.id, Action: connect.Put, Parts: in.item.Parts[:0]}
		switch {
		case a.target.nameErr != nil && refusal != nil:
			in.item = connect.Item{Record: i, Action: connect.Refuse, Err: refusal}
		case refusal != nil:
			in.item.Action, in.item.Err = connect.Refuse, refusal
		case a.operation == "":
			continue
		case a.ids == fromServer:
			return errors.New("the server chooses the documents' IDs, and they are verified by ID")
		case a.ids == fromKey && in.streams:
			return connect.ConfigError(ignoreKeyKey, "a data stream may hold a key's ID once in each of its indexes, so it can't be verified by key")
		case a.operation == "delete":
			in.item.Action = connect.Delete
		default:
			if a.ids == fromPlace {
				in.topicIDs[records[i].Origin.TopicID.String()] = true
			}
			in.addParts(in.document, true)
		}
		yield(&in.item)
	}
	return nil
}

// addParts gives the item its document whole, or else each of its leaves, since upserts are merged.
func (in *inspector) addParts(document []byte, isExpected bool) {
	members := membersOf(document)
	if !in.upsert {
		in.item.Parts = append(in.item.Parts, connect.Part{Name: "_source", Content: canonical(members)})
		return
	}
	if in.leaves[in.item.Target] == nil {
		in.leaves[in.item.Target] = make(map[string]bool)
	}
	in.addLeaves("", members, isExpected)
}

func (in *inspector) addLeaves(path string, value any, isExpected bool) {
	known := in.leaves[in.item.Target]
	switch members, isObject := value.(object); {
	case isObject:
		for name, member := range members {
			in.addLeaves(path+"/"+url.PathEscape(name), member, isExpected)
		}
	case value == nil && isExpected: // it wipes out whatever was under it
		for leaf := range known {
			if strings.HasPrefix(leaf+"/", path+"/") {
				in.item.Parts = append(in.item.Parts, connect.Part{Name: leaf})
			}
		}
		known[path] = true
		in.item.Parts = append(in.item.Parts, connect.Part{Name: path})
	case value != nil && (isExpected || known[path]):
		known[path] = true
		in.item.Parts = append(in.item.Parts, connect.Part{Name: path, Content: canonical(value)})
	}
}

// canonical writes a value as it would be after an update, which reads fractions as doubles.
func canonical(value any) []byte {
	text, _ := json.Marshal(withDoubles(value)) // it was JSON before
	return text
}

func withDoubles(value any) any {
	switch v := value.(type) {
	case object:
		for name, member := range v {
			v[name] = withDoubles(member)
		}
	case []any:
		for i, item := range v {
			v[i] = withDoubles(item)
		}
	case json.Number:
		if f, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
			return f
		}
	}
	return value
}

// page is one reply of a scroll.
type page struct {
	ScrollID string               `json:"_scroll_id"`
	TimedOut bool                 `json:"timed_out"`
	Shards   struct{ Failed int } `json:"_shards"`
	Hits     struct{ Hits []occupant }
}

// Scan refreshes the index first, since a search sees only what has been refreshed.
func (in *inspector) Scan(ctx context.Context, index string, yield func(*connect.Item)) error {
	path := "/" + url.PathEscape(index)
	var p page
	if err := in.ask(ctx, http.MethodPost, path+"/_refresh", nil, &p); errors.Is(err, errNoIndex) {
		return nil
	} else if err != nil {
		return fmt.Errorf("refresh it: %w", err)
	}
	if err := in.checkPipelines(ctx, path); err != nil {
		return err
	}
	defer func() { // or it expires by itself
		_ = in.ask(ctx, http.MethodDelete, "/_search/scroll", object{"scroll_id": p.ScrollID}, &struct{}{})
	}()
	path, query := path+"/_search?allow_partial_search_results=false&scroll="+scrollTime, object{"size": scrollSize, "sort": "_doc"}
	for {
		p.Hits.Hits = nil
		if err := in.ask(ctx, http.MethodPost, path, query, &p); err != nil {
			return err
		}
		if p.TimedOut || p.Shards.Failed > 0 {
			return errors.New("not all of its shards answer")
		}
		if len(p.Hits.Hits) == 0 {
			return nil
		}
		for _, hit := range p.Hits.Hits {
			if hit.Source == nil {
				return errors.New("it keeps no _source")
			}
			if in.topicIDs[hit.ID[strings.LastIndexByte(hit.ID, '+')+1:]] {
				return errors.New("it holds the documents of a topic that was re-created, so their IDs don't tell their records")
			}
			in.item = connect.Item{Target: index, Key: []byte(hit.ID), Parts: in.item.Parts[:0]}
			in.addParts(hit.Source, false)
			yield(&in.item)
		}
		path, query = "/_search/scroll", object{"scroll": scrollTime, "scroll_id": p.ScrollID}
	}
}

func (in *inspector) checkPipelines(ctx context.Context, path string) error {
	var indexes map[string]struct{ Settings map[string]string }
	if err := in.ask(ctx, http.MethodGet, path+"/_settings/index.*_pipeline?flat_settings=true", nil, &indexes); err != nil {
		return fmt.Errorf("read its settings: %w", err)
	}
	for _, index := range indexes {
		for setting, pipeline := range index.Settings {
			if pipeline != "_none" && pipeline != "" {
				return fmt.Errorf("its %s may change documents in ways that can't be foreseen", setting)
			}
		}
	}
	return nil
}

var errNoIndex = errors.New("the index does not exist")

// ask sends a query, if there is one, and reads the reply into answer.
func (in *inspector) ask(ctx context.Context, method, path string, query object, answer any) error {
	var body []byte
	if query != nil {
		body, _ = json.Marshal(query) // strings and numbers always fit
	}
	reply, err := in.cluster.call(ctx, method, path, body)
	if err != nil {
		return err
	}
	switch {
	case !reply.OK() && causeOf(reply).Type == indexNotFound:
		return errNoIndex
	case !reply.OK():
		return refusalOf(reply, causeOf(reply))
	case json.Unmarshal(reply.Body, answer) != nil:
		return reply.Outage(notOurServer)
	}
	return nil
}
