package rest

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/file"
	"github.com/sinkworker/sinkworker/internal/base/loglevel"
	"github.com/sinkworker/sinkworker/internal/control/cluster"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/internal/net/testcert"
	"github.com/sinkworker/sinkworker/internal/records/converters"
	"github.com/sinkworker/sinkworker/worker"
)

type props = map[string]string

type fixture struct {
	*testing.T
	*Server
	node   *cluster.Node
	broker *kfake.Cluster
	client *http.Client
	url    string

	mu  sync.Mutex
	log strings.Builder
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func serve(t *testing.T, layers ...props) *fixture {
	t.Parallel()
	f := &fixture{T: t, client: &http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Minute}}}
	var err error
	f.broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders.eu", "payments"))
	check(t, err)
	t.Cleanup(f.broker.Close)

	all := props{
		"bootstrap.servers": f.broker.ListenAddrs()[0], "state.dir": t.TempDir(), listenersKey: "HTTP://127.0.0.1:0",
		"config.providers": "file", "config.providers.file.class": "file",
	}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	cfg, problems := Configure(all)
	check(t, problems.Err())
	f.Server, err = Listen(t.Context(), cfg)
	check(t, err)
	f.url = strings.ToLower(f.bound[0].String())

	providers, err := config.NewProviders(all)
	check(t, err)
	backend := Backend{Registry: new(connect.Registry), Levels: loglevel.New("info"), Log: slog.New(slog.NewTextHandler(f, nil))}
	file.Register(backend.Registry)
	converters.Register(backend.Registry)
	backend.Node, err = cluster.New(cluster.Options{
		Options: worker.Options{Props: all, Registry: backend.Registry, Log: backend.Log, Resolve: providers.Resolve},
		Config:  &cluster.Config{}, StateDir: all["state.dir"], WorkerID: f.WorkerID(), Levels: backend.Levels,
	})
	check(t, err)
	t.Cleanup(backend.Node.Close)
	check(t, backend.Node.Start(t.Context(), nil))
	f.node = backend.Node
	f.Serve(backend)
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *fixture) logged(text string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Contains(f.log.String(), text)
}

// expect makes a request such as "GET /", and returns the answer's body.
func (f *fixture) expect(status int, line, body string, headers props) string {
	f.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, f.url+path, strings.NewReader(body))
	check(f.T, err)
	if body != "" {
		request.Header.Set("Content-Type", "application/json; charset=utf-8")
	}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	request.Host = headers["Host"]
	answer, err := f.client.Do(request)
	check(f.T, err)
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body) // a refusal may end in a reset
	if answer.StatusCode != status {
		f.Errorf("%s with %v: %d %.300s, want %d", line, headers, answer.StatusCode, text, status)
	}
	return string(text)
}

const sink = `{"connector.class": "file", "topics": "payments"}`

func TestWebPagesCannotDriveTheAPI(t *testing.T) {
	f := serve(t, props{hostsKey: "connect.internal", originsKey: "https://ui.example", methodsKey: "GET,PUT"})
	for _, c := range []struct {
		status  int
		headers props
	}{
		{403, props{"Origin": "https://other.example"}},
		{403, props{"Origin": "null"}},
		{403, props{"Origin": "http://127.0.0.1:1"}},
		{403, props{"Sec-Fetch-Site": "cross-site"}},
		{403, props{"Host": "rebound.example:8083", "Origin": "http://rebound.example:8083"}},
		{403, props{"Host": "rebound.example"}},
		{415, props{"Content-Type": "text/plain"}},
		{415, props{"Content-Type": "application/x-www-form-urlencoded"}},
		{201, props{"Origin": f.url}},
		{200, props{"Host": "LOCALHOST:1"}},
		{200, props{"Host": "[::1]:8083"}},
		{200, props{"Host": "connect.internal"}},
		{200, props{"Origin": "https://ui.example"}},
	} {
		f.expect(c.status, "PUT /connectors/c/config", sink, c.headers)
	}
	f.expect(403, "DELETE /connectors/c", "", props{"Origin": "https://ui.example"})
	f.expect(204, "OPTIONS /connectors/c", "", props{"Origin": "https://ui.example", "Access-Control-Request-Method": "PUT"})
	f.expect(403, "GET /connectors/c/config", "", props{"Origin": "https://other.example"})
}

