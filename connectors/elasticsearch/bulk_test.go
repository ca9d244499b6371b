package elasticsearch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
)

// These tests script the replies that a real server can't be made to give on cue. See test/elasticsearch for the rest.

var quiet = slog.New(slog.DiscardHandler)

func serve(t *testing.T, handler http.HandlerFunc) props {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return props{urlKey: server.URL, "retry.backoff.ms": "0"}
}

var quoted = regexp.MustCompile(connect.QuoteStart + ".*?" + connect.QuoteEnd)

var errHeld = errors.New("held")

// write returns the holds as errors too.
func write(t *testing.T, w *writer, records ...connect.Record) (rejected []error, err error) {
	batch := &connect.Batch{Records: records, Next: connect.Offsets{}}
	for _, r := range records {
		batch.Next[r.Origin] = r.Offset + 1
	}
	batch.Reject = func(_ context.Context, rejections ...connect.Rejection) error {
		for _, r := range rejections {
			rejected = append(rejected, r.Err)
		}
		return nil
	}
	var holds []error
	w.Task.Hold = func(p connect.Partition, next int64, cause error) {
		holds = append(holds, fmt.Errorf("%s at %d: %w: %w", p.Topic, next, errHeld, cause))
	}
	err = w.Write(t.Context(), batch)
	return rejected, errors.Join(append(holds, err)...)
}

var oneRecord = connect.Record{Topic: "t", Offset: 4, Key: text("k"), Value: text("{}")}

func TestReplies(t *testing.T) {
	item := func(status int, kind, reason string) string {
		return fmt.Sprintf(`{"items":[{"index":{"status":%d,"error":{"type":%q,"reason":%q}}}]}`, status, kind, reason)
	}
	conflict := func(held int) string {
		return item(409, "version_conflict_engine_exception", fmt.Sprintf("[k]: version conflict, current version [%d] is higher or equal", held))
	}
	for _, c := range []struct {
		status     int
		body, want string
		props      props
	}{
		{200, item(400, "mapper_parsing_exception", "bad. Preview of field's value: 'sesame'"), "rejected", nil},
		{200, item(400, "mapper_parsing_exception", "bad"), "gone", props{"behavior.on.malformed.documents": "warn"}},
		{200, item(400, "illegal_argument_exception", "Limit of total fields [1000] has been exceeded"), "rejected", nil},
		{200, item(400, "illegal_argument_exception", "no write index is defined for alias [t]"), "held", nil},
		{200, item(400, "validation_exception", "this action would add [2] shards"), "held", nil},
		{200, item(400, "illegal_argument_exception", "only write ops with an op_type of create are allowed"), "config", nil},
		{200, item(429, "cluster_block_exception", "disk usage exceeded flood-stage watermark"), "held", nil},
		{200, item(429, "es_rejected_execution_exception", ""), "outage", nil},
		{200, item(503, "unavailable_shards_exception", ""), "held", props{"behavior.on.malformed.documents": "ignore"}},
		{200, item(403, "security_exception", ""), "held", nil},
		{200, item(400, "illegal_argument_exception", "Number of documents in the shard cannot exceed [2147483519]"), "held", nil},
		{200, item(500, "fail_processor_exception", "no sesame"), "rejected", nil},
		{200, item(500, "novel_exception", ""), "held", nil},
		{200, item(404, "document_missing_exception", "[sesame]: document missing"), "rejected", props{methodKey: "upsert"}},
		{200, conflict(9), "held", nil}, // even without a version
		{200, conflict(9), "rejected", props{conflictKey: "fail"}},
		{200, `{"items":[]}`, "outage", nil},
		{200, `{"items":[{"index":{}}]}`, "held", nil},
		{200, `<html>Log in</html>`, "outage", nil},
		{400, `<html>This port wants HTTPS</html>`, "outage", nil},
		{401, "", "outage", nil},
		{413, "", "rejected", nil},
		{429, "", "outage", nil},
	} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, c.body, c.status) })
		got := "gone"
		rejected, err := write(t, open(t, "elasticsearch", server, c.props), oneRecord)
		if _, ok := errors.AsType[connect.Problem](err); ok {
			got = "config"
		} else if len(rejected) > 0 {
			got = "rejected"
		} else if errors.Is(err, errHeld) {
			got = "held"
		} else if err != nil {
			got = "outage"
		}
		if got != c.want || strings.Contains(quoted.ReplaceAllString(fmt.Sprint(rejected), ""), "sesame") {
			t.Errorf("%d %s: got %s (%v, %v), want %s", c.status, c.body, got, rejected, err, c.want)
		}
	}
}

