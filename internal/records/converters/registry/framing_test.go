package registry

import (
	"bytes"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

// FuzzUnframe checks that an ID and what follows it add up to the bytes that
// they came from, in front of the payload and in a header alike.
func FuzzUnframe(f *testing.F) {
	for _, seed := range []string{"", "\x00\x00\x00\x00\x07rest", "\x01sixteen-byte-id!\x00", "\x02plain"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, framed []byte) {
		const header, payload = "__value_schema_id", "payload"
		id, prefixed, err := unframe(&connect.Encoded{Bytes: framed}, header)
		headerID, m, headerErr := unframe(&connect.Encoded{Bytes: []byte(payload), Headers: []connect.RawHeader{{Key: header, Value: framed}}}, header)
		if (err == nil) != (headerErr == nil) {
			t.Fatalf("as a prefix: %v; as a header: %v", err, headerErr)
		}
		if err != nil {
			return
		}
		prefix := append([]byte{0}, id.bytes[:4]...)
		if id.kind == guid {
			prefix = append([]byte{1}, id.bytes[:]...)
		}
		if !bytes.Equal(append(prefix, prefixed.Payload...), framed) || prefixed.HeaderRest != nil {
			t.Fatalf("as a prefix: got ID %s and %+v", id, prefixed)
		}
		if headerID != id || m.HeaderRest == nil || !bytes.Equal(m.HeaderRest, prefixed.Payload) || string(m.Payload) != payload {
			t.Fatalf("as a header: got ID %s and %+v", headerID, m)
		}
	})
}
