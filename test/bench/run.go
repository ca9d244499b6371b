package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/databases"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const (
	samplePeriod = 10 * time.Millisecond
	// The destination must stand still before its records are counted, but only briefly once it is as large as last time.
	settled, settledWhenFull = time.Second, 150 * time.Millisecond
	// warmUp is the share of the records that rates leave out, and with it the JVM's start and most of its compiling.
	warmUp = 0.4
)

type bench struct {
	options
	t        harness.T
	kafka    *harness.Cluster
	postgres func(harness.T) *databases.Server
	registry string
	backlogs map[string]bool

	records   int64            // of the run in progress
	fullSizes map[string]int64 // of the destination after each workload and engine's last run
}

func newBench(t harness.T, o options) *bench {
	return &bench{
		options: o, t: t, backlogs: map[string]bool{}, fullSizes: map[string]int64{},
		kafka:    harness.StartKafka(t, harness.KafkaOptions{JVM: []string{"-Xms1G", "-Xmx1G", "-XX:+UseG1GC"}}),
		postgres: harness.Shared(startPostgres),
		registry: startRegistry(t),
	}
}

// runAll lets the workloads take turns, so that a slow minute of the machine hits them alike. Each round starts a
// workload with another of its engines.
func (b *bench) runAll() (results []result) {
	byWorkload := make([][]result, len(b.workloads))
	for i, w := range b.workloads {
		for _, engine := range w.engines {
			if slices.Contains(b.engines, engine) {
				byWorkload[i] = append(byWorkload[i], result{workload: w, engine: engine})
			}
		}
		if b.before != "" {
			byWorkload[i] = append(byWorkload[i], result{workload: w, engine: otherProgram})
		}
	}
	for round := range b.repeats {
		for _, rivals := range byWorkload {
			for turn := range rivals {
				if r := &rivals[(round+turn)%len(rivals)]; r.engine != javaConnect || round < cmp.Or(b.connectRepeats, b.repeats) {
					b.addRun(r)
				}
			}
		}
	}
	return slices.Concat(byWorkload...)
}

func (b *bench) addRun(r *result) {
	b.records = r.workload.records
	pattern, start := b.backlog(r.workload.encoding, r.workload.records), time.Now()
	harness.Within(b.t, func(t harness.T) { r.runs = append(r.runs, b.run(t, r.workload, r.engine, pattern)) })
	b.t.Logf("%s, %s: %s; took %.1f s", r.workload.name, r.engine, r.runs[len(r.runs)-1], time.Since(start).Seconds())
}

func (b *bench) run(t harness.T, w workload, engine, pattern string) figures {
	to := w.destination(b, t)
	name := harness.Unique(w.name)
	connector := harness.Merge(w.pipeline, harness.Props{"name": name, "topics.regex": pattern, "tasks.max": "1"})
	if w.encoding == avro {
		connector["value.converter.schema.registry.url"] = b.registry
	}

	var process *harness.Process
	atFirstRecord := func() {}
	switch engine {
	case javaConnect:
		stock := harness.Props{"offset.flush.interval.ms": "60000"}
		process = harness.Attach(t, b.kafka.Bootstrap).NewConnect(harness.StockJVM, stock, harness.Merge(connector, to.java)).Process
	case bareLoop:
		process = harness.NewProcess(t, engine, harness.Build(t, "./test/bench/bareloop"), b.kafka.Bootstrap, name, "^"+pattern, to.ours["file"])
	default:
		props := harness.Merge(harness.Props{"bootstrap.servers": b.kafka.Bootstrap}, b.worker)
		if b.profileDir != "" {
			props["pprof.enable"] = "true"
		}
		worker := harness.NewWorker(t, props, harness.Merge(connector, to.ours, b.connector))
		process = worker.Process
		if engine == otherProgram {
			process.Path = b.before
		} else if b.profileDir != "" {
			atFirstRecord = func() { b.startProfile(t, worker, w.name) }
		}
	}

	syscall.Sync() // or this run would pay for writing out the last one's pages
	samples := watch(t, process, to, w.records, b.fullSizes[w.name+engine], atFirstRecord)
	b.fullSizes[w.name+engine] = samples[len(samples)-1].size
	f := summarise(samples, w.records)
	f.peakBytes = float64(process.PeakRSS())
	if b.verifies && engine == sinkworker {
		t.Logf("%s, verify: %s", w.name, verify(t, process, w.records, samples[len(samples)-1].elapsed))
	}
	return f
}

// startProfile profiles in the background, and makes the end of the run wait for it.
func (b *bench) startProfile(t harness.T, worker *harness.Worker, name string) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		status, profile := worker.REST(http.MethodGet, fmt.Sprint("/debug/pprof/profile?seconds=", b.profileSeconds), nil)
		if status != http.StatusOK {
			t.Fatalf("profile: %d %s", status, profile)
		}
		harness.Check(t, os.MkdirAll(b.profileDir, 0o755))
		harness.Check(t, os.WriteFile(filepath.Join(b.profileDir, name+".pprof"), []byte(profile), 0o644))
	}()
}

// sample is the state of a run when its destination was seen to have grown.
type sample struct {
	elapsed, cpu time.Duration
	size         int64
}

// watch starts the process and samples it until the destination holds every record once.
func watch(t harness.T, process *harness.Process, to destination, records, fullSize int64, atFirstRecord func()) (samples []sample) {
	ballast := newBallast(t, records)
	start := time.Now()
	process.Start()
	var last sample
	for nextAudit := settled; ; time.Sleep(samplePeriod) {
		if !process.Running() {
			t.Fatalf("the engine exited")
		}
		size, now := to.size(), time.Since(start)
		ballast.freeFor(size)
		switch still := now - last.elapsed; {
		case size != last.size:
			last, nextAudit = sample{now, process.CPU(), size}, settled
			if fullSize > 0 && size >= fullSize {
				nextAudit = settledWhenFull
			}
			if samples = append(samples, last); len(samples) == 1 {
				atFirstRecord()
			}
		case size == 0 && still > harness.Patience:
			t.Fatalf("nothing arrived in %v", harness.Patience)
		case size > 0 && still > nextAudit:
			report := harness.AuditNumbers(to.orders(), 0, records)
			if report.Complete() == nil || still > harness.Patience {
				harness.Check(t, report.ExactlyOnce())
				if to.size() == last.size {
					return samples
				}
			}
			nextAudit *= 2
		}
	}
}

// summarise measures from the last sample within the warm-up, or from the start if the run was too short for one.
func summarise(samples []sample, records int64) figures {
	var from sample
	end := samples[len(samples)-1]
	for _, s := range samples {
		if float64(s.size) <= warmUp*float64(end.size) {
			from = s
		}
	}
	measured := float64(records) * float64(end.size-from.size) / float64(end.size)
	return figures{
		perSecond:    measured / (end.elapsed - from.elapsed).Seconds(),
		perCPUSecond: measured / max(end.cpu-from.cpu, 10*time.Millisecond).Seconds(),
		firstSeconds: samples[0].elapsed.Seconds(),
	}
}
