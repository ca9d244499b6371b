package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// latency looks at the size of the file about twice a millisecond. One partition keeps the records in order.
func (s *scene) latency() {
	const warmUp, measured = 5000, 30_000
	s.CreateTopics(1, "live")
	for _, guarantee := range []string{"at-least-once", "exactly-once"} {
		value := randomValues(1, recordBytes)[0]
		sink := harness.Merge(s.fileSink("live"), harness.Props{"delivery.guarantee": guarantee, "consumer.override.auto.offset.reset": "latest"})
		w, client := s.startWorker(sink), s.NewClient(kgo.ProducerLinger(0))
		w.WaitLog("partitions assigned")
		time.Sleep(time.Second) // for it to find the topic's end

		var sent []time.Time
		var delays []time.Duration
		for start := time.Now(); len(delays) < warmUp+measured; time.Sleep(time.Millisecond / 2) {
			for len(sent) < warmUp+measured && time.Since(start) >= time.Duration(len(sent))*time.Millisecond {
				sent = append(sent, start.Add(time.Duration(len(sent))*time.Millisecond)) // when it was due, however late we are
				client.Produce(context.Background(), &kgo.Record{Topic: "live", Value: value}, nil)
			}
			for landed := int(sizeOf(sink["file"]) / (recordBytes + 1)); len(delays) < landed; {
				delays = append(delays, time.Since(sent[len(delays)]))
			}
			if time.Since(sent[min(len(delays), len(sent)-1)]) > harness.Patience {
				s.t.Fatalf("only %d records landed", len(delays))
			}
		}
		delays = delays[warmUp:]
		s.report("%s: median %v, p99 %v, most %v", guarantee, quantile(delays, 0.5), quantile(delays, 0.99), quantile(delays, 1))
		w.Stop()
	}
}

func (s *scene) restart() {
	s.CreateTopics(3, "live")
	s.StartStream(1000, "live")
	for _, mode := range []struct {
		name  string
		props harness.Props
	}{{"standalone", nil}, {"a cluster of one", harness.Props{"group.id": "scale", "config.storage.topic": "configs"}}} {
		sink := s.fileSink("live")
		w := s.StartWorker(mode.props, sink)
		s.awaitSize(sink["file"], 1)
		var waits []time.Duration
		for range 7 {
			time.Sleep(time.Second)
			w.Kill()
			size, start := sizeOf(sink["file"]), time.Now()
			w.Start()
			s.awaitSize(sink["file"], size+1)
			waits = append(waits, time.Since(start))
		}
		s.report("%s: %v (median), %v at most", mode.name, quantile(waits, 0.5), quantile(waits, 1))
		w.Stop()
	}
}
