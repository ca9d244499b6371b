package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
	"github.com/sinkworker/sinkworker/internal/base/toast"
)

const (
	topicPlaceholder = "${topic}"
	maxNameLength    = 512
	maxRoutes        = 10_000 // that a writer remembers
)

func expand(template, topic string) string {
	return strings.ReplaceAll(template, topicPlaceholder, strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, topic))
}

// mayBe reports whether some topic could make the name of the template.
func mayBe(template, name string) bool {
	parts := strings.Split(template, topicPlaceholder)
	return name == template || len(parts) > 1 && strings.Count(name, ".") == strings.Count(template, ".") &&
		strings.HasPrefix(name, parts[0]) && strings.HasSuffix(name, parts[len(parts)-1])
}

// isTableName also keeps out what a catalog might take for a path.
func isTableName(name string) bool {
	parts := strings.Split(name, ".")
	return len(parts) > 1 && !slices.Contains(parts, "") && len(name) <= maxNameLength &&
		!strings.ContainsAny(name, `/\{}%?#`) && !strings.ContainsFunc(name, unicode.IsControl)
}

// anchorOf returns the table that says where to resume a topic, or "": see cursors.go.
func (s *settings) anchorOf(topic string) string {
	if s.routeField != "" {
		return ""
	}
	return expand(s.tables[0], topic)
}

// mutation is what a record asks of its tables.
type mutation struct {
	row     connect.Data // for a delete, whatever holds the id columns
	deletes bool
	skipped string // why it asks nothing
}

func (s *settings) read(r *connect.Record) (mutation, error) {
	switch {
	case r.Value.Value.IsNull() && !s.upserts:
		return mutation{skipped: "a tombstone was skipped, since " + keyUpsert + " is false"}, nil
	case r.Value.Value.IsNull():
		return mutation{row: r.Key, deletes: true}, nil
	case !s.upserts:
		return mutation{row: r.Value}, nil
	}

	m := mutation{row: r.Value}
	switch event := debezium.Open(r.Value); event.Kind {
	case debezium.Notice:
		return mutation{skipped: "a Debezium event that holds no row was skipped"}, nil
	case debezium.Truncate:
		return m, errors.New("the record is a truncate event, and the table's rows would stay: empty the table, and skip the record")
	case debezium.Write, debezium.Delete:
		if m.row, m.deletes = event.Row(), event.Kind == debezium.Delete; m.row.Value.IsNull() {
			m.row = r.Key
		}
	case debezium.NoEvent:
		if s.cdcField == "" {
			break
		}
		switch op := strings.ToUpper(fieldAt(r.Value, s.cdcField).Value.Text()); op {
		case "", "I", "C", "R", "U", "D":
			m.deletes = op == "D"
		default:
			return m, fmt.Errorf("its field %q holds %s, which is none of I, U and D", s.cdcField, connect.Quote("%.20s", op))
		}
	}
	if !m.deletes && slices.ContainsFunc(m.row.Value.Items(), toast.Default.Matches) {
		return m, errors.New("the event lacks a large value that did not change, and the row would lose it: set REPLICA IDENTITY FULL on the source table")
	}
	return m, nil
}

func fieldAt(d connect.Data, path string) connect.Data {
	for name := range strings.SplitSeq(path, ".") {
		d, _ = d.Field(name)
	}
	return d
}

// route returns what a record asks, and of which tables. If of none, the mutation says why.
func (w *writer) route(r *connect.Record) (m mutation, tables []string, err error) {
	if m, err = w.read(r); err == nil && m.skipped == "" {
		tables, err = w.chooseTables(r, &m)
	}
	return m, tables, err
}

func (w *writer) chooseTables(r *connect.Record, m *mutation) ([]string, error) {
	if w.routeField == "" {
		return w.tablesFor(r.Topic, "")
	}
	field := fieldAt(r.Value, w.routeField)
	if field.Value.IsNull() {
		field = fieldAt(m.row, w.routeField)
	}
	switch {
	case field.Value.IsNull() && r.Value.Value.IsNull():
		m.skipped = "a tombstone was skipped, since its key lacks the route field"
		return nil, nil
	case field.Value.IsNull():
		return nil, fmt.Errorf("it has no value for the route field %q", w.routeField)
	}
	value, err := field.AppendPlain(nil)
	if err != nil {
		return nil, err
	}
	names, err := w.tablesFor(r.Topic, string(value))
	if len(names) == 0 {
		m.skipped = "a record was skipped, since no table's route-regex matches it"
	}
	return names, err
}

func (w *writer) tablesFor(topic, value string) (names []string, err error) {
	key := topic
	if value != "" {
		key += "\x00" + value
	}
	if names, known := w.routes[key]; known {
		return names, nil
	}
	if w.dynamic {
		names = []string{strings.ToLower(value)}
	}
	for _, template := range w.tables {
		matches := true
		if route := w.perTable[template].route; route != nil {
			if matches, err = route.Matches(value); err != nil {
				return nil, err
			}
		}
		if name := strings.Clone(expand(template, topic)); matches && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !isTableName(name) }); i >= 0 {
		return nil, fmt.Errorf("it is routed to %s, which is not namespace.table", connect.Quote("%.80s", names[i]))
	}
	if len(w.routes) >= maxRoutes {
		clear(w.routes)
	}
	if len(key) <= 2*maxNameLength {
		w.routes[strings.Clone(key)] = names
	}
	return names, nil
}

// possibleTables returns the names of all that the config can have written to.
func (s *sink) possibleTables(ctx context.Context) (names []string, err error) {
	if s.dynamic {
		return s.catalog.List(ctx, "", true)
	}
	for _, template := range s.tables {
		listed := []string{template}
		if namespace := template[:strings.LastIndexByte(template, '.')]; strings.Contains(namespace, topicPlaceholder) {
			listed, err = s.catalog.List(ctx, "", true)
		} else if strings.Contains(template, topicPlaceholder) {
			listed, err = s.catalog.List(ctx, namespace, false)
		}
		if err != nil {
			return nil, err
		}
		names = append(names, slices.DeleteFunc(listed, func(name string) bool { return !mayBe(template, name) })...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
