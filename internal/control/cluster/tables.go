package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
)

// Target is the state that an operator has asked for.
type Target string

// The targets are Connect's.
const (
	Run   Target = "RUNNING"
	Pause Target = "PAUSED"
	Stop  Target = "STOPPED"

	// dormant is paused without having run, so with no tasks.
	dormant Target = "DORMANT"
)

func (t Target) hasTasks() bool { return t != Stop && t != dormant }

// The kinds of keys; see the package's documentation.
const (
	configKind  = "config/"
	targetKind  = "target/"
	restartKind = "restart/"
	loggerKind  = "logger/"
	reportKind  = "report/"
	topicKind   = "topic/"
)

// definition is one version of a connector's config. It never changes.
type definition struct {
	props   map[string]string
	version string
}

func define(props map[string]string) *definition {
	sum := sha256.Sum256(set("", props).value)
	return &definition{props, hex.EncodeToString(sum[:8])}
}

// restart is a request to the workers that are running when it is written.
type restart struct {
	Connector bool  `json:"connector,omitempty"` // and with it every task
	Tasks     []int `json:"tasks,omitempty"`
}

// applyConfigs passes over kinds that it does not know, which a later release may add.
func (n *Node) applyConfigs(entries ...entry) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range entries {
		kind, name := cutKind(e.key)
		switch kind {
		case configKind:
			if props, ok := decode[map[string]string](n, e); ok && props != nil {
				n.definitions[name] = define(props)
			} else if e.value == nil {
				delete(n.definitions, name)
			}
		case targetKind:
			if target, ok := decode[Target](n, e); ok {
				n.targets[name] = target
			} else if e.value == nil {
				delete(n.targets, name)
			}
		case restartKind:
			if request, ok := decode[restart](n, e); ok && n.keepers[name] != nil {
				n.keepers[name].request(request)
			}
		case loggerKind:
			if level, ok := decode[string](n, e); ok && n.keeping {
				_, _ = n.opts.Levels.Set(name, level) // the worker that was asked has checked it
			}
			continue
		default:
			continue
		}
		n.wakeKeeper(name)
	}
}

func (n *Node) applyStatuses(entries ...entry) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range entries {
		kind, rest := cutKind(e.key)
		key, connector, _ := strings.Cut(rest, "/")
		switch kind {
		case reportKind:
			r, ok := decode[report](n, e)
			setNested(n.reports, connector, key, r, ok)
		case topicKind:
			setNested(n.topics, connector, key, struct{}{}, e.value != nil)
		}
	}
}

// A connector's name comes last in a key, since only it may hold a slash.
func reportKey(token, connector string) string { return reportKind + token + "/" + connector }
func topicKey(topic, connector string) string  { return topicKind + topic + "/" + connector }

func cutKind(key string) (kind, rest string) {
	end := strings.IndexByte(key, '/') + 1
	return key[:end], key[end:]
}

func decode[T any](n *Node, e entry) (value T, ok bool) {
	if e.value == nil {
		return value, false
	}
	if json.Unmarshal(e.value, &value) != nil {
		n.log.Error("passing over a stored value that is damaged", "key", e.key)
		return value, false
	}
	return value, true
}

func setNested[V any](table map[string]map[string]V, outer, inner string, value V, present bool) {
	if !present {
		if delete(table[outer], inner); len(table[outer]) == 0 {
			delete(table, outer)
		}
		return
	}
	if table[outer] == nil {
		table[outer] = map[string]V{}
	}
	table[outer][inner] = value
}
