package main

import (
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// peakOf drains the topics of a pattern into a file, and returns the worker's peak memory in megabytes.
func (s *scene) peakOf(pattern string, size int64) float64 {
	sink := s.fileSink(pattern)
	w := s.startWorker(sink)
	defer os.Remove(sink["file"])
	defer w.Stop()
	s.drain(sink["file"], size)
	return megabytes(w.PeakRSS())
}

func (s *scene) longBacklog() {
	topics, values := numberedTopics("orders.", 4), randomValues(5000, recordBytes)
	s.CreateTopics(3, topics...)
	size := s.fill(topics, 3, *backlog, values)
	s.report("%d records: peak %.0f MB", *backlog, s.peakOf(`orders\..*`, size))
	size += s.fill(topics, 3, 9**backlog, values)
	s.report("%d records: peak %.0f MB", 10**backlog, s.peakOf(`orders\..*`, size))
}

func (s *scene) awkwardRecords() {
	s.CreateTopics(12, "large", "flat")
	size := s.fill([]string{"large"}, 12, *backlog/4000, randomValues(20, 1e6), kgo.ProducerBatchMaxBytes(2<<20))
	s.report("%.0f MB in records of 1 MB: peak %.0f MB", megabytes(size), s.peakOf("large", size))

	flat := [][]byte{[]byte(`"` + strings.Repeat("a", 10_000) + `"`)}
	size = s.fill([]string{"flat"}, 12, *backlog/40, flat, kgo.ProducerBatchMaxBytes(8e6), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	s.report("%.0f MB of one letter, in zstd batches of up to 8 MB: peak %.0f MB", megabytes(size), s.peakOf("flat", size))
}

// underLimit uses GOMEMLIMIT, which the worker otherwise derives from its container's limit.
func (s *scene) underLimit() {
	topics := numberedTopics("orders.", 4)
	s.CreateTopics(3, topics...)
	size := s.fill(topics, 3, *backlog/20, randomValues(5000, recordBytes))
	for _, limit := range []string{"off", "96MiB"} {
		var sinks []harness.Props
		for range 40 {
			sinks = append(sinks, s.fileSink(`orders\..*`))
		}
		w := harness.NewWorker(s.t, harness.Props{"bootstrap.servers": s.Bootstrap}, sinks...)
		w.Env = []string{"GOMEMLIMIT=" + limit}
		w.Start()
		for _, sink := range sinks {
			s.awaitSize(sink["file"], size)
		}
		s.report("%d busy connectors with GOMEMLIMIT=%s: peak %.0f MB, %.1f CPU-seconds", len(sinks), limit, megabytes(w.PeakRSS()), w.CPU().Seconds())
		w.Stop()
	}
}

// destinationDown lets the first write through, so that the outage meets a task that is fetching.
func (s *scene) destinationDown() {
	topics := numberedTopics("orders.", 4)
	s.CreateTopics(3, topics...)
	records := *backlog / 4
	s.fill(topics, 3, records, randomValues(5000, recordBytes))
	server, err := databases.StartPostgres()
	harness.Check(s.t, err)
	defer server.Close()
	db, err := server.CreateDatabase("scale")
	harness.Check(s.t, err)
	defer db.Close()
	rows := func() (count int) {
		_ = db.QueryRow("SELECT count(*) FROM orders").Scan(&count) // none, until the table is there
		return count
	}

	w := s.startWorker(harness.Props{
		"name": "outage", "connector.class": "sql", "connection.url": server.URL("scale"), "topics.pattern": `orders\..*`,
		"table.name.format": "orders", "auto.create": "true", "insert.mode": "insert", "delivery.guarantee": "exactly-once",
	})
	harness.Eventually(s.t, "the first rows", func() bool { return rows() > 0 })
	server.Crash()
	w.WaitLog("delivery is interrupted")
	before := w.CPU()
	time.Sleep(*outage)
	s.report("PostgreSQL down for %v: %.1f%% of a core, peak %.0f MB", *outage, 100*(w.CPU()-before).Seconds()/outage.Seconds(), megabytes(w.PeakRSS()))
	harness.Check(s.t, server.Restart())
	s.WaitCommitted("connect-outage", topics...)
	s.report("after it: %d of %d rows, peak %.0f MB", rows(), records, megabytes(w.PeakRSS()))
}
