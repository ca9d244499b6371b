package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
)

// Place names one record.
type Place struct {
	connect.Partition
	Offset int64
}

// SetSkips names the records that the operator wants skipped, in place of any
// earlier ones. The task that reads one sends it to the dead-letter topic, if
// there is one, and commits past it at once. So a skip is done when the
// connector's offset has passed it, whichever worker got to do it. Tasks that
// have failed are restarted for a new one.
func (c *Connector) SetSkips(places []Place) {
	before := c.skips.Load()
	if slices.Equal(*before, places) {
		return
	}
	c.skips.Store(&places)
	var failed []int
	for id, r := range c.snapshot() {
		r.wake()
		if task, _ := r.status(false); task.State == Failed {
			failed = append(failed, id)
		}
	}
	if slices.ContainsFunc(places, func(place Place) bool { return !slices.Contains(*before, place) }) {
		c.RestartTasks(failed...)
	}
}

// followSkips retries at once the partitions that are held at a record to skip.
func (t *task) followSkips() {
	t.delivery.skips = t.connector.skips.Load()
	if t.delivery.order != nil && len(*t.delivery.skips) > 0 {
		t.delivery.closeWriter() // the order is made anew, with the skips in it
	}
	for _, place := range *t.delivery.skips {
		if p := t.ledger.find(place.Partition); p != nil {
			t.ledger.hasten(p, time.Now())
			t.delivery.outage.retryAt = time.Time{} // the record may be its cause
		}
	}
}

// nextSkip returns the offset of p's next record to skip, from offset on.
func (d *delivery) nextSkip(p *partition, from int64) int64 {
	next := never
	for _, place := range *d.skips {
		if place.Partition == p.Partition && place.Offset >= from {
			next = min(next, place.Offset)
		}
	}
	return next
}

func (d *delivery) skip(p *partition, source *kgo.Record) {
	d.skipped.include(p, true)
	if p.reported.has(source) {
		return
	}
	cause := "an operator skipped it"
	if p.hold != nil {
		cause += ", while it was held: " + p.hold.cause
	}
	f := failure{source: source, stage: sinkStage, class: d.plan.class, err: errors.New(cause)}
	if d.plan.errors.topic != "" {
		d.deadLetters.add(p, f)
	} else {
		p.reported.add(idOf(source))
	}
	if !p.skipCounted.has(source) { // its letter may take several tries
		p.skipCounted.add(idOf(source))
		message := fmt.Sprintf("an operator skipped offset %d of %s", source.Offset, p.Partition)
		d.meter.warn(connect.Warning{Kind: "skipped", Message: message, Count: 1, Dropped: d.plan.errors.topic == ""})
		d.log.Warn(message)
	}
}

// commitSkips does not wait for the sink to fill its objects, since an operator waits.
func (t *task) commitSkips(ctx context.Context) error {
	partitions := t.delivery.skipped.sorted()
	clear(t.delivery.skipped)
	err := t.delivery.revoke(ctx, slices.DeleteFunc(partitions, func(p *partition) bool { return p.state == gone || p.written == p.durable }))
	t.commit(ctx, false)
	return err
}
