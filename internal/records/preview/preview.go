// Package preview shows what a connector's sink would get: it reads sample
// records, runs them through a pipeline, and writes one line of JSON for each.
package preview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
	"github.com/sinkworker/sinkworker/internal/base/redact"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
	"github.com/sinkworker/sinkworker/internal/records/pipeline"
)

// Printer writes what a pipeline makes of samples.
type Printer struct {
	pipeline *pipeline.Pipeline
	out      io.Writer
	redactor redact.Redactor
	arena    connect.Arena
	line     []byte
}

// NewPrinter returns a Printer that writes each line to out as soon as it has it.
// It keeps the pipeline's secrets and the given ones out of error messages.
func NewPrinter(p *pipeline.Pipeline, out io.Writer, secrets ...string) *Printer {
	return &Printer{pipeline: p, out: out, redactor: redact.New(slices.Concat(secrets, p.Secrets())...)}
}

// Print writes the record that the sink would get, or that it would be dropped,
// or why it would fail. It returns an error only if the record is not to blame:
// for an outage, the config or the output.
func (p *Printer) Print(ctx context.Context, s Sample) error {
	p.arena.Reset()
	r := connect.Record{
		Origin: connect.Partition{Topic: s.Topic, Index: s.Partition}, Offset: s.Offset,
		Topic: s.Topic, Timestamp: s.Timestamp,
	}
	keep, err := p.pipeline.Process(ctx, &p.arena, &r, s.Key, s.Value, s.Headers)
	if errors.Is(err, registry.ErrPending) && backoff.Sleep(ctx, time.Second) == nil { // nothing else waits here
		return p.Print(ctx, s)
	}
	line := p.line[:0]
	switch failure, _ := errors.AsType[*pipeline.Error](err); {
	case ctx.Err() != nil:
		return ctx.Err()
	case connect.ScopeOf(err) != connect.Unscoped:
		return fmt.Errorf("%s at offset %d: %s", r.Origin, r.Offset, p.redactor.Text(err.Error()))
	case err != nil:
		line = connect.AppendJSONString(append(line, `{"error":`...), p.redactor.Text(failure.Err.Error()))
		line = connect.AppendJSONString(append(line, `,"stage":`...), failure.Stage)
	case !keep:
		line = append(line, `{"dropped":true`...)
	default:
		if line, err = appendRecord(line, &r); err != nil {
			return fmt.Errorf("%s at offset %d: %w", r.Origin, r.Offset, err)
		}
	}
	p.line = append(line, "}\n"...)
	_, err = p.out.Write(p.line)
	return err
}

// appendRecord leaves the object open.
func appendRecord(dst []byte, r *connect.Record) (_ []byte, err error) {
	envelope := connect.JSONOptions{Envelope: true}
	dst = append(connect.AppendJSONString(append(dst, `{"topic":`...), r.Topic), `,"timestamp":`...)
	if r.Timestamp == connect.NoTimestamp {
		dst = append(dst, "null"...)
	} else {
		dst = strconv.AppendInt(dst, r.Timestamp, 10)
	}
	if dst, err = r.Key.AppendJSON(append(dst, `,"key":`...), envelope); err != nil {
		return nil, err
	}
	if dst, err = r.Value.AppendJSON(append(dst, `,"value":`...), envelope); err != nil {
		return nil, err
	}
	dst = append(dst, `,"headers":[`...)
	for i, h := range r.Headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = connect.AppendJSONString(append(dst, `{"key":`...), h.Key)
		if dst, err = h.AppendJSON(append(dst, `,"value":`...), envelope); err != nil {
			return nil, err
		}
		dst = append(dst, '}')
	}
	return append(dst, ']'), nil
}
