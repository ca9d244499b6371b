// Package pipeline turns one raw Kafka record into what a sink gets: it runs a
// connector's converters, and then its transforms under their predicates.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connect/debezium"
)

// The stages at which a record can fail, under Connect's names.
const (
	StageKey       = "KEY_CONVERTER"
	StageValue     = "VALUE_CONVERTER"
	StageHeader    = "HEADER_CONVERTER"
	StageTransform = "TRANSFORMATION"
)

// Error says which component failed a record. Err is the record's fault, unless
// it is a [connect.OutageError] or a [connect.Problem].
type Error struct {
	Stage string
	Class string
	Err   error
}

func (e *Error) Error() string { return e.Stage + " (" + e.Class + "): " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Pipeline is one task's converters and transforms. It is not safe for
// concurrent use.
type Pipeline struct {
	key, value, header component[connect.Converter]
	steps              []step
	refusesTruncates   bool
	shortcut           *shortcut // nil if there is none

	keys    connect.Keys
	secrets []string
	warn    func(connect.Warning)
	sink    connect.Selective // nil if every key and header is used

	// A local would escape through the Converter interface and be allocated.
	encoded connect.Encoded
}

type component[T any] struct {
	instance T
	class    string
}

type step struct {
	transform component[connect.Transform]
	predicate component[connect.Predicate] // zero if the transform always applies
	negate    bool
	label     string // what the config calls it: "transforms.mask"
}

// Keys returns the keys of the transforms and predicates, under their full names.
func (p *Pipeline) Keys() connect.Keys { return p.keys }

// Secrets returns the values of the components' password keys.
func (p *Pipeline) Secrets() []string { return p.secrets }

// WarnWith says where the components' warnings go. Until then they go nowhere.
func (p *Pipeline) WarnWith(warn func(connect.Warning)) { p.warn = warn }

// RefuseTruncates makes a bad record of a truncate that is left among unwrapped rows.
func (p *Pipeline) RefuseTruncates() { p.refusesTruncates = true }

const unwrapClass = "io.debezium.transforms.ExtractNewRecordState"

var errTruncate = errors.New("the record is a Debezium truncate, which this sink does not apply: " +
	"set truncate.enabled on a SQL sink that has that key, or drop truncates with a later Filter " +
	"whose predicate is HasHeaderKey with name=" + debezium.TruncateHeader)

// Feed says which sink gets the records. Until then, every key and header counts as used.
func (p *Pipeline) Feed(sink connect.Sink) { p.sink, _ = sink.(connect.Selective) }

// Process fills in r's key, value and headers and runs the transforms. The
// caller has set r.Origin, r.Offset, r.Topic and r.Timestamp, and sets them
// again before a retry. The result borrows from the arguments and the arena.
// Any error is an [*Error].
func (p *Pipeline) Process(ctx context.Context, arena *connect.Arena, r *connect.Record,
	key, value []byte, headers []connect.RawHeader,
) (keep bool, err error) {
	isShort := p.shortcut.fits(arena, value, headers)
	hasNotText, err := p.convert(ctx, arena, r, key, value, headers, isShort)
	p.encoded = connect.Encoded{} // an idle task must not pin its last fetch
	if err != nil {
		return false, err
	}
	if isShort {
		keep, err = p.runShortcut(ctx, arena, r, value)
	} else {
		keep, err = run(p.steps, arena, r)
	}
	if !keep {
		return false, err
	}
	if p.refusesTruncates && len(p.steps) > 0 && debezium.IsUnwrappedTruncate(r) {
		return false, &Error{StageTransform, unwrapClass, errTruncate}
	}
	if hasNotText {
		err = p.checkUsedText(r)
	}
	return err == nil, err
}

func run(steps []step, arena *connect.Arena, r *connect.Record) (keep bool, err error) {
	for i := range steps {
		s := &steps[i]
		if s.predicate.instance != nil {
			holds, err := s.predicate.instance.Test(r)
			if err != nil {
				return false, s.failure(s.predicate.class, err)
			}
			if holds == s.negate {
				continue
			}
		}
		if keep, err = s.transform.instance.Apply(arena, r); err != nil {
			return false, s.failure(s.transform.class, err)
		}
		if !keep {
			return false, nil
		}
	}
	return true, nil
}

// Value converts a record's value alone. Any error is an [*Error].
func (p *Pipeline) Value(ctx context.Context, arena *connect.Arena, topic string, value []byte, headers []connect.RawHeader) (connect.Data, error) {
	p.encoded = connect.Encoded{Topic: topic, Bytes: value, Headers: headers}
	data, err := p.value.instance.Convert(ctx, arena, &p.encoded)
	p.encoded = connect.Encoded{}
	if err != nil {
		return data, &Error{StageValue, p.value.class, err}
	}
	return data, nil
}

func (p *Pipeline) convert(ctx context.Context, arena *connect.Arena, r *connect.Record,
	key, value []byte, headers []connect.RawHeader, skipsValue bool,
) (hasNotText bool, err error) {
	in := &p.encoded
	in.Topic, in.Bytes, in.Headers = r.Topic, key, headers
	if r.Key, err = p.key.instance.Convert(ctx, arena, in); err != nil {
		if !errors.Is(err, connect.ErrNotText) {
			return false, &Error{StageKey, p.key.class, err}
		}
		r.Key, hasNotText = connect.NotText(key), true
	}
	if !skipsValue {
		in.Bytes = value
		if r.Value, err = p.value.instance.Convert(ctx, arena, in); err != nil {
			return false, &Error{StageValue, p.value.class, err}
		}
	}
	r.Headers = r.Headers[:0]
	for _, h := range headers {
		in.Bytes = h.Value
		data, err := p.header.instance.Convert(ctx, arena, in)
		switch {
		case errors.Is(err, connect.ErrNotText), !utf8.ValidString(h.Key):
			data, hasNotText = connect.NotText(h.Value), true
		case err != nil:
			return false, p.headerFailure(h.Key, err)
		}
		r.Headers = append(r.Headers, connect.Header{Key: h.Key, Data: data})
	}
	return hasNotText, nil
}

// checkUsedText runs after the transforms, which may replace a key, drop a
// header or change the topic.
func (p *Pipeline) checkUsedText(r *connect.Record) error {
	if err := r.Key.CheckText("key"); err != nil && (p.sink == nil || p.sink.UsesKey(r)) {
		return &Error{StageKey, p.key.class, err}
	}
	for _, h := range r.Headers {
		if err := h.CheckText("header"); err != nil && (p.sink == nil || p.sink.UsesHeader(h.Key)) {
			if !utf8.ValidString(h.Key) {
				err = errors.New("its name is not valid UTF-8")
			}
			return p.headerFailure(h.Key, err)
		}
	}
	return nil
}

func (p *Pipeline) headerFailure(name string, err error) error {
	return &Error{StageHeader, p.header.class, fmt.Errorf("header %.200q: %w", name, err)}
}

func (s *step) failure(class string, err error) error {
	return &Error{StageTransform, class, fmt.Errorf("%s: %w", s.label, err)}
}
