package httpclient

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func post(t *testing.T, timeout time.Duration, url string) (*Reply, error) {
	client := New(Options{Timeout: timeout, TimeoutKey: "some.timeout.ms"})
	defer client.Close()
	header := http.Header{"Authorization": {"Bearer sesame-token"}, "X-Api-Key": {"other-secret"}}
	return client.Do(t.Context(), Request{Method: http.MethodPost, URL: url, Header: header, Body: []byte("body"), MaxReply: 100})
}

func TestRedirects(t *testing.T) {
	var strays atomic.Int32
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { strays.Add(1) })
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.FormValue("status")); err == nil {
			w.Header().Set("Location", r.FormValue("to"))
			w.WriteHeader(status)
		} else {
			body, _ := io.ReadAll(r.Body)
			_, _ = io.WriteString(w, r.Method+" "+r.Header.Get("Authorization")+" "+string(body))
		}
	})
	for query, want := range map[string]string{
		"status=307&to=/moved":         "no redirect is followed",
		"status=308&to=" + url:         "no redirect is followed",
		"status=301&to=/moved":         "no redirect is followed",
		"status=307&to=/private/%25zz": "URL that is not valid",
		"status=307&to=" + elsewhere:   "redirects to " + elsewhere,
	} {
		var got string
		if reply, err := post(t, time.Minute, url+"/private?"+query); err != nil {
			got = err.Error()
		} else {
			got = string(reply.Body)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "private") {
			t.Errorf("%s: got %q, want %q and no path", query, got, want)
		}
	}
	if strays.Load() != 0 {
		t.Error("a request followed a redirect to another server")
	}
}

func TestAReplyThatNeverEndsTimesOut(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	if _, err := post(t, 50*time.Millisecond, url); err == nil || !strings.Contains(err.Error(), "some.timeout.ms") {
		t.Errorf("got %v, want an error that names the key", err)
	}
}

func TestRepliesAreBoundedAndHideWhatWasSent(t *testing.T) {
	reply, err := post(t, time.Minute, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no to sesame-token\nand other-secret"+strings.Repeat(".", 1000), http.StatusBadRequest)
	}))
	if err != nil || len(reply.Body) != 100 {
		t.Fatalf("got %v, %v; want 100 bytes", reply, err)
	}
	if got := reply.Refusal().Error(); !strings.Contains(got, "400 Bad Request: "+connect.QuoteStart+"no to [hidden] and [hidden]") {
		t.Errorf("got %q", got)
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	for _, c := range []struct {
		value, date string
		want        time.Duration
	}{
		{" 7 ", "", 7 * time.Second}, {"0.5", "", time.Second / 2}, {"99999999999999999999", "", 24 * time.Hour},
		{at(time.Minute), "", time.Minute}, {at(time.Minute), at(-time.Minute), 2 * time.Minute},
		{at(-time.Minute), "", 0}, {"-1", "", 0}, {"NaN", "", 0}, {"soon", "", 0}, {"", "", 0},
	} {
		if got := retryAfter(http.Header{"Retry-After": {c.value}, "Date": {c.date}}, now); got != c.want {
			t.Errorf("%q at %q: got %v, want %v", c.value, c.date, got, c.want)
		}
	}
}
