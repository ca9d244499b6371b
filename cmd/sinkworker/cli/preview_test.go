package cli

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// runPreview runs the command on a worker's and a connector's properties.
func runPreview(t *testing.T, worker, connector, stdin string, flags ...string) (stdout, stderr string, exitCode int) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"worker.properties": worker, "sink.properties": connector} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var out, errs strings.Builder
	args := append([]string{"preview", "--worker", "worker.properties", "sink.properties"}, flags...)
	exitCode = newApp(strings.NewReader(stdin), &out, &errs, nil).execute(t.Context(), args)
	if made, _ := filepath.Glob("*"); len(made) != 2 {
		t.Errorf("preview left files behind: %q", made)
	}
	return out.String(), errs.String(), exitCode
}

const hoistInto = "transforms=a\ntransforms.a.type=HoistField$Value\ntransforms.a.field="

func TestPreviewOfSamples(t *testing.T) {
	const (
		sample    = `{"topic":"t","value":"1"}` + "\n"
		providers = "config.providers=file\nconfig.providers.file.class=file\n"
	)
	for _, tt := range []struct {
		name, worker, connector, stdin string
		flags                          []string
		stdout, stderr                 string
		exitCode                       int
	}{
		{name: "a record", connector: hoistInto + "n\nconnector.class=file\nfile=out", stdin: sample, stdout: `"payload":{"n":1}`},
		{name: "the worker's converter", worker: "value.converter=String", connector: hoistInto + "n", stdin: sample, stdout: `{"n":"1"}`},
		{name: "a bad record", connector: hoistInto + "n", stdin: `{"topic":"t","value":"{"}`, stdout: `"stage":"VALUE_CONVERTER"`},
		{name: "a bad line", connector: hoistInto + "n", stdin: "oops\n" + sample, stdout: `{"n":1}`, stderr: "line 1: ", exitCode: 1},
		{name: "a bad config", connector: hoistInto, stdin: sample, stderr: "sink.properties:3: transforms.a.field: ", exitCode: 1},
		{name: "a warning", connector: "transforms.a.type=Filter", stdin: sample, stdout: `"payload":1`, stderr: "not listed"},
		{name: "a sink's secret", worker: providers, connector: "password=${file:absent:k}", stdin: sample, stdout: `"payload":1`},
		{name: "a transform's secret", worker: providers, connector: hoistInto + "${file:absent:k}", stderr: "absent", exitCode: 1},
		{name: "no topics", connector: hoistInto + "n", flags: []string{"--from-cluster=1"}, stderr: "topics", exitCode: 1},
		{name: "no records asked for", flags: []string{"--from-cluster=0"}, stderr: "from 1 to", exitCode: 2},
	} {
		t.Run(tt.name, func(t *testing.T) {
			stdout, stderr, exitCode := runPreview(t, tt.worker, tt.connector, tt.stdin, tt.flags...)
			holds := func(got, want string) bool { return strings.Contains(got, want) && (want != "" || got == "") }
			if exitCode != tt.exitCode || !holds(stdout, tt.stdout) || !holds(stderr, tt.stderr) {
				t.Errorf("got exit code %d\nstdout: %s\nstderr: %s", exitCode, stdout, stderr)
			}
		})
	}
}

func TestPreviewFromClusterUsesNoGroup(t *testing.T) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders.b", "orders.a", "other"))
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	for _, topic := range []string{"orders.b", "orders.a", "other"} {
		for _, n := range "123" {
			if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(topic + string(n))}).FirstErr(); err != nil {
				t.Fatal(err)
			}
		}
	}
	var soughtGroup atomic.Bool
	cluster.ControlKey(kmsg.FindCoordinator.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		soughtGroup.Store(true)
		return nil, nil, false
	})

	stdout, stderr, exitCode := runPreview(t, "bootstrap.servers="+cluster.ListenAddrs()[0],
		"topics.regex=orders.*\nvalue.converter=String", "", "--from-cluster=2")
	var values []string
	for line := range strings.Lines(stdout) {
		values = append(values, strings.Split(line[strings.LastIndex(line, `"payload":`):], `"`)[3])
	}
	if got, want := strings.Join(values, " "), "orders.a2 orders.a3 orders.b2 orders.b3"; got != want || exitCode != 0 {
		t.Errorf("got %q and exit code %d, want %q\n%s", got, exitCode, want, stderr)
	}
	if soughtGroup.Load() {
		t.Error("preview asked for a group's coordinator")
	}
}
