// Package http is the sink that sends records to an HTTP endpoint.
//
// A write spreads its partitions over lanes. Each lane joins neighbouring records into requests and sends them one at
// a time, so a partition's order is kept. A request that the server blames on its content is halved until the bad
// record is alone.
package http

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"sync"
	"sync/atomic"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
	"github.com/sinkworker/sinkworker/internal/net/oauth"
)

// Register adds the class "http" and Confluent's and Aiven's HttpSinkConnector.
func Register(r *connect.Registry) {
	class := func(name, help string, keys connect.Keys, read func(*connect.Config) *settings) connect.Class[connect.Sink] {
		return connect.Class[connect.Sink]{Name: name, Help: help, Keys: keys, New: func(cfg *connect.Config) (connect.Sink, error) {
			return newSink(read(cfg)), nil
		}}
	}
	r.Sinks.Add(
		class("http", "Sends records to an HTTP endpoint, singly or in batches.", ownKeys(), ownSettings),
		class("io.confluent.connect.http.HttpSinkConnector",
			"Sends records to an HTTP endpoint, with the keys and defaults of Confluent's connector.", confluentKeys(), confluentSettings),
		class("io.aiven.kafka.connect.http.HttpSinkConnector",
			"Sends records to an HTTP endpoint, with the keys and defaults of Aiven's connector.", aivenKeys(), aivenSettings),
	)
}

type sink struct {
	*settings
	client *httpclient.Client
	tokens *oauth.Source // shared by all tasks; nil without OAuth2

	// halved has the last [span] that the endpoint blamed, by the partition that it began in. It outlives an outage,
	// or a rate limit could keep the search for a bad record from ever ending. It makes no record be passed over.
	halved sync.Map

	doubts  sync.Map    // by partition: the [doubt] about its next record
	reached atomic.Bool // a request has succeeded, so the URL is right
}

func newSink(settings *settings) *sink {
	s := &sink{settings: settings, client: httpclient.New(settings.connection)}
	if s.grant != nil {
		s.grant.Client = s.client.Standard()
		s.tokens = oauth.NewSource(*s.grant)
	}
	return s
}

// Tuning keeps a write to a few hundred requests, which is what a crash may repeat.
func (s *sink) Tuning() connect.Tuning {
	return lanes.Tuning(max(s.batchSize, min(500*s.batchSize, 20_000)))
}

func (s *sink) Open(_ context.Context, task connect.Task) (connect.Writer, error) {
	name := sha256.Sum256([]byte(task.Connector)) // which may hold what a header can't
	sender := base64.RawURLEncoding.EncodeToString(name[:9])
	return &writer{Writer: lanes.NewWriter(task), sink: s, sender: sender, laneOf: make(map[connect.Partition]*lane)}, nil
}

func (s *sink) Close() error {
	s.client.Close()
	return nil
}
