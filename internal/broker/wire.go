package broker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A frame is one message of Kafka's protocol, with the four bytes of its size.
type frame []byte

const sizeBytes = 4

// sealed fills in the size, for which f starts with room.
func (f frame) sealed() frame {
	binary.BigEndian.PutUint32(f, uint32(len(f)-sizeBytes))
	return f
}

// readRest reads the rest of the frame that begins with head.
func readRest(r io.Reader, head []byte) (frame, error) {
	f := make(frame, sizeBytes+int(binary.BigEndian.Uint32(head)))
	_, err := io.ReadFull(r, f[copy(f, head):])
	return f, err
}

// request is a client's request. Byte slices in message point into frame.
type request struct {
	frame       frame
	correlation int32
	message     kmsg.Request
}

// parseRequest refuses whatever kfake's own parser would not survive.
func parseRequest(f frame, apis *apiTable) (*request, error) {
	r := kbin.Reader{Src: f[sizeBytes:]}
	key, version, correlation := kmsg.Key(r.Int16()), r.Int16(), r.Int32()
	if !r.Ok() {
		return nil, errors.New("the request's header is cut short")
	}
	req := &request{frame: f, correlation: correlation}
	if !apis.allows(key, version) {
		if key == kmsg.ApiVersions { // answered in version 0, so that the client can try again
			req.message = &kmsg.ApiVersionsRequest{Version: version}
			return req, nil
		}
		return nil, fmt.Errorf("version %d of %s (API key %d) is not supported", version, key.Name(), key)
	}

	req.message = key.Request()
	req.message.SetVersion(version)
	r.NullableString() // the client's ID
	if req.message.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	err := r.Complete()
	if err == nil && key == kmsg.Produce {
		err = checkProduceSize(r, req.message.IsFlexible())
	}
	if err == nil {
		err = req.message.ReadFrom(r.Src)
	}
	if err != nil {
		return nil, fmt.Errorf("malformed %s request: %w", key.Name(), err)
	}
	return req, nil
}

// rewritten returns the request's frame after its message has been changed.
func (r *request) rewritten() frame {
	header := kbin.Reader{Src: r.frame[sizeBytes+8:]}
	header.NullableString()
	if r.message.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	return frame(r.message.AppendTo(slices.Clone(r.frame[:len(r.frame)-len(header.Src)]))).sealed()
}

// answer frames a response to the request.
func (r *request) answer(response kmsg.Response) frame {
	f := kbin.AppendInt32(make(frame, sizeBytes, 256), r.correlation)
	if hasHeaderTags(response) {
		f = append(f, 0)
	}
	return frame(response.AppendTo(f)).sealed()
}

// hasHeaderTags is never true of ApiVersions, which any client must be able to read.
func hasHeaderTags(response kmsg.Response) bool {
	return response.IsFlexible() && kmsg.Key(response.Key()) != kmsg.ApiVersions
}

// parseResponse decodes the answer to req. Byte slices in it point into f.
func parseResponse(f frame, req kmsg.Request) (kmsg.Response, error) {
	response := req.ResponseKind()
	r := kbin.Reader{Src: f[sizeBytes:]}
	r.Int32() // the correlation ID
	if hasHeaderTags(response) {
		kmsg.SkipTags(&r)
	}
	if err := response.ReadFrom(r.Src); err != nil {
		return nil, fmt.Errorf("malformed %s response: %w", kmsg.NameForKey(req.Key()), err)
	}
	return response, nil
}
