package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// The kinds of keys; see the package's documentation.
const (
	configKind  = "config/"
	targetKind  = "target/"
	restartKind = "restart/"
	loggerKind  = "logger/"
	turnKind    = "turn/"
	skipKind    = "skip/"
	rewindKind  = "rewind/"
	reportKind  = "report/"
	heldKind    = "held/"
	topicKind   = "topic/"
)

// tableKey puts the connector's name last, since only it may hold a slash.
func tableKey(kind, key, connector string) string { return kind + key + "/" + connector }

func cutKind(key string) (kind, rest string) {
	end := strings.IndexByte(key, '/') + 1
	return key[:end], key[end:]
}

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
