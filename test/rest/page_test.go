//go:build servers

package rest_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

func text(selector string) string {
	return fmt.Sprintf("document.querySelector(%q).textContent", selector)
}

func TestStatusPageInChromium(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic := kafka.NewTopic("orders", 1)
	sink := fileSink(t, topic, props{"name": harness.Unique(`<img src=x onerror="document.title='run'"><b>a/b?</b>`)})
	w := kafka.StartWorker(nil)
	call(t, w, http.StatusCreated, http.MethodPut, pathOf(sink)+"/config", sink)
	stream := kafka.StartStream(500, topic)

	b := startBrowser(t)
	click := func(action string) { b.eval(`document.querySelector("[data-action=` + action + `]").click()`) }
	b.open(w.URL + "/ui")
	b.await(text("#connectors .name"), sink["name"])
	b.await(text("#connectors .topics"), topic)
	b.await(`document.querySelector(".rate .line").getBBox().height > 0`, "true")
	click("pause")
	b.await(text("#connectors .state"), "PAUSED")
	b.await(`document.querySelector(".lag .line").getBBox().height > 0`, "true")
	click("resume")
	b.await(text("#connectors .state"), "RUNNING")
	click("restart")
	harness.Eventually(t, "a restart", func() bool { return strings.Count(w.Log(), "task started") == 2 })

	// Its name sorts last, and its trouble puts it first.
	blocked, free := kafka.NewTopic("blocked", 1), kafka.NewTopic("free", 1)
	kafka.ProduceNumbered(blocked, 0, 1)
	kafka.ProduceValues(free, "<i>not JSON</i>")
	troubled := blockedSink(t, filepath.Join(t.TempDir(), "<u>folder"), blocked, free)
	call(t, w, http.StatusCreated, http.MethodPut, pathOf(troubled)+"/config", troubled)
	b.await(text("#connectors .state"), "HELD")
	b.await(text("#connectors .held summary"), "1 partition held")
	b.await(text("#connectors .held li")+`.includes("<u>folder/`+blocked+`")`, "true")
	b.await(text("#connectors .warnings li")+`.startsWith("1 ")`, "true")
	b.await(`document.querySelectorAll("main i, main u").length`, "0")
	b.await(text("#connectors .age")+`.endsWith(" behind")`, "true")
	call(t, w, http.StatusNoContent, http.MethodDelete, pathOf(troubled), nil)

	stream.Stop()
	kafka.ProduceValues(topic, "<i>not JSON</i>")
	b.await(text("#connectors .state"), "FAILED")
	b.await(text("#connectors .cause")+`.includes("bad record at topic `+topic+`")`, "true")
	b.typeInto("#pattern", topic[:len(topic)-1]+`\w`)
	b.await(text("#matches"), topic)
	b.typeInto("#pattern", "<u>(")
	b.await(`document.querySelector("#verdict").className`, "error")
	b.await(`document.title + document.querySelectorAll("main img, main i, main u, .name *").length`, "sinkworker0")
	b.await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`, "true")

	// Another site's page can't drive the API, by a request or under its own name.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer other.Close()
	b.open(other.URL + "/")
	before := strings.Count(w.Log(), "REST request")
	b.await(fmt.Sprintf(`fetch(%q, {method: "POST", mode: "no-cors"}).then(r => r.type)`, w.URL+pathOf(sink)+"/restart"), "opaque")
	b.open(strings.Replace(w.URL, "127.0.0.1", "rebound.test", 1) + "/connectors")
	b.await(`document.body.textContent.includes("rest.allowed.hosts")`, "true")
	if after := strings.Count(w.Log(), "REST request"); before == 0 || after != before {
		t.Errorf("%d changes were let through before, and %d after", before, after)
	}
}

func TestRepairsByKeyboardOnAPhone(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	topic, dead := kafka.NewTopic("orders", 7), kafka.NewTopic("dead", 1)
	for partition := range int32(7) {
		kafka.Produce(&kgo.Record{Topic: topic, Partition: partition, Value: []byte("<i>" + strings.Repeat("wide", 50))})
	}
	kafka.ProduceValues(topic, "1")
	sink := fileSink(t, topic, harness.Merge(keepingLetters(dead), props{"errors.tolerance": "none", "errors.scope": "partition"}))
	w := kafka.StartWorker(nil, sink)
	waitStatus(t, w, sink, "the holds", func(s status) bool { return s.HeldCount == 7 })

	b := startBrowser(t)
	b.send("Emulation.setDeviceMetricsOverride", map[string]any{"width": 360, "height": 900, "deviceScaleFactor": 1, "mobile": true})
	b.open(w.URL + "/ui")
	b.await(text(".held pre")+`.includes("value: <i>wide")`, "true")
	b.await(`document.documentElement.scrollWidth + " " + document.querySelectorAll("main i").length`, "360 0")
	b.await(text(".held summary"), "7 partitions held")
	b.await(`document.querySelectorAll(".held li").length`, "5")
	b.pressByKeyboard("[data-action=more]")
	b.await(`document.querySelectorAll(".held li").length`, "7")

	b.eval(`asked = []; confirm = (question) => asked.push(question) > 1`) // no, and then yes
	b.pressByKeyboard("[data-action=skip]")
	b.await(`asked[0].includes("`+topic+`-0 at offset 0")`, "true")
	b.pressByKeyboard("[data-action=skip]")
	waitLines(t, sink, "1")
	b.await(text(".held summary"), "6 partitions held")
	b.await(text(".outcome"), "Skipped offset 0 of "+topic+"-0.")
	b.await(text(".letters li")+`.startsWith("1 from `+topic+`: an operator skipped it")`, "true")
	b.await(`document.activeElement.closest("article") !== null`, "true")
	if skips := strings.Count(w.Log(), "/skip?"); skips != 1 {
		t.Errorf("%d skips were sent, for one that was confirmed", skips)
	}

	// Last, since a restart empties the list of holds for a moment.
	b.pressByKeyboard("[data-action=retry]")
	harness.Eventually(t, "a restart", func() bool { return strings.Count(w.Log(), "task started") == 2 })
}

var screenshot = flag.String("screenshot", "", "also stage the status page for the README, and save it to this PNG file")

func TestScreenshot(t *testing.T) {
	if *screenshot == "" {
		t.Skip("it needs -screenshot")
	}
	w := harness.NewWorker(t, props{"listeners": "HTTP://127.0.0.1:8083", "offset.flush.interval.ms": "500"},
		props{"name": "orders-to-files", "connector.class": "file", "topics.pattern": `orders\..*`, "file": "archive/${topic}.jsonl", "errors.scope": "partition", "errors.log.include.messages": "true"},
		props{"name": "orders-to-sqlite", "connector.class": "sql", "topics.pattern": `orders\.(eu|us)`, "connection.url": "jdbc:sqlite:shop.db", "auto.create": "true"},
		props{"name": "payments-to-postgres", "connector.class": "sql", "topics": "payments", "connection.url": "jdbc:postgresql://" + harness.FreeAddress(t) + "/shop?user=shop&sslmode=disable"})
	w.Start()
	kafka := w.Broker()
	kafka.CreateTopics(2, "orders.eu", "orders.us", "orders.apac", "payments")
	kafka.Produce(&kgo.Record{Topic: "orders.apac", Key: []byte("1042"), Value: []byte(`{"id": 1042, "item": "teapot", "total": NaN}`)})
	kafka.StartStream(5000, "orders.eu", "orders.us", "orders.apac", "payments")

	b := startBrowser(t)
	b.send("Emulation.setDeviceMetricsOverride", map[string]any{"width": 1080, "height": 600, "deviceScaleFactor": 1.5, "mobile": false})
	b.open(w.URL + "/ui")
	for _, action := range []string{"pause", "resume"} {
		time.Sleep(12 * time.Second)
		call(t, w, http.StatusAccepted, http.MethodPut, "/connectors/orders-to-sqlite/"+action, nil)
	}
	b.typeInto("#pattern", `orders\.(?!apac).*`)
	b.eval(`document.querySelector(".topic-count").click()`)
	time.Sleep(15 * time.Second)
	b.screenshot(*screenshot)
}
