package wire

import (
	"bytes"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// FuzzCodec holds the shortcut for writes to what plain Protobuf does.
func FuzzCodec(f *testing.F) {
	next := NewOffsets(connect.Offsets{{Topic: "t", Index: 1}: 9})
	for _, call := range []*Call{
		{Call: &Call_Write_{Write: &Call_Write{Records: bytes.Repeat([]byte{1}, 200), Next: next}}},
		{Call: &Call_Write_{Write: &Call_Write{Next: next, Hurried: true}}},
		{Call: &Call_Flush_{Flush: &Call_Flush{Written: next}}},
	} {
		b, err := proto.Marshal(call)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(b)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		want, inbox := new(Call), new(Inbox)
		wantErr := proto.Unmarshal(b, want)
		err := Codec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(b)}, inbox)
		if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(inbox.Call, want) {
			t.Fatalf("received %v and %v, want %v and %v", inbox.Call, err, want, wantErr)
		}
		if err != nil || want.GetWrite() == nil {
			return
		}
		sent, err := Codec().Marshal(want)
		got := new(Call)
		if err != nil || proto.Unmarshal(sent.Materialize(), got) != nil || got.GetWrite().Hurried != want.GetWrite().Hurried ||
			!bytes.Equal(got.GetWrite().Records, want.GetWrite().Records) || len(got.GetWrite().Next) != len(want.GetWrite().Next) {
			t.Fatalf("sent %v and %v, want %v", got, err, want)
		}
	})
}
