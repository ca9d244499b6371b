package mask

import (
	"maps"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/http"
	"github.com/sinkworker/sinkworker/connectors/sql"
	"github.com/sinkworker/sinkworker/internal/records/converters"
)

type props = map[string]string

func newMasker() Masker {
	registry := new(connect.Registry)
	sql.Register(registry)
	http.Register(registry)
	converters.Register(registry)
	return Masker{registry}
}

func TestSecretsAreHiddenAndComeBack(t *testing.T) {
	m := newMasker()
	for line, want := range (props{
		"connection.password=a://b":                                       "[hidden]",
		"connection.password=${file:/etc/db:password}":                    "",
		"connection.user=alice":                                           "",
		"http.request.headers=Authorization: Bearer t":                    "[hidden]",
		"headers=A:${env:A}|B:literal":                                    "[hidden]",
		"consumer.override.sasl.jaas.config=M required password=x;":       "[hidden]",
		"value.converter.basic.auth.user.info=a:b":                        "[hidden]",
		"value.converter.request.header.X-Tenant=a":                       "[hidden]",
		"value.converter.schema.registry.url=http://a:p@x, http://a:q@y":  "http://a:[hidden]@x, http://a:[hidden]@y",
		"connection.url=jdbc:postgresql://db:5432/a?user=u@x&password=p@": "jdbc:postgresql://db:5432/a?user=u@x&password=[hidden]",
		"connection.url=postgres://u:p@ss/#?w@db:5432/a?sslpassword=p":    "postgres://u:[hidden]@db:5432/a?sslpassword=[hidden]",
		"connection.url=postgres://u@corp:12/34@db/a":                     "postgres://u@corp:[hidden]@db/a",
		"connection.url=postgres://${env:U}:${env:P}@[::1]:5432/a":        "",
		"connection.url=jdbc:sqlite:out.db":                               "",
		"connection.url=u:p@tcp(db)/a":                                    "[hidden]",
		"http.api.url=https://t0ken@api/${topic}?api_key=k&id=${key}":     "https://[hidden]@api/${topic}?api_key=[hidden]&id=${key}",
		"http.api.url=https://hooks/T1/aB3dE6gH9jK2mN5pQ8sT1vW4":          "https://hooks/T1/[hidden]",
		"http.api.url=https://api/in?jwt=a.b.c":                           "https://api/in?jwt=[hidden]",
		"oauth2.token.url=https://login:8443/token":                       "",
		"transforms.mask.replacement=[hidden]":                            "",
	}) {
		key, value, _ := strings.Cut(line, "=")
		if want == "" {
			want = value
		}
		stored := props{key: value}
		shown := m.Hide(stored)
		if restored, err := m.Restore(shown, stored); shown[key] != want || err != nil || !maps.Equal(restored, stored) {
			t.Errorf("%s shows as %s, want %s; it comes back as %v, %v", line, shown[key], want, restored, err)
		}
		if _, err := m.Restore(shown, nil); (err != nil) != (want != value) {
			t.Errorf("%s in a new connector: %v", shown[key], err)
		}
	}
}

func TestSecretDoesNotFollowAChangedAddress(t *testing.T) {
	m := newMasker()
	stored := props{"connector.class": "sql", "connection.url": "postgres://db/a", "connection.password": "hunter2"}
	for key, moves := range map[string]bool{
		"connection.url": true, "connection.host": true, "connector.class": true, "http.proxy.host": true,
		"consumer.override.bootstrap.servers": true, "connection.localSocket": true, "topics": false, "tasks.max": false,
	} {
		sent := m.Hide(stored)
		sent[key] = "other"
		if _, err := m.Restore(sent, stored); (err != nil) != moves {
			t.Errorf("after a change of %s: %v", key, err)
		}
	}
}

func FuzzShownURLComesBack(f *testing.F) {
	f.Add("postgres://u:p@db/a?password=x,http://t@y")
	m := newMasker()
	f.Fuzz(func(t *testing.T, url string) {
		stored := props{"connection.url": url}
		if restored, err := m.Restore(m.Hide(stored), stored); err == nil && !maps.Equal(restored, stored) {
			t.Errorf("%q became %q", url, restored)
		}
	})
}
