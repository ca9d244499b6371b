package connect

import (
	"errors"
	"fmt"
)

// ErrNotText is in a converter's error for bytes that should be text and are
// not. In a value, that makes a bad record. A key or header becomes [NotText],
// and makes one only where it is used.
var ErrNotText = errors.New("it is not valid text")

var notText = Intern(Schema{Type: Bytes, Optional: true, Name: "sinkworker.NotText"})

// NotText stands in for a key or header that failed with [ErrNotText]. It holds
// the bytes unchanged, so that no two of them become one.
func NotText(raw []byte) Data { return Data{notText, BytesValue(raw)} }

// CheckText returns an error if d is [NotText]. A transform calls it on a key or
// header that it reads, naming which in role. For a sink, the worker does.
func (d Data) CheckText(role string) error {
	if d.Schema != notText {
		return nil
	}
	return fmt.Errorf("%w: set %s.converter to ByteArrayConverter, or to StringConverter with its character set in %[2]s.converter.converter.encoding",
		ErrNotText, role)
}

// Selective is a [Sink] that does not use every key and header, and so may get
// records in which the others are [NotText]. No other sink ever sees one.
type Selective interface {
	UsesKey(r *Record) bool
	UsesHeader(name string) bool
}
