//go:build servers

package soak

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// operatorFaults draws a kind of trouble, and then a sink that can have it.
func (w *world) operatorFaults() func() fault {
	var holds, skips, rewinds, replays []fault
	for _, s := range w.sinks {
		if s.block != nil {
			holds = append(holds, w.holdFault(s))
		}
	}
	for _, s := range w.numberedSinks() {
		skips, rewinds, replays = append(skips, w.skipFault(s)), append(rewinds, w.rewindFault(s)), append(replays, w.replayFault(s))
	}
	kinds := deal(w, []func() fault{deal(w, holds), deal(w, skips), deal(w, rewinds), deal(w, replays)})
	return func() fault { return kinds()() }
}

func (w *world) holdFault(s *sink) fault {
	return fault{name: "hold a topic of " + s.name, mend: s.unblock, prepare: func() { w.awaitHold(s, s.block) }}
}

// awaitHold waits until a cause holds a partition, and the other topics flow past it.
func (w *world) awaitHold(s *sink, cause func()) (first hold) {
	start := time.Now()
	cause()
	w.awaitStatus(s, "to hold a partition", func(c status) bool {
		i := slices.IndexFunc(c.Held, func(h hold) bool { return h.Since.After(start) })
		if i >= 0 {
			first = c.Held[i]
		}
		return i >= 0
	})
	if s.bank == nil { // whose transactions span its topics
		w.expectCommits(s, slices.DeleteFunc(slices.Clone(w.topics), func(topic string) bool { return topic == first.Topic }))()
	}
	return first
}

// reconfigure waits until no flawed record is under way. One that met both configs could land and be replayed too.
func (w *world) reconfigure(s *sink, more harness.Props) (restore func()) {
	w.source.set(true, sound)
	w.awaitDelivery()
	w.configure(s, more)
	return func() {
		w.configure(s, s.usual)
		w.source.set(false, sound)
	}
}

func (w *world) skipFault(s *sink) fault {
	var at hold
	var wait func() int
	var restore func()
	return fault{
		name: "skip a bad record of " + s.name,
		prepare: func() {
			restore = w.reconfigure(s, harness.Props{"errors.tolerance": "none", "errors.scope": "partition"})
			at = w.awaitHold(s, func() { w.source.set(true, garbled) })
		},
		strike: func() {
			isPassed := func() bool { return w.committed(s)(at.Topic, at.Partition) > at.Offset }
			wait = w.command(isPassed, "skip", s.name, "--topic", at.Topic, "--partition", fmt.Sprint(at.Partition), "--offset", fmt.Sprint(at.Offset))
		},
		mend: func() {
			wait()
			w.expectCommits(s, w.topics)() // before the usual config could pass the record in its stead
			restore()
		},
	}
}

// rewind is the numbers of the lasting topics that come again: up to surely, and perhaps up to atMost, once for each try.
type rewind struct {
	from, surely, atMost int64
	tries                int
}

func (w *world) rewindFault(s *sink) fault {
	var r rewind
	var wait func() int
	return fault{
		name: "rewind " + s.name,
		strike: func() {
			second := int64(*rate)
			r = rewind{from: max(w.delivered/second-2, 0) * second, surely: w.delivered}
			wait = w.command(nil, "rewind", s.name, "--force", "--topics", lastingPattern, "--to", w.source.timeOf(r.from).Format(time.RFC3339))
		},
		mend: func() {
			r.tries = wait()
			r.atMost = w.source.count()
			s.rewinds = append(s.rewinds, r)
		},
	}
}

func (w *world) replayFault(s *sink) fault {
	var wait func() int
	var restore func()
	return fault{
		name:    "replay the dead letters of " + s.name,
		prepare: func() { restore = w.reconfigure(s, nil) },
		strike:  func() { wait = w.replay(s) },
		mend: func() {
			wait()
			restore()
		},
	}
}

// replay needs force for the letters of deleted topics.
func (w *world) replay(s *sink) (wait func() int) {
	return w.command(nil, "dead-letters", s.name, "--replay", "--force")
}

// command runs in the background, at one worker after another, until it succeeds or a try that failed turns out to
// have done the work. Waiting for it returns the number of tries.
func (w *world) command(isDone func() bool, args ...string) (wait func() int) {
	var urls []string
	for _, i := range w.random.Perm(len(w.workers)) {
		urls = append(urls, w.workers[i].URL)
	}
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*harness.Patience)
	program, tries, ended := harness.Binary(w.t), 0, false
	var running sync.WaitGroup
	running.Go(func() {
		defer cancel()
		for ; !ended && ctx.Err() == nil; tries++ {
			time.Sleep(time.Duration(min(tries, 2)) * 500 * time.Millisecond)
			output, err := exec.CommandContext(ctx, program, append(args, "--url", urls[tries%len(urls)])...).CombinedOutput()
			ended = err == nil || isDone != nil && isDone()
			w.logf("  %s %s: %.400s", args[0], args[1], bytes.ReplaceAll(output, []byte("\n"), []byte(" ")))
		}
	})
	w.t.Cleanup(running.Wait)
	return func() int {
		if running.Wait(); !ended {
			w.t.Fatalf("%q has not succeeded in %d tries", args, tries)
		}
		return tries
	}
}
