package wire

import (
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// The numbers of Call.write and Call.Write.records.
const (
	writeField   = 3
	recordsField = 1
)

// MaxKeptBuffer is the largest batch whose memory is kept for the next.
const MaxKeptBuffer = 16 << 20

// Codec returns gRPC's Protobuf codec, but for how it treats a write's records.
// It sends them without a copy, so they must stay as they are until the answer
// comes, and can receive them into an [Inbox]. The bytes sent are the same.
func Codec() encoding.CodecV2 { return codec{encoding.GetCodecV2(protocodec.Name)} }

// Inbox receives a stream's calls. A write's records are valid until the next
// write arrives.
type Inbox struct {
	Call *Call
	buf  []byte
}

type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	call, _ := message.(*Call)
	write := call.GetWrite()
	if len(write.GetRecords()) == 0 {
		return c.CodecV2.Marshal(message)
	}
	rest, err := proto.Marshal(&Call_Write{Next: write.Next, Hurried: write.Hurried})
	if err != nil {
		return nil, err
	}
	size := protowire.SizeTag(recordsField) + protowire.SizeBytes(len(write.Records)) + len(rest)
	head := appendFieldStart(appendFieldStart(nil, writeField, size), recordsField, len(write.Records))
	return mem.BufferSlice{mem.SliceBuffer(head), mem.SliceBuffer(write.Records), mem.SliceBuffer(rest)}, nil
}

func appendFieldStart(b []byte, field protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.BytesType), uint64(size))
}

func (c codec) Unmarshal(data mem.BufferSlice, message any) error {
	inbox, ok := message.(*Inbox)
	if !ok {
		return c.CodecV2.Unmarshal(data, message)
	}
	inbox.Call = new(Call)
	var tag [1]byte
	if data.CopyTo(tag[:]); uint64(tag[0]) != protowire.EncodeTag(writeField, protowire.BytesType) {
		return c.CodecV2.Unmarshal(data, inbox.Call)
	}

	size := data.Len()
	if size > cap(inbox.buf) || cap(inbox.buf) > MaxKeptBuffer {
		inbox.buf = make([]byte, size+size/4)
	}
	whole := inbox.buf[:size]
	data.CopyTo(whole)
	body, after, _ := cutField(whole, writeField)
	records, rest, ok := cutField(body, recordsField)
	if !ok || len(after) > 0 {
		return proto.Unmarshal(whole, inbox.Call)
	}
	write := &Call_Write{Records: records}
	inbox.Call.Call = &Call_Write_{Write: write}
	return proto.UnmarshalOptions{Merge: true}.Unmarshal(rest, write)
}

// cutField returns the content of b's first field, if it is the one named.
func cutField(b []byte, field protowire.Number) (content, rest []byte, ok bool) {
	number, typ, tagSize := protowire.ConsumeTag(b)
	if tagSize < 0 || number != field || typ != protowire.BytesType {
		return nil, nil, false
	}
	content, size := protowire.ConsumeBytes(b[tagSize:])
	if size < 0 {
		return nil, nil, false
	}
	return content, b[tagSize+size:], true
}
