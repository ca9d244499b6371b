package worker

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

// cutAtRandom is a sink that now and then leaves the end of a partition for later.
func cutAtRandom(random *rand.Rand) func(context.Context, *connect.Batch) error {
	return func(_ context.Context, batch *connect.Batch) error {
		if len(batch.Records) > 0 && random.IntN(8) == 0 {
			r := batch.Records[random.IntN(len(batch.Records))]
			batch.Cut(r.Origin, r.Offset)
		}
		return nil
	}
}

func TestSlowSinkIsHurriedAndThenCancelled(t *testing.T) {
	events := map[string]func(*fixture, *Connector){
		"stop":  func(_ *fixture, c *Connector) { c.Run() },
		"pause": func(f *fixture, c *Connector) { c.SetPaused(true); f.awaitState(c, Paused) },
		"rebalance": func(f *fixture, _ *Connector) {
			f.awaitPartitions(f.start(nil), 1)
		},
	}
	for name, event := range events {
		for _, heeds := range []string{"hurry", "context"} {
			t.Run(name+" "+heeds, func(t *testing.T) {
				f := newFixture(t)
				f.createTopic("in", 2)
				f.produce("in", 0, numbers(0, 10)...)
				entered := make(chan struct{})
				f.store.hang = func(ctx context.Context, batch *connect.Batch) error {
					f.store.with(func() { f.store.hang = nil })
					close(entered)
					if heeds == "context" {
						<-ctx.Done()
						return ctx.Err()
					}
					<-batch.Hurry
					batch.Cut(batch.Records[0].Origin, 4)
					return nil
				}
				grace := map[string]string{"hurry": "3600000", "context": "50"}[heeds]
				c := f.startOn(f.newWorker(props{shutdownKey: grace}), nil)
				<-entered
				event(f, c)
				if got := f.committed("in", 0); heeds == "hurry" && got < 4 {
					t.Errorf("committed %d, though the sink took 4 records", got)
				}
				c.SetPaused(false)
				c.Run(0)
				f.awaitCommit("in", 0, 10)
				f.awaitStore(numbers(0, 10)...)
				if got := c.Stats().DestinationErrors; got != 0 {
					t.Errorf("the hurry counted as %d outages", got)
				}
			})
		}
	}
}
