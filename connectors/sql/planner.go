package sql

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// row is one record, ready to be written.
type row struct {
	shape  *shape
	values []connect.Value // one for each of the shape's fields, unless it is sparse
	record int             // its index in the batch
	sparse *plan           // nil, or the plan that has the values' places

	isSnapshot bool
}

func (r row) isSuspect() bool { return r.shape.table.isSuspect }

func (r row) isRemovedBy(later row) bool {
	keys := r.shape.Keys
	return later.shape.table == r.shape.table && (later.shape.truncates ||
		later.shape.Op == db.Delete && slices.EqualFunc(r.values[:keys], later.values, connect.Value.Equal))
}

// planner turns a batch's records into rows. It looks tables up, and makes and
// widens them, so it runs outside the transaction.
type planner struct {
	*settings
	claims *claims
	conn   db.Conn
	log    *slog.Logger
	reader reader
	arena  connect.Arena

	holds    *holds
	patience *patience

	movesKeys bool // at each delete that is a change of key

	routes    map[string]*route
	lastRoute *route
	tables    map[db.Name]*table
	cached    int // how many fields the routes, plans and shapes hold

	round      int  // counts the calls of planBatch
	looksAgain bool // this round describes each of its tables anew
	changed    bool // a table was described anew during this pass

	rows       []row
	rejections []connect.Rejection
	skips      []skipped
	keyChanges []keyChange
	roundings  []rounding
	mask       []byte
}

// route leads from a topic to a table.
type route struct {
	id    string
	topic string
	table *table
	plans map[planKey]*plan
	last  *plan
}

// maxCached keeps endless topics or schemas from filling memory.
const (
	maxCached    = 200_000
	planOverhead = 40 // what a plan and its shape take besides, counted as fields
)

func newPlanner(s *sink, conn db.Conn, log *slog.Logger, holds *holds, patience *patience) *planner {
	p := &planner{settings: s.settings, claims: &s.claims, conn: conn, log: log, holds: holds, patience: patience}
	p.reader = reader{settings: s.settings, arena: &p.arena}
	p.forget()
	return p
}

// forget drops all that is known about the tables.
func (p *planner) forget() {
	p.routes, p.tables, p.lastRoute, p.cached = make(map[string]*route), make(map[db.Name]*table), nil, 0
}

// planBatch sorts the records into p.rows, p.rejections, p.skips and p.holds.
func (p *planner) planBatch(ctx context.Context, records []connect.Record, lookAgain bool) error {
	p.round, p.looksAgain = p.round+1, lookAgain
	if p.cached > maxCached {
		p.forget()
	}
	if err := p.pass(ctx, records); err != nil || !p.changed {
		return err
	}
	return p.pass(ctx, records) // the earlier rows were planned for a table's old form
}

func (p *planner) pass(ctx context.Context, records []connect.Record) error {
	p.arena.Reset()
	p.roundings = p.roundings[:0]
	p.rows, p.rejections, p.skips, p.changed = p.rows[:0], p.rejections[:0], p.skips[:0], false
	p.keyChanges = p.keyChanges[:0]
	for i := range records {
		if p.holds.covers(i) {
			continue
		}
		switch err := p.planRecord(ctx, &records[i], i); {
		case err == nil:
		case db.IsRefusal(err):
			p.rejections = append(p.rejections, connect.Rejection{Index: i, Err: err})
		case concernsTable(err):
			p.holds.add(i, err)
		default:
			return err
		}
	}
	p.carryOver()
	return nil
}

