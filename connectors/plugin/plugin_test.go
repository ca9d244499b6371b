package plugin

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sinktest"
)

// TestSuite runs a built-in sink out of process.
func TestSuite(t *testing.T) {
	t.Parallel()
	class, _ := discover(t, "file")
	create := func(t *testing.T) sinktest.Destination {
		folder := filepath.Join(t.TempDir(), "volume")
		path := filepath.Join(folder, "out")
		return sinktest.Destination{
			Class: class, Props: map[string]string{"file": path},
			Read: func() (rows []sinktest.Row) {
				content, err := os.ReadFile(path)
				must(t, err)
				for line := range strings.Lines(string(content)) {
					var row *sinktest.Row
					if must(t, json.Unmarshal([]byte(line), &row)); row != nil {
						rows = append(rows, *row)
					}
				}
				return rows
			},
			Break: func() { must(t, errors.Join(os.Rename(folder, folder+".away"), os.WriteFile(folder, nil, 0o600))) },
			Mend:  func() { must(t, errors.Join(os.Remove(folder), os.Rename(folder+".away", folder))) },
			Spoil: func(r *connect.Record) { r.Value.Value = connect.StructValue(nil) },
		}
	}
	sinktest.RunExactlyOnce(t, create)
}

// Tests that write scripts are not parallel: a fork at that moment would keep a
// script open for writing, and so from being run.
func TestDiscover(t *testing.T) {
	folder, log := t.TempDir(), new(logBuffer)
	install(t, filepath.Join(folder, "a"), namePrefix+"test")
	install(t, filepath.Join(folder, "b"), namePrefix+"test")
	install(t, folder, namePrefix+"nameless")
	install(t, folder, namePrefix+"badkey")
	must(t, os.MkdirAll(filepath.Join(folder, "jdbc", "lib"), 0o700))
	for name, script := range map[string]string{
		namePrefix + "chatty": "echo hello", namePrefix + "silent": "exit 3",
		namePrefix + "future": "echo '1|2|unix|/none|grpc'", "other": "exit 1", "x.jar": "", "jdbc/lib/y.JAR": "",
	} {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+script), 0o700))
	}
	must(t, os.WriteFile(filepath.Join(folder, namePrefix+"plain"), nil, 0o600))

	classes := Discover(t.Context(), []string{folder, " ", filepath.Join(folder, "missing")}, log.logger())
	if len(classes) != 2 {
		t.Fatalf("found %d classes, want 2\n%s", len(classes), log)
	}
	got, want := classes[1], puppetClass()
	got.New, want.New, got.Keys = nil, nil, got.Keys[:len(got.Keys)-1]
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the class changed on its way (-want +got):\n%s", diff)
	}
	for text, times := range map[string]int{
		"Java JARs": 1, "count=2": 1, "missing: no such file": 1, "chmod +x": 1, "an earlier one has its name": 2,
		`\"hello\" in place of a handshake`: 1, "no handshake": 1, "incompatible API version": 1,
		"can't be a name": 1, "unknown type": 1, "level=": 10,
	} {
		if n := strings.Count(log.String(), text); n != times {
			t.Errorf("the log says %q %d times, want %d\n%s", text, n, times, log)
		}
	}
}

func TestValidation(t *testing.T) {
	t.Parallel()
	class, _ := discover(t, "puppet")
	for value, want := range map[string]connect.Problem{
		"refuse": {Key: "old", Message: "as told"},
		"dance":  {Key: "old", Message: `"dance" is not one of work, refuse, panic`},
		"panic": {
			Key: classKey, Warning: true,
			Message: "the config could not be checked: plugin sinkworker-plugin-test panicked",
		},
	} {
		if _, problems := class.Build(map[string]string{"old": value}); len(problems) != 1 || problems[0] != want {
			t.Errorf("%s gave %#v, want %#v", value, problems, want)
		}
	}
	sink := build(t, class, nil)
	if _, ok := sink.(connect.CursorStore); ok {
		t.Error("a sink without cursors passes for a CursorStore")
	}
	if got := sink.(connect.Tuner).Tuning(); got != new(puppet).Tuning() {
		t.Errorf("the tuning is %+v", got)
	}
}

