package sql

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

// unavailable recognises what Debezium sends in place of a TOASTed value that
// did not change. It has a form for each type of column.
type unavailable struct {
	text   string
	base64 string // a bytea, in JSON with no schema
	hstore string
	uuid   string // the one element of a uuid[]
}

func newUnavailable(text string) unavailable {
	id := md5.Sum([]byte(text)) // Java's UUID.nameUUIDFromBytes
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return unavailable{
		text:   text,
		base64: base64.StdEncoding.EncodeToString([]byte(text)),
		hstore: fmt.Sprintf("{%q:%[1]q}", text),
		uuid:   fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
	}
}

// index returns the place of the first placeholder behind the key, or -1.
func (p *unavailable) index(values []connect.Value, keys int) int {
	for i := keys; i < len(values); i++ {
		// No form is shorter than the text.
		if v := values[i]; (len(v.Text()) >= len(p.text) || v.Type().IsNested()) && p.text != "" && p.matches(v) {
			return i
		}
	}
	return -1
}

func (p *unavailable) matches(v connect.Value) bool {
	switch v.Type() {
	case connect.String, connect.Bytes:
		text := v.Text()
		return text == p.text || text == p.base64 || text == p.hstore
	case connect.Map:
		return len(v.Items()) == 2 && v.Items()[0].Text() == p.text
	case connect.Array:
		items := v.Items()
		if len(items) == 1 {
			return items[0].Text() == p.uuid || !items[0].Type().IsNested() && p.matches(items[0])
		}
		return len(items) == len(p.text) &&
			slices.EqualFunc(items, []byte(p.text), func(item connect.Value, c byte) bool { return item.Int() == int64(c) })
	}
	return false
}

// withoutPlaceholders leaves out the columns whose value did not change.
func (p *planner) withoutPlaceholders(s *shape, values []connect.Value, first int) (*shape, []connect.Value) {
	p.mask = p.mask[:0]
	kept := append(p.arena.Values(len(values))[:0], values[:first]...)
	for i := first; i < len(values); i++ {
		if p.unavailable.matches(values[i]) {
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
		if !p.unavailable.matches(values[i]) {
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
