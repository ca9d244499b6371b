package config

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestKubernetesProviders(t *testing.T) {
	objects := map[string]string{
		"/api/v1/namespaces/kafka/secrets/db":     `{"data":{"password":"aHVudGVyMg==","a.crt":"QQ==","b.crt":"Qg=="}}`,
		"/api/v1/namespaces/own/configmaps/names": `{"data":{"table":"orders"}}`,
	}
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if object, found := objects[r.URL.Path]; found && r.Header.Get("Authorization") == "Bearer token" {
			fmt.Fprint(w, object)
		} else {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer api.Close()
	t.Chdir(t.TempDir())
	t.Setenv("KUBERNETES_MASTER", api.URL)
	t.Setenv("KUBERNETES_NAMESPACE", "own")
	t.Setenv("KUBERNETES_AUTH_TOKEN", "")
	t.Setenv("KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN", write(t, "token", "token\n"))
	t.Setenv("KUBERNETES_CERTS_CA_FILE", write(t, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}))))
	p, err := NewProviders(props{
		"config.providers": "s,configmaps", "config.providers.s.class": "io.strimzi.kafka.KubernetesSecretConfigProvider",
	})
	if err != nil {
		t.Fatal(err)
	}
	check := func(placeholder, want string) {
		t.Helper()
		resolved, _, err := p.Resolve(props{"key": placeholder})
		if resolved["key"] != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s gives %q, %v; want %q", placeholder, resolved["key"], err, want)
		}
	}
	check("${s:kafka/db:password}", "hunter2")
	check("${s:kafka/db:*.crt}", "A\nB")
	check("${configmaps:names:table}", "orders")
	check("${s:kafka/db:user}", "it has no such key")
	check("${s:kafka/other:password}", "answers 403 Forbidden")
	check("${s:kafka/../db:password}", "write it as")

	if _, _, err := p.ResolveWorker(props{"ssl.key.password": "${s:kafka/db:password}"}); err != nil {
		t.Fatal(err)
	}
	check("${s:kafka/db:pass*}", "it is the worker's own ssl.key.password")
}
