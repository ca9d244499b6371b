//go:build servers

package core

import (
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func TestABinaryKeyOrHeaderIsBadOnlyWhereItIsUsed(t *testing.T) {
	for name, tc := range map[string]struct {
		props harness.Props
		lines int
	}{
		"unused":  {nil, 3},
		"written": {harness.Props{"format": "record"}, 1},
		"hoisted": {harness.Props{"transforms": "a", "transforms.a.type": "HoistField$Key", "transforms.a.field": "k"}, 2},
		"dropped": {harness.Props{"format": "record", "transforms": "a", "transforms.a.type": "DropHeaders", "transforms.a.headers": "h"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, harness.Merge(tc.props, harness.Props{"errors.tolerance": "all"}))
			topic, value := s.newTopic("a", 1), []byte("1")
			s.Produce(
				&kgo.Record{Topic: topic, Value: value, Key: []byte("\xff\x01")},
				&kgo.Record{Topic: topic, Value: value, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("\xfe")}}},
				&kgo.Record{Topic: topic, Value: value, Key: []byte("k")},
			)
			s.StartWorker(quick, s.connector)
			s.WaitCommitted(s.group, topic)
			out, err := os.ReadFile(s.out)
			if err != nil || strings.Count(string(out), "\n") != tc.lines {
				t.Errorf("got %q, %v, want %d lines", out, err, tc.lines)
			}
		})
	}
}
