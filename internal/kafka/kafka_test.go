package kafka

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

type props = map[string]string

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func consumerSettings(t *testing.T, source Source) *Settings {
	t.Helper()
	settings, problems := source.Settings(Consumer)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return settings
}

func TestLayers(t *testing.T) {
	worker := props{
		"bootstrap.servers": "SASL_PLAINTEXT://127.0.0.1:1, [::1]:2", "group.id": "the cluster's, not a consumer's",
		"consumer.session.timeout.ms": "6000", "consumer.client.rack": "a", "producer.client.id": "p",
	}
	settings := consumerSettings(t, Source{Worker: worker, Connector: props{"consumer.override.client.rack": "b"}})
	group := settings.Group("orders")
	if group.ID != "connect-orders" || group.Heartbeat != 2*time.Second {
		t.Errorf("group: %+v", group)
	}
	client := must(settings.NewClient("default", quiet, settings.GroupOptions(group.ID, false, bytesOf(1<<20))...))
	defer client.Close()
	for _, c := range []struct{ option, want any }{
		{kgo.Rack, "b"}, {kgo.ClientID, "default"}, {kgo.SessionTimeout, 6 * time.Second},
	} {
		if got := client.OptValue(c.option); got != c.want {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
	elsewhere := consumerSettings(t, Source{Worker: worker, Connector: props{"consumer.override.bootstrap.servers": "127.0.0.1:3"}})
	if own := consumerSettings(t, Source{Worker: worker}); settings.Identity() != own.Identity() || own.Identity() == elsewhere.Identity() {
		t.Error("only other brokers or another login may change the identity")
	}
}

func TestProblemsNameTheKeyAsWritten(t *testing.T) {
	for key, value := range (props{
		"consumer.override.auto.offset.reset":             "by_duration:P",
		"consumer.override.heartbeat.interval.ms":         "45000",
		"consumer.override.bootstrap.servers":             "kafka",
		"consumer.override.partition.assignment.strategy": "com.example.Assignor",
		"consumer.override.security.protocol":             "TLS",
		"consumer.override.fetch.max.byte":                "1",
	}) {
		if _, got := (Source{Connector: props{key: value}}).Settings(Consumer); len(got) != 1 || got[0].Key != key {
			t.Errorf("%s=%s: got %+v", key, value, got)
		}
	}
}

func TestAnotherAddressInheritsNoLogin(t *testing.T) {
	const own, other = `M required username="worker" password="hunter2";`, `M required username="other" password="other";`
	worker := props{"bootstrap.servers": "a:1,b:1", protocolKey: "SASL_PLAINTEXT", mechanismKey: "PLAIN", "consumer." + jaasKey: own}
	for _, c := range []struct {
		overrides     props
		login, refuse string
	}{
		{props{BootstrapKey: "b:1"}, own, ""},
		{props{BootstrapKey: "c:1"}, "", "consumer.override.bootstrap.servers"},
		{props{BootstrapKey: "a:1,c:1", mechanismKey: "PLAIN"}, "", "consumer.override." + jaasKey},
		{props{BootstrapKey: "c:1", protocolKey: "PLAINTEXT"}, "", ""},
		{props{BootstrapKey: "c:1", jaasKey: other}, other, ""},
		{props{tokenURLKey: "https://c/token"}, "", "consumer.override." + tokenURLKey},
	} {
		connector := props{}
		for key, value := range c.overrides {
			connector["consumer.override."+key] = value
		}
		settings, problems := Source{Worker: worker, Connector: connector}.Settings(Consumer)
		if refused, _, _ := strings.Cut(problems.Error(), ":"); settings.props[jaasKey] != c.login || refused != c.refuse {
			t.Errorf("%v: logs in with %q, and gives %v", c.overrides, settings.props[jaasKey], problems)
		}
	}
}

func TestForgottenProtocolIsRefused(t *testing.T) {
	for _, c := range []struct {
		worker props
		want   string
	}{
		{props{"ssl.truststore.location": "x"}, "write security.protocol=SSL"},
		{props{"consumer.sasl.mechanism": "PLAIN"}, "write consumer.security.protocol=SASL_SSL"},
		{props{"sasl.username": "alice"}, "write security.protocol=SASL_SSL"},
		{props{"consumer.security_protocol": "SSL"}, "did you mean consumer.security.protocol?"},
		{props{"ssl.truststore.location": "x", protocolKey: "PLAINTEXT"}, "<nil>"},
		{props{"ssl.keystore.location": "x", "listeners": "https://:8443"}, "<nil>"},
	} {
		if _, problems := (Source{Worker: c.worker}).Settings(Consumer); !strings.Contains(fmt.Sprint(problems.Err()), c.want) {
			t.Errorf("%v: got %v, want %s", c.worker, problems, c.want)
		}
	}
}

func TestLookback(t *testing.T) {
	for text, want := range map[string]time.Duration{"PT1H30M": 90 * time.Minute, "P2DT0.5S": 48*time.Hour + time.Second/2} {
		if got, ok := parseLookback(strings.ToLower("by_duration:" + text)); !ok || got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func startBroker(t *testing.T, partitions int32) (*Settings, *kgo.Client) {
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "t")))
	t.Cleanup(broker.Close)
	settings := consumerSettings(t, Source{Worker: props{
		"bootstrap.servers": broker.ListenAddrs()[0], "consumer.session.timeout.ms": "200000",
	}})
	producer := must(settings.NewClient("producer", quiet, kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerBatchCompression(kgo.ZstdCompression())))
	t.Cleanup(producer.Close)
	return settings, producer
}

func TestCompressibleFetchesStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	const memory, records, size = 2 << 20, 400, 100 << 10
	settings, producer := startBroker(t, 8)
	for range records {
		must(producer.ProduceSync(t.Context(), kgo.SliceRecord(bytes.Repeat([]byte("x"), size))).First())
	}
	consumer := must(settings.NewClient("c", quiet, append(settings.GroupOptions("g", false, bytesOf(memory)), kgo.ConsumeTopics("t"))...))
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for read := 0; read < records; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil || fetches.NumRecords()*size > memory {
			t.Fatalf("after %d records, one poll held %d bytes (%v)", read, fetches.NumRecords()*size, err)
		}
		read += fetches.NumRecords()
	}
}

