//go:build servers

package elasticsearch

import (
	"net/http"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var verified = scenario{"verify finds and repairs", func(s *scene) {
	for _, method := range []string{"insert", "upsert"} {
		s := newScene(s.T, s.server)
		worker := s.start(harness.Props{"write.method": method, "behavior.on.null.values": "delete"})
		s.produce("a/1", `{"n":1.50,"in":{"x":1}}`, "b", `{"n":2,"in":{"x":1}}`, "c", `{"n":3}`, "a/1", `{"in":{"y":"é"}}`, "b", `{"in":null}`, "c", "")
		s.waitCommitted()
		worker.WantVerdict("exit 0, checked 2")

		s.Call(s.T, http.MethodDelete, "/"+s.name+"/_doc/a%2F1", "", nil)
		s.put("/"+s.name+"/_doc/b", `{"n":9,"in":{"x":1}}`)
		s.put("/"+s.name+"/_doc/c", `{"n":3}`)
		worker.WantVerdict("exit 0, checked 2, missing 1, different 1, extra 1, repaired 3", "--repair")
		s.produce("b", `{"n":4}`)
		s.waitCommitted()
		worker.WantVerdict("exit 0, checked 2")
	}
}}