func TestAPageThatMayNotChangeConnectorsSeesNoRecord(t *testing.T) {
	f := serve(t, props{originsKey: "https://ui.example"})
	f.expect(201, "PUT /connectors/c/config", sink, nil)
	f.expect(403, "POST /connectors/c/peek", "", props{"Origin": "https://ui.example"})
	f.expect(200, "POST /connectors/c/peek", "", props{"Origin": f.url})
	f.expect(403, "GET /connectors/c/dead-letters", "", props{"Origin": "https://ui.example"})
}

func TestOpenListenerTakesAnyNameExceptFromABrowser(t *testing.T) {
	cfg, problems := Configure(props{listenersKey: "HTTP://0.0.0.0:8083", anonymousKey: "true"})
	check(t, problems.Err())
	g := &guard{config: cfg, listener: cfg.listeners[0], next: http.NotFoundHandler()}
	for agent, want := range map[string]int{"curl/8": 404, "Mozilla/5.0": 403} {
		request, answer := httptest.NewRequest(http.MethodGet, "http://service:8083/", nil), httptest.NewRecorder()
		request.Header.Set("User-Agent", agent)
		if g.ServeHTTP(answer, request); answer.Code != want {
			t.Errorf("%s got %d, want %d", agent, answer.Code, want)
		}
	}
}

func TestListenerBeyondLoopbackNeedsALogin(t *testing.T) {
	users := writeFile(t, "alice=wonder")
	for _, address := range []string{"HTTP://:8083", "HTTP://[::]:8083", "HTTP://worker.example:8084"} {
		if _, problems := Configure(props{listenersKey: address}); !strings.Contains(fmt.Sprint(problems.Err()), anonymousKey+"=true") {
			t.Errorf("%s with no login: %v", address, problems)
		}
		if _, problems := Configure(props{listenersKey: address, usersKey: users}); problems.Err() != nil || !strings.Contains(problems.Error(), "in clear") {
			t.Errorf("%s with a login: %v", address, problems)
		}
	}
}

func TestLiteralSecretsAreMaskedAndStayWhereTheyAre(t *testing.T) {
	f := serve(t)
	const config = `{"name": "c", "connector.class": "file", "topics": "payments", "db.password": "hunter2", "db.url": "pg://u:hunter2@one/db"}`
	answers := []string{
		f.expect(201, "POST /connectors", `{"name": "c", "config": `+config+`}`, nil),
		f.expect(200, "PUT /connectors/c/config", config, nil),
		f.expect(200, "PATCH /connectors/c/config", `{"tasks.max": 2}`, nil),
		f.expect(200, "PUT /connector-plugins/file/config/validate", config, nil),
	}
	for _, path := range []string{"/connectors?expand=info&expand=status", "/connectors/c", "/connectors/c/tasks", "/ui/connectors", "/connectors/c/config"} {
		answers = append(answers, f.expect(200, "GET "+path, "", nil))
	}
	if all := strings.Join(answers, ""); strings.Contains(all, "hunter2") {
		t.Errorf("an answer holds the secret: %s", all)
	}

	shown := answers[len(answers)-1]
	f.expect(200, "PUT /connectors/c/config", strings.Replace(shown, "payments", "orders.eu", 1), nil)
	f.expect(400, "PUT /connectors/c/config", strings.Replace(shown, "@one", "@two", 1), nil)
	f.expect(400, "PATCH /connectors/c/config", `{"db.url": "pg://two/db"}`, nil)
	f.expect(400, "PUT /connectors/copy/config", strings.Replace(shown, `"c"`, `"copy"`, 1), nil)
	f.expect(404, "PATCH /connectors/copy/config", `{}`, nil)
	stored, err := f.node.Connector("c")
	if c := stored.Config; err != nil || c["db.password"] != "hunter2" || c["db.url"] != "pg://u:hunter2@one/db" || c["topics"] != "orders.eu" {
		t.Errorf("stored: %v, %v", c, err)
	}
	f.expect(200, "PATCH /connectors/c/config", `{"db.url": "pg://two/db", "db.password": "other"}`, nil)
}