// A fetch session keeps the limit that a partition was first asked with.
func TestASmallFirstFetchLeavesThePartitionsLimitWhole(t *testing.T) {
	t.Parallel()
	settings, _ := startBroker(t, 1)
	consumer := must(settings.NewClient("c", quiet, settings.GroupOptions("g", false, bytesOf(2<<20))...))
	defer consumer.Close()
	whole, each := consumer.OptValue(kgo.FetchMaxBytes), consumer.OptValue(kgo.FetchMaxPartitionBytes)
	if whole != int32(firstFetchBytes) || each != int32(1<<20) {
		t.Errorf("the first fetch asks for %v bytes, and %v of each partition", whole, each)
	}
}

func TestRosterRemovesTheMembersOfADeadProcess(t *testing.T) {
	t.Parallel()
	settings, producer := startBroker(t, 1)
	must(producer.ProduceSync(t.Context(), kgo.StringRecord("1")).First())
	dir := t.TempDir()
	join := func(ctx context.Context, roster *Roster) {
		// Ending the client's context stops it without a word to the broker, as a crash would.
		client := must(settings.NewClient("c", quiet, append(settings.GroupOptions("g", false, bytesOf(1<<20)),
			kgo.WithContext(ctx), kgo.ConsumeTopics("t"), kgo.WithHooks(roster.Member("g")))...))
		t.Cleanup(client.Close)
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second) // far below the session timeout
		defer cancel()
		if err := client.PollFetches(ctx).Err(); err != nil {
			t.Fatal(err)
		}
	}

	ctx, crash := context.WithCancel(t.Context())
	first := must(OpenRoster(dir, quiet))
	join(ctx, first)
	neighbour := must(OpenRoster(dir, quiet))
	defer neighbour.Close()
	if neighbour.path == first.path || len(neighbour.dead) > 0 {
		t.Fatal("a second live process took the first one's members")
	}
	crash()
	first.Close()
	successor := must(OpenRoster(dir, quiet))
	defer successor.Close()
	join(t.Context(), successor)
}

func bytesOf(n int64) func() int64 { return func() int64 { return n } }
