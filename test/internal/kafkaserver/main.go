// Kafkaserver runs one Apache Kafka for any number of test runs. It prints the value for SINKWORKER_TEST_KAFKA once
// the broker is ready, and removes the broker's data when it is interrupted.
package main

import (
	"fmt"
	"os"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func main() {
	os.Exit(harness.Run(func(t harness.T) {
		kafka := harness.StartKafka(t, harness.KafkaOptions{})
		fmt.Println(kafka.Bootstrap)
		for kafka.Brokers[0].Running() {
			time.Sleep(time.Second)
		}
		t.Fatalf("Kafka has exited")
	}))
}
