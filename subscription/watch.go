package subscription

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// A scan of new names may take this long, so that slow matches can't add up to a hang.
const (
	scanBudget        = 10 * time.Second
	scanBudgetPerName = time.Millisecond
)

// Watch follows the topics that one selector selects. A connector's tasks share it.
// It matches on a goroutine of its own, so a slow pattern delays no other connector.
type Watch struct {
	selector *Selector
	log      *slog.Logger
	stop     context.CancelFunc
	done     chan struct{}

	// Only the watch's goroutine uses these.
	judged  []Topic // the listing that topics was selected from
	scanned bool
	culprit string // the name on which the pattern ran too long
	missing []string

	mu      sync.Mutex // held to write these, and by other goroutines to read them
	topics  []Topic
	err     error
	changed chan struct{}
}

// Watch starts to follow the topics that s selects, and logs their comings and goings.
// The watch starts out empty. Close it when done.
func (c *Catalog) Watch(s *Selector, log *slog.Logger) *Watch {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watch{selector: s, log: log, stop: stop, done: make(chan struct{}), changed: make(chan struct{})}
	go func() {
		defer close(w.done)
		for {
			listing, listed, changed := c.current()
			if listed {
				w.update(ctx, listing)
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	c.Refresh() // a topic is often created just before its connector
	return w
}

// Snapshot returns the selected topics that exist, sorted by name; the slice is shared, so
// don't change it. changed is closed when a name, an ID, a partition count or err next changes.
// err is a [connect.Problem] for a pattern that ran too long; topics is then the last good answer.
func (w *Watch) Snapshot() (topics []Topic, changed <-chan struct{}, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.topics, w.changed, w.err
}

// Close stops the watch, after the match in progress. It may be called more than once.
func (w *Watch) Close() {
	w.stop()
	<-w.done
}

func (w *Watch) update(ctx context.Context, listing []Topic) {
	if _, exists := Find(listing, w.culprit); w.err != nil && exists {
		return // it would only run too long again
	}
	selected, err := w.scan(ctx, listing)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		w.log.Error("cannot select topics", "error", err)
		w.publish(w.topics, err)
	default:
		changed := !slices.Equal(selected, w.topics)
		if changed || !w.scanned {
			w.logChanges(w.topics, selected)
			w.warnAboutAbsent(selected)
		}
		if changed || w.err != nil {
			w.publish(selected, nil)
		}
		w.judged, w.scanned = listing, true
	}
}

func (w *Watch) publish(topics []Topic, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.topics, w.err = topics, err
	close(w.changed)
	w.changed = make(chan struct{})
}

// scan matches only new names: the last listing and its selection hold the other verdicts.
func (w *Watch) scan(ctx context.Context, listing []Topic) (selected []Topic, err error) {
	deadline := time.Now().Add(scanBudget)
	var leftOut []string
	for _, t := range listing {
		var selects bool
		if old, ok := Find(w.judged, t.Name); ok && old.Internal == t.Internal {
			_, selects = Find(w.topics, t.Name)
		} else {
			selects, err = w.selector.Selects(t.Name)
			if deadline = deadline.Add(scanBudgetPerName); err == nil && time.Now().After(deadline) {
				err = connect.ConfigError(patternKey, "pattern ran too long: after %v it had only reached %s among %d topics", scanBudget, t.Name, len(listing))
			}
			if err != nil || ctx.Err() != nil {
				w.culprit = t.Name
				return nil, err
			}
			if selects && w.selector.IsPattern() && t.WhyLeftOut() != "" {
				selects, leftOut = false, append(leftOut, t.Name)
			}
		}
		if selects {
			selected = append(selected, t)
		}
	}
	if len(leftOut) > 0 {
		w.log.Warn("the pattern leaves out internal, storage and dead-letter topics; to read one, name it in topics", "topics", brief(leftOut))
	}
	return selected, nil
}

// Find looks a name up in topics that are sorted by name.
func Find(sorted []Topic, name string) (Topic, bool) {
	i, ok := slices.BinarySearchFunc(sorted, name, func(t Topic, name string) int { return strings.Compare(t.Name, name) })
	if !ok {
		return Topic{}, false
	}
	return sorted[i], true
}

func (w *Watch) logChanges(before, after []Topic) {
	var joined, left, recreated, grown []string
	for _, t := range after {
		switch old, existed := Find(before, t.Name); {
		case !existed:
			joined = append(joined, t.Name)
		case old.ID != t.ID && old.ID != [16]byte{}:
			recreated = append(recreated, t.Name)
		case old.Partitions < t.Partitions:
			grown = append(grown, t.Name)
		}
	}
	for _, t := range before {
		if _, exists := Find(after, t.Name); !exists {
			left = append(left, t.Name)
		}
	}
	report := func(message string, names []string) {
		if len(names) > 0 {
			w.log.Info(message, "topics", brief(names), "count", len(names), "subscribed", len(after))
		}
	}
	report("topics joined the subscription", joined)
	report("topics left the subscription", left)
	report("topics were re-created", recreated)
	report("topics have new partitions", grown)
}

func (w *Watch) warnAboutAbsent(selected []Topic) {
	if w.selector.include != nil && len(selected) == 0 {
		w.log.Warn("the pattern matches no topic; waiting for one (it must match a whole name)", "selector", w.selector.String())
	}
	missing := slices.DeleteFunc(slices.Clone(w.selector.names), func(name string) bool {
		_, exists := Find(selected, name)
		return exists
	})
	if len(missing) > 0 && !slices.Equal(missing, w.missing) {
		w.log.Warn("listed topics don't exist, or may not be described; waiting for them", "topics", brief(missing))
	}
	w.missing = missing
}
