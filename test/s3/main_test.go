//go:build servers

// Package s3 tests the S3 sink against MinIO: on its own through sinktest, and
// in the built binary behind Apache Kafka.
package s3

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/objectstore"
)

const (
	confluentClass = "io.confluent.connect.s3.S3SinkConnector"
	aivenClass     = "io.aiven.kafka.connect.s3.AivenKafkaConnectS3SinkConnector"
)

// TestMain keeps this process and the workers away from the user's AWS set-up.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name) // the name is valid
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	harness.Main(m)
}

var (
	sharedStore = harness.Shared(objectstore.Start)

	quick       = harness.Props{"offset.flush.interval.ms": "200", "consumer.heartbeat.interval.ms": "300"}
	exactlyOnce = harness.Props{"delivery.guarantee": "exactly-once"}
)

// scene is one test's Kafka connection and bucket.
type scene struct {
	*harness.Kafka
	t      *testing.T
	store  *objectstore.Server
	bucket *objectstore.Bucket
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	return sceneOn(t, sharedStore(t))
}

func sceneOn(t *testing.T, store *objectstore.Server) *scene {
	return &scene{Kafka: harness.SharedKafka(t), t: t, store: store, bucket: store.NewBucket(t)}
}

// connector returns a config of class s3 with a name of its own.
func (s *scene) connector(topics string, more ...harness.Props) harness.Props {
	base := harness.Props{
		"name": harness.Unique("s3"), "topics": topics, "rotate.interval.ms": "200", "errors.retry.delay.max.ms": "300",
	}
	return harness.Merge(append([]harness.Props{s.bucket.Props(), base}, more...)...)
}

func (s *scene) aivenConnector(topics string, more harness.Props) harness.Props {
	return harness.Merge(harness.Props{
		"name": harness.Unique("aiven"), "connector.class": aivenClass, "topics": topics,
		"aws.s3.bucket.name": s.bucket.Name, "aws.s3.endpoint": s.store.URL, "aws.s3.region": objectstore.Region,
		"aws.access.key.id": objectstore.AccessKey, "aws.secret.access.key": objectstore.SecretKey,
	}, more)
}

func through(g *objectstore.Gateway) harness.Props { return harness.Props{"store.url": g.URL} }

func groupOf(connector harness.Props) string { return "connect-" + connector["name"] }

// readLines decodes the JSON lines of the objects under a prefix.
func readLines[T any](t *testing.T, bucket *objectstore.Bucket, prefix string) (rows []T) {
	t.Helper()
	for _, key := range bucket.Keys(prefix) {
		for line := range bytes.Lines(bucket.Read(key)) {
			var row T
			if err := json.Unmarshal(line, &row); err != nil {
				t.Fatalf("%s: %v", key, err)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func (s *scene) audit(prefix string, count int64) harness.Report {
	s.t.Helper()
	var numbers []int64
	for _, row := range readLines[harness.Numbered](s.t, s.bucket, prefix) {
		numbers = append(numbers, row.N)
	}
	return harness.AuditNumbers(numbers, 0, count)
}

// leftUploads returns an error if an upload that began through the gateway is still open.
func (s *scene) leftUploads(g *objectstore.Gateway) error {
	s.t.Helper()
	for _, call := range g.Calls() {
		if call.Op == "CreateMultipartUpload" && len(s.bucket.Uploads(call.Key)) > 0 {
			return fmt.Errorf("an upload to %s was left behind", call.Key)
		}
	}
	return nil
}

func count(g *objectstore.Gateway, op string, status int) (n int) {
	for _, call := range g.Calls() {
		if call.Op == op && call.Status == status {
			n++
		}
	}
	return n
}

func deny(c *objectstore.Call)     { c.Fail(http.StatusForbidden, "AccessDenied") }
func throttle(c *objectstore.Call) { c.Fail(http.StatusServiceUnavailable, "SlowDown") }

// denyUnder stands for a policy that forbids writes under a prefix.
func denyUnder(prefix string) func(*objectstore.Call) {
	return func(c *objectstore.Call) {
		if strings.HasPrefix(c.Key, prefix) && (c.Op == "PutObject" || c.Op == "CreateMultipartUpload") {
			deny(c)
		}
	}
}

func loseReply(c *objectstore.Call) {
	c.Forward()
	c.Drop()
}
