package http

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// recordsIn returns count records for each topic.
func recordsIn(count int, topics ...string) (records []connect.Record) {
	for _, topic := range topics {
		for offset := range int64(count) {
			records = append(records, connect.Record{Origin: connect.Partition{Topic: topic}, Offset: offset, Topic: topic, Value: text("a")})
		}
	}
	return records
}

func TestHowFarAFailureReaches(t *testing.T) {
	for _, c := range []struct {
		path, broken, retryAfter string
		status, held             int // with none held, it is an outage
	}{
		{"/${topic}", "/a", "", 403, 1}, {"/${topic}", "/a", "", 404, 1}, {"/${topic}", "/a", "", 302, 1},
		{"/${topic}", "/a", "", 429, 1}, {"/${topic}", "/a", "9", 503, 1}, {"/${topic}", "/", "", 404, 2},
		{"/${topic}", "/", "", 503, 0}, {"/${topic}", "/a", "9", 429, 0}, {"/${topic}", "/a", "", 401, 0}, {"/all", "/", "", 404, 0},
	} {
		e := newEndpoint(t, func(call call, reply http.Header) int {
			if !strings.HasPrefix(call.uri, c.broken) {
				return http.StatusOK
			}
			reply.Set("Retry-After", c.retryAfter)
			reply.Set("Location", "/login")
			return c.status
		})
		task := openTask(t, build(t, "http", e.URL+c.path, props{inFlightKey: "1"}))
		_, err := task.write(recordsIn(3, "a", "b"))
		if len(task.held) != c.held || (err != nil) != (c.held == 0) || c.held == 1 && len(e.accepted()) != 3 {
			t.Errorf("%+v: held %v, delivered %d, %v", c, task.held, len(e.accepted()), err)
		}
	}

	gone := newEndpoint(t, nil)
	gone.Close()
	task := openTask(t, build(t, "http", gone.URL+"/${topic}", nil))
	_, _ = task.writer.Assign(t.Context(), []connect.Partition{{Topic: "a"}, {Topic: "idle"}})
	if _, err := task.write(recordsIn(1, "a")); err == nil || len(task.held) > 0 {
		t.Errorf("with no server: held %v, %v", task.held, err)
	}
}

func TestABrokenTopicCostsOneRequest(t *testing.T) {
	requests := 0
	e := newEndpoint(t, func(call, http.Header) int {
		requests++
		return http.StatusNotFound
	})
	var topics []string
	for i := range 100 {
		topics = append(topics, fmt.Sprint(i))
	}
	task := openTask(t, build(t, "http", e.URL+"/${topic}", nil))
	if _, err := task.write(recordsIn(5, topics...)); err != nil || len(task.held) != 100 || requests != 100 {
		t.Errorf("held %d after %d requests, %v", len(task.held), requests, err)
	}
}

// slowEndpoint takes 50 ms on /slow, and never answers on /hung, where it calls onHang.
func slowEndpoint(t *testing.T, onHang func()) (url string, slow *atomic.Int64) {
	slow = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/slow":
			time.Sleep(50 * time.Millisecond)
			slow.Add(1)
		case "/hung":
			onHang()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/${topic}", slow
}

func TestASlowPathTakesItsTurn(t *testing.T) {
	t.Parallel()
	url, slow := slowEndpoint(t, nil)
	task := openTask(t, build(t, "http", url, props{inFlightKey: "1"}))
	cuts, err := task.write(append(recordsIn(400, "slow"), recordsIn(1, "quick")...))
	if err != nil || len(cuts) != 1 || cuts[connect.Partition{Topic: "slow"}] != slow.Load() || len(task.held) > 0 {
		t.Errorf("cut %v after %d slow requests, held %v, %v", cuts, slow.Load(), task.held, err)
	}
}

func TestAHurryGivesUpAHungRequest(t *testing.T) {
	t.Parallel()
	hurry := make(chan struct{})
	url, _ := slowEndpoint(t, func() { close(hurry) })
	task := openTask(t, build(t, "http", url, props{inFlightKey: "1", timeoutKey: "600000"}))
	task.hurry = hurry
	cuts, err := task.write(recordsIn(1, "quick", "hung", "waiting"))
	if _, cut := cuts[connect.Partition{Topic: "quick"}]; err != nil || cut || len(cuts) != 2 || len(task.held) > 0 {
		t.Errorf("cut %v, held %v, %v", cuts, task.held, err)
	}
}

func TestProbesOfAHungPathAreShort(t *testing.T) {
	t.Parallel()
	url, _ := slowEndpoint(t, func() {})
	task := openTask(t, build(t, "http", url, props{timeoutKey: "1500"}))
	_, _ = task.writer.Assign(t.Context(), []connect.Partition{{Topic: "hung"}, {Topic: "idle"}})
	for _, want := range []string{timeoutKey, errStalled.Error()} {
		if _, err := task.write(recordsIn(1, "hung")); err != nil || !strings.Contains(fmt.Sprint(task.held), want) {
			t.Errorf("held %v, %v; want %q", task.held, err, want)
		}
	}
}
