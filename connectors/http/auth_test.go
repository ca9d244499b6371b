package http

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sinkworker/sinkworker/internal/net/testcert"
)

func TestFixedCredentials(t *testing.T) {
	for _, c := range []struct {
		class, user string
		props       props
		want        string
	}{
		{"http", "", props{authKey: "basic", "connection.user": "u", "connection.password": "p"}, "Basic dTpw"},
		{"http", "u:p@", nil, "Basic dTpw"},
		{"http", "", props{authKey: "bearer", "bearer.token": "t"}, "Bearer t"},
		{aivenClass, "", props{"http.authorization.type": "static", "http.headers.authorization": "Key k"}, "Key k"},
	} {
		e := newEndpoint(t, nil)
		if _, err := write(t, build(t, c.class, strings.Replace(e.URL, "//", "//"+c.user, 1), c.props), recordsOf(text("a"))...); err != nil {
			t.Fatal(err)
		}
		if got := e.accepted()[0].header.Get("Authorization"); got != c.want {
			t.Errorf("%v: got %q, want %q", c.props, got, c.want)
		}
	}
}

func TestOAuth2(t *testing.T) {
	for _, c := range []struct {
		class, grant, expires string
		props                 props
		tokens                int32
	}{
		{"http", "Basic aWQ6c2VzYW1l grant_type=client_credentials", `"3600"`, nil, 2},
		{"http", "Basic aWQ6c2VzYW1l grant_type=client_credentials", "0.000001", nil, 4},
		{confluentClass, " client_id=id&client_secret=sesame&grant_type=client_credentials&scope=any", "null", props{"oauth2.client.auth.mode": "url"}, 2},
		{aivenClass, "Basic aWQ6c2VzYW1l g=client_credentials", "60", props{"oauth2.request.grant.type.property": "g"}, 2},
	} {
		var issued atomic.Int32
		issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if form, _ := io.ReadAll(r.Body); r.Header.Get("Authorization")+" "+string(form) != c.grant {
				http.Error(w, `{"error":"invalid_client","error_description":"not-sesame is wrong"}`, http.StatusBadRequest)
				return
			}
			fmt.Fprintf(w, `{"access_token":"t%d","expires_in":%s}`, issued.Add(1), c.expires)
		}))
		defer issuer.Close()
		e := newEndpoint(t, func(c call, _ http.Header) int {
			if token := c.header.Get("Authorization"); token == "Bearer t1" || !strings.HasPrefix(token, "Bearer t") {
				return http.StatusUnauthorized // the first token has been revoked
			}
			return http.StatusOK
		})
		all := props{
			authKey: "oauth2", "http.authorization.type": "oauth2", "oauth2.token.url": issuer.URL, "oauth2.access.token.url": issuer.URL,
			clientIDKey: "id", clientSecretKey: "sesame",
		}
		maps.Copy(all, c.props)
		records := recordsOf(text("a"), text("b"), text("c"))
		if _, err := write(t, build(t, c.class, e.URL, all), records...); err != nil || issued.Load() != c.tokens || len(e.accepted()) != 3 {
			t.Errorf("%v: got %d tokens, %v; want %d", c, issued.Load(), err, c.tokens)
		}

		all[clientSecretKey] = "not-sesame"
		rejected, err := write(t, build(t, c.class, e.URL, all), records...)
		if rejected != nil || err == nil || !strings.Contains(err.Error(), "invalid_client") || strings.Contains(err.Error(), "sesame") {
			t.Errorf("with a wrong secret: rejected %v, %v; want an outage", rejected, err)
		}
	}
}

func TestMutualTLS(t *testing.T) {
	ca := testcert.NewCA(t)
	server := httptest.NewUnstartedServer(&endpoint{})
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{ca.Issue("server", "elsewhere.example").TLS()}, ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert,
	}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	trust, identity := ca.Props("https.", testcert.JKS), ca.Issue("sink").Props("https.", testcert.PKCS12)
	anyHost := props{"https.host.verifier.enabled": "false"}
	for i, layers := range [][]props{{trust, identity, anyHost}, {trust, identity}, {trust, anyHost}, {identity, anyHost}} {
		all := props{}
		for _, layer := range layers {
			maps.Copy(all, layer)
		}
		if _, err := write(t, build(t, "http", server.URL, all), recordsOf(text("a"))...); (err == nil) != (i == 0) {
			t.Errorf("case %d: got %v", i, err)
		}
	}
	all := ca.Issue("sink").Props("http.", testcert.PEM)
	all["http.ssl.trust.all.certs"] = "true"
	if _, err := write(t, build(t, aivenClass, server.URL, all), recordsOf(text("a"))...); err != nil {
		t.Errorf("trusting all: %v", err)
	}
}

func TestProxy(t *testing.T) {
	proxy, target := newEndpoint(t, nil), newEndpoint(t, nil)
	host, port, _ := strings.Cut(proxy.Listener.Addr().String(), ":")
	s := build(t, confluentClass, target.URL+"/in", props{"http.proxy.host": host, "http.proxy.port": port, "http.proxy.user": "u", "http.proxy.password": "p"})
	if _, err := write(t, s, recordsOf(text("a"))...); err != nil {
		t.Fatal(err)
	}
	if got := proxy.accepted(); len(got) != 1 || got[0].uri != target.URL+"/in" || got[0].header.Get("Proxy-Authorization") != "Basic dTpw" {
		t.Errorf("the proxy got %v", got)
	}
}
