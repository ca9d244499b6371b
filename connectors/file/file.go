// Package file is the sink that appends records to files, one line each.
//
// A writer encodes a batch into one segment of bytes for each file. The
// connector's destination then takes the journal's lock, writes the segments to
// the journal, and appends them, each under its file's own lock. Whoever takes
// the journal's lock next and finds a batch unfinished compares the files with
// it, and cuts what was torn or, for exactly-once, appends what is missing.
//
// A file that can't be opened holds the partitions that feed it before anything
// is journalled. If it fails later, under exactly-once, its segment moves from the
// journal to a backlog, so that the other files can go on.
//
// With the key "folder" it is the S3 sink's engine instead, on a folder.
package file

import "github.com/sinkworker/sinkworker/connect"

const (
	fileKey   = "file"
	formatKey = "format"
)

// Register adds the class "file" and Apache Kafka's FileStreamSinkConnector.
func Register(r *connect.Registry) {
	path := connect.Key{
		Name: fileKey, Type: connect.StringKey,
		Help: "The path to append to. " + topicVariable + " in it gives a file per topic. Unset means standard output.",
	}
	format := connect.Key{
		Name: formatKey, Type: connect.StringKey, Default: "jsonl", Choices: []string{"jsonl", "raw", "record", "avro", "parquet"},
		Help: "jsonl writes the value as JSON; raw, the content of a string or bytes; " +
			"record, a JSON object with topic, partition, offset, timestamp, key, value and headers. " +
			"avro and parquet need " + folderKey + ".",
	}
	r.Sinks.Add(
		connect.Class[connect.Sink]{
			Name: "file",
			Help: "Appends each record as a line to a file, a file per topic, or standard output; or fills a directory with rotated files.",
			Keys: connect.Keys{path, format}.With(folderKeys()...),
			New: func(cfg *connect.Config) (connect.Sink, error) {
				if usesFolder(cfg) {
					return newFolderSink(cfg), nil
				}
				return newSink(cfg, cfg.String(formatKey))
			},
		},
		connect.Class[connect.Sink]{
			Name: "org.apache.kafka.connect.file.FileStreamSinkConnector",
			Help: "Appends each value as Java prints it, such as Struct{a=1}, to a file or standard output.",
			Keys: connect.Keys{path},
			New:  func(cfg *connect.Config) (connect.Sink, error) { return newSink(cfg, javaFormat) },
		},
	)
}
