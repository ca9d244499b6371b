package rest

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v3"
)

func TestTheAlertsAndTheDashboardNameOnlyMetricsThatExist(t *testing.T) {
	f := serve(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(f.broker.ListenAddrs()...))
	check(t, err)
	defer client.Close()
	check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "payments", Value: []byte("{")}).FirstErr())
	f.expect(201, "PUT /connectors/c/config", `{"connector.class": "file", "topics": "payments", "errors.tolerance": "all"}`, nil)
	var scraped string // these two are the last to appear
	for deadline := time.Now().Add(time.Minute); !strings.Contains(scraped, "_warnings_total") || !strings.Contains(scraped, "_lag_records"); time.Sleep(20 * time.Millisecond) {
		if scraped = f.expect(200, "GET /metrics", "", nil); time.Now().After(deadline) {
			t.Fatalf("no warning or no lag in:\n%s", scraped)
		}
	}

	metric := regexp.MustCompile(`\b(sinkworker|process|go)_\w+`)
	for file, parse := range map[string]func([]byte, any) error{"prometheus-alerts.yaml": yaml.Unmarshal, "grafana-dashboard.json": json.Unmarshal} {
		text, err := os.ReadFile("../../../deploy/" + file)
		check(t, err)
		check(t, parse(text, new(any)))
		names := metric.FindAllString(string(text), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !strings.Contains(scraped, "\n"+name+"{") && !strings.Contains(scraped, "\n"+name+" ") {
				t.Errorf("%s names %s, which /metrics lacks", file, name)
			}
		}
	}
}