func TestSecretsShowWhenAskedFor(t *testing.T) {
	f := serve(t, props{showSecretsKey: "true"})
	f.expect(201, "PUT /connectors/c/config", `{"connector.class": "file", "topics": "payments", "db.password": "hunter2"}`, nil)
	if got := f.expect(200, "GET /connectors/c/config", "", nil); !strings.Contains(got, "hunter2") {
		t.Errorf("got %s", got)
	}
}

func TestBadRequestsGetAQuickNamedRefusal(t *testing.T) {
	f := serve(t)
	for body, want := range (props{
		`{"topics": ["a"]}`:          "topics: a config's value",
		`{"topics": null}`:           "topics: null",
		`[]`:                         "JSON object",
		`null`:                       "JSON object",
		`{"a": "b",}`:                "at byte 11",
		strings.Repeat("[", 100_000): "not JSON",
		`{"connector.class": "file", "topics": "a", "pad": "` + strings.Repeat("x", 600<<10) + `"}`: "the limit is",
	}) {
		if got := f.expect(400, "PUT /connectors/c/config", body, nil); !strings.Contains(got, want) {
			t.Errorf("%.40s: %s, want %q", body, got, want)
		}
	}
	f.expect(400, "PUT /connectors/%FF/config", sink, nil)
	f.expect(400, "PUT /connectors/a%0Ab/config", sink, nil)
	f.expect(413, "PUT /connectors/c/config", strings.Repeat(" ", maxBodyBytes+1), props{"Expect": "100-continue"})
	f.expect(431, "GET /", "", props{"Pad": strings.Repeat("x", maxHeaderBytes+8<<10)})
	f.expect(404, "GET /debug/pprof/heap", "", nil)
	f.expect(400, "GET /ui/match?pattern=(", "", nil)
	if got := f.expect(200, "GET /connectors", "", nil); got != "[]\n" {
		t.Errorf("the refusals left %s", got)
	}
}

func TestProvidersSecretsNeverComeBack(t *testing.T) {
	f := serve(t)
	secret := "s3cr3t" + strings.Repeat("x", 220)
	placeholder := "${file:" + writeFile(t, "key="+secret+"(\nlist=a,"+secret+" !") + ":%s}"
	var answers []string
	for key, name := range (props{"tasks.max": "key", "format": "key", "topics.exclude.pattern": "key", "value.converter": "key", "transforms": "list"}) {
		body := fmt.Sprintf(`{"name": "c", "connector.class": "file", "topics.pattern": "a", %q: %q}`, key, fmt.Sprintf(placeholder, name))
		answers = append(answers, f.expect(400, "PUT /connectors/c/config", body, nil), f.expect(200, "PUT /connector-plugins/file/config/validate", body, nil))
	}
	f.expect(201, "PUT /connectors/c/config", fmt.Sprintf(`{"connector.class": "file", "topics": "payments", "file": "%s/%s"}`, t.TempDir(), fmt.Sprintf(placeholder, "key")), nil)
	for _, path := range []string{"/connectors?expand=info&expand=status", "/connectors/c/tasks", "/ui/connectors", "/metrics"} {
		answers = append(answers, f.expect(200, "GET "+path, "", nil))
	}
	for _, answer := range answers {
		if i := strings.Index(answer, "s3cr3t"); i >= 0 {
			t.Errorf("an answer holds the secret: %s", answer[max(0, i-200):i+10])
		}
	}
	if f.logged("s3cr3t") {
		t.Error("the log holds the secret")
	}
}

