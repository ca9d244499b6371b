package worker

import (
	"cmp"
	"maps"
	"os"
	"strings"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/subscription"
)

const (
	groupKey       = "consumer.override.group.id"
	workerGroupKey = "consumer.group.id"

	// maxReserved bounds the names kept of dead-letter topics that come and go.
	maxReserved = 100_000
)

// fleet is what connectors must know of each other, wherever they run.
type fleet struct {
	mu       sync.Mutex
	groups   map[string]consumerGroup // by connector
	reserved map[string]string        // why patterns leave a topic out
}

type consumerGroup struct{ cluster, id string }

func newFleet(workerProps map[string]string) *fleet {
	f := &fleet{groups: map[string]consumerGroup{}, reserved: map[string]string{}}
	for _, key := range []string{"config.storage.topic", "status.storage.topic", "offset.storage.topic"} {
		f.reserve(workerProps[key], "it is the worker's "+key)
	}
	if configs := strings.TrimSpace(workerProps["config.storage.topic"]); configs != "" && strings.TrimSpace(workerProps["status.storage.topic"]) == "" {
		f.reserve(configs+"-status", "it is the worker's status topic")
	}
	return f
}

// reserve lasts as long as the process: a deleted connector's letters stay letters.
func (f *fleet) reserve(topic, why string) (isNew bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	topic = strings.TrimSpace(topic)
	if isNew = topic != "" && f.reserved[topic] == "" && len(f.reserved) < maxReserved; isNew {
		f.reserved[topic] = why
	}
	return isNew
}

func (f *fleet) isReserved(topic string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reserved[topic] != ""
}

// Declare tells the worker of a connector that exists, whether or not it runs
// here, or with nil that it no longer does. Declare all before starting any, so
// that none reads another's dead letters or joins its group.
func (w *Worker) Declare(name string, props map[string]string) {
	w.reserveDeadLetters(name, props[deadTopicKey])
	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	if props != nil {
		w.fleet.groups[name] = w.groupOf(name, props)
	} else if _, known := w.fleet.groups[name]; known {
		delete(w.fleet.groups, name)
		_ = os.Remove(w.topicsPath(name)) // it only feeds a warning
	}
}

func (w *Worker) reserveDeadLetters(connector, topic string) {
	if !w.fleet.reserve(topic, deadLettersOf(connector)) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.listings {
		l.catalog.Refresh()
	}
}

func deadLettersOf(connector string) string {
	return "it holds the dead-letter records of connector " + connector
}

// WhyLeftOut returns why patterns leave a topic out, or "" if they may select it.
func (w *Worker) WhyLeftOut(topic subscription.Topic) string {
	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	return cmp.Or(w.fleet.reserved[topic.Name], topic.WhyLeftOut())
}

// groupOf reads the config as it is written, so that no provider is asked.
func (w *Worker) groupOf(name string, props map[string]string) consumerGroup {
	return consumerGroup{
		cluster: strings.TrimSpace(props["consumer.override.bootstrap.servers"]),
		id:      cmp.Or(strings.TrimSpace(props[groupKey]), strings.TrimSpace(w.opts.Props[workerGroupKey]), "connect-"+name),
	}
}

func (f *fleet) snapshot() (groups map[string]consumerGroup, reserved map[string]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.groups), maps.Clone(f.reserved)
}

// checkGroup refuses a group that another connector is in.
func checkGroup(name string, group consumerGroup, groups map[string]consumerGroup) error {
	for other, theirs := range groups {
		if other != name && theirs == group {
			return connect.ConfigError(groupKey, "connector %s is in the consumer group %s too, so each would get only a part of their topics, "+
				"and a reset of one's offsets would erase the other's: set %s to a group of its own, or remove it and the worker's %s",
				other, group.id, groupKey, workerGroupKey)
		}
	}
	return nil
}
