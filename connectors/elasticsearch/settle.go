package elasticsearch

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
)

var (
	replayed = &lanes.Omission{Kind: "skipped", Message: "skipped records that the data stream holds already, which is normal in a replay"}
	outdated = &lanes.Omission{Kind: "skipped", Message: "skipped records for a version conflict: their " + versionKey + " is not above the document's"}
	diverted = &lanes.Omission{Kind: "failure_store", Message: "the server put documents in a data stream's failure store, and not in its index"}
)

// settle judges each item of a reply, and returns like attempt.
func (w *writer) settle(ctx context.Context, write *lanes.Write, actions []*action, reply *httpclient.Reply) (again []*action, why error) {
	results, ok := parseResults(reply.Body, len(actions))
	if !ok {
		return nil, reply.Outage(notOurServer)
	}
	if w.streams {
		if err := w.checkConflicts(ctx, write, actions, results); err != nil {
			return nil, err
		}
	}
	working, latest := survey(actions, results)
	waiting, creations := map[uint64]bool{}, map[string]error{}
	for i, a := range actions {
		r := &results[i]
		describe := func() error {
			return fmt.Errorf("%s in %s: status %d: %s", a.operation, a.target.name, r.Status, r.Error)
		}
		asOutage := func() error { return &connect.OutageError{Err: describe(), RetryAfter: reply.RetryAfter()} }
		resend := func() { again, waiting[a.identity] = append(again, a), true }
		v := judge(a.operation, r)
		if _, tried := creations[a.target.name]; v == noIndex && !w.streams && !w.existing && !tried {
			err := w.createIndex(ctx, a.target.name)
			if err != nil && !concernsOneIndex(err) {
				return nil, err
			}
			creations[a.target.name] = err
		}
		switch {
		case a.operation == "": // the data stream has it
		case a.moved:
			a.moved = false
			resend()
		case v == unknown && a.doubted == r.Error.Type:
			write.Discard(a.record, w.onMalformed, describe())
		case v == unknown && a.doubted == "" && working[a.target.name]:
			a.doubted = r.Error.Type
			resend()
		case v == unknown && write.AskForMore(a.record):
		case v == outage, v == unknown, v == noIndex && (w.streams || w.existing):
			write.Hold(a.record, asOutage())
		case v == noIndex && creations[a.target.name] != nil:
			write.Hold(a.record, creations[a.target.name])
		case v == isStream:
			write.Hold(a.record, streamMismatch(r.Error))
		case v == busy && a.probe:
			write.Suspect(a.record, asOutage())
		case v == busy || v == noIndex:
			if resend(); why == nil {
				why = busyItem{asOutage()}
			}
		case waiting[a.identity] && a.ids == fromKey && !w.streams:
			resend() // it overtook an earlier action on its document, and must come after it again
		case v == noDocument && latest[a.identity] > i:
			write.Done(a.record) // as in a replay: the document is deleted or written whole right after
		case v == noDocument:
			write.Discard(a.record, w.onMalformed, lostValue(a.unchanged, "and there is no document that holds it"))
		case v == malformed:
			write.Discard(a.record, w.onMalformed, describe())
		case v == superseded && w.streams:
			write.Discard(a.record, replayed, nil)
		case v == superseded && a.ids == fromKey && !w.hasOwnVersion(a) && latest[a.identity] > i:
			write.Done(a.record) // a later record would replace it at once
		case v == superseded && w.isStale(a, r):
			write.Discard(a.record, nil, describe())
		case v == superseded && w.hasOwnVersion(a):
			write.Discard(a.record, outdated, nil)
		case v == superseded && a.version == unversioned:
			write.Hold(a.record, asOutage())
		case v == superseded:
			w.overrule(&write.Records[a.record], a, r.Error)
			resend()
		case r.FailureStore == "used":
			write.Discard(a.record, diverted, nil)
		default:
			write.Done(a.record)
		}
	}
	return again, why
}

// survey returns the indexes that took a document, and the last action for each document that was fit to be stored.
// It does no work for a reply that is all success.
func survey(actions []*action, results []result) (working map[string]bool, latest map[uint64]int) {
	if !slices.ContainsFunc(results, func(r result) bool { return r.Error.Type != "" }) {
		return nil, nil
	}
	working, latest = make(map[string]bool), make(map[uint64]int)
	for i, a := range actions {
		if v := judge(a.operation, &results[i]); v == done || v == superseded {
			latest[a.identity] = i
			working[a.target.name] = working[a.target.name] || a.operation != "delete" // which passes no pipeline or mapping
		}
	}
	return working, latest
}

// overrule amends an action that met a higher version. An offset says nothing against one of another partition or topic,
// and the document does not tell where its own is from. If this is a replay after all, the later record follows.
func (s *settings) overrule(r *connect.Record, a *action, conflict cause) {
	held, known := conflict.heldVersion()
	switch {
	case a.ids == fromPlace && !sameMark(held, a.version):
		s.amend(r, a, fromPlaceAndTopicID, unversioned)
	case known && held > a.version:
		s.amend(r, a, a.ids, held)
	default:
		s.amend(r, a, a.ids, unversioned)
	}
}

// isStale reports whether a conflict makes a bad record. The record's own version never does, since that is a replay.
func (s *settings) isStale(a *action, r *result) bool {
	if s.onConflict != "fail" && s.onConflict != "report" || a.ids != fromKey || a.version == unversioned {
		return false
	}
	held, known := r.Error.heldVersion()
	return !known || held != a.version
}
