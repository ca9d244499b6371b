// Package s3 is the sink for Amazon S3 and stores that speak its API. It runs
// under its own name and under Confluent's and Aiven's, each with its keys,
// defaults and object names.
package s3

import "github.com/sinkworker/sinkworker/connect"

// Register adds the sink's classes.
func Register(r *connect.Registry) {
	r.Sinks.Add(
		connect.Class[connect.Sink]{
			Name: "s3",
			Help: "Writes JSON, raw, Avro or Parquet objects to S3.",
			Keys: ownKeys(),
			New:  func(cfg *connect.Config) (connect.Sink, error) { return newSink(cfg, false), nil },
		},
		connect.Class[connect.Sink]{
			Name: "io.confluent.connect.s3.S3SinkConnector",
			Help: "The s3 sink, with the defaults and the rotation of Confluent's connector.",
			Keys: confluentKeys(),
			New:  func(cfg *connect.Config) (connect.Sink, error) { return newSink(cfg, true), nil },
		},
		connect.Class[connect.Sink]{
			Name: "io.aiven.kafka.connect.s3.AivenKafkaConnectS3SinkConnector",
			Help: "The s3 sink, with the keys, names and formats of Aiven's connector.",
			Keys: aivenKeys(),
			New:  func(cfg *connect.Config) (connect.Sink, error) { return newAivenSink(cfg), nil },
		})
}
