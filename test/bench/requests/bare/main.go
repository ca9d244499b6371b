// Bare sends a topic to an endpoint in the requests that the HTTP or the Elasticsearch sink would make, with nothing
// but franz-go and net/http. It parses no value, and of a reply it checks only the status.
//
//	bare http|bulk BOOTSTRAP TOPIC URL BATCH_SIZE
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16, DisableCompression: true, WriteBufferSize: 32 << 10}}

func main() {
	if len(os.Args) != 6 {
		log.Fatal("usage: bare http|bulk BOOTSTRAP TOPIC URL BATCH_SIZE")
	}
	batchSize, err := strconv.Atoi(os.Args[5])
	check(err)
	consumer, err := kgo.NewClient(kgo.SeedBrokers(os.Args[2]), kgo.ConsumeTopics(os.Args[3]), kgo.FetchMaxBytes(2<<20))
	check(err)
	if os.Args[1] == "bulk" {
		index(consumer, os.Args[4], batchSize)
	} else {
		send(consumer, os.Args[4], batchSize)
	}
}

// send keeps each partition's order, and polls as many records at a time as the sink does.
func send(consumer *kgo.Client, url string, batchSize int) {
	for {
		fetches := consumer.PollRecords(context.Background(), min(500*batchSize, 20_000))
		check(fetches.Err())
		var group sync.WaitGroup
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			group.Go(func() {
				for batch := range slices.Chunk(p.Records, batchSize) {
					body := make([]byte, 0, len(batch)*(len(batch[0].Value)+16))
					for _, r := range batch {
						body = append(append(body, r.Value...), '\n')
					}
					post(url, body, fmt.Sprintf("%s+%d+%d+AAAAAAAAAAAAAAAAAAAAAA", p.Topic, p.Partition, batch[0].Offset))
				}
			})
		})
		group.Wait()
	}
}

// index keeps five bulk requests open at all times.
func index(consumer *kgo.Client, url string, batchSize int) {
	bodies := make(chan []byte)
	for range 5 {
		go func() {
			for body := range bodies {
				post(url, body, "")
			}
		}()
	}
	for {
		fetches := consumer.PollRecords(context.Background(), batchSize)
		check(fetches.Err())
		var body []byte
		for r := range fetches.RecordsAll() {
			body = fmt.Appendf(body, `{"index":{"_index":"%s","_id":"%s","version_type":"external","version":%d}}`+"\n%s\n", r.Topic, r.Key, r.Offset, r.Value)
		}
		bodies <- body
	}
}

func post(url string, body []byte, key string) {
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	check(err)
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := client.Do(request)
	check(err)
	_, err = io.Copy(io.Discard, response.Body)
	check(err)
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		log.Fatal(response.Status)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