func TestErrorsKeepTheirKind(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "puppet")
	w := open(t, build(t, class, nil), log)
	defer w.Close()
	err := order(t.Context(), w, "busy")
	if outage, ok := errors.AsType[*connect.OutageError](err); !ok || outage.RetryAfter != 3*time.Second || err.Error() != "busy \uFFFD" {
		t.Errorf("got %#v, want an outage of 3 s", err)
	}
	err = order(t.Context(), w, "config")
	if problem, _ := errors.AsType[connect.Problem](err); problem.Key != "size" || err.Error() != "table t: size: too small" {
		t.Errorf("got %v, want a config error", err)
	}
	err = order(t.Context(), w, "blame")
	blame, ok := errors.AsType[*connect.PartitionError](err)
	if !ok || !slices.Equal(blame.Partitions, []connect.Partition{puppetPartition}) || connect.ScopeOf(blame.Err) != connect.ConfigScope {
		t.Errorf("got %#v, want a partition's config error", err)
	}
}

func TestAPanicFailsTheTaskWithItsCause(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "puppet")
	wantPanic := func(err error) {
		t.Helper()
		if connect.ScopeOf(err) != connect.TaskScope || !strings.Contains(err.Error(), "panic: as told") {
			t.Errorf("got %v, want the panic", err)
		}
	}
	sink := build(t, class, nil)
	w, bystander := open(t, sink, log), open(t, sink, log)
	wantPanic(order(t.Context(), w, "panic"))
	must(t, errors.Join(w.Close(), order(t.Context(), bystander, "work")))

	wantPanic(order(t.Context(), bystander, "panic elsewhere"))
	must(t, bystander.Close())
	w = open(t, sink, log)
	must(t, errors.Join(order(t.Context(), w, "work"), w.Close()))

	_, err := build(t, class, map[string]string{"new": "panic"}).Open(t.Context(), connect.Task{Log: log.logger()})
	wantPanic(err)
}

func TestImpossibleAnswersAreThePluginsBug(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "puppet")
	sink, ctx := build(t, class, nil), t.Context()
	for want, provoke := range map[string]func(connect.Writer) (any, error){
		"not assigned":              func(w connect.Writer) (any, error) { return w.Assign(ctx, []connect.Partition{{Topic: "t"}}) },
		"at offset -5":              func(w connect.Writer) (any, error) { return w.Assign(ctx, []connect.Partition{{Topic: "negative"}}) },
		"record 1 of a batch of":    func(w connect.Writer) (any, error) { return nil, order(ctx, w, "reject a stranger") },
		"its Reject had failed":     func(w connect.Writer) (any, error) { return nil, order(ctx, w, "ignore the verdict") },
		`held "stranger-0"`:         func(w connect.Writer) (any, error) { return nil, order(ctx, w, "hold a stranger") },
		"held orders-0 at offset 6": func(w connect.Writer) (any, error) { return nil, order(ctx, w, "hold too far") },
		"counts 2 in a call with 1": func(w connect.Writer) (any, error) { return nil, order(ctx, w, "drop too many") },
		"never given": func(w connect.Writer) (any, error) {
			return w.Flush(ctx, connect.Checkpoint{Written: connect.Offsets{{Topic: "t"}: 5}})
		},
	} {
		w := open(t, sink, log)
		_, err := provoke(w)
		if problem, _ := errors.AsType[connect.Problem](err); !strings.Contains(problem.Message, "has a bug") || !strings.Contains(problem.Message, want) {
			t.Errorf("got %v, want a bug: %s", err, want)
		}
		must(t, w.Close())
	}
}

// pidOf gives an order that the puppet answers with a process ID.
func pidOf(t *testing.T, w connect.Writer, what string) int {
	t.Helper()
	pid, err := strconv.Atoi(fmt.Sprint(order(t.Context(), w, what)))
	must(t, err)
	return pid
}

func awaitDeath(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "a process to end", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ") // an orphan may never be reaped
	})
}

func TestCrashesAndHangsAreOutages(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, order, want string
		signal            syscall.Signal
	}{
		{"exit", "exit", "it exited (exit status 2)", 0},
		{"killed", "work", "it exited (signal: killed)", syscall.SIGKILL},
		{"hang", "hang", "did not answer in time", 0},
		{"frozen", "hang", "did not answer in time", syscall.SIGSTOP},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			class, log := discover(t, "puppet")
			s := build(t, class, nil).(*sink)
			w, bystander := open(t, s, log), open(t, s, log)
			pid := pidOf(t, w, "pid")
			if must(t, syscall.Kill(pid, test.signal)); test.signal == syscall.SIGKILL {
				awaitDeath(t, pid)
			}
			if test.order == "hang" {
				s.timeout = 50 * time.Millisecond
			}
			for _, w := range []connect.Writer{w, bystander} {
				err := order(t.Context(), w, test.order)
				if _, ok := errors.AsType[*connect.OutageError](err); !ok || !strings.Contains(err.Error(), test.want) {
					t.Errorf("got %v, want an outage: %s", err, test.want)
				}
				must(t, w.Close())
			}
			awaitDeath(t, pid)

			s.timeout = time.Minute
			w = open(t, s, log)
			must(t, errors.Join(order(t.Context(), w, "work"), w.Close()))
		})
	}
}

