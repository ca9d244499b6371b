//go:build servers

package elasticsearch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var masked = harness.Props{
	"transforms": "mask", "transforms.mask.type": "org.apache.kafka.connect.transforms.MaskField$Value", "transforms.mask.fields": "v",
	"transforms.mask.predicate": "tombstone", "transforms.mask.negate": "true",
	"predicates": "tombstone", "predicates.tombstone.type": "org.apache.kafka.connect.transforms.predicates.RecordIsTombstone",
}

// deliver reads the whole topic, as after a reset of the offsets.
func (s *scene) deliver(layers ...harness.Props) {
	name := harness.Unique(s.name)
	worker := s.start(append(layers, harness.Props{"name": name})...)
	s.kafka.WaitCommitted("connect-"+name, s.name)
	worker.Stop()
}

func (s *scene) recreate() {
	s.kafka.DeleteTopics(s.name)
	s.kafka.CreateTopics(1, s.name)
}

// wantValues takes the field v of each document, sorted.
func (s *scene) wantValues(index string, want ...int) {
	s.Helper()
	var got []int
	for _, d := range s.Documents(s.T, index) {
		var source struct{ V int }
		harness.Check(s, json.Unmarshal(d.Source, &source))
		got = append(got, source.V)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.Errorf("%s: got %v, want %v", index, got, want)
	}
}

var recreatedTopic = scenario{"keys in a re-created topic, and read again with a mask", func(s *scene) {
	s.produce("gone", `{"v":0}`, "gone", "", "c", `{"v":1}`, "kept", `{"v":1}`, "a", `{"v":1}`, "b", `{"v":1}`, "back", "")
	aiven := harness.Props{"connector.class": aivenClass, "schema.ignore": "true", "behavior.on.null.values": "delete"}
	s.deliver(aiven)
	s.recreate()
	s.produce("a", `{"v":2}`, "b", "", "c", `{"v":2}`, "a", `{"v":3}`, "back", `{"v":2}`)
	s.deliver(aiven)
	s.wantDocuments(s.name, `{"a":{"v":3},"c":{"v":2},"back":{"v":2},"kept":{"v":1}}`)
	s.deliver(aiven, masked, harness.Props{"batch.size": "1"})
	s.wantDocuments(s.name, `{"a":{"v":0},"c":{"v":0},"back":{"v":0},"kept":{"v":1}}`)
}}

var movedKeys = scenario{"a key that moves to another topic of the same index", func(s *scene) {
	other := s.kafka.NewTopic("search", 1)
	s.produce("a", `{"v":1}`, "a", `{"v":2}`, "b", `{"v":1}`)
	s.start(harness.Props{"topics": s.name + "," + other, "topic.index.map": other + ":" + s.name})
	s.waitCommitted()
	s.kafka.Produce(&kgo.Record{Topic: other, Key: []byte("a"), Value: []byte(`{"v":3}`)}, &kgo.Record{Topic: other, Key: []byte("b")})
	s.kafka.WaitCommitted("connect-"+s.name, other)
	s.wantDocuments(s.name, `{"a":{"v":3}}`)
}}

var recreatedKeyless = scenario{"no keys in a re-created topic", func(s *scene) {
	keyless := harness.Props{"key.ignore": "true"}
	for offset, v := range []int{1, 2} { // as an earlier release wrote them, with no version
		s.put(fmt.Sprintf("/%s/_doc/%[1]s%%2B0%%2B%d", s.name, offset), fmt.Sprintf(`{"v":%d}`, v))
	}
	s.produce("k", `{"v":1}`)
	s.deliver(keyless)
	s.wantValues(s.name, 1, 2)

	s.recreate()
	s.produce("k", `{"v":1}`, "k", `{"v":3}`, "k", `{"v":4}`)
	s.deliver(keyless)
	s.wantValues(s.name, 1, 1, 2, 3, 4)
	s.deliver(keyless, masked)
	s.wantValues(s.name, 0, 0, 0, 1, 2)
}}

func (s *scene) newStream() (name string, props harness.Props) {
	name = "logs-app-" + s.name
	s.put("/_index_template/"+s.name, `{"index_patterns":["`+name+`"],"priority":500,"data_stream":{},"template":{"settings":{"refresh_interval":-1}}}`)
	return name, harness.Props{"data.stream.type": "logs", "data.stream.dataset": "app"}
}

var recreatedStream = scenario{"a re-created topic and repeated keys in a data stream", func(s *scene) {
	stream, props := s.newStream()
	s.produce("k", `{"v":1}`)
	s.deliver(props)
	s.recreate()
	s.produce("k", `{"v":2}`, "k", `{"v":3}`)
	s.deliver(props)
	s.deliver(props)
	s.wantValues(stream, 1, 2, 3)

	s.recreate()
	s.produce("k", `{"v":4}`, "k", `{"v":5}`)
	s.deliver(props, harness.Props{"key.ignore": "false"})
	s.wantValues(stream, 1, 2, 3, 4, 5)
}}

var rollover = scenario{"a replay across a rollover", func(s *scene) {
	stream, props := s.newStream()
	s.produce("k", `{"v":1}`, "k", `{"v":2}`)
	s.deliver(props)
	s.wantValues(stream, 1, 2)
	s.Call(s.T, http.MethodPost, "/"+stream+"/_rollover", "", nil)
	s.produce("k", `{"v":3}`)
	s.deliver(props)
	s.wantValues(stream, 1, 2, 3)
}}

var rivalTopics = scenario{"topics that differ only in case, through a restart", func(s *scene) {
	rival := strings.ToUpper(s.name)
	s.kafka.CreateTopics(1, rival)
	s.produce("k", `{"v":1}`)
	worker := s.start(harness.Props{"topics": s.name + "," + rival})
	s.waitCommitted()
	s.kafka.Produce(&kgo.Record{Topic: rival, Key: []byte("k"), Value: []byte(`{"v":2}`)})
	worker.WaitAnswer("/connectors/"+s.name+"/status", `"held_count":1`, "would share")
	worker.Restart()
	worker.WaitAnswer("/connectors/"+s.name+"/status", `"held_count":1`, "would share")
	s.produce("other", `{"v":3}`)
	s.waitCommitted()
	s.wantValues(s.name, 1, 3)
}}
