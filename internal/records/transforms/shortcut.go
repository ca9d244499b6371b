package transforms

import (
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect/debezium"
)

// These methods tell the pipeline which components leave it its shortcut for
// plain JSON. One that has none of them takes it away, which is always safe.

// OnlyRearrangesValue promises what stencil.Chain asks for.
func (t onValue) OnlyRearrangesValue() bool {
	switch t := t.dataTransform.(type) {
	case *insertField, *hoistField, *flatten:
		return true
	case *reacher: // its other rules fail on the text in an array that they lead into
		return !slices.ContainsFunc(t.rules, func(r rule) bool { return r.action == renameIt && strings.Contains(r.name, ".") })
	}
	return false
}

// A step that could add the header of a truncate would make later ones look into the value.

func (t onKey) IgnoresValue() bool {
	_, addsHeaders := t.dataTransform.(*headerFrom)
	return !addsHeaders
}

func (t *insertHeader) IgnoresValue() bool { return t.Key != debezium.TruncateHeader }

func (dropHeaders) IgnoresValue() bool       { return true }
func (filter) IgnoresValue() bool            { return true }
func (*regexRouter) IgnoresValue() bool      { return true }
func (*timestampRouter) IgnoresValue() bool  { return true }
func (hasHeaderKey) IgnoresValue() bool      { return true }
func (recordIsTombstone) IgnoresValue() bool { return true }
func (*topicNameMatches) IgnoresValue() bool { return true }
