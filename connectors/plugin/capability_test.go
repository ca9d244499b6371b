package plugin

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
)

// That each capability works is shown in package sinktest, which runs its cases
// through a plugin. These tests are for what those can't provoke.

func TestHurryReachesOnlyTheWriteInProgress(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "puppet")
	w := open(t, build(t, class, nil), log)
	defer w.Close()

	batch, hurry := batchOf("wait for a hurry"), make(chan struct{})
	batch.Hurry = hurry
	result := make(chan error)
	go func() { result <- w.Write(t.Context(), batch) }()
	log.await(t, "waiting")
	close(hurry)
	must(t, <-result)
	if want := (connect.Offsets{puppetPartition: 4}); !maps.Equal(batch.Next, want) {
		t.Errorf("the batch ends at %v, want %v", batch.Next, want)
	}

	for range 200 { // a hurry that races with the result
		batch, hurry := batchOf("work"), make(chan struct{})
		batch.Hurry = hurry
		go close(hurry)
		must(t, w.Write(t.Context(), batch))
		must(t, order(t.Context(), w, "fail if hurried"))
	}
}

func TestWarningsAreSummedAndOutlastTheLastCall(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "puppet")
	var got []connect.Warning
	w, err := build(t, class, nil).Open(t.Context(), connect.Task{
		Log: log.logger(), Warn: func(warning connect.Warning) { got = append(got, warning) },
	})
	must(t, err)
	must(t, errors.Join(order(t.Context(), w, "warn"), w.Close()))
	want := []connect.Warning{
		{Kind: "rounded", Message: "second", Count: 5},
		{Kind: "dropped", Message: "as told", Count: 1, Dropped: true},
		{Kind: "closed", Message: "at last", Count: 1},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOnlyRejectsOwnErrorMeansRolledBack(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "puppet")
	w := open(t, build(t, class, nil), log)
	defer w.Close()
	for what, rolledBack := range map[string]bool{"roll back": true, "fail to roll back": false} {
		if err := order(t.Context(), w, what); err == nil || errors.Is(err, errNotTolerated) != rolledBack {
			t.Errorf("%q gave %v", what, err)
		}
	}
}

func TestAWorkerThatUnderstandsNoCapability(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "puppet")
	s := build(t, class, nil).(*sink)
	s.config.Understood = nil
	s.configured.Store(nil)
	w := open(t, s, log)
	defer w.Close()
	if _, revokes := w.(connect.Revoker); revokes || s.Tuning().RollsBack {
		t.Errorf("the plugin announced %v", s.configured.Load().Capabilities)
	}
	for what, want := range map[string]string{"hold": "the table is locked", "cut": "too old"} {
		if err := order(t.Context(), w, what); connect.ScopeOf(err) != connect.DestinationScope || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an outage: %s", what, err, want)
		}
	}
	must(t, order(t.Context(), w, "warn"))
	log.await(t, `level=WARN msg="as told" plugin=sinkworker-plugin-test count=1 kind=dropped`)

	batch, hurry := batchOf("fail if hurried"), make(chan struct{})
	batch.Hurry = hurry
	close(hurry)
	must(t, w.Write(t.Context(), batch))
}

func TestAReplacementMustKeepWhatTasksRelyOn(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "puppet")
	s := build(t, class, nil).(*sink)
	s.config.Understood = []wire.Capability{wire.Capability_HOLD}
	_, err := s.Open(context.Background(), connect.Task{Log: log.logger()})
	if connect.ScopeOf(err) != connect.ConfigScope || !strings.Contains(err.Error(), "was replaced") {
		t.Errorf("Open gave %v", err)
	}
}

func TestJSONPassesAsTextOnlyToASinkThatTakesIt(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "puppet")
	if build(t, class, nil).(connect.JSONTaker).TakesWrittenJSON() {
		t.Error("a sink that may read fields would get text")
	}

	class, _ = discover(t, "file")
	path := filepath.Join(t.TempDir(), "out")
	s := build(t, class, map[string]string{"file": path, "format": "jsonl"}).(cursorSink)
	w, batch := open(t, s, log), batchOf("orders")
	batch.Records[0].Value = connect.WrittenJSON([]byte(`{"a":"é"}`))
	must(t, errors.Join(w.Write(t.Context(), batch), w.Close()))
	if got, _ := os.ReadFile(path); !s.TakesWrittenJSON() || string(got) != `{"a":"é"}`+"\n" {
		t.Errorf("the file holds %q, and the sink takes text: %v", got, s.TakesWrittenJSON())
	}

	must(t, s.process.stop())
	s.config.Understood = slices.DeleteFunc(allCapabilities(), func(c wire.Capability) bool { return c == wire.Capability_JSON_TEXT })
	if _, err := s.Open(t.Context(), connect.Task{Log: log.logger()}); connect.ScopeOf(err) != connect.ConfigScope {
		t.Errorf("a replacement that takes no text gave %v", err)
	}
}
