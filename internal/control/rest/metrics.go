package rest

import (
	"context"
	"maps"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/worker"
)

const maxScrapes = 8 // at one time

func (a *api) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{a})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError})
}

// collector reads the counts at each scrape. No label names a topic or a
// partition, so a connector has the same few series however many it reads.
type collector struct{ *api }

// Describe sends nothing, since the series come and go with the connectors.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	process := series{out: out}
	process.with("version", c.Version).gauge("build_info", "Always 1, with the version as a label.", 1)
	if !c.Node.HasStarted() {
		return
	}
	process.gauge("workers", "The workers in the cluster.", float64(len(c.Node.Workers())))
	names := c.Node.Names()
	lags := c.Node.Lags(context.Background(), names...)
	for _, name := range names {
		connector, err := c.Node.Connector(name)
		if err != nil {
			continue // deleted meanwhile
		}
		s := process.with("connector", name)
		s.flag("healthy", "1 if the connector's status says healthy, across the cluster.", connector.Healthy)
		s.gauge("matched_topics", "The topics that the connector selects.", float64(len(connector.Matched)))
		if lag, known := lags[name]; known {
			s.gauge("lag_records", "Offsets past the connector's commits, across the cluster.", float64(lag))
		}
		if connector.Here != nil {
			s.collectCounts(connector.Here.Stats)
			s.collectStates(connector.Here)
		}
	}
}

func (s series) collectCounts(stats worker.Stats) {
	s.counter("records_in_total", "Records read from Kafka.", stats.RecordsIn)
	s.counter("bytes_in_total", "Their keys and values, in bytes.", stats.BytesIn)
	s.counter("records_out_total", "Records that the sink took.", stats.RecordsOut)
	s.counter("bytes_out_total", "Their keys and values as they were in Kafka, in bytes.", stats.BytesOut)
	s.counter("records_filtered_total", "Records that a transform dropped.", stats.Filtered)
	s.counter("dead_letters_total", "Records that the dead-letter topic took.", stats.DeadLetters)
	s.counter("records_dropped_total", "Records that the config has the sink drop, or tolerates with no dead-letter topic.", stats.Dropped)
	s.counter("records_expired_total", "Offsets that retention removed before they were read.", stats.Expired)
	for kind, count := range map[string]uint64{
		"record": stats.RecordErrors, "destination": stats.DestinationErrors, "config": stats.ConfigErrors, "kafka": stats.KafkaErrors,
	} {
		s.with("kind", kind).counter("errors_total", "Errors, by what was at fault.", count)
	}
	s.histogram("write_duration_seconds", "How long the sink takes for a batch.", &stats.WriteLatency)
	s.histogram("commit_duration_seconds", "How long Kafka takes for a commit.", &stats.CommitLatency)
}

func (s series) collectStates(local *cluster.Local) {
	tasks := map[worker.State]float64{worker.Running: 0, worker.Paused: 0, worker.Failed: 0}
	var retrying float64
	for _, task := range local.Tasks {
		tasks[worker.State(task.State)]++
		if task.Interrupted || !task.NextRetry.IsZero() {
			retrying++
		}
	}
	for state, count := range tasks {
		s.with("state", string(state)).gauge("tasks", "This worker's tasks, by state.", count)
	}
	s.gauge("tasks_retrying", "Those that wait out an outage, or can't reach Kafka.", retrying)
	s.gauge("held_partitions", "The partitions that this worker's tasks hold back.", float64(local.HeldCount))
	s.flag("connector_failed", "1 if the connector's config can't run on this worker.", local.Failure != "")
	for _, w := range local.Warnings {
		s.with("kind", w.Kind).counter("warnings_total", "What was dropped, rounded, skipped or expired, by kind.", uint64(w.Count))
	}
}

// series sends metrics that share labels.
type series struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s series) with(label, value string) series {
	labels := prometheus.Labels{label: value}
	maps.Copy(labels, s.labels)
	return series{s.out, labels}
}

func (s series) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("sinkworker_"+name, help, nil, s.labels)
}

// send leaves out a series whose label is not UTF-8.
func (s series) send(metric prometheus.Metric, err error) {
	if err == nil {
		s.out <- metric
	}
}

func (s series) gauge(name, help string, value float64) {
	s.send(prometheus.NewConstMetric(s.describe(name, help), prometheus.GaugeValue, value))
}

func (s series) flag(name, help string, isSet bool) {
	var value float64
	if isSet {
		value = 1
	}
	s.gauge(name, help, value)
}

func (s series) counter(name, help string, value uint64) {
	s.send(prometheus.NewConstMetric(s.describe(name, help), prometheus.CounterValue, float64(value)))
}

func (s series) histogram(name, help string, latency *worker.Latency) {
	count, buckets := latency.Buckets()
	s.send(prometheus.NewConstHistogram(s.describe(name, help), count, latency.Sum.Seconds(), buckets))
}
