//go:build servers

package upgrade

import (
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var shapes = map[string]shape{
	"standalone":          {},
	"standalone-embedded": {embedded: true},
	"cluster":             {cluster: true},
	"cluster-embedded":    {cluster: true, embedded: true},
}

func forEachShape(t *testing.T, test func(*testing.T, *deployment)) {
	forEachRelease(t, func(t *testing.T, old release) {
		for name, s := range shapes {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, deploy(t, old, s))
			})
		}
	})
}

func TestAfterAStop(t *testing.T) {
	forEachShape(t, func(t *testing.T, d *deployment) {
		d.restartAll((*deployment).stop, harness.Binary(t))
		d.audit(false)
	})
}

func TestAfterAKill(t *testing.T) {
	forEachShape(t, func(t *testing.T, d *deployment) {
		d.outrunCommits()
		d.restartAll((*deployment).kill, harness.Binary(t))
		d.audit(true)
	})
}

func TestOneWorkerAtATime(t *testing.T) {
	forEachRelease(t, func(t *testing.T, old release) {
		for name, killed := range map[string]bool{"stopped": false, "killed": true} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				d := deploy(t, old, shape{cluster: true})
				upgrade := func(w *harness.Worker) {
					if killed {
						d.kill(w)
					} else {
						d.stop(w)
					}
					w.Path = harness.Binary(t)
					d.start(w)
				}
				first, second := d.workers[0], d.workers[1]
				upgrade(first)
				d.awaitFlow(d.pipelines)

				// In a mixed cluster, the old release also takes over from the new one.
				d.stop(first)
				d.awaitFlow(d.pipelines)
				d.start(first)
				d.awaitFlow(d.pipelines)

				upgrade(second)
				d.audit(killed)
			})
		}
	})
}