func (p *planner) planRecord(ctx context.Context, record *connect.Record, index int) error {
	var c change
	if err := p.reader.read(record, &c); err != nil || c.action == skip {
		if c.reason != nil {
			p.skips = append(p.skips, skipped{index, c.reason})
		}
		return err
	}
	r, err := p.route(record.Topic, c.source)
	if err != nil {
		return err
	}
	t := r.table
	if t.describedIn != p.round && (t.Table == nil || t.isSuspect || p.looksAgain) {
		if err := p.tend(ctx, r, func() error { t.Table = nil; return p.describe(ctx, t) }); err != nil {
			return err
		}
	}
	if t.Table == nil {
		if err := p.tend(ctx, r, func() error { return p.createTable(ctx, r, &c) }); err != nil || t.Table == nil {
			return err
		}
	}
	if c.action == truncate {
		p.rows = append(p.rows, row{shape: &shape{table: t, truncates: true}, record: index})
		return nil
	}

	plan := p.planFor(r, &c)
	for tries := 0; plan.err == nil && plan.outgrownBy(&c, &p.unavailable); tries++ {
		if tries == maxWidenings {
			return t.wrap(db.Trouble{Err: errors.New("it still does not fit the record after being widened")})
		}
		if err := p.tend(ctx, r, func() error { return p.widen(ctx, t, plan, &c) }); err != nil {
			return err
		}
		plan = p.planFor(r, &c)
	}
	if plan.err != nil {
		return t.wrap(plan.err)
	}
	values, err := plan.values(&c, &p.arena)
	if err != nil {
		return t.wrap(err)
	}
	if len(plan.lossy) > 0 {
		if values, err = p.applyLossy(ctx, r, plan, values, index); err != nil {
			return err
		}
	}
	planned := row{shape: plan.shape, values: values, record: index, isSnapshot: c.isSnapshot}
	if plan.places != nil {
		planned.sparse = plan
	}
	if first := p.unavailable.index(values, plan.shape.Keys); first >= 0 {
		if p.op == db.Insert {
			return t.wrap(lostValue(plan.inputs[first].column, errors.New("insert.mode is insert")))
		}
		planned.shape, planned.values = p.withoutPlaceholders(plan.shape, values, first)
		p.noteKeyChange(record, plan)
	}
	if p.movesKeys && c.action == remove {
		p.moveAhead(record, plan, planned)
	}
	p.rows = append(p.rows, planned)
	return nil
}

const maxWidenings = 4

// tend does work that describes or changes the route's table. Once that has
// failed, the round's other records get the same answer at no cost.
func (p *planner) tend(ctx context.Context, r *route, work func() error) error {
	t := r.table
	if t.failedIn == p.round {
		return t.failure
	}
	if err := p.patience.giveWay(); err != nil {
		return err
	}
	if err := p.patience.limit(ctx, t); err != nil {
		return err
	}
	err := work()
	if !concernsTable(err) {
		return t.wrap(err)
	}
	p.patience.suspect(t, err)
	t.failedIn, t.failure = p.round, misnamed(t.wrap(err), p.keys.format, fmt.Sprintf("%v for the topic %q", t.name, r.topic), p.naming.adviceOnDots(r.topic))
	return t.failure
}

func (p *planner) route(topic string, source connect.Data) (*route, error) {
	id := topic
	if p.naming.usesSource {
		parts, err := p.naming.parts(topic, source)
		if err != nil {
			return nil, err
		}
		id += "\x00" + strings.Join(parts, "\x00")
	}
	if p.lastRoute != nil && p.lastRoute.id == id {
		return p.lastRoute, nil
	}
	r := p.routes[id]
	if r == nil {
		parts, err := p.naming.parts(topic, source)
		if err != nil {
			return nil, err
		}
		t, err := p.tableNamed(parts)
		if err != nil {
			return nil, misnamed(err, p.keys.format, fmt.Sprintf("%q for the topic %q", strings.Join(parts, "."), topic), p.naming.adviceOnDots(topic))
		}
		r = &route{id: strings.Clone(id), topic: strings.Clone(topic), table: t, plans: make(map[planKey]*plan)}
		p.routes[r.id] = r
		p.cached++
	}
	p.lastRoute = r
	return r, nil
}

func (p *planner) planFor(r *route, c *change) *plan {
	key := planKey{c.key.layout, c.value.layout, c.action}
	if r.last == nil || r.last.planKey != key {
		r.last = r.plans[key]
	}
	if r.last == nil || r.last.madeFor != r.table.Table {
		r.last = &plan{planKey: key, madeFor: r.table.Table}
		r.last.err = p.build(r.last, r)
		r.plans[key] = r.last
		p.cached += planOverhead + len(c.key.values) + len(c.value.values)
	}
	return r.last
}
