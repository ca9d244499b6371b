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
	document   int    // where its second line starts
	head       []byte // replaces its first line, once its ID or version has changed
	identity   uint64 // a hash of its index and ID
	version    int64
	operation  string
	routing    string
	unchanged  string   // a field whose value only the stored document has
	ids        idSource // never fromKeyIfAny
	probe      bool     // its partition is held
	moved      bool     // it has another ID since it was last sent
	doubted    string   // the type of an unknown error that it met while others passed
}

// malformedError is about a value that the server would refuse too, were it sent.
type malformedError struct{ error }

// encode appends the record's lines to the buffer, unless it fails.
func (w *writer) encode(r *connect.Record, a *action) (err error) {
	tombstone := r.Value.Value.IsNull()
	a.ids = a.target.idsOf(r)
	if w.id, err = w.appendID(w.id[:0], r, a.ids); err != nil {
		return err
	}
	if w.document = w.document[:0]; !tombstone {
		if w.document, err = w.appendDocument(w.document, r, a.target.useSchema); err != nil {
			return malformedError{err}
		}
	}
	if a.ids == fromKey && !w.streams {
		w.document, a.unchanged = withoutUnchanged(w.document)
	}
	switch {
	case a.unchanged != "" && !w.upsert:
		return lostValue(a.unchanged, "which the document keeps only with "+methodKey+"=upsert")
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
	if a.version, err = w.versionOf(r, a.ids); err != nil {
		return err
	}
	if a.routing, err = w.routingOf(r); err != nil {
		return err
	}
	a.identity = maphash.Bytes(identitySeed, w.id) ^ maphash.String(identitySeed, a.target.name)*31
	a.start, w.lines = len(w.lines), w.appendHead(w.lines, a, w.id)
	a.document = len(w.lines)
	switch a.operation {
	case "update":
		w.lines = append(strconv.AppendBool(append(w.lines, `{"doc_as_upsert":`...), a.unchanged == ""), `,"doc":`...)
		w.lines = append(append(w.lines, w.document...), "}\n"...)
	case "index", "create":
		w.lines = append(append(w.lines, w.document...), '\n')
	}
	a.end = len(w.lines)
	return nil
}

func (s *settings) appendHead(dst []byte, a *action, id []byte) []byte {
	dst = append(append(append(dst, `{"`...), a.operation...), `":{"_index":`...)
	dst = connect.AppendJSONString(dst, a.target.name)
	if a.ids != fromServer {
		dst = connect.AppendJSONString(append(dst, `,"_id":`...), connect.BorrowedString(id).Text())
	}
	if a.routing != "" {
		dst = connect.AppendJSONString(append(dst, `,"routing":`...), a.routing)
	}
	switch {
	case a.operation == "update":
		dst = append(dst, `,"retry_on_conflict":3`...)
	case a.version == unversioned:
	case s.hasOwnVersion(a):
		dst = strconv.AppendInt(append(dst, `,"version_type":"external","version":`...), a.version, 10)
	default: // a record that is read again may have other transforms applied
		dst = strconv.AppendInt(append(dst, `,"version_type":"external_gte","version":`...), a.version, 10)
	}
	return append(dst, "}}\n"...)
}

// amend gives an encoded action another ID or version.
func (s *settings) amend(r *connect.Record, a *action, ids idSource, version int64) {
	a.ids, a.version = ids, version
	a.head = s.appendHead(nil, a, []byte(s.idOf(r, ids)))
}

func (t *target) idsOf(r *connect.Record) idSource {
	switch key := r.Key.Value; {
	case t.ids != fromKeyIfAny:
		return t.ids
	case key.IsNull() || key.IsString(""):
		return t.keylessIDs
	}
	return fromKey
}

// idOf is for a record that has been encoded.
func (s *settings) idOf(r *connect.Record, ids idSource) string {
	id, _ := s.appendID(nil, r, ids)
	return string(id)
}

func (s *settings) appendID(dst []byte, r *connect.Record, ids idSource) ([]byte, error) {
	if ids == fromKey {
		return s.appendKey(dst, r.Key)
	}
	// The origin, because topics that a router merges would share IDs.
	dst = append(append(dst, r.Origin.Topic...), '+')
	dst = append(strconv.AppendInt(dst, int64(r.Origin.Index), 10), '+')
	dst = strconv.AppendInt(dst, r.Offset, 10)
	if ids == fromPlaceAndTopicID {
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
		return nil, errors.New("its key is not UTF-8, so it can't be an ID: read it with the key.converter that fits, or set key.ignore=true")
	}
	return dst, nil
}

// hasOwnVersion reports whether the producer chose the action's version.
func (s *settings) hasOwnVersion(a *action) bool { return a.ids == fromKey && s.versionHeader != "" }

func (s *settings) versionOf(r *connect.Record, ids idSource) (int64, error) {
	switch {
	case s.upsert || s.streams: // upserts count versions from 1, so a delete among them can't go by its offset
		return unversioned, nil
	case ids == fromPlace:
		return markOf(r), nil
	case ids != fromKey || s.onConflict == "overwrite":
		return unversioned, nil
	case s.versionHeader == "":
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
