package sql

import (
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/internal/base/toast"
)

type unavailable struct {
	toast.Placeholder
	text string
}

func newUnavailable(text string) unavailable { return unavailable{toast.New(text), text} }

// index returns the place of the first placeholder behind the key, or -1.
func (p *unavailable) index(values []connect.Value, keys int) int {
	for i := keys; i < len(values); i++ {
		// No form is shorter than the text.
		if v := values[i]; (len(v.Text()) >= len(p.text) || v.Type().IsNested()) && p.text != "" && p.Matches(v) {
			return i
		}
	}
	return -1
}

// withoutPlaceholders leaves out the columns whose value did not change.
func (p *planner) withoutPlaceholders(s *shape, values []connect.Value, first int) (*shape, []connect.Value) {
	p.mask = p.mask[:0]
	kept := append(p.arena.Values(len(values))[:0], values[:first]...)
	for i := first; i < len(values); i++ {
		if p.unavailable.Matches(values[i]) {
			p.mask = append(p.mask, byte(i>>8), byte(i))
		} else {
			kept = append(kept, values[i])
		}
	}
	if known := s.without[string(p.mask)]; known != nil {
		return known, kept
	}
	fields := slices.Clone(s.Fields[:first])
	for i := first; i < len(values); i++ {
		if !p.unavailable.Matches(values[i]) {
			fields = append(fields, s.Fields[i])
		}
	}
	if s.without == nil {
		s.without = make(map[string]*shape)
	}
	narrower := s.table.shape(db.Update, fields, s.Keys, s.Fields[first].Column)
	s.without[string(p.mask)] = narrower
	p.cached += planOverhead + len(fields)
	return narrower, kept
}

func lostValue(column *db.Column, why error) error {
	return db.Refuse("%w, and the record has Debezium's placeholder for an unchanged value in the column %q: "+
		"set REPLICA IDENTITY FULL on the source table, or use Debezium's ReselectColumnsPostProcessor", why, column.Name)
}
