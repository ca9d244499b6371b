//go:build servers

package rest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// step is one line of a scenario that was recorded from Kafka Connect 4.4.
type step struct {
	Method, Path string
	Body         any
	Status       int
	Response     any
	Produce      *struct {
		Topic  string
		Values []string
	}
}

// The scenario has fixed names, so each run has a broker of its own.
func TestTranscriptOfConnect(t *testing.T) {
	for mode, workers := range map[string][]props{"standalone": {nil}, "cluster": slices.Repeat([]props{clusterProps()}, 2)} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			kafka := harness.StartKafka(t, harness.KafkaOptions{})
			kafka.CreateTopics(1, "orders", "broken")
			var running []*harness.Worker
			for _, config := range workers {
				running = append(running, kafka.StartWorker(config))
			}
			for _, w := range running {
				waitWorkers(t, w, len(running))
			}
			for i, s := range readTranscript(t) {
				if s.Produce != nil {
					kafka.ProduceValues(s.Produce.Topic, s.Produce.Values...)
					continue
				}
				// Any worker takes a change, and all of them must come to show it.
				asked := running
				if strings.HasPrefix(s.Path, "/admin") {
					asked = running[:1]
				}
				if s.Method != http.MethodGet {
					if err := s.play(asked[i%len(asked)]); err != nil {
						t.Fatalf("line %d: %v", i+1, err)
					}
					continue
				}
				for _, w := range asked {
					w.WaitFor(fmt.Sprint("line ", i+1), func() error { return s.play(w) })
				}
			}
		})
	}
}

func readTranscript(t *testing.T) (steps []step) {
	text, err := os.ReadFile("testdata/rest.jsonl")
	harness.Check(t, err)
	filled := strings.NewReplacer("${CLASS}", "org.apache.kafka.connect.file.FileStreamSinkConnector", "${DIR}", t.TempDir()).Replace(string(text))
	for line := range strings.Lines(filled) {
		var s step
		harness.Check(t, json.Unmarshal([]byte(line), &s))
		steps = append(steps, s)
	}
	return steps
}

func (s step) play(w *harness.Worker) error {
	code, text := w.REST(s.Method, s.Path, s.Body)
	var got any
	err := json.Unmarshal([]byte(text), &got)
	switch onlyShape := strings.HasPrefix(s.Path, "/connector-plugins") || strings.HasPrefix(s.Path, "/admin"); {
	case code != s.Status:
		err = fmt.Errorf("want status %d", s.Status)
	case s.Response == nil && text == "":
		return nil
	case err == nil:
		err = agree(s.Response, got, onlyShape)
	}
	if err == nil && strings.HasSuffix(s.Path, "/validate") && code == http.StatusOK {
		if want, got := faultyKeys(s.Response), faultyKeys(got); !slices.Equal(want, got) {
			err = fmt.Errorf("the keys with errors are %q, want %q", got, want)
		}
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w; the answer was %d %.2000s", s.Method, s.Path, err, code, text)
	}
	return nil
}

func faultyKeys(validation any) (keys []string) {
	for _, config := range validation.(map[string]any)["configs"].([]any) {
		if value := config.(map[string]any)["value"].(map[string]any); len(value["errors"].([]any)) > 0 {
			keys = append(keys, value["name"].(string))
		}
	}
	slices.Sort(keys)
	return keys
}

// agree checks that all that was recorded is there. With onlyShape, types count and values don't.
func agree(want, got any, onlyShape bool) error {
	if onlyShape && (want == nil || got == nil) {
		return nil
	}
	if reflect.TypeOf(want) != reflect.TypeOf(got) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	switch want := want.(type) {
	case map[string]any:
		return objectsAgree(want, got.(map[string]any), onlyShape)
	case []any:
		got := got.([]any)
		if onlyShape && len(want) > 0 && len(got) > 0 {
			want, got = want[:1], got[:1]
		}
		if len(want) != len(got) && !onlyShape {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		var errs []error
		for i := range min(len(want), len(got)) {
			errs = append(errs, agree(want[i], got[i], onlyShape))
		}
		return errors.Join(errs...)
	}
	if want != got && !onlyShape {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func objectsAgree(want, got map[string]any, onlyShape bool) error {
	if _, isConfig := want["connector.class"]; (isConfig || len(want) == 0) && len(got) != len(want) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	for key, value := range want {
		if _, present := got[key]; !present {
			return fmt.Errorf("%s is missing", key)
		}
		isOurs := slices.Contains([]string{"message", "trace", "version", "commit", "kafka_cluster_id", "worker_id", "task.class"}, key)
		if err := agree(value, got[key], onlyShape || isOurs); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}
