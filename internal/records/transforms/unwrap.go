package transforms

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

// unwrap is Debezium's ExtractNewRecordState. As there, an event's kind is told
// by which of its two rows it holds, and by its op only if it holds neither.
type unwrap struct {
	warner
	onDelete        deleteAction
	keepsTombstones bool
	withDefaults    bool
	routeBy         string
	fields, headers []eventField
	dropper         *fieldDropper // nil if no header names fields to drop

	deleteOp connect.Data // a tombstone's op header
	plans    plans.Cache[*eventPlan]
}

type eventPlan struct {
	before, after   rowPlan
	fields, headers []eventRoute
}

type rowPlan struct {
	route   route       // from the event to the row
	columns *projection // the columns, then __deleted if deletes are rewritten, then the added fields
	topic   int         // the column that routes the row
	err     error       // why such a row can't be unwrapped
}

// eventRoute leads to an added field or header, whose schema is always optional.
type eventRoute struct {
	route
	name string
}

func (t *unwrap) Apply(arena *connect.Arena, r *connect.Record) (bool, error) {
	event := r.Value
	if event.Value.IsNull() {
		return t.applyToTombstone(r), nil
	}
	if !debezium.IsEnvelope(event.Schema) {
		return true, nil
	}
	plan, err := t.plans.Get(event.Schema, t.plan)
	if err != nil {
		return false, err
	}
	plan.addHeaders(r)

	side, row, isDelete := &plan.after, plan.after.route.follow(event.Value), false
	if row.IsNull() {
		side, row, isDelete = &plan.before, plan.before.route.follow(event.Value), true
		if row.IsNull() {
			return t.applyWithoutRow(r)
		}
		if t.onDelete == dropDelete {
			return false, nil
		}
	}
	if side.err != nil {
		return false, side.err
	}
	if t.routeBy != "" {
		topic := row.Items()[side.topic]
		if t.withDefaults && !isDelete {
			topic = side.columns.schema.Fields[side.topic].Schema.OrDefault(topic)
		}
		if strings.TrimSpace(topic.Text()) != "" {
			r.Topic = topic.Text()
		}
	}
	switch {
	case isDelete && t.onDelete == deleteToNull:
		r.Value = connect.Data{Schema: plan.after.route.schema}
	case isDelete && t.onDelete == deleteToTombstone:
		r.Value = connect.Data{}
	default:
		r.Value = t.extend(arena, plan, side.columns, event.Value, row, isDelete)
	}
	if t.dropper == nil {
		return true, nil
	}
	spared := 0
	if isDelete { // Debezium drops a delete's fields before it adds any
		spared = len(plan.fields)
	}
	return true, t.dropper.apply(arena, r, spared)
}

func (p *eventPlan) addHeaders(r *connect.Record) {
	for i := range p.headers {
		h := &p.headers[i]
		r.Headers = append(r.Headers, connect.Header{Key: h.name, Data: connect.Data{Schema: h.schema, Value: h.follow(r.Value.Value)}})
	}
}

func (t *unwrap) applyToTombstone(r *connect.Record) (keep bool) {
	for _, h := range t.headers {
		if h.field == "op" {
			r.Headers = append(r.Headers, connect.Header{Key: h.name, Data: t.deleteOp})
		}
	}
	return t.keepsTombstones
}

func (t *unwrap) applyWithoutRow(r *connect.Record) (bool, error) {
	switch debezium.Open(r.Value).Kind {
	case debezium.Truncate:
		if t.routeBy != "" {
			return false, errors.New("a truncate has no row for route.by.field to route it by: set skipped.operations=t on the source")
		}
		r.Headers = append(r.Headers, connect.Header{Key: debezium.TruncateHeader, Data: connect.Data{Value: connect.BoolValue(true)}})
		return true, nil
	case debezium.Delete:
		if t.onDelete == rewriteDelete {
			t.warn(connect.Warning{Kind: "empty_delete", Message: "a delete event has no old row to rewrite, so it is filtered out", Count: 1})
			return false, nil
		}
		r.Value = connect.Data{}
		return t.onDelete != dropDelete, nil
	default:
		return false, nil
	}
}

// extend returns the row with __deleted and the added fields.
func (t *unwrap) extend(arena *connect.Arena, plan *eventPlan, columns *projection, event, row connect.Value, isDelete bool) connect.Data {
	if len(columns.schema.Fields) == len(columns.sources) {
		return connect.Data{Schema: columns.schema, Value: row}
	}
	out := columns.copy(arena, row)
	added := out[len(columns.sources):]
	if t.onDelete == rewriteDelete {
		added[0], added = connect.StringValue(strconv.FormatBool(isDelete)), added[1:]
	}
	for i := range plan.fields {
		added[i] = plan.fields[i].follow(event)
	}
	return connect.Data{Schema: columns.schema, Value: connect.StructValue(out)}
}

func (t *unwrap) planAdditions(event *connect.Schema) (_ *eventPlan, err error) {
	var plan eventPlan
	if plan.headers, err = resolveEventFields(event, t.headers); err != nil {
		return nil, err
	}
	if plan.fields, err = resolveEventFields(event, t.fields); err != nil {
		return nil, err
	}
	return &plan, nil
}

func (t *unwrap) plan(event *connect.Schema) (*eventPlan, error) {
	plan, err := t.planAdditions(event)
	if err != nil {
		return nil, err
	}
	var added []connect.Field
	if t.onDelete == rewriteDelete {
		added = append(added, connect.Field{Name: "__deleted", Schema: primitive(connect.String, true)})
	}
	for _, f := range plan.fields {
		added = append(added, connect.Field{Name: f.name, Schema: f.schema})
	}
	if plan.after.route, err = topLevel(event, "after"); err != nil {
		return nil, err
	}
	plan.after.err = t.planRow(&plan.after, added)
	// An event with no "before" can still be a create or an update.
	if plan.before.route, plan.before.err = topLevel(event, "before"); plan.before.err == nil {
		plan.before.err = t.planRow(&plan.before, added)
	}
	return plan, nil
}

func (t *unwrap) planRow(p *rowPlan, added []connect.Field) (err error) {
	if p.columns, err = project(p.route.schema, keepAll, t.withDefaults, added...); err != nil || t.routeBy == "" {
		return err
	}
	if p.topic = p.route.schema.FieldIndex(t.routeBy); p.topic < 0 {
		return noSuchField(t.routeBy)
	}
	if got := p.route.schema.Fields[p.topic].Schema.Type; got != connect.String {
		return fmt.Errorf("field %.200q can't name a topic: it is %s, not STRING", t.routeBy, got)
	}
	return nil
}

func topLevel(s *connect.Schema, name string) (route, error) {
	p := path{name, []string{name}}
	return p.resolve(s, false)
}

// resolveEventFields looks for each field in its parent and then in the event,
// and leaves out one that is in neither.
func resolveEventFields(event *connect.Schema, fields []eventField) ([]eventRoute, error) {
	var routes []eventRoute
	for _, f := range fields {
		holder, hops := event, []hop(nil)
		if f.parent != "" {
			index := event.FieldIndex(f.parent)
			if index < 0 {
				return nil, inField(f.field, noSuchField(f.parent))
			}
			if parent := event.Fields[index].Schema; parent.FieldIndex(f.field) >= 0 {
				holder, hops = parent, []hop{{index: index}}
			}
		}
		if index := holder.FieldIndex(f.field); index >= 0 {
			schema := withPresence(holder.Fields[index].Schema, true, connect.Value{})
			routes = append(routes, eventRoute{route{schema, append(hops, hop{index: index})}, f.name})
		}
	}
	return routes, nil
}
