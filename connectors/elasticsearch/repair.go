package elasticsearch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/sinkworker/sinkworker/connect"
)

// mend is the repair of one document.
type mend struct {
	Index  string `json:"_index"`
	ID     string `json:"_id"`
	source object // nil to delete it
	seen   revision
}

// revision is the last write of a document. It is zero if there is no document.
type revision struct {
	SeqNo int64 `json:"_seq_no"`
	Term  int64 `json:"_primary_term"`
}

func (r revision) condition() string {
	return fmt.Sprintf("?if_seq_no=%d&if_primary_term=%d", r.SeqNo, r.Term)
}

func (m *mend) path(api string) string {
	return "/" + url.PathEscape(m.Index) + "/" + api + "/" + url.PathEscape(m.ID)
}

// Repair writes each document on condition that nobody has since it was looked at.
// No condition sees a delete of a missing document, so it confirms once more at the
// end, and takes back what it has made if that fails.
func (in *inspector) Repair(ctx context.Context, removals []connect.Removal, records []connect.Record, confirm func() error) error {
	switch {
	case in.streams:
		return errors.New("a data stream's documents can't be repaired: delete it and rewind the connector")
	case in.routing == "key" || in.routing == "value":
		return connect.ConfigError(routingKey, "it is set, and routed documents can't be repaired")
	case in.onConflict == "fail" || in.onConflict == "report":
		return connect.ConfigError(conflictKey, "it is %s, and a repaired document's version would make a bad record of the next", in.onConflict)
	}
	mends, err := in.planMends(ctx, removals, records)
	if err != nil {
		return err
	}
	if err := confirm(); err != nil {
		return err
	}
	var made []*mend
	for _, m := range mends {
		wasMissing := m.seen == revision{}
		if err := in.write(ctx, m); err != nil {
			return err
		}
		if wasMissing {
			made = append(made, m)
		}
	}
	if err = confirm(); err != nil {
		for _, m := range made {
			m.source = nil
			_ = in.write(ctx, m) // it fails if a task has written it since, as it should
		}
	}
	return err
}

func (in *inspector) planMends(ctx context.Context, removals []connect.Removal, records []connect.Record) (mends []*mend, _ error) {
	for _, removal := range removals {
		mends = append(mends, &mend{Index: removal.Target, ID: removal.Key})
	}
	byID := make(map[[2]string]*mend)
	for i := range records {
		a, err := in.describe(&records[i])
		if err == nil && !a.target.ready {
			var bad error
			bad, err = in.prepare(ctx, a.target, records[i].Value.Schema)
			err = errors.Join(bad, err)
		}
		if err != nil {
			return nil, err
		}
		id := [2]string{a.target.name, string(in.id)}
		if byID[id] == nil {
			byID[id] = &mend{Index: id[0], ID: id[1], source: object{}}
			mends = append(mends, byID[id])
		}
		merge(byID[id].source, membersOf(in.document))
	}
	var found struct{ Docs []revision }
	if err := in.ask(ctx, http.MethodPost, "/_mget?_source=false", object{"docs": mends}, &found); err != nil {
		return nil, err
	}
	if len(found.Docs) != len(mends) {
		return nil, errors.New(notOurServer)
	}
	for i, m := range mends {
		m.seen = found.Docs[i]
	}
	return mends, nil
}

// merge does what an update does.
func merge(into, changes object) {
	for name, change := range changes {
		old, wasObject := into[name].(object)
		if members, isObject := change.(object); wasObject && isObject {
			merge(old, members)
		} else {
			into[name] = change
		}
	}
}

// write leaves the document's new revision in m.
func (in *inspector) write(ctx context.Context, m *mend) error {
	method, path, source := http.MethodPut, m.path("_doc")+m.seen.condition(), m.source
	switch {
	case m.source == nil && m.seen == revision{}:
		return nil
	case m.source == nil:
		method = http.MethodDelete
	case m.seen == revision{}:
		path = m.path("_create")
	case in.upsert:
		method, path, source = http.MethodPost, m.path("_update")+m.seen.condition(), object{"doc": m.source}
	}
	var body []byte
	if source != nil {
		body, _ = json.Marshal(source) // it was JSON before
	}
	reply, err := in.cluster.call(ctx, method, path, body)
	switch {
	case err != nil:
		return err
	case reply.Status == http.StatusConflict, reply.Status == http.StatusBadRequest:
		return fmt.Errorf("%w: %s", connect.ErrRefused, causeOf(reply))
	case !reply.OK():
		return refusalOf(reply, causeOf(reply))
	}
	return json.Unmarshal(reply.Body, &m.seen)
}
