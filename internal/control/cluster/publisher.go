package cluster

import (
	"context"
	"log/slog"
	"math"
	"reflect"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/internal/base/throttle"
)

const (
	publishInterval = 250 * time.Millisecond

	// A change of state is published at once. Rates and passing errors change
	// all the time, and would flood the status topic. So would a long list of
	// holds, which waits holdInterval for each one in it.
	detailInterval = 3 * time.Second
	holdInterval   = 5 * time.Millisecond

	// maxRecordBytes keeps a value within a broker's default message size.
	maxRecordBytes = 512 << 10
)

// publisher keeps the status log true of this worker. A failed write, or a
// value that another worker removed, is written again.
type publisher struct {
	view
	standalone bool // nobody reads its reports

	mu   sync.Mutex             // held from a look at the builds to its write
	said map[string]publication // by connector
}

// publication is what was last written of a connector, before it was made to fit.
type publication struct {
	report            report
	holds             holdList
	reportAt, holdsAt time.Time
}

func (p *publisher) run(ctx context.Context, statuses store, log *slog.Logger) {
	interval := publishInterval
	if p.standalone {
		interval = rateWindow / 2
	}
	var warnings throttle.Throttle
	for tick := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if err := p.publish(ctx, statuses); err != nil && ctx.Err() == nil && warnings.Allow("") {
			log.Warn("the other workers see an old status of this one", "error", err)
		}
	}
}

func (p *publisher) publish(ctx context.Context, statuses store) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	builds, said := p.supervisor.builds(), map[string]publication{}
	entries := p.state.leftovers(p.supervisor.self, builds)
	for name, b := range builds {
		b.rate.sample(b.Stats().RecordsOut)
		for _, topic := range b.unlistedTopics(p.state, name) {
			entries = append(entries, set(tableKey(topicKind, topic, name), true))
		}
		if !p.standalone {
			last := p.said[name]
			r, holds := b.condition(p.supervisor.self.WorkerID)
			entries = append(entries, p.update(&last, name, r, holds, time.Now())...)
			said[name] = last
		}
	}
	p.said = nil // after a failure, nobody knows what the log has
	if err := statuses.put(ctx, entries...); err != nil {
		return err
	}
	p.said = said
	return nil
}

// update returns the entries that are due, and notes them in last. The holds go
// first, so that a task is never seen to run without them.
func (p *publisher) update(last *publication, name string, r report, holds holdList, now time.Time) (entries []entry) {
	token := p.supervisor.self.Token
	reports, lists := p.state.heard(name)
	_, isReported := reports[token]
	_, isListed := lists[token]

	isDue := now.Sub(last.holdsAt) >= time.Duration(len(holds.First))*holdInterval
	switch key := tableKey(heldKind, token, name); {
	case holds.Count == 0 && isListed:
		entries = append(entries, unset(key))
	case holds.Count > 0 && (!isListed || isDue && !holds.sameHolds(last.holds)):
		entries = append(entries, setToFit(key, holds.shortened))
		last.holds, last.holdsAt = holds, now
	}

	if math.Abs(r.Rate-last.report.Rate) < last.report.Rate/10 {
		r.Rate = last.report.Rate
	}
	isDue = now.Sub(last.reportAt) >= detailInterval
	if !isReported || !r.sameStates(last.report) || isDue && !reflect.DeepEqual(r, last.report) {
		entries = append(entries, setToFit(tableKey(reportKind, token, name), r.shortened))
		last.report, last.reportAt = r, now
	}
	return entries
}

// setToFit halves the length of a value's texts until it fits a record.
func setToFit[V any](key string, shortened func(limit int) V) entry {
	for limit := maxTextBytes; ; limit /= 2 {
		if e := set(key, shortened(limit)); len(e.value) <= maxRecordBytes || limit == 0 {
			return e
		}
	}
}
