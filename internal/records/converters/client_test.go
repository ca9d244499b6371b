package converters

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// In the corpus, schema 11 is "string" and schema 8 is a record.
var hello = example{framed(11, "\x04hi"), `"hi"`}

func avroAt(t *testing.T, url string, settings ...string) connect.Converter {
	t.Helper()
	props := map[string]string{"schema.registry.url": url}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		props[key] = value
	}
	return mustBuild(t, "Avro", props)
}

func checkOutage(t *testing.T, c connect.Converter, part string) {
	t.Helper()
	_, err := convert(t, c, hello.record)
	if !isOutage(err) || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want an outage with %q and no secret", err, part)
	}
}

func TestARegistryThatFailsIsAnOutageUntilItAnswers(t *testing.T) {
	registry := newRegistry(t)
	var status atomic.Int32
	c := avroAt(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if code := int(status.Load()); code != 0 {
			http.Error(w, "<html>", code)
		} else {
			registry.ServeHTTP(w, r)
		}
	})))
	for code, part := range map[int32]string{401: "basic.auth", 403: "403", 404: "404", 429: "429", 500: "500", 302: "302", 200: "JSON"} {
		status.Store(code)
		checkOutage(t, c, part)
	}
	status.Store(0)
	checkExamples(t, c, hello)
	status.Store(500)
	checkExamples(t, c, hello)
}

func TestURLsAreTriedInTurn(t *testing.T) {
	broken := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	checkOutage(t, avroAt(t, strings.Replace(broken, "//", "//ann:s3cret@", 1)), broken)
	checkExamples(t, avroAt(t, broken+", "+serve(t, newRegistry(t))+"/"), hello)
}

func TestUnreadableSchemasAreTheRecordsError(t *testing.T) {
	registry := newRegistry(t)
	registry.set("/schemas/ids/50", map[string]any{"schema": `"A"`, "references": []any{map[string]any{"subject": "gone", "version": 1}}})
	registry.set("/schemas/ids/51", map[string]any{"schema": `"string"`, "ruleSet": map[string]any{
		"domainRules": []any{map[string]any{"kind": "TRANSFORM", "type": "ENCRYPT", "mode": "WRITEREAD"}},
	}})
	url := serve(t, registry)
	c, patient := avroAt(t, url), avroAt(t, url, "missing.id.cache.ttl.sec=3600")
	unknown := example{own("\x04hi"), "error: schema 7000: the schema registry does not have it"}
	checkExamples(t, c, unknown, example{framed(300, ""), "error: PROTOBUF"},
		example{framed(50, ""), `error: subject "gone"`}, example{framed(51, ""), "error: ENCRYPT"})
	checkExamples(t, patient, unknown)

	registry.set("/schemas/ids/7000", map[string]any{"schema": `"string"`})
	checkExamples(t, c, example{unknown.record, `"hi"`})
	checkExamples(t, patient, unknown)
}

func TestLogins(t *testing.T) {
	registry := newRegistry(t)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/token" && user == "app" && password == "s3cret" && r.FormValue("grant_type") == "client_credentials":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"t0ken","token_type":"bearer","expires_in":3600}`)
		case user == "ann" && password == "s3cret:@", r.Header.Get("Authorization") == "Bearer t0ken", r.Header.Get("X-Key") == "k":
			registry.ServeHTTP(w, r)
		default:
			http.Error(w, "wrong: "+password, http.StatusUnauthorized)
		}
	}))
	oauth := func(secret string) connect.Converter {
		return avroAt(t, url, "bearer.auth.credentials.source=OAUTHBEARER", "bearer.auth.issuer.endpoint.url="+url+"/token",
			"bearer.auth.client.id=app", "bearer.auth.client.secret="+secret)
	}
	for _, c := range []connect.Converter{
		avroAt(t, strings.Replace(url, "//", "//ann:s3cret%3A%40@", 1)),
		avroAt(t, url, "basic.auth.credentials.source=USER_INFO", "schema.registry.basic.auth.user.info=ann:s3cret:@"),
		avroAt(t, url, "bearer.auth.credentials.source=STATIC_TOKEN", "bearer.auth.token=t0ken"),
		avroAt(t, url, "request.header.X-Key=k"),
		oauth("s3cret"),
	} {
		checkExamples(t, c, hello)
	}
	checkOutage(t, avroAt(t, url, "basic.auth.user.info=ann:s3cret"), "401")
	checkOutage(t, oauth("s3cret2"), "OAuth")
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(newRegistry(t))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	checkExamples(t, avroAt(t, server.URL, "schema.registry.ssl.truststore.certificates="+string(authority)), hello)
	checkOutage(t, avroAt(t, server.URL), "certificate")
}

