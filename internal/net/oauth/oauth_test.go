package oauth

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func sourceAt(t *testing.T, g Grant, handler http.HandlerFunc) *Source {
	endpoint := httptest.NewServer(handler)
	t.Cleanup(endpoint.Close)
	g.URL, g.Client = endpoint.URL, endpoint.Client()
	return NewSource(g)
}

func TestRenewal(t *testing.T) {
	var calls atomic.Int32
	source := sourceAt(t, Grant{}, func(w http.ResponseWriter, _ *http.Request) {
		if n := calls.Add(1); n <= 3 {
			fmt.Fprintf(w, `{"access_token":"t%d","expires_in":100}`, n)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	for _, step := range []struct {
		second        int64
		refused, want string
		calls         int32
	}{
		{0, "", "t1", 1}, {79, "", "t1", 1}, {80, "", "t2", 2}, {80, "t2", "t3", 3}, {80, "t2", "t3", 3},
		{178, "", "t3", 4}, {179, "", "t3", 4}, {180, "", "", 5},
	} {
		source.now = func() time.Time { return time.Unix(step.second, 0) }
		if got, err := source.Token(t.Context(), step.refused); got != step.want || (err != nil) != (got == "") || calls.Load() != step.calls {
			t.Errorf("%+v: got %q, %v after %d calls", step, got, err, calls.Load())
		}
	}
}

func TestLife(t *testing.T) {
	now := time.Unix(1000, 0)
	jwt := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1600}`)) + ".c2ln"
	for reply, want := range map[string]time.Duration{
		`"` + jwt + `"`:                  10 * time.Minute,
		`"` + jwt + `","expires_in":"5"`: 5 * time.Second,
		`"a.b.c"`:                        time.Minute,
		`"opaque","expires_in":1e30`:     longestLife,
	} {
		source := sourceAt(t, Grant{UnstatedLife: time.Minute}, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"access_token":%s}`, reply)
		})
		if _, life, err := source.grant.fetch(t.Context(), false, now); life != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", reply, life, err, want)
		}
	}
}

func TestPlacements(t *testing.T) {
	const inForm = ": client_id=app&client_secret=p%2Bq&grant_type=client_credentials"
	for _, c := range []struct {
		grant    Grant
		accepted string
	}{
		{Grant{Scope: "a b"}, "app:p+q grant_type=client_credentials&scope=a+b"},
		{Grant{Encoded: true}, "app:p%2Bq grant_type=client_credentials"},
		{Grant{Placement: InForm}, inForm},
		{Grant{Placement: InHeaderOrForm}, inForm},
	} {
		for _, secret := range []string{"p+q", "sesame"} {
			c.grant.ID, c.grant.Secret = "app", secret
			_, err := sourceAt(t, c.grant, func(w http.ResponseWriter, r *http.Request) {
				id, secret, _ := r.BasicAuth()
				if form, _ := io.ReadAll(r.Body); id+":"+secret+" "+string(form) != c.accepted {
					http.Error(w, `{"error":"sesame is wrong"}`, http.StatusUnauthorized)
					return
				}
				fmt.Fprint(w, `{"access_token":"t"}`)
			}).Token(t.Context(), "")
			if (err == nil) != (secret == "p+q") || strings.Contains(fmt.Sprint(err), "sesame") {
				t.Errorf("%+v: got %v", c.grant, err)
			}
		}
	}
}