func TestCancelling(t *testing.T) {
	t.Parallel()
	for what, survives := range map[string]bool{"wait": true, "hang": false} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			class, log := discover(t, "puppet")
			sink := build(t, class, nil)
			w := open(t, sink, log)
			pid := pidOf(t, w, "pid")

			ctx, cancel := context.WithCancel(t.Context())
			result := make(chan error)
			go func() { result <- order(ctx, w, what) }()
			log.await(t, what+"ing")
			cancel()
			if err := <-result; !errors.Is(err, context.Canceled) {
				t.Errorf("Write gave %v", err)
			}
			if err := order(t.Context(), w, "work"); err == nil {
				t.Error("a write succeeded on an abandoned stream")
			}
			must(t, w.Close())
			w = open(t, sink, log)
			defer w.Close()
			if got := pidOf(t, w, "pid") == pid; got != survives {
				t.Errorf("the process survived: %v, want %v", got, survives)
			}
		})
	}
}

func TestLogAndEnvironment(t *testing.T) {
	t.Setenv("CONNECT_SECRET", "secret")
	t.Setenv("PLUGIN_TEST_SETTING", "passed")
	class, _ := discover(t, "puppet")
	log := new(logBuffer) // the task's, which in a worker hides secrets
	w := open(t, build(t, class, nil), log)
	defer w.Close()
	must(t, order(t.Context(), w, "log"))
	log.await(t, "level=WARN msg=shown plugin=sinkworker-plugin-test rows=12345678901234567\n")
	log.await(t, "level=INFO msg=printed")
	if got := order(t.Context(), w, "env").Error(); got != "|passed" || strings.Contains(log.String(), "not shown") {
		t.Errorf("the plugin sees %q, and logged:\n%s", got, log)
	}
}

func TestOnlyTheWorkerEndsAPlugin(t *testing.T) {
	t.Parallel()
	class, log := discover(t, "puppet")
	sink := build(t, class, nil)
	w := open(t, sink, log)
	pid, helper := pidOf(t, w, "pid"), pidOf(t, w, "spawn")
	must(t, errors.Join(syscall.Kill(pid, syscall.SIGTERM), syscall.Kill(pid, syscall.SIGINT)))
	must(t, errors.Join(order(t.Context(), w, "work"), w.Close(), sink.(io.Closer).Close()))
	awaitDeath(t, pid)
	awaitDeath(t, helper)
}

// beWorker starts the plugin in a folder, prints its process ID and waits.
func beWorker() {
	ctx := context.Background()
	sink, _ := Discover(ctx, os.Args[1:], slog.Default())[1].Build(nil)
	w, err := sink.Open(ctx, connect.Task{Log: slog.Default()})
	if err == nil {
		err = order(ctx, w, "pid")
	}
	fmt.Println(err)
	fmt.Println(order(ctx, w, "hang"))
}

func TestNoPluginOutlivesAKilledWorker(t *testing.T) {
	for _, wrapped := range []bool{false, true} {
		folder := t.TempDir()
		if wrapped { // and so not the worker's own child
			script := fmt.Sprintf("#!/bin/sh\n'%s'\nexit $?\n", install(t, t.TempDir(), namePrefix+"test"))
			must(t, os.WriteFile(filepath.Join(folder, namePrefix+"wrapper"), []byte(script), 0o700))
		} else {
			install(t, folder, namePrefix+"test")
		}
		worker := exec.CommandContext(t.Context(), install(t, folder, "worker"), folder)
		stdout, err := worker.StdoutPipe()
		must(t, errors.Join(err, worker.Start()))
		line, _ := bufio.NewReader(stdout).ReadString('\n')
		pid, err := strconv.Atoi(strings.TrimSpace(line))
		must(t, errors.Join(err, worker.Process.Kill()))
		_ = worker.Wait() // it was killed
		awaitDeath(t, pid)
	}
}
