package pipeline

import (
	"context"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/records/stencil"
)

// What a component says of itself, to allow the shortcut.
type (
	// A plainJSON converter is JsonConverter without schemas.
	plainJSON interface{ ReadsPlainJSON() bool }

	// A rearranger changes only the value, and only as a [stencil.Chain] may.
	rearranger interface{ OnlyRearrangesValue() bool }

	// A bystander is a transform or predicate that asks of the value only whether it is null.
	bystander interface{ IgnoresValue() bool }
)

// shortcut has stencils stand in for the value converter and for steps[from:to].
type shortcut struct {
	stencils *stencil.Set
	from, to int
}

// TakeShortcuts lets values come out as [connect.WrittenJSON], if the sink takes
// that, and if the steps that touch a value only rearrange it, one after the other.
func (p *Pipeline) TakeShortcuts(sink connect.Sink) {
	taker, isTaker := sink.(connect.JSONTaker)
	converter, isJSON := p.value.instance.(plainJSON)
	if !isTaker || !taker.TakesWrittenJSON() || !isJSON || !converter.ReadsPlainJSON() {
		return
	}
	from := max(0, slices.IndexFunc(p.steps, step.rearranges))
	to := from
	for to < len(p.steps) && to-from < 63 && p.steps[to].rearranges() {
		to++
	}
	for i, s := range p.steps {
		if (i < from || i >= to) && !ignoresValue(s.transform.instance) || s.predicate.instance != nil && !ignoresValue(s.predicate.instance) {
			return
		}
	}
	p.shortcut = &shortcut{from: from, to: to, stencils: stencil.New(func(arena *connect.Arena, r *connect.Record, chosen uint64) error {
		for i, s := range p.steps[from:to] {
			if chosen&(1<<i) == 0 {
				continue
			}
			if _, err := s.transform.instance.Apply(arena, r); err != nil {
				return err
			}
		}
		return nil
	})}
}

func (s step) rearranges() bool {
	r, ok := s.transform.instance.(rearranger)
	return ok && r.OnlyRearrangesValue()
}

func ignoresValue(component any) bool {
	b, ok := component.(bystander)
	return ok && b.IgnoresValue()
}

// fits reports whether a record may take the shortcut, which may be nil. Any
// transform looks into the value of one that has the header of a truncate.
func (c *shortcut) fits(arena *connect.Arena, value []byte, headers []connect.RawHeader) bool {
	return c != nil &&
		!slices.ContainsFunc(headers, func(h connect.RawHeader) bool { return h.Key == debezium.TruncateHeader }) &&
		c.stencils.Match(arena, value)
}

// runShortcut is run for a record that fits, and whose value is not converted yet.
func (p *Pipeline) runShortcut(ctx context.Context, arena *connect.Arena, r *connect.Record, value []byte) (keep bool, err error) {
	c := p.shortcut
	r.Value = connect.WrittenJSON(value) // for bystanders
	if keep, err = run(p.steps[:c.from], arena, r); !keep {
		return false, err
	}
	if c.write(arena, r, p.steps[c.from:c.to]) {
		return run(p.steps[c.to:], arena, r)
	}
	if r.Value, err = p.value.instance.Convert(ctx, arena, &connect.Encoded{Topic: r.Origin.Topic, Bytes: value}); err != nil {
		return false, &Error{StageValue, p.value.class, err}
	}
	return run(p.steps[c.from:], arena, r)
}

// write tests all predicates first, since no rearranger changes what they see.
func (c *shortcut) write(arena *connect.Arena, r *connect.Record, steps []step) bool {
	var chosen uint64
	for i := range steps {
		if s := &steps[i]; s.predicate.instance != nil {
			if holds, err := s.predicate.instance.Test(r); err != nil {
				return false
			} else if holds == s.negate {
				continue
			}
		}
		chosen |= 1 << i
	}
	json, ok := c.stencils.Write(arena, r, chosen)
	r.Value = connect.WrittenJSON(json)
	return ok
}
