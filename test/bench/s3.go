package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/objectstore"
)

const (
	s3Records, wideRecords = 8_000_000, 2_000_000

	wideHours, hourPartitions, wideTopics = 500, 4, 1000
)

func s3Workloads() []workload {
	const peer = "json-file"
	store := harness.Shared(objectstore.Start)
	to := func(setUp func(*bench) harness.Props, props harness.Props) func(*bench, harness.T) destination {
		return func(b *bench, t harness.T) destination { return toBucket(t, store(t), harness.Merge(setUp(b), props)) }
	}
	inParquet := harness.Props{"format.class": "parquet"}
	all := []workload{
		{
			name: peer, about: "schemaless JSON to lines in a file", records: s3Records,
			destination: toFile("jsonl", "json", `"customer":"`, `"email":""`),
		},
		{
			name: "s3-json", about: "the same to JSON objects in MinIO", records: s3Records, variantOf: peer,
			destination: to(evenObjects, nil),
		},
		{
			name: "s3-json-spilled", about: "the same, all through the spill file, as large objects go", records: s3Records, variantOf: peer,
			destination: to(evenObjects, harness.Props{"buffer.memory.bytes": "1048576"}),
		},
		{
			name: "s3-json-exactly-once", about: "JSON objects, with cursors in the bucket", records: s3Records, variantOf: peer,
			destination: to(evenObjects, harness.Props{"delivery.guarantee": "exactly-once"}),
		},
		{
			name: "s3-parquet", about: "schemaless JSON to Parquet objects with snappy", records: s3Records, variantOf: peer,
			destination: to(evenObjects, inParquet),
		},
		{
			name: "s3-hours", about: "for memory: Parquet, with 500 hourly paths open in each of 4 partitions", records: wideRecords,
			destination: to(manyHours, inParquet),
		},
		{
			name: "s3-topics", about: "for memory: Parquet from 1,000 topics, each object open for 5 s", records: wideRecords,
			destination: to(manyTopics, inParquet),
		},
	}
	for i := range all {
		all[i].engines, all[i].encoding = []string{sinkworker}, plainJSON
	}
	return all
}

// evenObjects ends an object with each partition's backlog, so that none waits for the clock.
func evenObjects(b *bench) harness.Props {
	return harness.Props{"flush.size": fmt.Sprint(min(20_000, max(1, b.records/(topicCount*partitionCount))))}
}

// manyHours keeps every object open until its partition is read to the end.
func manyHours(b *bench) harness.Props {
	return harness.Props{
		"topics.regex": b.wideBacklog("hours", 1, hourPartitions), "partitioner.class": "hourly",
		"flush.size": fmt.Sprint(max(1, b.records/hourPartitions)),
	}
}

func manyTopics(b *bench) harness.Props {
	return harness.Props{"topics.regex": b.wideBacklog("topics", wideTopics, 1), "rotate.interval.ms": "5000"}
}

// wideBacklog is like backlog, with each record's timestamp in a random one of many hours.
func (b *bench) wideBacklog(name string, topicCount, partitionCount int) (pattern string) {
	prefix := "wide-" + name + "-"
	if !b.backlogs[prefix] {
		b.backlogs[prefix] = true
		topics := make([]string, topicCount)
		for i := range topics {
			topics[i] = fmt.Sprint(prefix, i)
		}
		b.kafka.CreateTopicsWith(harness.Props{"retention.ms": "-1"}, partitionCount, topics...)

		random, start := rand.New(rand.NewPCG(1, 2)), time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
		var round []*kgo.Record
		for n, total := 0, int(b.records); n < total; n++ {
			round = append(round, &kgo.Record{
				Topic: topics[n%topicCount], Partition: int32(n / topicCount % partitionCount),
				Timestamp: start.Add(time.Duration(random.Int64N(int64(wideHours * time.Hour)))),
				Value:     newOrder(random, int64(n)).appendJSON(nil),
			})
			if len(round) == 200_000 || n == total-1 {
				b.kafka.Produce(round...)
				round = nil
			}
		}
	}
	return prefix + ".*"
}

func toBucket(t harness.T, store *objectstore.Server, props harness.Props) destination {
	bucket, scratch := store.NewBucket(t), filepath.Join(t.TempDir(), "object")
	t.Cleanup(bucket.Remove)
	read := make(map[string][]int64) // objects never change, and a run may be audited more than once
	return destination{
		ours: harness.Merge(bucket.Props(), props),
		size: bucket.Watch("topics/"),
		orders: func() (numbers []int64) {
			for _, key := range bucket.Keys("topics/") {
				if read[key] == nil {
					var err error
					read[key], err = ordersIn(key, bucket.Read(key), scratch)
					harness.Check(t, err)
				}
				numbers = append(numbers, read[key]...)
			}
			return numbers
		},
	}
}

func ordersIn(key string, content []byte, scratch string) (numbers []int64, err error) {
	if !strings.HasSuffix(key, ".parquet") {
		if err := os.WriteFile(scratch, content, 0o644); err != nil {
			return nil, err
		}
		return readOrders(scratch, [][]byte{[]byte(`"customer":"`)}, []byte(`"email":""`))
	}
	rows, err := parquet.Read[struct {
		ID    int64  `parquet:"order_id,optional"`
		Email string `parquet:"email,optional"`
	}](bytes.NewReader(content), int64(len(content)))
	for _, row := range rows {
		if !strings.HasSuffix(row.Email, "@example.com") {
			return nil, fmt.Errorf("%s holds the row %v", key, row)
		}
		numbers = append(numbers, row.ID-firstID)
	}
	return numbers, err
}
