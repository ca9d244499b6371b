package transforms

import (
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

const deleteModeKey = "delete.tombstone.handling.mode"

// deleteAction is what becomes of a delete event.
type deleteAction uint8

const (
	deleteToNull      deleteAction = iota // a null with the row's schema
	deleteToTombstone                     // a null with no schema
	dropDelete
	rewriteDelete // the old row, marked __deleted
)

func unwrapClass() connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name:    debeziumPackage + "ExtractNewRecordState",
		Aliases: []string{debeziumPackage + "UnwrapFromEnvelope"},
		Help:    "Replaces a Debezium change event with its row. Other records pass unchanged.",
		Keys: connect.Keys{
			{
				Name: deleteModeKey, Type: connect.StringKey, Default: "tombstone",
				Choices: []string{"drop", "tombstone", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone"},
				Help:    "What becomes of a delete event, and of the tombstone after it.",
			},
			{Name: "route.by.field", Type: connect.StringKey, Help: "A text column whose value, unless blank, becomes the topic."},
			{
				Name: "add.fields", Type: connect.ListKey,
				Help: "Fields of the event to add to the row, such as op, table or source.ts_ms, each perhaps with :new_name.",
			},
			{Name: "add.fields.prefix", Type: connect.StringKey, Default: "__", Help: "What the added fields' names start with."},
			{Name: "add.headers", Type: connect.ListKey, Help: "Fields of the event to add as headers, written as in add.fields."},
			{Name: "add.headers.prefix", Type: connect.StringKey, Default: "__", Help: "What the added headers' names start with."},
			{Name: "drop.fields.header.name", Type: connect.StringKey, Help: "A header that lists fields to remove from the row."},
			{Name: "drop.fields.from.key", Type: connect.BoolKey, Default: "false", Help: "Whether those fields leave the key too."},
			{
				Name: "drop.fields.keep.schema.compatible", Type: connect.BoolKey, Default: "true",
				Help: "Whether only optional fields are removed.",
			},
			{
				Name: nullDefaultKey.Name, Type: connect.BoolKey, Default: "false",
				Help: "Whether a null column takes its schema's default, in the modes that rewrite.",
			},
			{Name: "drop.tombstones", Type: connect.BoolKey, Default: "true", Help: "An old key: whether tombstones are dropped."},
			{
				Name: "delete.handling.mode", Type: connect.StringKey, Default: "drop", Choices: []string{"drop", "rewrite", "none"},
				Help: "An old key: what becomes of a delete event. The old keys' defaults count only if one of them is set.",
			},
			{Name: "add.source.fields", Type: connect.ListKey, Help: "An old key: fields of the event's source to add to the row."},
			{
				Name: "operation.header", Type: connect.BoolKey, Default: "false",
				Help: "An old key: whether to add the header __debezium-operation.",
			},
		},
		New: func(cfg *connect.Config) (connect.Transform, error) { return newUnwrap(cfg), nil },
	}
}

func newUnwrap(cfg *connect.Config) *unwrap {
	t := &unwrap{
		routeBy:  cfg.String("route.by.field"),
		fields:   eventFields(cfg, "add.fields"),
		headers:  eventFields(cfg, "add.headers"),
		deleteOp: connect.Data{Schema: primitive(connect.String, false), Value: connect.StringValue("d")},
	}
	t.onDelete, t.keepsTombstones = deleteHandling(cfg)
	t.withDefaults = t.onDelete == rewriteDelete && cfg.Bool(nullDefaultKey.Name)
	if cfg.IsSet("drop.fields.header.name") {
		t.dropper = &fieldDropper{
			header:       cfg.String("drop.fields.header.name"),
			fromKey:      cfg.Bool("drop.fields.from.key"),
			optionalOnly: cfg.Bool("drop.fields.keep.schema.compatible"),
			withDefaults: cfg.Bool(nullDefaultKey.Name),
		}
	}
	for _, name := range cfg.List("add.source.fields") {
		warnOld(cfg, "add.source.fields", "add.fields")
		t.fields = append(t.fields, eventField{parent: "source", field: name, name: "__" + name})
	}
	if cfg.Bool("operation.header") {
		warnOld(cfg, "operation.header", "add.headers")
		t.headers = append(t.headers, eventField{field: "op", name: "__debezium-operation"})
	}
	return t
}

func warnOld(cfg *connect.Config, old, successor string) {
	cfg.Warnf(old, "it is honoured here, but Debezium 3.7 ignores it: its successor is %s", successor)
}

func deleteHandling(cfg *connect.Config) (action deleteAction, keepsTombstones bool) {
	mode := cfg.String(deleteModeKey)
	keepsTombstones = mode == "rewrite-with-tombstone"
	for _, old := range []string{"drop.tombstones", "delete.handling.mode"} {
		switch {
		case !cfg.IsSet(old):
		case cfg.IsSet(deleteModeKey):
			cfg.Warnf(old, "it has no effect, because %s is set", deleteModeKey)
		default:
			warnOld(cfg, old, deleteModeKey)
			mode, keepsTombstones = cfg.String("delete.handling.mode"), !cfg.Bool("drop.tombstones")
		}
	}
	switch mode {
	case "drop":
		action = dropDelete
	case "rewrite", "rewrite-with-tombstone":
		action = rewriteDelete
	case "delete-to-tombstone":
		action = deleteToTombstone
	}
	return action, keepsTombstones
}

// eventField is a field of a change event that is added to the row or headers.
type eventField struct {
	parent string // the struct of the event that holds it; empty for the event itself
	field  string
	name   string // what it is added as
}

func eventFields(cfg *connect.Config, key string) []eventField {
	prefix := text(cfg, key+".prefix")
	var fields []eventField
	for _, item := range cfg.List(key) {
		parts := splitPair(item)
		if len(parts) > 2 {
			cfg.Errorf(key, "%.200q is not of the form field or field:new_name", item)
		}
		f := eventField{parent: usualParent(parts[0]), field: parts[0], name: prefix + parts[0]}
		if steps := strings.Split(parts[0], "."); len(steps) > 1 {
			f = eventField{parent: steps[0], field: steps[1], name: prefix + steps[0] + "_" + steps[1]}
		}
		if len(parts) == 2 {
			f.name = prefix + parts[1]
		}
		fields = append(fields, f)
	}
	return fields
}

func usualParent(field string) string {
	switch field {
	case "op", "ts_ms", "ts_us", "ts_ns":
		return ""
	case "id", "total_order", "data_collection_order":
		return "transaction"
	case "updateDescription":
		return field
	default:
		return "source"
	}
}
