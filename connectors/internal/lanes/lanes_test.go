package lanes

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

var errTrouble = errors.New("trouble")

// However the lanes end, a partition stops at its first record that is not dealt with, and only what lies before that
// is rejected or counted.
func TestPartitionsStopAtTheirFirstOpenRecord(t *testing.T) {
	const done, dropped, rejected, held, unsent = 0, 1, 2, 3, 4
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		batch := &connect.Batch{Next: connect.Offsets{}}
		var fates, wantRejected, gotRejected []int
		wantCuts, wantHolds, gotHolds, drops := connect.Offsets{}, connect.Offsets{}, connect.Offsets{}, 0
		for i := range 30 {
			p := connect.Partition{Topic: "t", Index: random.Int32N(4)}
			fate := max(random.IntN(12)-7, done)
			batch.Records, fates = append(batch.Records, connect.Record{Origin: p, Offset: int64(2 * i)}), append(fates, fate)
			batch.Next[p] = int64(2*i + 1)
			switch _, cut := wantCuts[p]; {
			case cut:
			case fate == dropped:
				drops++
			case fate == rejected:
				wantRejected = append(wantRejected, i)
			case fate != done:
				wantCuts[p] = int64(2 * i)
			}
			if fate == held {
				wantHolds[p] = wantCuts[p]
			}
		}
		batch.Reject = func(_ context.Context, rejections ...connect.Rejection) error {
			for _, r := range rejections {
				gotRejected = append(gotRejected, r.Index)
			}
			return nil
		}
		w := NewWriter(connect.Task{
			Log:  slog.New(slog.DiscardHandler),
			Hold: func(p connect.Partition, next int64, _ error) { gotHolds[p] = next },
			Warn: func(warning connect.Warning) { drops -= warning.Count },
		})
		err := w.Deliver(t.Context(), batch, func(_ context.Context, write *Write) error {
			return write.Run(len(fates), 4, func(i int) error {
				switch fates[i] {
				case done:
					write.Done(i)
				case dropped:
					write.Discard(i, IgnoredTombstone, nil)
				case rejected:
					write.Discard(i, nil, errTrouble)
				case held:
					write.Hold(i, errTrouble)
				case unsent:
				}
				return nil
			})
		})
		if err != nil || !maps.Equal(batch.Cuts(), wantCuts) || !maps.Equal(gotHolds, wantHolds) || !slices.Equal(gotRejected, wantRejected) || drops != 0 {
			t.Fatalf("seed %d: %v; cut %v, held %v, rejected %v and missed %d drops; want %v, %v and %v",
				seed, err, batch.Cuts(), gotHolds, gotRejected, drops, wantCuts, wantHolds, wantRejected)
		}
	}
}

func TestAPanicInALaneIsABug(t *testing.T) {
	err := NewWriter(connect.Task{}).Deliver(t.Context(), &connect.Batch{}, func(_ context.Context, write *Write) error {
		return write.Run(4, 4, func(int) error { panic("in a lane") })
	})
	if connect.ScopeOf(err) != connect.TaskScope {
		t.Errorf("got %v, want a bug", err)
	}
}
