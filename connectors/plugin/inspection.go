package plugin

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
	"google.golang.org/protobuf/proto"
)

// findingBytes is how much of items is gathered before it is sent.
const findingBytes = 256 << 10

var errDenied = errors.New("the worker has not confirmed the repair")

// inspection is the plugin's side of one Inspector.
type inspection struct {
	stream    wire.Sink_InspectServer
	inspector connect.Inspector
	decoder   wire.Decoder

	items []*wire.Item // not yet sent
	bytes int
	err   error // of the stream
}

func (s *server) Inspect(stream wire.Sink_InspectServer) error {
	verifier, err := sinkAs[connect.Verifier](s)
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil || first.GetOpen() == nil {
		return cmp.Or(err, errOutOfTurn)
	}
	in := &inspection{stream: stream}
	task, _ := s.task(first.GetOpen())
	task.Hold = func(connect.Partition, int64, error) {}
	err = connect.Safely(func() (err error) {
		in.inspector, err = verifier.Inspect(stream.Context(), task)
		return err
	})
	_, repairs := in.inspector.(connect.Repairer)
	if in.send(&wire.Finding{Error: wire.NewError(err), Repairs: repairs}); err != nil {
		return in.err
	}
	defer in.inspector.Close()
	if _, err := in.serve(stream.Context()); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errOutOfTurn)
	}
	return nil
}

// serve answers inquiries until one is the reply to a request for confirmation.
func (in *inspection) serve(ctx context.Context) (confirmed bool, _ error) {
	for in.err == nil {
		inquiry, err := in.stream.Recv()
		if err != nil {
			return false, err
		}
		if reply, isReply := inquiry.Inquiry.(*wire.Inquiry_Confirmed); isReply {
			return reply.Confirmed, nil
		}
		err = connect.Safely(func() error { return in.answer(ctx, inquiry) })
		last := &wire.Finding{Error: wire.NewError(err)}
		if errors.Is(err, connect.ErrRefused) {
			last.Error.Refused = true
		}
		in.send(last)
	}
	return false, in.err
}

func (in *inspection) answer(ctx context.Context, inquiry *wire.Inquiry) error {
	switch asked := inquiry.Inquiry.(type) {
	case *wire.Inquiry_Expect:
		records, err := in.decoder.Decode(asked.Expect)
		if err != nil {
			return err
		}
		return in.inspector.Expect(ctx, records, in.add)
	case *wire.Inquiry_Scan:
		return in.inspector.Scan(ctx, string(asked.Scan), in.add)
	case *wire.Inquiry_Repair_:
		if repairer, ok := in.inspector.(connect.Repairer); ok {
			return in.repair(ctx, repairer, asked.Repair)
		}
	}
	return errOutOfTurn
}

func (in *inspection) repair(ctx context.Context, repairer connect.Repairer, asked *wire.Inquiry_Repair) error {
	borrowed, err := in.decoder.Decode(asked.Records)
	if err != nil {
		return err
	}
	records := wire.Each(borrowed, func(r connect.Record) connect.Record { return r.Clone() }) // a confirmation decodes others
	removals := wire.Each(asked.Removals, func(item *wire.Item) connect.Removal {
		return connect.Removal{Target: string(item.Target), Key: string(item.Key)}
	})
	return repairer.Repair(ctx, removals, records, func() error {
		in.send(&wire.Finding{Confirm: true})
		if confirmed, err := in.serve(ctx); !confirmed {
			return cmp.Or(err, errDenied)
		}
		return nil
	})
}

func (in *inspection) add(item *connect.Item) {
	sent := wire.NewItem(item)
	in.items, in.bytes = append(in.items, sent), in.bytes+proto.Size(sent)+1
	if in.bytes >= findingBytes {
		in.send(&wire.Finding{More: true})
	}
}

// send adds the items that wait.
func (in *inspection) send(finding *wire.Finding) {
	finding.Items, in.items, in.bytes = in.items, nil, 0
	if in.err == nil {
		in.err = in.stream.Send(finding)
	}
}
