// Package transforms holds Kafka Connect's transforms and predicates, and those
// of Debezium, Confluent, Aiven and jcustenborder, under their Java class names.
//
// Each transform works out what to do once per schema, and builds its values in
// the batch's arena. Errors hold a record's content, which may be private, only
// inside [connect.Quote].
package transforms

import (
	"cmp"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
)

const (
	transformPackage = "org.apache.kafka.connect.transforms."
	predicatePackage = transformPackage + "predicates."

	aivenPackage     = "io.aiven.kafka.connect.transforms."
	confluentPackage = "io.confluent.connect.transforms."
	debeziumPackage  = "io.debezium.transforms."
	commonPackage    = "com.github.jcustenborder.kafka.connect.transform.common."
)

// Register adds the transforms and predicates. InsertHeader reads its literal
// with the registry's SimpleHeaderConverter.
func Register(registry *connect.Registry) {
	for _, class := range []dataClass{
		castClass(), extractFieldClass(), flattenClass(), headerFromClass(), hoistFieldClass(), insertFieldClass(),
		maskFieldClass(), replaceFieldClass(), setSchemaMetadataClass(), timestampConverterClass(),
		changeCaseClass(), dropClass(), extractTimestampClass(aivenPackage), extractTimestampClass(commonPackage),
		hashClass(), timestampNowFieldClass(),
	} {
		registry.Transforms.Add(
			class.bind("$Key", "key", func(t dataTransform) connect.Transform { return onKey{t} }),
			class.bind("$Value", "value", func(t dataTransform) connect.Transform { return onValue{t} }),
		)
	}
	registry.Transforms.Add(
		dropHeadersClass(), filterClass(), insertHeaderClass(registry), regexRouterClass(),
		timestampRouterClass(), valueToKeyClass(), unwrapClass(),
		changeTopicCaseClass(), computeClass(), documentClass(registry), headerToValueClass(), keyToValueClass(), logicalTableRouterClass(),
		messageTimestampRouterClass(), timezoneConverterClass(), tombstoneHandlerClass(), icebergCDCClass(),
	)
	registry.Transforms.Add(extractTopicClasses()...)
	registry.Transforms.Add(pathFilterClasses()...)
	registry.Predicates.Add(conditionClass(), hasHeaderKeyClass(), recordIsTombstoneClass(), topicNameMatchesClass())
}

// dataTransform changes d, which is r's key or its value. It never gets an
// unwrapped truncate, which has none of a row's fields.
type dataTransform interface {
	apply(arena *connect.Arena, r *connect.Record, d *connect.Data) error
}

// dataClass describes a transform that comes as a $Key and a $Value class.
type dataClass struct {
	pkg  string // if it is not Kafka's
	name string
	help string // with %s for "key" or "value"
	keys connect.Keys
	new  func(cfg *connect.Config) dataTransform
}

func (c dataClass) bind(suffix, part string, wrap func(dataTransform) connect.Transform) connect.Class[connect.Transform] {
	return connect.Class[connect.Transform]{
		Name: cmp.Or(c.pkg, transformPackage) + c.name + suffix,
		Help: fmt.Sprintf(c.help, part),
		Keys: c.keys,
		New:  func(cfg *connect.Config) (connect.Transform, error) { return wrap(c.new(cfg)), nil },
	}
}

// side is the part of a record that a $Key or a $Value class reads.
type side struct {
	suffix, name string
	of           func(*connect.Record) connect.Data
}

var sides = []side{
	{"$Key", "key", func(r *connect.Record) connect.Data { return r.Key }},
	{"$Value", "value", func(r *connect.Record) connect.Data { return r.Value }},
}

func passWarnings(t dataTransform, warn func(connect.Warning)) {
	if w, ok := t.(connect.Warner); ok {
		w.WarnWith(warn)
	}
}

type onKey struct{ dataTransform }

func (t onKey) WarnWith(warn func(connect.Warning)) { passWarnings(t.dataTransform, warn) }

func (t onKey) Apply(arena *connect.Arena, r *connect.Record) (bool, error) {
	if debezium.IsUnwrappedTruncate(r) {
		return true, nil
	}
	_, isDropped := t.dataTransform.(drop)
	if err := r.Key.CheckText("key"); err != nil && !isDropped {
		return false, fmt.Errorf("the key: %w", err)
	}
	return true, t.apply(arena, r, &r.Key)
}

type onValue struct{ dataTransform }

func (t onValue) WarnWith(warn func(connect.Warning)) { passWarnings(t.dataTransform, warn) }

func (t onValue) Apply(arena *connect.Arena, r *connect.Record) (bool, error) {
	if debezium.IsUnwrappedTruncate(r) {
		return true, nil
	}
	return true, t.apply(arena, r, &r.Value)
}

// warner makes a transform a [connect.Warner].
type warner struct{ to func(connect.Warning) }

func (w *warner) WarnWith(warn func(connect.Warning)) { w.to = warn }

func (w *warner) warn(warning connect.Warning) {
	if w.to != nil {
		w.to(warning)
	}
}