func TestLoginsAndCertificatesBecomePrincipals(t *testing.T) {
	ca := testcert.NewCA(t)
	withTLS := func(f *fixture, certificates ...tls.Certificate) {
		f.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool(), Certificates: certificates}}}
	}
	https := ca.Localhost().Props(httpsPrefix, testcert.PKCS12)
	https[listenersKey] = "HTTPS://127.0.0.1:0"

	t.Run("basic", func(t *testing.T) {
		f := serve(t, https, props{usersKey: writeFile(t, "\uFEFF# operators\r\nalice: wonder \r\nnobody=\r\n")})
		withTLS(f)
		for _, line := range []string{"GET /", "GET /ui", "GET /connectors", "GET /health/../connectors"} {
			f.expect(401, line, "", nil)
		}
		f.expect(200, "GET /ready", "", nil)
		f.expect(200, "GET /metrics", "", nil)
		address := f.url
		for login, status := range map[string]int{"alice:wrong": 401, "nobody:": 401, "alice:wonder": 201} {
			f.url = strings.Replace(address, "://", "://"+login+"@", 1)
			f.expect(status, "PUT /connectors/c/config", sink, nil)
		}
		if !f.logged("principal=User:alice") || f.logged("wonder") || f.logged("wrong") {
			t.Errorf("log: %s", &f.log)
		}
	})
	t.Run("certificate", func(t *testing.T) {
		f := serve(t, https, ca.Props(httpsPrefix, testcert.PEM), props{httpsPrefix + "ssl.client.auth": "required", rulesKey: "RULE:^CN=(.*)$/$1/U"})
		for _, certificates := range [][]tls.Certificate{nil, {testcert.NewCA(t).Issue("bob").TLS()}} {
			withTLS(f, certificates...)
			if answer, err := f.client.Get(f.url); err == nil {
				answer.Body.Close()
				t.Errorf("got in with %d untrusted certificates", len(certificates))
			}
		}
		withTLS(f, ca.Issue("bob").TLS())
		if f.expect(201, "PUT /connectors/c/config", sink, nil); !f.logged("principal=User:BOB") {
			t.Errorf("log: %s", &f.log)
		}
	})
}

func TestReadinessFollowsKafkaAndHealthDoesNot(t *testing.T) {
	f := serve(t, props{pprofKey: "true"})
	f.expect(200, "GET /debug/pprof/heap", "", nil)
	f.expect(200, "GET /ready", "", nil)
	if got := f.expect(200, `GET /ui/match?pattern=orders%5C..*`, "", nil); got != `{"matched":1,"topics":["orders.eu"],"total":2}`+"\n" {
		t.Errorf("match: %s", got)
	}
	f.broker.Close()
	f.expect(503, "GET /ready", "", nil)
	f.expect(200, "GET /health", "", nil)
}

func TestSettingsThatWouldWeakenSecurityAreErrors(t *testing.T) {
	for key, settings := range map[string]props{
		listenersKey:                          {listenersKey: "HTTP://localhost:8083,HTTP://[::1]:8083"},
		httpsPrefix + "ssl.keystore.location": {listenersKey: "HTTPS://127.0.0.1:8443"},
		extensionsKey:                         {extensionsKey: "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension"},
		methodKey:                             {methodKey: "basic"},
		usersKey:                              {usersKey: writeFile(t, "# nobody")},
		"admin.listeners":                     {"admin.listeners": "HTTP://127.0.0.1:8084"},
	} {
		_, problems := Configure(settings)
		if errs := connect.ProblemsOf(problems.Err()); len(errs) != 1 || errs[0].Key != key {
			t.Errorf("%v: %v, want an error of %s", settings, problems, key)
		}
	}
}

func TestWorkerIDIsTheAdvertisedAddress(t *testing.T) {
	f := serve(t, props{advertisedHostKey: "fd00::1", advertisedPortKey: "9000"})
	if got := f.WorkerID(); got != "[fd00::1]:9000" {
		t.Errorf("got %s", got)
	}
}

func FuzzConfigReadsBackAsSent(f *testing.F) {
	f.Add(`{"a": "b", "n": 1.50e3, "t": true, "z": null, "big": 9007199254740993}`)
	f.Add(`{"\ud800": "\u0000"}`)
	f.Fuzz(func(t *testing.T, body string) {
		var sent, again properties
		if readJSON(httptest.NewRequest(http.MethodPut, "/", strings.NewReader(body)), &sent) != nil {
			return
		}
		text, _ := json.Marshal(sent)
		check(t, json.Unmarshal(text, &again))
		if textAgain, _ := json.Marshal(again); string(text) != string(textAgain) {
			t.Errorf("%s became %s", text, textAgain)
		}
	})
}
