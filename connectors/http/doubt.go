package http

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
)

// maxWitnesses is how many later records take turns in a cross-check, in case the nearest are bad too.
const maxWitnesses = 8

// doubt is a status that may be one record's fault or the endpoint's, such as 500 or 409.
type doubt struct {
	offset int64
	status int
	since  time.Time
	checks int
}

// hasLasted notes such a status, and reports whether the record has met it for long enough to be cross-checked. That
// risks the partition's order, so it is done only where a dead letter would let the partition go on.
func (l *lane) hasLasted(r *connect.Record, reply *httpclient.Reply) bool {
	status := reply.Status
	unclear := status == http.StatusInternalServerError ||
		status/100 == 4 && !slices.Contains(alwaysOutages, status) && !slices.Contains(l.recordErrors, status)
	if !l.keepsBad || !unclear || reply.RetryAfter() > 0 {
		return false
	}
	if known, ok := l.doubts.Load(r.Origin); ok && known.(doubt).offset == r.Offset && known.(doubt).status == status {
		return time.Since(known.(doubt).since) >= l.patience
	}
	l.doubts.Store(r.Origin, doubt{offset: r.Offset, status: status, since: time.Now()})
	return false
}

// crossCheck sends a later record, and then the suspect again. If only the suspect fails, it is a bad record. If both
// pass, the later one is sent again in its turn.
func (l *lane) crossCheck(ctx context.Context, write *lanes.Write, suspect item, first *httpclient.Reply) error {
	items, origin := []item{suspect}, write.Records[suspect.index].Origin
	known, _ := l.doubts.Load(origin)
	d, _ := known.(doubt)
	later := l.laterRecords(write, suspect.index)
	if len(later) == 0 && write.AskForMore(suspect.index) {
		return nil
	}
	if len(later) == 0 {
		return l.fail(ctx, write, items, first, first.Outage(""))
	}
	witness := later[d.checks%len(later)]
	d.checks++
	l.doubts.Store(origin, d)
	if !l.passes(ctx, write, witness) {
		return l.fail(ctx, write, items, first, first.Outage(""))
	}

	reply, err := l.send(ctx, write, items)
	switch {
	case err != nil:
		return l.fail(ctx, write, items, nil, err)
	case isDelivered(reply):
		write.Done(suspect.index)
		return nil
	case reply.Status != first.Status:
		return l.fail(ctx, write, items, reply, reply.Outage(""))
	case witness == suspect.index+1: // else it would stay ahead of those between
		write.Done(witness)
	}
	return l.discard(write, suspect.index, reply.Refusal())
}

// laterRecords returns the next few records of the same partition and topic that have a value.
func (l *lane) laterRecords(write *lanes.Write, index int) (later []int) {
	suspect := &write.Records[index]
	for _, i := range l.queue {
		r := &write.Records[i]
		if i > index && r.Origin == suspect.Origin && r.Topic == suspect.Topic && !r.Value.Value.IsNull() && len(later) < maxWitnesses {
			later = append(later, i)
		}
	}
	return later
}

// passes sends one record by itself, and leaves the pending request as it is.
func (l *lane) passes(ctx context.Context, write *lanes.Write, index int) bool {
	r, aside := &write.Records[index], lane{sink: l.sink, sender: l.sender}
	var err error
	if aside.target.url, err = l.url.url(r, l.spell); err != nil {
		return false
	}
	if aside.text, err = l.appendRecord(nil, r); err != nil {
		return false
	}
	reply, err := aside.post(ctx, write.Records, []item{{index, 0, len(aside.text)}})
	return err == nil && isDelivered(reply)
}
