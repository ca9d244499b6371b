//go:build servers

package elasticsearch

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/sinkworker/sinkworker/test/internal/harness"
	"github.com/sinkworker/sinkworker/test/internal/searchserver"
)

// This build of the server can't issue API keys. It shows that it reads ours, and a gateway stands in for the rest: it
// takes one key, and passes requests on as a user who may only write.
var apiKeys = scenario{"API keys", func(s *scene) {
	const key, encoded = "key-id:key-secret", "a2V5LWlkOmtleS1zZWNyZXQ="
	s.produce("a", `{"n":1}`)
	base := harness.Merge(s.deadLetters(), harness.Props{"connection.username": "", "connection.password": ""})

	worker := s.start(base, harness.Props{"connection.api.key": key})
	worker.WaitLog("delivery is interrupted", "401", "API key: ", "id key-id")
	worker.Stop()

	target, err := url.Parse(s.URL)
	harness.Check(s, err)
	gateway := httptest.NewServer(&httputil.ReverseProxy{Transport: s.Client.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(target); r.In.Header.Get("Authorization") == "ApiKey "+encoded {
			r.Out.SetBasicAuth(searchserver.Writer, searchserver.Password)
		}
	}})
	defer gateway.Close()
	s.start(base, harness.Props{"connection.url": gateway.URL, "connection.api.key": encoded})
	s.waitCommitted()
	s.wantDocuments(s.name, `{"a":{"n":1}}`)
	s.wantDeadLetters()
}}

var wrongPassword = scenario{"a wrong password, authority or role is waited out", func(s *scene) {
	s.produce("a", `{"n":1}`)
	dead := s.deadLetters()
	worker := s.start(dead, harness.Props{"connection.password": "not-the-password"})
	worker.WaitLog("delivery is interrupted", "401")
	if worker.Stop(); strings.Contains(worker.Log(), "not-the-password") {
		s.Errorf("the log holds the password")
	}
	worker = s.start(harness.Props{"elastic.https.ssl.truststore.location": ""})
	worker.WaitLog("delivery is interrupted", "unknown authority")
	worker.Stop()
	s.start(dead, harness.Props{"connector.class": confluentClass, "connection.username": searchserver.Writer}).
		WaitAnswer("/connectors/"+s.name+"/status", `"held_count":1`, "read the mapping", "403")
	s.wantDocuments(s.name, `{}`)
	s.wantDeadLetters()
}}
