package worker

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/disk"
	"github.com/sinkworker/sinkworker/subscription"
)

// storedTopics lets the next process tell which of a connector's topics were
// deleted in between. Losing it costs only that warning.
type storedTopics struct {
	Version int               `json:"version"`
	IDs     map[string]string `json:"ids"`
}

func (w *Worker) topicsPath(connector string) string {
	sum := sha256.Sum256([]byte(connector))
	return filepath.Join(w.stateDir, "topics", hex.EncodeToString(sum[:16])+".json")
}

func (c *Connector) saveTopics(topics []subscription.Topic) {
	stored := storedTopics{Version: 1, IDs: make(map[string]string, len(topics))}
	for _, topic := range topics {
		stored.IDs[topic.Name] = connect.TopicID(topic.ID).String()
	}
	text, _ := json.Marshal(stored)
	path := c.worker.topicsPath(c.plan.name)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = disk.Replace(path, text)
	}
	if err != nil && c.worker.throttle.Allow("topics") {
		c.log.Warn("cannot use "+stateDirKey+", so a topic that is deleted while the worker is down will go unnoticed", "error", err)
	}
}

func (c *Connector) loadTopics() map[string]connect.TopicID {
	var stored storedTopics
	text, _ := os.ReadFile(c.worker.topicsPath(c.plan.name))
	_ = json.Unmarshal(text, &stored)
	topics := make(map[string]connect.TopicID)
	for name, text := range stored.IDs {
		if id, err := connect.ParseTopicID(text); err == nil && c.plan.reads(name) {
			topics[name] = id
		}
	}
	return topics
}
