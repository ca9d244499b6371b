package subscription

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func topic(name string, id byte, partitions int32) Topic {
	return Topic{Name: name, ID: [16]byte{id}, Partitions: partitions}
}

// cluster runs a catalog on a fake clock, inside a synctest bubble.
type cluster struct {
	*Catalog
	t *testing.T

	mu       sync.Mutex
	listing  []Topic
	err      error
	delay    time.Duration
	listings int
	logged   bytes.Buffer
}

func startCluster(t *testing.T, interval time.Duration, topics ...Topic) *cluster {
	c := &cluster{t: t, listing: topics}
	c.Catalog = NewCatalog(func(ctx context.Context) ([]Topic, error) {
		c.mu.Lock()
		c.listings++
		listing, delay, err := c.listing, c.delay, c.err
		c.mu.Unlock()
		sleep(ctx, delay, nil)
		return listing, err
	}, interval, slog.New(slog.NewTextHandler(c, nil)))
	go c.Run(t.Context())
	time.Sleep(time.Millisecond)
	return c
}

// after applies a change, lets d pass, and returns how many listings began meanwhile.
func (c *cluster) after(d time.Duration, change func()) int {
	c.mu.Lock()
	change()
	c.listings = 0
	c.mu.Unlock()
	time.Sleep(d)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listings
}

func (c *cluster) watch(s *Selector) *Watch {
	w := c.Watch(s, c.log)
	c.t.Cleanup(w.Close)
	c.after(time.Second, func() {})
	return w
}

func (c *cluster) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.logged.Write(line)
}

func (c *cluster) wantLog(text string, times int) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if got := strings.Count(c.logged.String(), text); got != times {
		c.t.Errorf("%q is logged %d times, want %d:\n%s", text, got, times, &c.logged)
	}
}

func wantTopics(t *testing.T, w *Watch, want ...Topic) <-chan struct{} {
	t.Helper()
	got, changed, err := w.Snapshot()
	if !slices.Equal(got, want) || err != nil {
		t.Fatalf("got %v, %v, want %v", got, err, want)
	}
	return changed
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

// prefix stands in for a pattern, to count matches and to make them slow.
type prefix struct {
	text    string
	cost    time.Duration
	matches atomic.Int64
}

func (p *prefix) String() string { return p.text + ".*" }

func (p *prefix) Matches(name string) (bool, error) {
	p.matches.Add(1)
	time.Sleep(p.cost)
	return strings.HasPrefix(name, p.text), nil
}

func TestWatchFollowsATopicsLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, internal := topic("other", 9, 1), Topic{Name: "a-internal", Internal: true}
		c, pattern := startCluster(t, time.Second, other, internal), &prefix{text: "a"}
		w := c.watch(&Selector{include: pattern})
		changed := wantTopics(t, w)
		c.wantLog("matches no topic", 1)

		for _, step := range []Topic{topic("a", 1, 1), topic("a", 1, 3), topic("a", 2, 1)} {
			c.after(time.Second, func() { c.listing = []Topic{other, step, internal} })
			if !isClosed(changed) {
				t.Fatalf("no signal for %v", step)
			}
			changed = wantTopics(t, w, step)
		}
		c.after(time.Minute, func() { c.listing = append(c.listing, topic("unrelated", 8, 1)) })
		c.after(2*time.Second, func() { c.listing = nil })
		if isClosed(changed) {
			t.Error("an unrelated topic or two absences signalled a change")
		}
		c.after(time.Second, func() {})
		wantTopics(t, w)

		if got := pattern.matches.Load(); got != 4 {
			t.Errorf("%d matches, want one for each of 4 names", got)
		}
		for _, event := range []string{"joined", "left", "re-created", "new partitions"} {
			c.wantLog(event, 1)
		}
	})
}

func TestListedTopics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		internal := Topic{Name: "__consumer_offsets", Internal: true}
		c := startCluster(t, time.Second, internal)
		w := c.watch(&Selector{names: []string{internal.Name, "late"}})
		wantTopics(t, w, internal)
		c.after(time.Minute, func() { c.listing = []Topic{topic("late", 1, 1), internal} })
		wantTopics(t, w, internal, topic("late", 1, 1))
		c.wantLog("waiting for them\" topics=late", 1)
	})
}

func TestPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t, time.Second, topic("a", 1, 1))
		if n := c.after(time.Minute, func() {}); n != 60 {
			t.Errorf("%d quick listings in a minute, want 60", n)
		}
		if n := c.after(time.Minute, func() { c.delay = 2 * time.Second }); n != 6 {
			t.Errorf("%d slow listings in a minute, want 6", n)
		}
		if n := c.after(time.Minute, func() { c.delay, c.err = 0, errors.New("refused") }); n > 18 {
			t.Errorf("%d failed listings in a minute, want a backoff", n)
		}
		if topics, err := c.Topics(); len(topics) != 1 || err == nil {
			t.Errorf("during an outage: %v, %v, want the last listing and an error", topics, err)
		}
		c.wantLog("cannot list topics", 2)
		c.after(maxBackoff, func() { c.err = nil })
		c.wantLog("can be listed again", 1)
	})
}

func TestRefreshIsPromptButLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, listings := startCluster(t, time.Hour), 0
		for range 100 {
			listings += c.after(10*time.Millisecond, c.Refresh)
		}
		if listings != 5 {
			t.Errorf("%d listings in a second, want 5", listings)
		}
	})
}

func manyTopics(n int) []Topic {
	topics := make([]Topic, n)
	for i := range topics {
		topics[i] = topic(fmt.Sprintf("t%05d", i), 1, 6)
	}
	return topics
}

func TestSlowPatternFailsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t, time.Second, manyTopics(10_000)...)
		slow := c.watch(&Selector{include: &prefix{text: "t", cost: 500 * time.Millisecond}})
		wantTopics(t, c.watch(&Selector{include: &prefix{text: "t"}}), c.listing...)
		c.wantLog("and 9980 more", 1)

		c.after(scanBudget, func() {})
		if _, _, err := slow.Snapshot(); err == nil || !strings.Contains(err.Error(), "ran too long") {
			t.Errorf("got %v, want a named error", err)
		}
		c.after(5*time.Second, func() { c.listing = manyTopics(1) })
		wantTopics(t, slow, c.listing...)
	})
}

func TestRunawayPatternNamesKeyAndTopic(t *testing.T) {
	name := strings.Repeat("a", 60)
	s, err := NewPattern(`(\w+\.?)+(?<=x)\1`)
	if err != nil {
		t.Fatal(err)
	}
	log := slog.New(slog.DiscardHandler)
	c := NewCatalog(func(context.Context) ([]Topic, error) { return []Topic{{Name: name}}, nil }, time.Second, log)
	w := c.Watch(s, log)
	defer w.Close()
	_, changed, _ := w.Snapshot()
	go c.Run(t.Context())
	<-changed
	if _, _, err := w.Snapshot(); err == nil || !strings.HasPrefix(err.Error(), "topics.pattern: on topic "+name+": pattern ran too long") {
		t.Errorf("got %v", err)
	}
}

func TestStaleBrokerNeverTurnsATopicBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, history := ledger{entries: map[string]*entry{}}, [][]Topic{nil}
		now := topic("a", 1, 1)
		for range rapid.IntRange(1, maxFormerIDs).Draw(t, "steps") {
			if now.Partitions++; rapid.Bool().Draw(t, "re-create") {
				now = topic("a", now.ID[0]+1, 1)
			}
			history = append(history, []Topic{now})
			l.merge([]Topic{now})
			for range absencesToDelete - 1 {
				changed, _ := l.merge(rapid.SampledFrom(history).Draw(t, "stale"))
				if changed || !slices.Equal(l.topics(), []Topic{now}) {
					t.Fatalf("got %v (changed: %v), want %v", l.topics(), changed, now)
				}
			}
		}
	})
}

func TestAStepBackThatPersistsIsBelieved(t *testing.T) {
	for _, reports := range [][2]Topic{{topic("a", 2, 1), topic("a", 1, 1)}, {topic("a", 0, 1), topic("a", 0, 5)}} {
		l := ledger{entries: map[string]*entry{}}
		l.merge(reports[:1])
		l.merge(reports[1:])
		for i := 1; i <= repeatsToGoBack; i++ {
			if changed, _ := l.merge(reports[:1]); changed != (i == repeatsToGoBack) {
				t.Errorf("%v: changed = %v at repeat %d", reports, changed, i)
			}
		}
	}
}

func BenchmarkUnchangedListing(b *testing.B) {
	l, listing := ledger{entries: map[string]*entry{}}, manyTopics(10_000)
	l.merge(listing)
	b.ReportAllocs()
	for b.Loop() {
		l.merge(listing)
	}
}
