package elasticsearch

import (
	"encoding/base64"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/tostring"
)

const (
	maxID       = 512
	unversioned = -1
)

var identitySeed = maphash.MakeSeed()

// action is one record as the lines of a bulk request.
type action struct {
	record     int // its index in the batch
	target     *target
	start, end int    // of its lines in the writer's buffer
	identity   uint64 // a hash of its index and ID
	version    int64
	operation  string
	keyed      bool // its ID is the key, which other records may have too
	probe      bool // its partition is held
}

// malformedError is about a value that the server would refuse too, were it sent.
type malformedError struct{ error }

// encode appends the record's lines to the buffer, unless it fails.
func (w *writer) encode(r *connect.Record, a *action) (err error) {
	tombstone := r.Value.Value.IsNull()
	if w.id, err = w.appendID(w.id[:0], r, a); err != nil {
		return err
	}
	if w.document = w.document[:0]; !tombstone {
		if w.document, err = w.appendDocument(w.document, r, a.target.useSchema); err != nil {
			return malformedError{err}
		}
	}
	switch {
	case tombstone && w.streams:
		return errors.New("it is a tombstone, and a data stream takes no deletes")
	case tombstone:
		a.operation = "delete"
	case w.upsert:
		a.operation = "update"
	case w.streams:
		a.operation = "create"
	default:
		a.operation = "index"
	}
	// Upserts count versions from 1, so a delete among them can't go by its offset.
	if a.version = unversioned; a.keyed && !w.upsert && !w.streams && w.onConflict != "overwrite" {
		if a.version, err = w.versionOf(r); err != nil {
			return err
		}
	}
	routing, err := w.routingOf(r)
	if err != nil {
		return err
	}
	a.identity = maphash.Bytes(identitySeed, w.id) ^ maphash.String(identitySeed, a.target.name)*31
	a.start, w.lines = len(w.lines), w.appendLines(w.lines, a, routing)
	a.end = len(w.lines)
	return nil
}

func (w *writer) appendLines(dst []byte, a *action, routing string) []byte {
	dst = append(append(append(dst, `{"`...), a.operation...), `":{"_index":`...)
	dst = append(connect.AppendJSONString(dst, a.target.name), `,"_id":`...)
	dst = connect.AppendJSONString(dst, connect.BorrowedString(w.id).Text())
	if routing != "" {
		dst = connect.AppendJSONString(append(dst, `,"routing":`...), routing)
	}
	if a.version != unversioned {
		dst = strconv.AppendInt(append(dst, `,"version_type":"external","version":`...), a.version, 10)
	}
	switch a.operation {
	case "delete":
		return append(dst, "}}\n"...)
	case "update":
		dst = append(dst, `,"retry_on_conflict":3}}`+"\n"+`{"doc_as_upsert":true,"doc":`...)
		return append(append(dst, w.document...), "}\n"...)
	}
	return append(append(append(dst, "}}\n"...), w.document...), '\n')
}

// usesKey reports whether the record's key is its document's ID.
func (t *target) usesKey(r *connect.Record) bool {
	key := r.Key.Value
	return t.ids == fromKey || t.ids == fromKeyIfAny && !key.IsNull() && !key.IsString("")
}

func (s *settings) appendID(dst []byte, r *connect.Record, a *action) ([]byte, error) {
	if a.keyed = a.target.usesKey(r); a.keyed {
		return s.appendKey(dst, r.Key)
	}
	// The origin, because topics that a router merges would share IDs.
	dst = append(append(dst, r.Origin.Topic...), '+')
	dst = append(strconv.AppendInt(dst, int64(r.Origin.Index), 10), '+')
	dst = strconv.AppendInt(dst, r.Offset, 10)
	if a.target.ids == fromPlaceAndTopicID || a.target.ids == fromKeyIfAny && s.keylessIDs == fromPlaceAndTopicID {
		dst = base64.RawURLEncoding.AppendEncode(append(dst, '+'), r.Origin.TopicID[:])
	}
	return dst, nil
}

func (s *settings) appendKey(dst []byte, key connect.Data) (_ []byte, err error) {
	switch kind := key.Value.Type(); {
	case kind == connect.Null:
		return nil, fmt.Errorf("its key is null, so its document has no ID; see %s", ignoreKeyKey)
	case !s.anyKey && kind != connect.String && !kind.IsInteger():
		return nil, fmt.Errorf("its key is a %s, and an ID must be a string or an integer; see %s and the ExtractField transform", kind, ignoreKeyKey)
	}
	dst, err = key.AppendPlain(dst)
	switch {
	case err != nil:
		return nil, err
	case len(dst) == 0 || len(dst) > maxID:
		return nil, fmt.Errorf("its key has %d bytes, and an ID must have 1 to %d", len(dst), maxID)
	case !utf8.Valid(dst):
		return nil, errors.New("its key is not UTF-8, so it can't be an ID")
	}
	return dst, nil
}

func (s *settings) versionOf(r *connect.Record) (int64, error) {
	if s.versionHeader == "" {
		return r.Offset, nil
	}
	for _, header := range slices.Backward(r.Headers) {
		if header.Key != s.versionHeader {
			continue
		}
		text := header.Value.Text()
		if header.Value.Type().IsInteger() {
			text = strconv.FormatInt(header.Value.Int(), 10)
		} else if text == "" || header.Schema != nil && header.Schema.Name == connect.DecimalName {
			text = string(tostring.Append(nil, header.Data))
		}
		if version, err := strconv.ParseInt(text, 10, 64); err == nil && version >= 0 {
			return version, nil
		}
		break
	}
	return 0, fmt.Errorf("its header %s (%s) is missing, or is not a whole number from 0 up", s.versionHeader, versionKey)
}

func (w *writer) routingOf(r *connect.Record) (string, error) {
	switch w.routing {
	case "key":
		key, err := w.appendKey(nil, r.Key)
		if err != nil {
			return "", fmt.Errorf("%s is key: %w", routingKey, err)
		}
		return string(key), nil
	case "value":
		if routing := pointAt(w.document, w.routingPath); routing != "" {
			return routing, nil
		}
		return "", fmt.Errorf("its value has no string or number at %s", routingPathKey)
	}
	return "", nil
}
