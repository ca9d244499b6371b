package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
)

// inspector is the worker's side of one Inspect call.
type inspector struct {
	sink    *sink
	process *process
	rpc     wire.Sink_InspectClient
	release context.CancelFunc
	encoder wire.Encoder
}

// repairer is an inspector whose plugin's is a [connect.Repairer].
type repairer struct{ *inspector }

func (s *sink) Inspect(ctx context.Context, task connect.Task) (connect.Inspector, error) {
	p, err := s.running(ctx, task)
	if err != nil {
		return nil, err
	}
	if !p.agreed.has(wire.Capability_VERIFY) {
		return nil, fmt.Errorf("plugin %s can't read back what it has written: %w", s.name(), errors.ErrUnsupported)
	}
	life, release := context.WithCancel(p.life)
	in := &inspector{sink: s, process: p, release: release}
	in.encoder.Rounds = !p.agreed.has(wire.Capability_PRECISE)
	if in.rpc, err = p.rpc.Inspect(life); err != nil {
		release()
		return nil, s.outage(p.failed(err))
	}
	last, err := in.ask(ctx, &wire.Inquiry{Inquiry: &wire.Inquiry_Open{Open: wire.NewTask(task)}}, nil)
	switch {
	case err != nil:
		release()
		return nil, err
	case last.Repairs:
		return repairer{in}, nil
	}
	return in, nil
}

// ask sends an inquiry, and passes on its findings' items up to the last finding.
func (in *inspector) ask(ctx context.Context, inquiry *wire.Inquiry, each func(*wire.Item) error) (*wire.Finding, error) {
	defer context.AfterFunc(ctx, in.release)()
	for {
		finding, err := in.exchange(inquiry)
		if err != nil {
			return nil, cmp.Or(ctx.Err(), in.sink.outage(in.process.failed(err)))
		}
		for _, item := range finding.Items {
			if each == nil {
				return nil, in.sink.bug("it sent items that were not asked for")
			}
			if err := each(item); err != nil {
				return nil, err
			}
		}
		if inquiry = nil; !finding.More {
			return finding, finding.Error.Native()
		}
	}
}

func (in *inspector) exchange(inquiry *wire.Inquiry) (*wire.Finding, error) {
	defer in.process.killAfter(in.sink.timeout).Stop()
	if inquiry != nil {
		_ = in.rpc.Send(inquiry) // Recv has the cause
	}
	return in.rpc.Recv()
}

func (in *inspector) Expect(ctx context.Context, records []connect.Record, yield func(*connect.Item)) error {
	inquiry := &wire.Inquiry{Inquiry: &wire.Inquiry_Expect{Expect: in.encoder.Append(nil, records)}}
	_, err := in.ask(ctx, inquiry, func(item *wire.Item) error {
		if _, known := wire.Item_Action_name[int32(item.Action)]; !known || item.Record < 0 || int(item.Record) >= len(records) {
			return in.sink.bug("it expects action %d of record %d in a batch of %d", item.Action, item.Record, len(records))
		}
		yield(item.Native())
		return nil
	})
	return err
}

func (in *inspector) Scan(ctx context.Context, target string, yield func(*connect.Item)) error {
	_, err := in.ask(ctx, &wire.Inquiry{Inquiry: &wire.Inquiry_Scan{Scan: []byte(target)}}, func(item *wire.Item) error {
		yield(item.Native())
		return nil
	})
	return err
}

func (in repairer) Repair(ctx context.Context, removals []connect.Removal, records []connect.Record, confirm func() error) error {
	repair := &wire.Inquiry_Repair{Records: in.encoder.Append(nil, records), Removals: wire.Each(removals, func(r connect.Removal) *wire.Item {
		return &wire.Item{Target: []byte(r.Target), Key: []byte(r.Key)}
	})}
	last, err := in.ask(ctx, &wire.Inquiry{Inquiry: &wire.Inquiry_Repair_{Repair: repair}}, nil)
	var denial error
	for err == nil && last.Confirm {
		denial = cmp.Or(denial, confirm())
		last, err = in.ask(ctx, &wire.Inquiry{Inquiry: &wire.Inquiry_Confirmed{Confirmed: denial == nil}}, nil)
	}
	switch {
	case denial != nil && err == nil:
		return in.sink.bug("its repair went on, though it was not confirmed")
	case denial != nil:
		return denial
	case last.GetError().GetRefused():
		return fmt.Errorf("%w: %w", connect.ErrRefused, err)
	}
	return err
}

// Close ends the stream, and waits for the plugin to end its side.
func (in *inspector) Close() error {
	defer in.release()
	_ = in.rpc.CloseSend()  // it never fails
	_, _ = in.exchange(nil) // nothing depends on how it ends
	return nil
}
