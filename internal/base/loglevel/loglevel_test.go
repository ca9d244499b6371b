package loglevel

import (
	"log/slog"
	"strings"
	"testing"
)

func TestEachScopeFollowsItsLogger(t *testing.T) {
	for _, c := range []struct{ logger, level, want string }{
		{"ROOT", "info", "process connector task"},
		{"org.apache.kafka.connect", "DEBUG", "process connector task"},
		{"org.apache.kafka.connect.runtime.Worker", "INFO", "process"},
		{"org.apache.kafka.connect.runtime.WorkerSinkTask", "TRACE", "task"},
		{"org.apache.kafka.conn", "INFO", ""},
		{"org.reflections", "INFO", ""},
	} {
		var out strings.Builder
		levels := New("warn")
		log := slog.New(levels.Filter(slog.NewTextHandler(&out, nil)))
		if _, err := levels.Set(c.logger, c.level); err != nil {
			t.Fatal(err)
		}
		log.Info("process")
		log.With("connector", "c").Info("connector")
		log.With("connector", "c").With("task", 0).Info("task")

		var got []string
		for _, field := range strings.Fields(out.String()) {
			if message, ok := strings.CutPrefix(field, "msg="); ok {
				got = append(got, message)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s at %s logged %q, want %q", c.logger, c.level, got, c.want)
		}
	}
}

func TestLoggersAreBounded(t *testing.T) {
	levels := New("info")
	var err error
	for i := 0; err == nil && i < 2*maxLoggers; i++ {
		_, err = levels.Set(strings.Repeat("a", i%100+1)+strings.Repeat("b", i/100), "WARN")
	}
	if err == nil || len(levels.All()) != maxLoggers {
		t.Errorf("%d loggers, error %v", len(levels.All()), err)
	}
}
