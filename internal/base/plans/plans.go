// Package plans keeps what a transform or a sink works out once per schema.
package plans

import "github.com/sinkworker/sinkworker/connect"

// Cache is bounded, so a topic with endless schemas can't fill memory. The zero
// value is ready to use. It is not safe for concurrent use.
type Cache[T any] struct {
	lastSchema *connect.Schema
	lastPlan   T
	bySchema   map[*connect.Schema]T
}

const limit = 4096

// Get returns the plan for s, and calls build if it has none.
func (p *Cache[T]) Get(s *connect.Schema, build func(*connect.Schema) (T, error)) (T, error) {
	if s == p.lastSchema && s != nil {
		return p.lastPlan, nil
	}
	plan, ok := p.bySchema[s]
	if !ok {
		var err error
		if plan, err = build(s); err != nil {
			return plan, err
		}
		if p.bySchema == nil || len(p.bySchema) >= limit {
			p.bySchema = make(map[*connect.Schema]T)
		}
		p.bySchema[s] = plan
	}
	p.lastSchema, p.lastPlan = s, plan
	return plan, nil
}