func TestABusyIndexIsHeldAndThenOnlyProbed(t *testing.T) {
	var requests atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		var items []string
		for pair := range slices.Chunk(strings.Fields(string(body)), 2) {
			status := http.StatusCreated
			if strings.Contains(pair[0], "busy") {
				status = http.StatusTooManyRequests
			}
			items = append(items, fmt.Sprintf(`{"index":{"status":%d}}`, status))
		}
		fmt.Fprintf(w, `{"items":[%s]}`, strings.Join(items, ","))
	})
	busy := oneRecord
	busy.Topic, busy.Origin.Topic = "busy", "busy"
	w := open(t, "elasticsearch", server, props{"max.retries": "1"})
	for _, want := range []int32{2, 1} {
		_, err := write(t, w, busy, oneRecord)
		if got := requests.Swap(0); !strings.HasPrefix(fmt.Sprint(err), "busy at 4: held") || strings.Contains(err.Error(), "\n") || got != want {
			t.Errorf("got %v after %d requests, want one hold after %d", err, got, want)
		}
	}
}

// answering serves a bulk API that answers each document with the item that it holds.
func answering(t *testing.T) props {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var items []string
		for pair := range slices.Chunk(strings.Fields(string(body)), 2) {
			items = append(items, `{"index":`+pair[1]+`}`)
		}
		fmt.Fprintf(w, `{"items":[%s]}`, strings.Join(items, ","))
	})
}

func TestAnUnknownErrorIsTheRecordsOnlyIfOthersPass(t *testing.T) {
	const good, novel = `{"status":201}`, `{"status":500,"error":{"type":"novel_exception"}}`
	for _, c := range []struct {
		first, second string
		rejected      int
	}{
		{novel, good, 1}, {good, novel, 1}, {novel, novel, 0}, {`{"status":500,"error":{"type":"i_o_exception","shard":"0"}}`, good, 0},
	} {
		first, second := oneRecord, oneRecord
		first.Value, second.Value, second.Key, second.Offset = text(c.first), text(c.second), text("other"), 5
		if rejected, err := write(t, open(t, "elasticsearch", answering(t)), first, second); len(rejected) != c.rejected || errors.Is(err, errHeld) != (c.rejected == 0) {
			t.Errorf("%+v: rejected %v, %v", c, rejected, err)
		}
	}
}

func TestTheFailureStoreIsCounted(t *testing.T) {
	w, r := open(t, "elasticsearch", answering(t)), oneRecord
	var got connect.Warning
	w.Task.Warn, r.Value = func(warning connect.Warning) { got = warning }, text(`{"status":201,"failure_store":"used"}`)
	if _, err := write(t, w, r); err != nil || got.Kind != "failure_store" || got.Count != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTopicsShareAnIndexOnlyOnPurpose(t *testing.T) {
	for mapped, held := range map[string]int{"": 2, "_orders:other": 1, "orders:orders,_orders:orders": 0} {
		var records []connect.Record
		for _, topic := range []string{"Orders", "orders", "_orders"} {
			records = append(records, connect.Record{Origin: connect.Partition{Topic: topic}, Topic: topic, Key: text("k"), Value: text(`{"status":201}`)})
		}
		_, err := write(t, open(t, "elasticsearch", answering(t), props{indexMapKey: mapped}), records...)
		if got := fmt.Sprint(err); strings.Count(got, "would share") != held || strings.Contains(got, "Orders at") {
			t.Errorf("%q: got %v, want %d holds", mapped, err, held)
		}
	}
}

func TestRecordsThatMakeNoRequest(t *testing.T) {
	server := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was made") })
	server[ignoreSchemaKey] = "true"
	noKey, noObject, tombstone := oneRecord, oneRecord, oneRecord
	noKey.Key, noObject.Value, tombstone.Value = connect.Data{}, text("plain"), connect.Data{}
	for _, c := range []struct {
		props props
		want  int
	}{
		{nil, 3},
		{props{nullsKey: "ignore"}, 2},
		{props{"behavior.on.malformed.documents": "ignore"}, 2},
		{props{"drop.invalid.message": "true"}, 0},
		{props{"drop.invalid.message": "true", "errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"}, 3},
	} {
		if rejected, err := write(t, open(t, confluentClass, server, c.props), noKey, noObject, tombstone); err != nil || len(rejected) != c.want {
			t.Errorf("%v: rejected %v, %v; want %d", c.props, rejected, err, c.want)
		}
	}
}

func TestAWriteOutlastsAFlakyGateway(t *testing.T) {
	var requests atomic.Int32
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1)%2 == 0 {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, `{"items":[{"index":{"status":201}}]}`)
	})
	if _, err := write(t, open(t, "elasticsearch", server, props{"batch.size": "1"}), oneRecord, oneRecord, oneRecord); err != nil || requests.Load() != 5 {
		t.Errorf("got %v after %d requests, want success after 5", err, requests.Load())
	}
}

