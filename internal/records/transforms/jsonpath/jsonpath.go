// Package jsonpath runs Jayway's dialect of JSONPath, which Confluent's
// transforms take, on Connect's data. Unlike a JSONPath library, it tells a
// condition that is false from one that lacks its fields.
package jsonpath

import (
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
)

// maxVisits bounds the values that a path looks at in one record.
const maxVisits = 10_000_000

// Answer is a truth value, ordered so that "and" is min and "or" is max.
type Answer int8

// Unknown says that the answer depends on a field that is missing or null.
const (
	No Answer = iota - 1
	Unknown
	Yes
)

func answerOf(holds bool) Answer {
	if holds {
		return Yes
	}
	return No
}

// Path is a compiled JSONPath.
type Path struct{ steps []step }

// step passes what it selects in d to next, until one of them answers Yes.
type step func(s *search, d connect.Data, next visitor) Answer

type visitor func(connect.Data) Answer

// condition is what stands in [?(…)].
type condition func(s *search, d connect.Data) Answer

type search struct {
	root   connect.Data
	visits int
	err    error
}

// First returns the first value that the path finds, if the answer is Yes.
func (p *Path) First(d connect.Data) (connect.Data, Answer, error) {
	if t := d.Value.Type(); t != connect.Null && !t.IsNested() {
		return d, No, fmt.Errorf("a JSONPath needs a struct, an object or an array, and got %s", t)
	}
	s := search{root: d}
	first, answer := s.first(p.steps, d)
	return first, answer, s.err
}

func (s *search) first(steps []step, d connect.Data) (first connect.Data, answer Answer) {
	answer = s.walk(steps, d, func(found connect.Data) Answer {
		first = found
		return Yes
	})
	return first, answer
}

// all returns an array of what the steps find, or null if a field on the way is missing and they find nothing.
func (s *search) all(steps []step, d connect.Data) connect.Data {
	var items []connect.Value
	var schema *connect.Schema // if they share one
	answer := s.walk(steps, d, func(found connect.Data) Answer {
		if len(items) == 0 {
			schema = found.Schema
		} else if found.Schema != schema {
			schema = nil
		}
		items = append(items, found.Value)
		return No
	})
	if answer == Unknown && len(items) == 0 {
		return connect.Data{}
	}
	return connect.Data{Schema: &connect.Schema{Type: connect.Array, Item: schema}, Value: connect.ArrayValue(items)}
}

func (s *search) walk(steps []step, d connect.Data, found visitor) Answer {
	switch {
	case d.Value.IsNull():
		return Unknown
	case len(steps) == 0:
		return found(d)
	}
	return steps[0](s, d, func(inner connect.Data) Answer { return s.walk(steps[1:], inner, found) })
}

// child returns the item of d at an index of its Items.
func child(d connect.Data, i int) connect.Data {
	out := connect.Data{Value: d.Value.Items()[i]}
	if d.Schema != nil && d.Schema.Type == connect.Struct {
		out.Schema = d.Schema.Fields[i].Schema
	} else if d.Schema != nil {
		out.Schema = d.Schema.Item
	}
	return out
}

func children(s *search, d connect.Data, next visitor) Answer {
	answer := No
	for i := range d.Value.Items() {
		if s.visits++; s.visits > maxVisits {
			s.err = fmt.Errorf("the JSONPath looks at more than %d values", maxVisits)
			break
		}
		if d.Value.Type() == connect.Map && i%2 == 0 {
			continue
		}
		if answer = max(answer, next(child(d, i))); answer == Yes {
			break
		}
	}
	return answer
}

// descendants misses no field, since most of what it passes through lacks it.
func descendants(s *search, d connect.Data, next visitor) Answer {
	deeper := func(inner connect.Data) Answer { return descendants(s, inner, next) }
	return answerOf(next(d) == Yes || children(s, d, deeper) == Yes)
}

func member(name string) step {
	return func(_ *search, d connect.Data, next visitor) Answer {
		field, _ := d.Field(name)
		return next(field)
	}
}

func element(index int) step {
	return func(_ *search, d connect.Data, next visitor) Answer {
		i, n := index, len(d.Value.Items())
		if i < 0 {
			i += n
		}
		if d.Value.Type() != connect.Array || i < 0 || i >= n {
			return Unknown
		}
		return next(child(d, i))
	}
}

func length(_ *search, d connect.Data, next visitor) Answer {
	return next(connect.Data{Value: connect.Int64Value(int64(sizeOf(d.Value)))})
}

// filter tests each element of an array, and anything else as a whole.
func filter(holds condition) step {
	return func(s *search, d connect.Data, next visitor) Answer {
		test := func(candidate connect.Data) Answer {
			if answer := holds(s, candidate); answer != Yes {
				return answer
			}
			return next(candidate)
		}
		if d.Value.Type() == connect.Array {
			return children(s, d, test)
		}
		return test(d)
	}
}
