package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// KafkaOptions shape a cluster. The zero value is one broker with a PLAINTEXT listener.
type KafkaOptions struct {
	Brokers   int               // 1 by default; with 3, topics have three replicas, of which two must be in sync
	Props     Props             // added to each broker's server.properties
	Listeners map[string]string // more listeners, from name to security protocol; see [Cluster.Listener]
	Proxied   bool              // adds the listener PROXIED, which is reached through [Cluster.Proxies]
	JVM       []string          // QuickJVM by default
}

// Cluster is an Apache Kafka that a test has to itself.
type Cluster struct {
	*Kafka
	Brokers []*Process // by node ID; after starting one again, call WaitReady
	Proxies []*Proxy   // by node ID

	listeners map[string][]string
}

var sharedBootstrap = Shared(func(t T) string {
	if address := os.Getenv("SINKWORKER_TEST_KAFKA"); address != "" {
		return address
	}
	return StartKafka(t, KafkaOptions{}).Bootstrap
})

// SharedKafka attaches to the one-broker Apache Kafka at $SINKWORKER_TEST_KAFKA, or else to one that is started once
// for the suite. Other tests use it at the same time, so names must be [Unique].
func SharedKafka(t T) *Kafka {
	t.Helper()
	k := Attach(t, sharedBootstrap(t))
	t.Cleanup(k.deleteCreatedTopics)
	return k
}

// StartKafka starts Apache Kafka and waits until it is ready.
func StartKafka(t T, options KafkaOptions) *Cluster {
	t.Helper()
	count := max(1, options.Brokers)
	if options.JVM == nil {
		options.JVM = QuickJVM
	}
	protocols := Merge(Props{"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT"}, options.Listeners)
	if options.Proxied {
		protocols["PROXIED"] = "PLAINTEXT"
	}

	c := &Cluster{listeners: map[string][]string{}}
	nodes := make([]Props, count)
	var voters []string
	for id := range nodes {
		nodes[id] = c.addListeners(t, protocols)
		voters = append(voters, fmt.Sprintf("%d@%s", id, c.listeners["CONTROLLER"][id]))
	}
	clusterID := rand.Text()[:21] + "A" // 16 bytes in base64
	for id, listeners := range nodes {
		identity := Props{"node.id": fmt.Sprint(id), "log.dirs": t.TempDir(), "controller.quorum.voters": strings.Join(voters, ",")}
		config := WriteProps(t, "server", Merge(brokerProps(count), identity, listeners, options.Props))
		broker := NewJava(t, options.JVM, "harness.Broker", clusterID, config)
		broker.Start()
		c.Brokers = append(c.Brokers, broker)
	}
	c.Kafka = Attach(t, c.Listener("PLAINTEXT"))
	c.WaitReady()
	return c
}

// addListeners finds addresses for one more broker and returns its keys for them.
func (c *Cluster) addListeners(t T, protocols map[string]string) Props {
	var bound, advertised, protocolMap []string
	for name, protocol := range protocols {
		address := FreeAddress(t)
		bound = append(bound, name+"://"+address)
		if name == "PROXIED" {
			proxy := StartProxy(t, address)
			c.Proxies, address = append(c.Proxies, proxy), proxy.Address
		}
		advertised = append(advertised, name+"://"+address)
		protocolMap = append(protocolMap, name+":"+protocol)
		c.listeners[name] = append(c.listeners[name], address)
	}
	return Props{
		"listeners":                      strings.Join(bound, ","),
		"advertised.listeners":           strings.Join(advertised, ","),
		"listener.security.protocol.map": strings.Join(protocolMap, ","),
	}
}

func brokerProps(brokers int) Props {
	replicas, inSync := fmt.Sprint(min(brokers, 3)), fmt.Sprint(min(brokers, 3)/2+1)
	return Props{
		"process.roles":              "broker,controller",
		"controller.listener.names":  "CONTROLLER",
		"inter.broker.listener.name": "PLAINTEXT",

		"default.replication.factor":                       replicas,
		"offsets.topic.replication.factor":                 replicas,
		"transaction.state.log.replication.factor":         replicas,
		"share.coordinator.state.topic.replication.factor": replicas,
		"min.insync.replicas":                              inSync,
		"transaction.state.log.min.isr":                    inSync,
		"share.coordinator.state.topic.min.isr":            inSync,

		// Small, and quick to react.
		"offsets.topic.num.partitions":             "4",
		"transaction.state.log.num.partitions":     "4",
		"log.cleaner.dedupe.buffer.size":           "8388608",
		"log.segment.delete.delay.ms":              "1000",
		"group.initial.rebalance.delay.ms":         "0",
		"group.min.session.timeout.ms":             "500",
		"group.consumer.min.session.timeout.ms":    "500",
		"group.consumer.session.timeout.ms":        "10000",
		"group.consumer.min.heartbeat.interval.ms": "100",
		"group.consumer.heartbeat.interval.ms":     "500",
	}
}

// Listener returns the bootstrap servers of a listener.
func (c *Cluster) Listener(name string) string { return strings.Join(c.listeners[name], ",") }

// WaitReady waits until every broker serves requests and consumer groups can be used.
func (c *Cluster) WaitReady() {
	c.t.Helper()
	for id, broker := range c.Brokers {
		broker.WaitPort(c.listeners["PLAINTEXT"][id])
		broker.WaitFor("Kafka to be ready", func() error {
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			defer cancel()
			request := kmsg.NewPtrMetadataRequest()
			request.Topics = []kmsg.MetadataRequestTopic{}
			metadata, err := request.RequestWith(ctx, c.Client.SeedBrokers()[id])
			if err != nil {
				return err
			}
			if len(metadata.Brokers) < len(c.Brokers) {
				return fmt.Errorf("%d brokers are up", len(metadata.Brokers))
			}
			// The first such request makes Kafka create its offsets topic.
			return c.Admin.FindGroupCoordinators(ctx, "ready")["ready"].Err
		})
	}
}
