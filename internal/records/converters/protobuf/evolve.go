package protobuf

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

// DecodeFrom finds the message by its name, since its place in the file may have changed.
func (d *fileDecoder) DecodeFrom(writer registry.Decoder, arena *connect.Arena, m registry.Message) (_ connect.Data, err error) {
	w := writer.(*fileDecoder)
	if m.Payload, err = w.selectFor(m); err != nil {
		return connect.Data{}, err
	}
	name := strings.TrimPrefix(string(w.last.descriptor.FullName()), string(w.file.Package())+".")
	var descriptor protoreflect.MessageDescriptor
	messages := d.file.Messages()
	for step := range strings.SplitSeq(name, ".") {
		if descriptor = messages.ByName(protoreflect.Name(step)); descriptor == nil {
			return connect.Data{}, fmt.Errorf("it has no message %.200s", name)
		}
		messages = descriptor.Messages()
	}
	r := d.rootOf(descriptor)
	if r.err != nil {
		return connect.Data{}, r.err
	}
	d.last, d.lastIndexes = r, d.lastIndexes[:0]
	return d.decodeSelected(arena, m)
}
