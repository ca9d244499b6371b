// Package elasticsearch is the sink that indexes records in Elasticsearch and OpenSearch.
//
// A write turns each record into an action of the bulk API, and deals the actions out to lanes so that all those for
// one document share a lane. Each lane sends one bulk request at a time and judges every item of the reply. Every
// action can be repeated, so a partition may be cut before one that has landed.
package elasticsearch

import (
	"context"
	"sync/atomic"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
)

// Register adds the class "elasticsearch", and Confluent's and Aiven's connectors.
func Register(r *connect.Registry) {
	class := func(help string, keys connect.Keys, v vendor, name string, aliases ...string) connect.Class[connect.Sink] {
		return connect.Class[connect.Sink]{Name: name, Aliases: aliases, Help: help, Keys: keys,
			New: func(cfg *connect.Config) (connect.Sink, error) {
				claims := &claims{owners: make(map[string]string), assigned: make(map[string]map[string]bool)}
				return &sink{settings: newSettings(cfg, v), cluster: newCluster(cfg, v), claims: claims}, nil
			}}
	}
	r.Sinks.Add(
		class("Indexes records in Elasticsearch or OpenSearch.", ownKeys(), own, "elasticsearch", "opensearch"),
		class("Indexes records with the keys and defaults of Confluent's connector.", confluentKeys(), confluent,
			"io.confluent.connect.elasticsearch.ElasticsearchSinkConnector"),
		class("Indexes records with the keys and defaults of Aiven's Elasticsearch connector.", aivenElasticsearchKeys(), aiven,
			"io.aiven.connect.elasticsearch.ElasticsearchSinkConnector"),
		class("Indexes records with the keys and defaults of Aiven's OpenSearch connector.", aivenOpenSearchKeys(), aiven,
			"io.aiven.kafka.connect.opensearch.OpenSearchSinkConnector", "io.aiven.kafka.connect.opensearch.OpensearchSinkConnector"),
	)
}

// vendor is whose behaviour a class follows, where no key says.
type vendor int

const (
	own vendor = iota
	confluent
	aiven
)

type sink struct {
	*settings
	cluster *cluster
	claims  *claims

	// recordSize is a little over the lines of an average recent record. Growing a write's buffer by steps would
	// leave several times its size as garbage.
	recordSize atomic.Int64
}

// Tuning asks for enough records to fill every lane.
func (s *sink) Tuning() connect.Tuning {
	tuning := lanes.Tuning(min(s.batchSize*s.inFlight, s.buffered))
	tuning.Idempotent = s.keylessIDs != fromServer || s.ids == fromKey && len(s.keylessTopics) == 0
	return tuning
}

func (s *sink) Open(_ context.Context, task connect.Task) (connect.Writer, error) {
	return &writer{Writer: lanes.NewWriter(task), sink: s, targets: make(map[string]*target), laneOf: make(map[uint64]int)}, nil
}

func (s *sink) Close() error {
	s.cluster.client.Close()
	return nil
}
