package transforms

import (
	"errors"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/regex"
)

const (
	maxCachedTopics = 16384
	maxCachedLength = 512 // Kafka allows 249, but a transform can route to any text
)

// topicCache remembers what was worked out for each topic. The zero value is
// ready to use.
type topicCache[T any] struct {
	lastTopic  string
	lastResult T
	results    map[string]cachedResult[T]
}

type cachedResult[T any] struct {
	topic  string // the map's key, which borrows no memory
	result T
}

// get calls compute with a copy of the topic, which the result may hold on to.
func (c *topicCache[T]) get(topic string, compute func(string) (T, error)) (T, error) {
	if topic == c.lastTopic && c.results != nil {
		return c.lastResult, nil
	}
	entry, ok := c.results[topic]
	if !ok {
		var err error
		entry.topic = strings.Clone(topic)
		if entry.result, err = compute(entry.topic); err != nil || len(topic) > maxCachedLength {
			return entry.result, err
		}
		if c.results == nil || len(c.results) >= maxCachedTopics {
			c.results = make(map[string]cachedResult[T])
		}
		c.results[entry.topic] = entry
	}
	c.lastTopic, c.lastResult = entry.topic, entry.result
	return entry.result, nil
}

func compileRegex(cfg *connect.Config, key string) *regex.Regexp {
	re, err := regex.Compile(cfg.String(key))
	if err != nil {
		cfg.Errorf(key, "%v", err)
	}
	return re
}

// blameRegex makes a runaway match the config's fault. As the record's, it
// would send a whole topic to the dead letters, or drop it.
func blameRegex(key string, err error) error {
	if errors.Is(err, regex.ErrTimeout) {
		return connect.ConfigError(key, "%v", err)
	}
	return err
}
