package objects

import (
	"context"
	"math"
	"net/url"
	"strings"
	"sync"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/renamed"
)

// TopicMark stands for the topic in [Config.Place].
const TopicMark = "{{topic}}"

// predecessors finds the cursors that other connectors keep in the same store. It
// lists them once, when it is first asked.
type predecessors struct {
	sink  *Sink
	names func() (map[string][]string, error) // by the part after the connector's folder
}

func (s *Sink) predecessors(ctx context.Context) predecessors {
	return predecessors{s, sync.OnceValues(func() (map[string][]string, error) {
		names, err := s.store.List(ctx, s.cursorStem(), math.MaxInt)
		byPartition := make(map[string][]string)
		for _, name := range names {
			_, partition, _ := strings.Cut(strings.TrimPrefix(name, s.cursorStem()), "/")
			byPartition[partition] = append(byPartition[partition], name)
		}
		return byPartition, err
	})}
}

// check returns an error if another connector has delivered p to the same place.
func (o predecessors) check(ctx context.Context, task connect.Task, p connect.Partition) error {
	names, err := o.names()
	if err != nil {
		return err
	}
	own := o.sink.cursorName(task, p)
	for _, name := range names[strings.TrimPrefix(own, o.sink.cursorFolder(task))] {
		if name == own {
			continue
		}
		c, err := o.sink.readCursor(ctx, name)
		if err != nil { // as under another encryption key; it is no concern if nothing lies here
			if occupied, listErr := o.sink.isSamePlace(ctx, cursorState{Topic: p.Topic}); occupied || listErr != nil {
				return err
			}
			continue
		}
		escaped, _, _ := strings.Cut(strings.TrimPrefix(name, o.sink.cursorStem()+connectorMark), "/")
		connector, _ := url.QueryUnescape(escaped) // it only names it in the message
		repeat := renamed.Check(task, p, connector, c.state.position())
		if repeat == nil {
			continue
		}
		if same, err := o.sink.isSamePlace(ctx, c.state); err != nil {
			return err
		} else if same {
			return repeat
		}
	}
	return nil
}

// isSamePlace reports whether a cursor's objects lie where this sink's would. For
// a cursor that does not say, any object there is taken for one of them.
func (s *Sink) isSamePlace(ctx context.Context, c cursorState) (bool, error) {
	if c.Place != "" {
		return c.Place == s.config.Place, nil
	}
	prefix, _, _ := strings.Cut(strings.ReplaceAll(s.config.Place, TopicMark, c.Topic), "{{")
	names, err := s.store.List(ctx, prefix, 1)
	return len(names) > 0, err
}
