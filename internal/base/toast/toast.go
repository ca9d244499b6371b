// Package toast recognises what Debezium sends in place of a large PostgreSQL
// value that an update did not change.
package toast

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/connect"
)

// DefaultText is the source's unavailable.value.placeholder unless that is set.
const DefaultText = "__debezium_unavailable_value"

// Default is the placeholder of [DefaultText].
var Default = New(DefaultText)

// Placeholder has a form for each type of column.
type Placeholder struct {
	text   string
	base64 string // a bytea, in JSON with no schema
	hstore string
	uuid   string // the one element of a uuid[]
}

// New takes the source's unavailable.value.placeholder.
func New(text string) Placeholder {
	id := md5.Sum([]byte(text)) // Java's UUID.nameUUIDFromBytes
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return Placeholder{
		text:   text,
		base64: base64.StdEncoding.EncodeToString([]byte(text)),
		hstore: fmt.Sprintf("{%q:%[1]q}", text),
		uuid:   fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
	}
}

// Matches reports whether v is the placeholder, in any form.
func (p *Placeholder) Matches(v connect.Value) bool {
	switch v.Type() {
	case connect.String, connect.Bytes:
		text := v.Text()
		return text == p.text || text == p.base64 || text == p.hstore
	case connect.Map:
		return len(v.Items()) == 2 && v.Items()[0].Text() == p.text
	case connect.Array:
		items := v.Items()
		if len(items) == 1 {
			return items[0].Text() == p.uuid || !items[0].Type().IsNested() && p.Matches(items[0])
		}
		return len(items) == len(p.text) &&
			slices.EqualFunc(items, []byte(p.text), func(item connect.Value, c byte) bool { return item.Int() == int64(c) })
	}
	return false
}
