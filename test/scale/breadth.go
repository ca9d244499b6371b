package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func (s *scene) manyTopics(count int) {
	topics := numberedTopics("wide.", count)
	for some := range slices.Chunk(topics, 500) {
		s.CreateTopics(1, some...)
	}
	values := randomValues(5000, recordBytes)
	size := s.fill(topics, 1, *backlog/4, values)

	sink := s.fileSink(`wide\..*`)
	w := s.startWorker(sink)
	first := s.awaitSize(sink["file"], 1)
	rate := s.drain(sink["file"], size) / (recordBytes + 1)
	s.report("first record after %.1f s, of which the broker delays a new group 3; %.0f thousand records/s, %.0f thousand per CPU-second",
		first.Seconds(), rate/1e3, float64(*backlog/4)/w.CPU().Seconds()/1e3)
	s.report("idle: %.1f%% of a core, %.0f MB", s.idleCPU(w), megabytes(w.RSS()))

	var waits []time.Duration
	for i := range 15 {
		time.Sleep(rand.N(time.Second)) // or each would meet the listing at the same point
		topic, start := fmt.Sprint("wide.new", i), time.Now()
		s.CreateTopics(1, topic)
		s.ProduceValues(topic, string(values[0]))
		size += recordBytes + 1
		s.awaitSize(sink["file"], size)
		waits = append(waits, time.Since(start))
	}
	s.report("a new topic's record lands after %v (median), %v at most; peak %.0f MB", quantile(waits, 0.5), quantile(waits, 1), megabytes(w.PeakRSS()))
}

// spreadBacklog drains the same records from one topic and from many, in turns.
func (s *scene) spreadBacklog() {
	topics, values, records := numberedTopics("wide.", *width), randomValues(5000, recordBytes), *backlog/2
	for some := range slices.Chunk(append(topics, "one"), 500) {
		s.CreateTopics(1, some...)
	}
	s.fill([]string{"one"}, 1, records, values)
	size := s.fill(topics, 1, records, values)

	const runs = 3
	var rates [2][]float64
	for range runs {
		for i, pattern := range []string{"one", `wide\..*`} {
			sink := s.fileSink(pattern)
			w := s.startWorker(sink)
			rates[i] = append(rates[i], s.drain(sink["file"], size)/(recordBytes+1)/1e3)
			w.Stop()
			harness.Check(s.t, os.Remove(sink["file"]))
		}
	}
	one, many := slices.Sorted(slices.Values(rates[0])), slices.Sorted(slices.Values(rates[1]))
	s.report("thousand records/s from one topic %.0f, from %d topics %.0f: the median is %.0f%%", one, *width, many, 100*many[runs/2]/one[runs/2])
}

func (s *scene) manyConnectors() {
	topics := numberedTopics("own.", 100)
	s.CreateTopics(1, topics...)
	size := s.fill(topics, 1, 100*len(topics), randomValues(100, recordBytes)) / int64(len(topics))
	var alone int64
	for _, count := range []int{1, 10, 100} {
		var sinks []harness.Props
		for _, topic := range topics[:count] {
			sinks = append(sinks, s.fileSink(topic))
		}
		w := s.startWorker(sinks...)
		for _, sink := range sinks {
			s.awaitSize(sink["file"], size)
		}
		cpu, memory := s.idleCPU(w), w.RSS()
		if count == 1 {
			alone = memory
		}
		s.report("%3d idle: %.1f%% of a core, %.0f MB, %.2f MB for each after the first", count, cpu, megabytes(memory), megabytes(memory-alone)/float64(max(count-1, 1)))
		w.Stop()
	}
}

// moreTasks parses and writes JSON. The broker holds a new group back until all of its tasks have joined.
func (s *scene) moreTasks() {
	topics := numberedTopics("orders.", 4)
	s.CreateTopics(3, topics...)
	size := s.fill(topics, 3, *backlog, randomValues(5000, recordBytes))
	for _, shape := range []struct{ workers, tasks int }{{1, 1}, {1, 2}, {2, 2}} {
		var rates, costs []float64
		for range 3 {
			harness.Within(s.t, func(t harness.T) {
				rate, cpu := s.drainInCluster(t, shape.workers, shape.tasks, size)
				rates, costs = append(rates, rate/(recordBytes+1)), append(costs, float64(*backlog)/cpu.Seconds())
			})
		}
		slices.Sort(rates)
		slices.Sort(costs)
		s.report("%d tasks on %d workers: %.0f thousand records/s, %.0f thousand per CPU-second", shape.tasks, shape.workers, rates[1]/1e3, costs[1]/1e3)
	}
}

func (s *scene) drainInCluster(t harness.T, workerCount, tasks int, size int64) (bytesPerSecond float64, cpu time.Duration) {
	group, sink := harness.Unique("scale"), harness.Merge(s.fileSink(`orders\..*`), harness.Props{"tasks.max": fmt.Sprint(tasks)})
	defer os.Remove(sink["file"])
	var workers []*harness.Worker
	for range workerCount {
		workers = append(workers, harness.StartWorker(t, harness.Props{"bootstrap.servers": s.Bootstrap, "group.id": group, "config.storage.topic": group}))
	}
	for _, w := range workers {
		w.WaitLog("the cluster's workers have changed", strings.TrimPrefix(workers[0].URL, "http://"), strings.TrimPrefix(workers[workerCount-1].URL, "http://"))
	}
	if code, answer := workers[0].REST(http.MethodPut, "/connectors/"+sink["name"]+"/config", sink); code != http.StatusCreated {
		t.Fatalf("%d %s", code, answer)
	}
	bytesPerSecond = s.drain(sink["file"], size)
	for _, w := range workers {
		cpu += w.CPU()
	}
	return bytesPerSecond, cpu
}
