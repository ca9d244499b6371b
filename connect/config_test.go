package connect

import (
	"errors"
	"strings"
	"testing"
	"time"
)

var testKeys = Keys{
	{Name: "mode", Aliases: []string{"old.mode"}, Type: StringKey, Default: "insert", Choices: []string{"insert", "upsert"}},
	{Name: "size", Type: IntKey, Default: "10", Range: AtLeast(1)},
	{Name: "wait.ms", Type: LongKey},
	{Name: "on", Type: BoolKey},
	{Name: "fields", Type: ListKey},
	{Name: "url", Type: PasswordKey, Required: true},
	{Name: "retries", Type: IntKey, Effect: Ignored},
	{Name: "proxy.*", Type: StringKey, Effect: Refused, Help: "No proxies."},
	{Name: "proxy.timeout", Type: IntKey},
}

func TestConfigReadsValuesAsPeopleWriteThem(t *testing.T) {
	cfg := testKeys.Parse(map[string]string{
		"old.mode": " UPSERT ", "size": "", "on": "True", "fields": "a, b,,", "url": "u", "wait.ms": "9223372036854775807",
		"proxy.timeout": "1",
	})
	if len(cfg.Problems()) > 0 {
		t.Fatal(cfg.Problems())
	}
	if cfg.String("mode") != "upsert" || cfg.Int("size") != 10 || cfg.IsSet("size") || !cfg.Bool("on") ||
		strings.Join(cfg.List("fields"), "|") != "a|b" || !time.Now().Add(cfg.Millis("wait.ms")).After(time.Now()) {
		t.Errorf("settings: %+v", cfg.settings)
	}
}

func TestConfigReportsEveryProblem(t *testing.T) {
	props := map[string]string{
		"old.mode": "merge", "size": "2147483648", "on": "yes", "retries": "many", "proxy.host": "h", "feilds": "a",
	}
	cfg := testKeys.Parse(props)
	cfg.Report(testKeys.Unknown(props)...)
	want := []string{
		`old.mode: "merge" is not one of insert, upsert`,
		"size: 2147483648 is too large: it must be at most 2147483647",
		`on: "yes" is not one of true, false`,
		"url: it is required and has no value",
		"retries: it has no effect here.",
		"proxy.host: it is not supported. No proxies.",
		"feilds: unknown key, so it has no effect; did you mean fields?",
	}
	if got := cfg.Problems().Error(); got != strings.Join(want, "; ") {
		t.Errorf("got %s", got)
	}
	if errs := ProblemsOf(cfg.Err()); len(errs) != 5 || !errors.As(cfg.Err(), new(Problem)) || cfg.Int("size") != 10 {
		t.Errorf("errors: %v; size: %d", errs, cfg.Int("size"))
	}
}

func TestFindClass(t *testing.T) {
	var classes Classes[int]
	classes.Add(
		Class[int]{Name: "file"},
		Class[int]{Name: "org.example.FileStreamSinkConnector"},
		Class[int]{Name: "one.JdbcSinkConnector"},
		Class[int]{Name: "two.JdbcSinkConnector", Aliases: []string{"two.OldSink"}},
	)
	for name, want := range map[string]string{
		" FILE ":            "file",
		"FileStreamSink":    "org.example.FileStreamSinkConnector",
		"OldSink":           "two.JdbcSinkConnector",
		"JdbcSinkConnector": `"JdbcSinkConnector" fits more than one class: write one.JdbcSinkConnector or two.JdbcSinkConnector`,
		"fil":               `no class is named "fil"; did you mean file?`,
		"mongodb":           `no class is named "mongodb"`,
	} {
		class, err := classes.Find(name)
		if err != nil && err.Error() != want || err == nil && class.Name != want {
			t.Errorf("Find(%q) = %v, %v; want %s", name, class, err, want)
		}
	}
}

func TestOnlyANearTypoIsSuggestedAndASourceIsNamed(t *testing.T) {
	var classes Classes[Sink]
	classes.Add(Class[Sink]{Name: "s3", Aliases: []string{"io.confluent.connect.s3.S3SinkConnector", "a.MaskField$Value"}})
	for name, want := range map[string]string{
		"io.confluent.connect.s3.S3SinkConector":       "did you mean io.confluent.connect.s3.S3SinkConnector?",
		"a.MaskField":                                  "did you mean a.MaskField$Value?",
		"io.confluent.connect.gcs.GcsSinkConnector":    `Connector"`,
		"com.mongodb.kafka.connect.MongoSinkConnector": `Connector"`,
		"gcs": `"gcs"`,
		"io.confluent.connect.s3.source.S3SourceConnector":   "keep it in Kafka Connect",
		"io.debezium.connector.postgresql.PostgresConnector": "keep it in Kafka Connect",
	} {
		if _, err := classes.Find(name); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want it to end in %s", err, want)
		}
	}
}

func TestAnotherNameForAProtectingPatternIsAnError(t *testing.T) {
	keys := Keys{{Name: "topics.exclude.pattern", Type: StringKey, Protects: true}}
	for _, name := range []string{"topics.exclude", "topics.exclude.regex"} {
		if err := keys.Unknown(map[string]string{name: "pii"}).Err(); err == nil || !strings.Contains(err.Error(), "did you mean topics.exclude.pattern") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
