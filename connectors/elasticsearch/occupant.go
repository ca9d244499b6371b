package elasticsearch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"hash/crc32"
	"net/http"
	"net/url"
	"reflect"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
)

// A topic that is made anew repeats the IDs topic+partition+offset. A record whose ID is occupied by another record's
// document therefore adds the topic's ID to its own. This file tells another's document from the record's own.

const (
	timeBits, topicBits, editBits = 42, 7, 4 // 53 in all, which any reader of JSON keeps

	lowestMark = 1 << 40 // above any count of writes
	maxLookUp  = 5000    // actions, each of two IDs; a search returns 10,000 hits at most
)

// markOf returns the version of a document whose ID is its place. It falls with the record's time, so the server refuses
// a later record of the same place. Its low bits leave room for others' edits of the document, which each add one.
func markOf(r *connect.Record) int64 {
	age := max(1<<timeBits-1-max(r.Timestamp, 0), lowestMark>>(topicBits+editBits))
	topic := int64(crc32.ChecksumIEEE(r.Origin.TopicID[:]) % (1 << topicBits))
	return (age<<topicBits | topic) << editBits
}

func sameMark(a, b int64) bool { return a>>editBits == b>>editBits }

// occupant is a stored document.
type occupant struct {
	ID      string          `json:"_id"`
	Version int64           `json:"_version"`
	Source  json.RawMessage `json:"_source"`
}

// isOwn goes by the mark. A document without one must have all the action's fields, and may have more from a pipeline.
func (w *writer) isOwn(r *connect.Record, a *action, o occupant) bool {
	if o.Version >= lowestMark {
		return sameMark(o.Version, markOf(r))
	}
	stored, sent := membersOf(o.Source), membersOf(w.lines[a.document:a.end])
	if w.upsert {
		sent, _ = sent["doc"].(map[string]any)
	}
	for name, value := range sent {
		if !reflect.DeepEqual(stored[name], value) {
			return false
		}
	}
	return stored != nil
}

func membersOf(document []byte) (members map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	_ = decoder.Decode(&members) // an index may keep no source
	return members
}

// checkOccupants finds what no conflict would show: a document without a mark, or in an earlier index of a data stream.
// A partition is checked from its first batch until one finds nothing, which is where a replay has ended.
func (w *writer) checkOccupants(ctx context.Context, write *lanes.Write) error {
	unchecked := make(map[*target][]*action)
	for i := range w.actions {
		a := &w.actions[i]
		if (a.ids == fromPlace || w.streams && a.ids != fromServer) && !a.target.vacant[write.Records[a.record].Origin] {
			unchecked[a.target] = append(unchecked[a.target], a)
		}
	}
	for t, actions := range unchecked {
		vacant := make(map[connect.Partition]bool)
		for some := range slices.Chunk(actions, maxLookUp) {
			occupants, err := w.lookUp(ctx, write, t.name, w.streams, some)
			if err != nil {
				return err
			}
			for _, a := range some {
				origin := write.Records[a.record].Origin
				vacant[origin] = !w.giveWay(write, a, occupants)
			}
		}
		for origin, isVacant := range vacant {
			t.vacant[origin] = isVacant
		}
	}
	w.actions = slices.DeleteFunc(w.actions, func(a action) bool { return a.operation == "" })
	return nil
}

// giveWay moves an action to the ID that is its alone, if it must, and reports whether either ID is occupied. If a data
// stream has the record already, the action is left with no operation.
func (w *writer) giveWay(write *lanes.Write, a *action, occupants map[string]occupant) bool {
	r := &write.Records[a.record]
	_, moved := occupants[w.idOf(r, fromPlaceAndTopicID)]
	o, occupied := occupants[w.idOf(r, a.ids)]
	switch own := occupied && w.isOwn(r, a, o); {
	case w.streams && (moved || own):
		a.operation = ""
		write.Discard(a.record, replayed, nil)
	case moved || occupied && !own:
		w.amend(r, a, fromPlaceAndTopicID, unversioned)
	}
	return moved || occupied
}

// lookUp returns the documents that have either ID of the actions. Only a search covers all indexes of a data stream,
// and only a get sees the latest writes. It finds nothing in an index that is missing, or that the user may not read.
func (w *writer) lookUp(ctx context.Context, write *lanes.Write, index string, search bool, actions []*action) (map[string]occupant, error) {
	type object = map[string]any
	var ids []string
	var docs []object
	for _, a := range actions {
		for _, source := range []idSource{a.ids, fromPlaceAndTopicID} {
			id := w.idOf(&write.Records[a.record], source)
			doc := object{"_id": id}
			if a.routing != "" {
				doc["routing"] = a.routing
			}
			ids, docs = append(ids, id), append(docs, doc)
		}
	}
	api, query := "/_mget", object{"docs": docs}
	if search {
		api, query = "/_search", object{"size": len(ids), "query": object{"ids": object{"values": ids}}}
	}
	body, _ := json.Marshal(query) // strings and numbers always fit
	reply, err := w.cluster.call(ctx, http.MethodPost, "/"+url.PathEscape(index)+api, body)
	if err != nil {
		return nil, err
	}
	var found struct {
		Docs []occupant
		Hits struct{ Hits []occupant }
	}
	switch {
	case reply.Status == http.StatusTooManyRequests:
		return nil, reply.Outage(causeOf(reply).String())
	case reply.Status == http.StatusForbidden:
		w.Task.Warn(connect.Warning{Kind: "unchecked", Count: len(actions), Message: "the user may not read " + index +
			", so a replay can't always be told from a re-created topic: grant the privilege read"})
	case reply.OK():
		_ = json.Unmarshal(reply.Body, &found) // the bulk request will say what is wrong with the server
	}
	occupants := make(map[string]occupant)
	for _, o := range slices.Concat(found.Docs, found.Hits.Hits) {
		if o.Version > 0 || search {
			occupants[o.ID] = o
		}
	}
	return occupants, nil
}

// checkConflicts deals with the actions whose IDs a data stream's current index holds.
func (w *writer) checkConflicts(ctx context.Context, write *lanes.Write, actions []*action, results []result) error {
	conflicts := make(map[string][]*action)
	for i, a := range actions {
		if judge(a.operation, &results[i]) == superseded && a.ids != fromPlaceAndTopicID {
			index := cmp.Or(results[i].Error.Index, a.target.name)
			conflicts[index] = append(conflicts[index], a)
		}
	}
	for index, actions := range conflicts {
		occupants, err := w.lookUp(ctx, write, index, false, actions)
		if err != nil {
			return err
		}
		for _, a := range actions {
			if !w.giveWay(write, a, occupants) { // it can't be read, and a repeat is better than a loss
				w.amend(&write.Records[a.record], a, fromPlaceAndTopicID, unversioned)
			}
			a.moved = a.operation != ""
		}
	}
	return nil
}
