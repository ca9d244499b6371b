package http

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
)

// maxReply is how much of a reply is read. After a longer one the connection is not used again.
const maxReply = 64 << 10

// post sends the items as one request.
func (l *lane) post(ctx context.Context, records []connect.Record, items []item) (*httpclient.Reply, error) {
	request := httpclient.Request{Method: l.method, URL: l.target.url, Header: maps.Clone(l.header), MaxReply: maxReply}
	if l.idempotencyHeader != "" {
		request.Header[l.idempotencyHeader] = []string{coordinates(records, items) + "+" + l.sender}
	}
	if l.target.delete {
		request.Method = http.MethodDelete
		return l.call(ctx, request)
	}

	size := len(l.prefix) + items[len(items)-1].end - items[0].start + len(items)*len(l.separator) + len(l.suffix)
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], size)
	body := append(*buffer, l.prefix...)
	for i, item := range items {
		if i > 0 {
			body = append(body, l.separator...)
		}
		body = append(body, l.text[item.start:item.end]...)
	}
	request.Body = append(body, l.suffix...)
	if l.labelled && request.Header["Content-Type"] == nil {
		request.Header["Content-Type"] = []string{l.contentType(records[items[0].index].Value, len(items))}
	}
	if l.gzip {
		request.Body, request.Header["Content-Encoding"] = httpclient.Gzip(request.Body), []string{"gzip"}
	}
	return l.call(ctx, request)
}

// coordinates returns topic+partition+offset+topicID for one record. For several it adds their number and a digest of
// all their places, so that only a request with the very same records has the same key.
func coordinates(records []connect.Record, items []item) string {
	first := &records[items[0].index]
	key := append(append(make([]byte, 0, 128), first.Origin.Topic...), '+')
	key = append(strconv.AppendInt(key, int64(first.Origin.Index), 10), '+')
	key = append(strconv.AppendInt(key, first.Offset, 10), '+')
	key = base64.RawURLEncoding.AppendEncode(key, first.Origin.TopicID[:])
	if len(items) == 1 {
		return string(key)
	}

	places, origin := make([]byte, 0, 4*len(items)), first.Origin
	for _, item := range items {
		r := &records[item.index]
		if r.Origin != origin {
			origin = r.Origin
			places = binary.AppendVarint(places, -1-int64(len(origin.Topic))) // unlike any offset
			places = binary.AppendVarint(append(append(places, origin.Topic...), origin.TopicID[:]...), int64(origin.Index))
		}
		places = binary.AppendVarint(places, r.Offset)
	}
	digest := sha256.Sum256(places)
	key = append(strconv.AppendInt(append(key, '+'), int64(len(items)), 10), '+')
	return string(base64.RawURLEncoding.AppendEncode(key, digest[:12]))
}
