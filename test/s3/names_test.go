//go:build servers

package s3

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestVendorsConfigsGiveTheirNames(t *testing.T) {
	s := newScene(t)
	topic := harness.Unique("names")
	s.CreateTopicsWith(harness.Props{"retention.ms": "-1"}, 2, topic)
	// The week year of these days is 2025. It is already the 31st in Tokyo.
	start := time.Date(2024, 12, 30, 22, 30, 0, 0, time.UTC)
	var records []*kgo.Record
	for n, city := range []string{"Oslo", "../a b/é", "Oslo", "Oslo"} {
		records = append(records, &kgo.Record{
			Topic: topic, Partition: 1, Timestamp: start.Add(time.Duration(n) * 20 * time.Minute),
			Value: fmt.Appendf(nil, `{"n":%d,"city":%q}`, n, city),
		})
	}
	s.Produce(records...)

	const partitioners = "io.confluent.connect.storage.partitioner."
	confluent := func(dir string, more harness.Props) harness.Props {
		return s.connector(topic, harness.Props{
			"connector.class": confluentClass, "storage.class": "io.confluent.connect.s3.storage.S3Storage",
			"format.class": "io.confluent.connect.s3.format.json.JsonFormat", "flush.size": "4",
			"rotate.interval.ms": "", "topics.dir": dir,
		}, more)
	}
	connectors := []harness.Props{
		confluent("default", harness.Props{"flush.size": "2", "s3.compression.type": "gzip"}),
		confluent("field", harness.Props{"partitioner.class": partitioners + "FieldPartitioner", "partition.field.name": "city"}),
		confluent("time", harness.Props{
			"partitioner.class": partitioners + "TimeBasedPartitioner", "path.format": "'dt'=YYYY-MM-dd/HH",
			"partition.duration.ms": "3600000", "timezone": "Asia/Tokyo", "locale": "en-US", "timestamp.extractor": "Record",
		}),
		s.aivenConnector(topic, harness.Props{
			"format.output.type": "jsonl", "file.compression.type": "none", "file.max.records": "2",
			"file.name.timestamp.source": "event",
			"file.name.template":         "aiven/{{timestamp:unit=yyyy}}/{{topic}}-{{partition}}-{{start_offset:padding=true}}.jsonl",
		}),
	}
	s.StartWorker(harness.Props{"offset.flush.interval.ms": "2000"}, connectors...)
	for _, connector := range connectors {
		s.WaitCommitted(groupOf(connector), topic)
	}
	want := strings.Split(strings.ReplaceAll(`aiven/2024/@-1-00000000000000000000.jsonl
aiven/2024/@-1-00000000000000000002.jsonl
default/@/partition=1/@+1+0000000000.json.gz
default/@/partition=1/@+1+0000000002.json.gz
field/@/city=..%2Fa b%2Fé/@+1+0000000001.json
field/@/city=Oslo/@+1+0000000000.json
time/@/dt=2024-12-31/07/@+1+0000000000.json
time/@/dt=2024-12-31/08/@+1+0000000002.json`, "@", topic), "\n")
	if got := s.bucket.Keys(""); !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestMergedAndRecreatedTopicsOverwriteNothing(t *testing.T) {
	s := newScene(t)
	a, b := s.NewTopic("a", 1), s.NewTopic("b", 1)
	s.ProduceNumbered(a, 0, 5)
	s.ProduceNumbered(b, 5, 10)
	merge := harness.Props{
		"transforms": "merge", "transforms.merge.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.merge.regex": ".*", "transforms.merge.replacement": "all",
	}
	aiven := func(dir string) harness.Props {
		return s.aivenConnector(a+","+b, harness.Merge(merge, harness.Props{
			"aws.s3.prefix": dir + "/", "format.output.type": "jsonl", "format.output.envelope": "false", "file.compression.type": "none",
		}))
	}
	connectors := map[string]harness.Props{
		"own/all/partition=0/":  s.connector(a+","+b, merge, harness.Props{"topics.dir": "own"}),
		"once/all/partition=0/": s.connector(a+","+b, merge, exactlyOnce, harness.Props{"topics.dir": "once"}),
		"aiven/all-0-":          aiven("aiven"),
		"aiven-once/all-0-":     harness.Merge(aiven("aiven-once"), exactlyOnce),
	}
	var all []harness.Props
	for _, connector := range connectors {
		all = append(all, connector)
	}
	s.StartWorker(quick, all...)
	await := func(count int64) {
		for prefix := range connectors {
			harness.Retry(t, prefix+" holds each record once", func() error { return s.audit(prefix, count).ExactlyOnce() })
		}
	}
	await(10)
	s.DeleteTopics(a)
	s.CreateTopics(1, a)
	s.ProduceNumbered(a, 10, 15)
	await(15)
}

func TestQuietPartitionIsUploadedByTheClock(t *testing.T) {
	s := newScene(t)
	topic := s.NewTopic("quiet", 1)
	s.ProduceNumbered(topic, 0, 3)
	rotation := harness.Props{
		"flush.size": "1000", "rotate.interval.ms": "500", "format.class": "json", "partitioner.class": "hourly", "timezone": "UTC",
	}
	own := s.connector(topic, rotation, harness.Props{"topics.dir": "own"})
	scheduled := s.connector(topic, rotation, harness.Props{
		"connector.class": confluentClass, "topics.dir": "scheduled", "rotate.schedule.interval.ms": "1000",
	})
	waiting := s.connector(topic, rotation, harness.Props{
		"connector.class": confluentClass, "topics.dir": "waiting", "partitioner.class": "default",
	})
	worker := s.StartWorker(quick, own, scheduled, waiting)
	worker.WaitLog("no object sooner than after ten minutes")
	worker.WaitLog(waiting["name"], "partitions assigned")
	for _, connector := range []harness.Props{own, scheduled} {
		s.WaitCommitted(groupOf(connector), topic)
		harness.Check(t, s.audit(connector["topics.dir"]+"/", 3).ExactlyOnce())
	}
	if keys, offsets := s.bucket.Keys("waiting/"), s.Committed(groupOf(waiting), topic); keys != nil || offsets[0] > 0 {
		t.Errorf("with no rule of the clock, it wrote %v and committed %v", keys, offsets)
	}
}
