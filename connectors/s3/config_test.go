package s3

import (
	"maps"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

type props = map[string]string

const (
	confluent = "io.confluent.connect.s3.S3SinkConnector"
	aiven     = "io.aiven.kafka.connect.s3.AivenKafkaConnectS3SinkConnector"
)

// problemsOf checks the least config of a class, with changes.
func problemsOf(t *testing.T, name string, changes props) connect.Problems {
	t.Helper()
	var r connect.Registry
	Register(&r)
	class, err := r.Sinks.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]props{
		"s3":  {keyBucket: "b"},
		aiven: {aivenBucket: "b"},
		confluent: {
			keyBucket: "b", keyFormat: "io.confluent.connect.s3.format.avro.AvroFormat", "flush.size": "1",
			"storage.class": "io.confluent.connect.s3.storage.S3Storage",
		},
	}[name]
	maps.Copy(all, changes)
	_, problems := class.Build(all)
	return problems
}

func TestLeastConfigsAreClean(t *testing.T) {
	for _, class := range []string{"s3", confluent, aiven} {
		if problems := problemsOf(t, class, nil); len(problems) > 0 {
			t.Errorf("%s: %v", class, problems)
		}
	}
}

func TestProblemsNameTheirKey(t *testing.T) {
	const warning, failure, secret = true, false, "hunter2"
	for _, c := range []struct {
		class   string
		changes props
		key     string
		warning bool
	}{
		{"s3", props{keyBucket: "s3://b/folder"}, keyBucket, failure},
		{"s3", props{keyEndpoint: "http://user:" + secret + "@127.0.0.1"}, keyEndpoint, failure},
		{"s3", props{keyProxy: "http://user:" + secret + "@[bad"}, keyProxy, failure},
		{"s3", props{keySecretKey: secret}, keyAccessKey, failure},
		{"s3", props{keyCustomerKey: secret}, keyCustomerKey, failure},
		{"s3", props{keyEncryption: "AES256", keyKMSKey: "k"}, keyKMSKey, failure},
		{"s3", props{keyProvider: "com.example.Vault"}, keyProvider, failure},
		{"s3", props{keyProvider: "io.confluent.connect.s3.auth." + assumeRoleProvider}, keyRole, failure},
		{"s3", props{keyRoot: "a/../b"}, keyRoot, failure},
		{"s3", props{keyTagging: "true", keyTags: "team"}, keyTags, failure},
		{"s3", props{keyStoreHeaders: "true", keyHeadersFormat: "raw"}, keyHeadersFormat, failure},
		{"s3", props{keyFormat: "parquet", keyCompression: "gzip"}, keyCompression, warning},
		{"s3", props{"partitioner.class": "field"}, "partition.field.name", failure},
		{"s3", props{"partitioner.class": "time", "path.format": "hour=HH"}, "path.format", failure},
		{"s3", props{"partitioner.class": "time", "path.format": "MMM", "locale": "de-DE"}, "locale", failure},
		{"s3", props{"partitioner.class": "daily", "timezone": "Berlin"}, "timezone", failure},
		{"s3", props{"delivery.guarantee": "exactly-once", "cursor.prefix": "topics/cursors"}, "cursor.prefix", failure},
		{"s3", props{keyEndpoint: "http://store.example:9000"}, keyEndpoint, warning},
		{"s3", props{keyProxy: "http://proxy.example", keyProxyUser: "u", keyProxyPass: secret}, keyProxy, warning},
		{"s3", props{"partitioner.class": "time", "path.format": "yyyy-MM-DD"}, "path.format", failure},
		{aiven, props{aivenEndpoint: "http://store.example"}, aivenEndpoint, warning},
		{confluent, props{"flush.size": "", "rotate.schedule.interval.ms": "1000", "timezone": "UTC"}, "flush.size", failure},
		{confluent, props{keyReportNulls: "true", "behavior.on.null.values": "ignore"}, keyReportNulls, warning},
		{confluent, props{"rotate.interval.ms": "100"}, "rotate.interval.ms", warning},
		{confluent, props{"partitioner.class": "io.confluent.connect.storage.partitioner.HourlyPartitioner"}, "timezone", failure},
		{confluent, props{"partitioner.class": "com.example.Partitioner"}, "partitioner.class", failure},
		{confluent, props{"s3.part.size": "5242880"}, "s3.part.size", warning},
		{aiven, props{aivenTemplate: "{{key}}"}, aivenTemplate, failure},
		{aiven, props{aivenFormat: "jsonl", aivenFields: "key,value", aivenEnvelope: "false"}, aivenEnvelope, failure},
	} {
		problems := problemsOf(t, c.class, c.changes)
		if len(problems) != 1 || problems[0].Key != c.key || problems[0].Warning != c.warning || strings.Contains(problems.Error(), secret) {
			t.Errorf("%v gave %#v, want one about %s, with no secret", c.changes, problems, c.key)
		}
	}
}

func TestSeparatorTakesJavasEscapes(t *testing.T) {
	for text, want := range map[string]string{`\r\n`: "\r\n", `\u00e9|é`: "é|é", `\\n`: `\n`, `\q\`: `\q\`, `\"\'`: `"'`, `\0`: "\x00", `\11x`: "\tx", "": ""} {
		if got := unescapeJava(text); got != want {
			t.Errorf("%s gave %q, want %q", text, got, want)
		}
	}
}