func TestALongRetryAfterIsLeftToTheWorker(t *testing.T) {
	var requests atomic.Int32
	_, err := write(t, open(t, "elasticsearch", serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "60")
		w.WriteHeader(http.StatusTooManyRequests)
	})), oneRecord)
	if outage, ok := errors.AsType[*connect.OutageError](err); !ok || outage.RetryAfter != time.Minute || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestAFailedNodeIsPassedOver(t *testing.T) {
	var failures atomic.Int32
	sick := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		failures.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	well := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"items":[{"index":{"status":201}}]}`) })
	w := open(t, "elasticsearch", props{urlKey: sick[urlKey] + "/, " + well[urlKey]})
	for range 6 {
		if _, err := write(t, w, oneRecord); err != nil {
			t.Fatal(err)
		}
	}
	if failures.Load() != 1 {
		t.Errorf("the failed node got %d requests, want 1", failures.Load())
	}
}

func TestUpsertsEndInOrderOnABusyServer(t *testing.T) {
	for seed := range uint64(20) {
		var mu sync.Mutex
		random, last, landed := rand.New(rand.NewPCG(seed, 0)), map[string]string{}, map[string]bool{}
		var inFlight atomic.Int32
		several := make(chan struct{})
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if inFlight.Add(1) == 2 {
				close(several)
			}
			<-several
			body, _ := io.ReadAll(r.Body)
			lines := strings.Fields(string(body))
			if len(lines) > 2*10 || len(body) > 1000 {
				t.Errorf("a request has %d lines and %d bytes", len(lines), len(body))
			}
			mu.Lock()
			defer mu.Unlock()
			var items []string
			for pair := range slices.Chunk(lines, 2) {
				status := http.StatusTooManyRequests
				if random.IntN(4) > 0 {
					status, last[pair[0]], landed[pair[1]] = http.StatusOK, pair[1], true
				}
				items = append(items, fmt.Sprintf(`{"update":{"status":%d}}`, status))
			}
			fmt.Fprintf(w, `{"items":[%s]}`, strings.Join(items, ","))
		})
		records, want := make([]connect.Record, 200), map[string]string{}
		for i := range records {
			key, document := strconv.Itoa(random.IntN(60)), fmt.Sprintf(`{"n":%d,"p":"%s"}`, i, strings.Repeat("x", random.IntN(40)))
			records[i] = connect.Record{Topic: "t", Offset: int64(i), Key: text(key), Value: text(document)}
			want[`{"update":{"_index":"t","_id":"`+key+`","retry_on_conflict":3}}`] = `{"doc_as_upsert":true,"doc":` + document + "}"
		}
		w := open(t, "elasticsearch", server, props{methodKey: "upsert", "batch.size": "10", "bulk.size.bytes": "1000", "max.retries": "30"})
		if _, err := write(t, w, records...); err != nil || len(landed) != len(records) || fmt.Sprint(last) != fmt.Sprint(want) {
			t.Fatalf("seed %d: %d landed, %v; got %v, want %v", seed, len(landed), err, last, want)
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add([]byte(`{"items":[{"index":{"status":409,"error":{"type":"x","reason":"current version [1]","caused_by":{"type":"y"}}}}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		results, _ := parseResults(body, 1)
		for _, r := range results {
			r.Error.heldVersion()
			if judge("index", &r) == done && r.Status/100 != 2 {
				t.Errorf("status %d (%s) counts as done", r.Status, r.Error)
			}
		}
	})
}