func TestTasksShareSchemas(t *testing.T) {
	registry := newRegistry(t)
	var r connect.Registry
	Register(&r)
	class, err := r.Converters.Find("Avro")
	if err != nil {
		t.Fatal(err)
	}
	url := serve(t, registry)
	task := func(login string) connect.Converter {
		c, _ := class.Build(map[string]string{"schema.registry.url": url, "basic.auth.user.info": login, "schemas.cache.config": "1"})
		return c
	}
	tasks := []connect.Converter{task("a:1"), task("a:1"), task("a:1"), task("b:2")}
	if n := registry.count("/schemas/ids/11"); n != 0 {
		t.Errorf("%d requests before the first record", n)
	}
	var wg sync.WaitGroup
	for _, c := range tasks {
		wg.Go(func() { checkExamples(t, c, hello, example{framed(8, "\x02\x00"), `{"id":1,"name":""}`}, hello) })
	}
	wg.Wait()
	if n := registry.count("/schemas/ids/11"); n != 2 {
		t.Errorf("%d requests, want one for each login", n)
	}
}

func TestASchemaHasItsSubjectsVersion(t *testing.T) {
	registry := newRegistry(t)
	registry.set("/schemas/ids/11/versions", []map[string]any{{"subject": "a-value", "version": 3}, {"subject": "b-value", "version": 5}})
	c := avroAt(t, serve(t, registry))
	for topic, want := range map[string]int{"a": 3, "b": 5, "c": 0} {
		d, err := c.Convert(t.Context(), new(connect.Arena), &connect.Encoded{Topic: topic, Bytes: []byte(hello.record)})
		if err != nil || d.Schema.Version != want {
			t.Errorf("topic %s: got %+v, %v, want version %d", topic, d.Schema, err, want)
		}
	}
}

func TestRegistryConfigErrors(t *testing.T) {
	for key, value := range map[string]string{
		"schema.registry.url": "ann:s3cret@127.0.0.1:8081", "basic.auth.user.info": "s3cret", "bearer.auth.token": "s3cret\nx",
		"use.latest.with.metadata": "a=b", "schema.registry.ssl.truststore.location": t.TempDir() + "/missing",
	} {
		props := map[string]string{"schema.registry.url": "https://127.0.0.1:8081", key: value}
		if _, err := build("Avro", props); err == nil || !strings.HasPrefix(err.Error(), key) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestAnIDIsLookedUpUnderItsSubject(t *testing.T) {
	record := func(field string) string {
		return `{"type":"record","name":"R","fields":[{"name":"` + field + `","type":"int"}]}`
	}
	registry := newRegistry(t)
	registry.set("/subjects/:.us:hull/versions/1", map[string]any{"schema": record("sails")})
	answers := map[string]map[string]any{
		"cars-value":  {"schema": record("wheels")},
		"boats-value": {"schema": `"R"`, "subject": ":.us:boats-value", "references": []any{map[string]any{"subject": "hull", "version": 1}}},
		"":            {"schema": record("plain")},
	}
	c := avroAt(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer := answers[r.FormValue("subject")]; answer != nil && r.URL.Path == "/schemas/ids/7000" {
			_ = json.NewEncoder(w).Encode(answer)
		} else {
			registry.ServeHTTP(w, r)
		}
	})))
	for range 2 {
		for topic, field := range map[string]string{"cars": "wheels", "boats": "sails", "mirrored": "plain"} {
			d, err := c.Convert(t.Context(), new(connect.Arena), &connect.Encoded{
				Topic: topic, Bytes: []byte(own("\x02")), Headers: []connect.RawHeader{{Key: "__value_schema_id"}},
			})
			if _, found := d.Field(field); err != nil || !found {
				t.Errorf("topic %s: got %+v, %v", topic, d.Schema, err)
			}
		}
	}
}

func TestARegistryThatHangsIsWaitedForOnce(t *testing.T) {
	schemas, hang := newRegistry(t), make(chan struct{})
	release := sync.OnceFunc(func() { close(hang) })
	defer release()
	c := avroAt(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/8") {
			<-hang
		}
		schemas.ServeHTTP(w, r)
	})))
	checkExamples(t, c, hello)
	ask := func(topic int) error {
		_, err := c.Convert(t.Context(), new(connect.Arena), &connect.Encoded{Topic: fmt.Sprint(topic), Bytes: []byte(framed(8, "\x02\x00"))})
		return err
	}
	for topic := range 1000 { // a wait for each would outlast the test's timeout
		if err := ask(topic); !isOutage(err) {
			t.Fatal(err)
		}
	}
	checkExamples(t, c, hello)
	release()
	for deadline := time.Now().Add(time.Minute); ask(999) != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the outage does not end")
		}
	}
}

func TestALoginInClearGetsAWarning(t *testing.T) {
	var r connect.Registry
	Register(&r)
	class, err := r.Converters.Find("Avro")
	if err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]int{"http://a:b@registry": 1, "http://registry": 0, "https://a:b@registry": 0, "http://a:b@[::1]": 0} {
		if _, problems := class.Build(map[string]string{"schema.registry.url": url}); problems.Err() != nil || len(problems) != want {
			t.Errorf("%s: got %v", url, problems)
		}
	}
}
