package transforms

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
)

const withIDKey = deleteModeKey + ".rewrite-with-id"

func documentClass(registry *connect.Registry) connect.Class[connect.Transform] {
	keys := unwrapClass().Keys.With(
		connect.Key{Name: "array.encoding", Type: connect.StringKey, Default: "array", Choices: []string{"array", "document"},
			Help: "Whether an array stays one, and so holds one type, or becomes a struct of _0, _1 and so on."},
		connect.Key{Name: "flatten.struct", Type: connect.BoolKey, Default: "false", Help: "Whether nested fields are lifted to the top."},
		connect.Key{Name: "flatten.struct.delimiter", Type: connect.StringKey, Default: "_", Help: "What joins their names."},
		connect.Key{Name: withIDKey, Type: connect.BoolKey, Default: "false", Help: "Whether a rewritten delete gets the key's id as _id."},
		adjustmentKey("field.name.adjustment.mode"),
	)
	for i, key := range keys {
		if key.Name == "route.by.field" || strings.HasPrefix(key.Name, "drop.fields.") {
			keys[i].Effect, keys[i].Help = connect.Refused, "Put ExtractTopic or ReplaceField after this transform."
		}
	}
	return connect.Class[connect.Transform]{
		Name: "io.debezium.connector.mongodb.transforms.ExtractNewDocumentState",
		Help: "Replaces a Debezium change event from MongoDB with its document, as a struct. Other records pass unchanged.",
		Keys: keys,
		New: func(cfg *connect.Config) (_ connect.Transform, err error) {
			t := &unwrapDocument{unwrap: newUnwrap(cfg), addsID: cfg.Bool(withIDKey)}
			t.bson = bsonReader{arraysAsDocuments: cfg.String("array.encoding") == "document", adjustment: adjustment(cfg.String("field.name.adjustment.mode"))}
			for _, field := range t.fields {
				t.setters = append(t.setters, newSetter(field.name))
			}
			if cfg.Bool("flatten.struct") {
				t.flatten = &flatten{delimiter: text(cfg, "flatten.struct.delimiter")}
			}
			t.json, err = newConverter(registry, "org.apache.kafka.connect.json.JsonConverter", map[string]string{"schemas.enable": "false"})
			return t, err
		},
	}
}

// unwrapDocument is Debezium's ExtractNewDocumentState.
type unwrapDocument struct {
	*unwrap
	json    connect.Converter
	bson    bsonReader
	addsID  bool
	setters []*setter // for the added fields
	flatten *flatten
}

func (t *unwrapDocument) Apply(arena *connect.Arena, r *connect.Record) (keep bool, err error) {
	key, hasID := r.Key.Field("id")
	isTombstone := r.Value.Value.IsNull()
	if !hasID || r.Key.Schema == nil || !isTombstone && !debezium.IsEnvelope(r.Value.Schema) {
		return true, nil
	}
	id, err := t.parse(arena, key.Value)
	if err != nil {
		return false, inField("id", err)
	}
	if r.Key, err = requiredStruct(arena, "", object{connect.StringValue("id"), id}); err != nil {
		return false, err
	}
	if isTombstone {
		return t.applyToTombstone(r), nil
	}
	plan, err := t.plans.Get(r.Value.Schema, t.planAdditions)
	if err != nil {
		return false, err
	}
	plan.addHeaders(r)
	document, isDelete, err := t.document(arena, r.Value, id)
	if err != nil {
		return false, err
	}
	if isDelete && t.onDelete != rewriteDelete {
		r.Value = connect.Data{}
		return t.onDelete != dropDelete, nil
	}
	if t.onDelete == rewriteDelete {
		*document.slot("__deleted") = connect.BoolValue(isDelete)
		if t.addsID {
			*document.slot("_id") = id
		}
	}
	return true, t.replaceValue(arena, r, plan, document)
}

func (t *unwrapDocument) replaceValue(arena *connect.Arena, r *connect.Record, plan *eventPlan, document object) (err error) {
	event, steps := r.Value.Value, strings.Split(strings.TrimSuffix(r.Value.Schema.Name, ".Envelope"), ".")
	for i, step := range steps {
		steps[i] = t.bson.adjustment.apply(step, "")
	}
	if r.Value, err = requiredStruct(arena, strings.Join(steps, "."), document); err != nil {
		return err
	}
	for _, added := range plan.fields {
		i := slices.IndexFunc(t.setters, func(s *setter) bool { return s.name == added.name })
		if err := t.setters[i].set(arena, &r.Value, connect.Data{Schema: added.schema, Value: added.follow(event)}); err != nil {
			return err
		}
	}
	if t.flatten == nil {
		return nil
	}
	return t.flatten.apply(arena, r, &r.Value)
}

func requiredStruct(arena *connect.Arena, name string, o object) (connect.Data, error) {
	d, err := withSchema(arena, name, connect.MapValue(o))
	if err == nil {
		d.Schema = withPresence(d.Schema, false, connect.Value{})
	}
	return d, err
}

// document returns the whole document, or if the event has none what it changed.
func (t *unwrapDocument) document(arena *connect.Arena, event connect.Data, id connect.Value) (_ object, isDelete bool, _ error) {
	source, _ := event.Field("after")
	change, _ := event.Field("updateDescription")
	isPartial := source.Value.IsNull() && !change.Value.IsNull()
	if isPartial {
		source, _ = change.Field("updatedFields")
	} else if isDelete = source.Value.IsNull(); isDelete {
		if debezium.Open(event).Kind != debezium.Delete {
			return nil, false, errors.New("it is no delete, and holds no document: set capture.mode=change_streams_update_full on the source")
		}
		source, _ = event.Field("before")
	}
	parsed, err := t.parse(arena, source.Value)
	if err != nil {
		return nil, false, err
	}
	if !parsed.IsNull() && parsed.Type() != connect.Map {
		return nil, false, notA("a document", parsed.Type())
	}
	document := copyObject(arena, parsed, 2)
	if isPartial {
		t.completeUpdate(&document, change, id)
	}
	return document, isDelete, nil
}

// completeUpdate makes a removed field null, so that the sink learns of it.
func (t *unwrapDocument) completeUpdate(document *object, change connect.Data, id connect.Value) {
	removed, _ := change.Field("removedFields")
	for _, name := range removed.Value.Items() {
		*document = append(*document, connect.StringValue(t.bson.adjustment.apply(name.Text(), "")), connect.Value{})
	}
	*document.slot("_id") = id
	for i := 0; t.flatten != nil && i < len(*document); i += 2 {
		(*document)[i] = connect.StringValue(strings.ReplaceAll((*document)[i].Text(), ".", t.flatten.delimiter))
	}
}

func (t *unwrapDocument) parse(arena *connect.Arena, text connect.Value) (connect.Value, error) {
	if text.IsNull() {
		return text, nil
	}
	if text.Type() != connect.String {
		return text, notA("MongoDB's JSON in a STRING", text.Type())
	}
	d, err := t.json.Convert(context.Background(), arena, &connect.Encoded{Bytes: text.Bytes()})
	if err != nil {
		return text, err
	}
	return t.bson.read(d.Value)
}
