//go:build servers

package s3

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// flawed is a destination that takes every topic but one, until it is repaired.
type flawed struct {
	connector harness.Props
	repair    func()
	read      func(topic string) []harness.Numbered
}

func flawedBucket(s *scene, broken string) flawed {
	gateway := s.store.NewGateway(s.t)
	gateway.Intercept(denyUnder("topics/" + broken + "/"))
	return flawed{
		connector: s.connector("", through(gateway)),
		repair:    func() { gateway.Intercept(nil) },
		read: func(topic string) []harness.Numbered {
			for _, key := range s.bucket.Keys("topics/") {
				if len(s.bucket.Read(key)) < 2 {
					s.t.Errorf("a retry has left the object %s", key)
				}
			}
			return readLines[harness.Numbered](s.t, s.bucket, "topics/"+topic+"/")
		},
	}
}

// flawedPath has a file where the broken topic's folder should be.
func flawedPath(s *scene, broken, key, value, glob string) flawed {
	root := s.t.TempDir()
	harness.Check(s.t, os.WriteFile(filepath.Join(root, broken), nil, 0o600))
	return flawed{
		connector: harness.Props{
			"name": harness.Unique(key), "connector.class": "file", key: filepath.Join(root, value),
			"rotate.interval.ms": "200", "errors.retry.delay.max.ms": "300",
		},
		repair: func() { harness.Check(s.t, os.Remove(filepath.Join(root, broken))) },
		read: func(topic string) []harness.Numbered {
			return harness.ReadNumbered(s.t, filepath.Join(root, topic, glob))
		},
	}
}

func TestOneBrokenPathHoldsOnlyItsTopic(t *testing.T) {
	s := newScene(t)
	good, broken := s.NewTopic("good", 2), s.NewTopic("broken", 2)
	var destinations []flawed
	var connectors []harness.Props
	for _, guarantee := range []harness.Props{nil, exactlyOnce} {
		for _, d := range []flawed{
			flawedBucket(sceneOn(t, s.store), broken),
			flawedPath(s, broken, "file", "${topic}/x.log", "x.log"),
			flawedPath(s, broken, "folder", "", "*/*.json*"),
		} {
			d.connector = harness.Merge(d.connector, guarantee, harness.Props{"topics": good + "," + broken})
			destinations, connectors = append(destinations, d), append(connectors, d.connector)
		}
	}

	worker := s.StartWorker(quick, connectors...)
	const rounds, each = 3, 50
	for round := range int64(rounds) {
		s.ProduceNumbered(broken, round*each, (round+1)*each)
		s.ProduceNumbered(good, round*each, (round+1)*each)
		for _, connector := range connectors {
			s.WaitCommitted(groupOf(connector), good)
			waitHeld(t, worker, connector["name"], broken, 2)
			if code, body := worker.REST(http.MethodGet, "/connectors/"+connector["name"]+"/offsets", nil); code != http.StatusOK {
				t.Errorf("the offsets of %s: %d %s", connector["name"], code, body)
			}
		}
		if round == 0 {
			worker.Stop()
			worker.Start()
		}
	}

	for _, d := range destinations {
		d.repair()
	}
	for _, d := range destinations {
		s.WaitCommitted(groupOf(d.connector), broken)
		waitHeld(t, worker, d.connector["name"], broken, 0)
		for _, topic := range []string{good, broken} {
			if err := harness.Audit(d.read(topic), 0, rounds*each).ExactlyOnce(); err != nil {
				t.Errorf("%s, %s: %v", d.connector["name"], topic, err)
			}
		}
	}
}

// waitHeld waits until so many partitions are held, all of them the topic's.
func waitHeld(t *testing.T, worker *harness.Worker, connector, topic string, want int) {
	t.Helper()
	worker.WaitFor("the holds of "+connector, func() error {
		var status struct {
			Healthy bool
			Held    []struct{ Topic string }
		}
		_, body := worker.REST(http.MethodGet, "/connectors/"+connector+"/status", nil)
		ok := json.Unmarshal([]byte(body), &status) == nil && len(status.Held) == want && status.Healthy == (want == 0)
		for _, held := range status.Held {
			ok = ok && held.Topic == topic
		}
		if !ok {
			return fmt.Errorf("the status is %s", body)
		}
		return nil
	})
}

func TestChangingTheGuaranteeRepeatsNothing(t *testing.T) {
	s, root := newScene(t), t.TempDir()
	topic := s.NewTopic("guarantee", 2)
	connectors := []harness.Props{
		s.connector(topic),
		{"name": harness.Unique("file"), "connector.class": "file", "topics": topic, "file": filepath.Join(root, "out")},
	}
	const each = 20
	for round, guarantee := range []harness.Props{exactlyOnce, nil, exactlyOnce} {
		s.ProduceNumbered(topic, int64(round*each), int64((round+1)*each))
		worker := s.StartWorker(quick, harness.Merge(connectors[0], guarantee), harness.Merge(connectors[1], guarantee))
		for _, connector := range connectors {
			s.WaitCommitted(groupOf(connector), topic)
		}
		worker.Stop()
	}
	harness.Check(t, s.audit("topics/", 3*each).ExactlyOnce())
	harness.Check(t, harness.Audit(harness.ReadNumbered(t, filepath.Join(root, "out")), 0, 3*each).ExactlyOnce())
}
