package registry

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
)

type idKind uint8

const (
	numberID  idKind = iota // Confluent's, of 4 bytes
	guid                    // Confluent's, of 16
	globalID                // Apicurio's, of 8
	contentID               // likewise
)

type schemaID struct {
	bytes [16]byte
	kind  idKind
}

func (id schemaID) String() string {
	switch b := id.bytes; id.kind {
	case numberID:
		return strconv.Itoa(int(int32(binary.BigEndian.Uint32(b[:]))))
	case guid:
		return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	default:
		return strconv.FormatInt(int64(binary.BigEndian.Uint64(b[:])), 10)
	}
}

func (id schemaID) path() string {
	return [...]string{numberID: "/schemas/ids/", guid: "/schemas/guids/", globalID: "/ids/globalIds/", contentID: "/ids/contentIds/"}[id.kind] + id.String()
}

// lookup names a schema. The same ID may be another's in another context, and
// the subject tells the registry which is meant.
type lookup struct {
	id      schemaID
	subject string // "" for a header, and for a GUID's schema, which is the same everywhere

	// latest asks for the subject's latest version, once for each ID and period.
	latest bool
	period int64
}

func (l lookup) query() string {
	if l.subject == "" {
		return ""
	}
	return "?subject=" + url.QueryEscape(l.subject)
}

// Message is a key or value without its schema's ID.
type Message struct {
	Payload []byte

	// HeaderRest is what follows an ID in a header. It is nil if the ID was in
	// front of the payload.
	HeaderRest []byte

	Warn func(connect.Warning)
}

// unframe finds the ID in the last header of that name, or if that is null
// or missing, in the prefix.
func unframe(in *connect.Encoded, header string) (schemaID, Message, error) {
	for i := len(in.Headers) - 1; i >= 0 && header != ""; i-- {
		if h := &in.Headers[i]; h.Key == header {
			if h.Value == nil {
				break
			}
			id, rest, err := cutID(h.Value)
			if err != nil {
				err = fmt.Errorf("header %s: %w", header, err)
			}
			return id, Message{Payload: in.Bytes, HeaderRest: rest}, err
		}
	}
	id, payload, err := cutID(in.Bytes)
	return id, Message{Payload: payload}, err
}

func cutID(b []byte) (id schemaID, rest []byte, err error) {
	switch {
	case len(b) >= 5 && b[0] == 0:
		copy(id.bytes[:], b[1:5])
		return id, b[5:], nil
	case len(b) >= 17 && b[0] == 1:
		return schemaID{[16]byte(b[1:]), guid}, b[17:], nil
	case len(b) > 0 && b[0] > 1:
		return id, nil, fmt.Errorf("unknown magic byte %s: it was not written by a Schema Registry serializer", connect.Quote("%#02x", b[0]))
	default:
		return id, nil, errors.New("it is too short to hold a schema's ID")
	}
}
