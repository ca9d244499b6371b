package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/file"
	"github.com/sinkworker/sinkworker/internal/base/loglevel"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/internal/records/converters"
	"github.com/sinkworker/sinkworker/worker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type props = map[string]string

var clustered = props{groupKey: "workers", configTopicKey: "configs", sessionKey: "3000", heartbeatKey: "50"}

type fixture struct {
	*testing.T
	address string
	client  *kgo.Client
	nodes   int
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t}
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "in"), kfake.GroupMinSessionTimeout(time.Second))
	f.check(err)
	t.Cleanup(broker.Close)
	f.address = broker.ListenAddrs()[0]
	f.client, err = kgo.NewClient(kgo.SeedBrokers(f.address))
	f.check(err)
	t.Cleanup(f.client.Close)
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) tryNode(stateDir string, more props, files ...File) (*Node, error) {
	all := props{"bootstrap.servers": f.address, "state.dir": stateDir, "config.providers": "file", "config.providers.file.class": "file"}
	maps.Copy(all, more)
	cfg, problems := Configure(all)
	f.check(problems.Err())
	providers, err := config.NewProviders(all)
	f.check(err)
	registry := new(connect.Registry)
	file.Register(registry)
	converters.Register(registry)

	f.nodes++
	n, err := New(Options{
		Options: worker.Options{Props: cfg.WithConsumerDefaults(all), Registry: registry, Log: slog.New(slog.DiscardHandler), Resolve: providers.Resolve},
		Config:  cfg, StateDir: stateDir, WorkerID: fmt.Sprint("worker-", f.nodes), Levels: loglevel.New("info"),
	})
	f.check(err)
	f.Cleanup(n.Close)
	return n, n.Start(f.Context(), files)
}

func (f *fixture) node(stateDir string, more props, files ...File) *Node {
	f.Helper()
	n, err := f.tryNode(stateDir, more, files...)
	f.check(err)
	return n
}

func (f *fixture) sink(name string, more props) props {
	all := props{"name": name, "connector.class": "file", "topics": "in", "file": filepath.Join(f.TempDir(), "out")}
	maps.Copy(all, more)
	return all
}

func (f *fixture) await(want string, got func() string) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); got() != want; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("got %q, want %q", got(), want)
		}
	}
}

// states describes a connector as "STATE: TASK-STATE@worker ...".
func states(n *Node, name string) func() string {
	return func() string {
		c, err := n.Connector(name)
		if err != nil {
			return err.Error()
		}
		var tasks []string
		for _, task := range c.Tasks {
			tasks = append(tasks, " "+task.State+"@"+task.WorkerID)
		}
		slices.Sort(tasks)
		return c.State + ":" + strings.Join(tasks, "")
	}
}

func TestWorkersShareConfigsTasksAndStatus(t *testing.T) {
	f := newFixture(t)
	first, second := f.node(t.TempDir(), clustered), f.node(t.TempDir(), clustered)
	f.check(first.Create(t.Context(), f.sink("a/b", props{"tasks.max": "2"}), Run))
	if err := second.Create(t.Context(), f.sink("a/b", nil), Run); !errors.Is(err, ErrExists) {
		t.Errorf("creating it again on another worker: %v", err)
	}
	f.await("RUNNING: RUNNING@worker-1 RUNNING@worker-2", states(second, "a/b"))

	f.check(f.client.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: []byte("1")}).FirstErr())
	for _, n := range []*Node{first, second} {
		f.await("[in]", func() string { return fmt.Sprint(n.ActiveTopics("a/b")) })
	}
	f.check(second.SetLogLevel(t.Context(), "root", "ERROR"))
	f.await("ERROR", func() string { return first.opts.Levels.All()["root"].Level })
	f.check(second.SetTarget(t.Context(), "a/b", Pause))
	f.await("PAUSED: PAUSED@worker-1 PAUSED@worker-2", states(first, "a/b"))

	first.Close()
	f.await("PAUSED: PAUSED@worker-2 PAUSED@worker-2", states(second, "a/b"))
	f.check(second.Delete(t.Context(), "a/b"))
	f.await("0 0", func() string {
		second.state.mu.Lock()
		defer second.state.mu.Unlock()
		return fmt.Sprint(len(second.state.reports), len(second.state.topics))
	})
}

func TestChangesOnTwoWorkersAtOnceTakeTurns(t *testing.T) {
	f := newFixture(t)
	nodes := []*Node{f.node(t.TempDir(), clustered), f.node(t.TempDir(), clustered)}
	onEach := func(do func(key string, n *Node) error) error {
		errs := make([]error, len(nodes))
		var all sync.WaitGroup
		for i, n := range nodes {
			all.Go(func() { errs[i] = do(fmt.Sprint("key", i), n) })
		}
		all.Wait()
		return errors.Join(errs...)
	}
	for round := range 5 {
		name := fmt.Sprint("c", round)
		config := f.sink(name, nil)
		err := onEach(func(_ string, n *Node) error { return n.Create(t.Context(), config, Stop) })
		if !errors.Is(err, ErrExists) || strings.Count(err.Error(), name) != 1 {
			t.Errorf("want one refusal, got %v", err)
		}
		f.check(onEach(func(key string, n *Node) error {
			_, _, err := n.Put(t.Context(), name, func(stored props) (props, error) {
				edited := maps.Clone(stored)
				edited[key] = "set"
				return edited, nil
			})
			return err
		}))
		nodes[0].Refresh(t.Context())
		if c, err := nodes[0].Connector(name); err != nil || c.Config["key0"] == "" || c.Config["key1"] == "" {
			t.Errorf("a change was lost: %v, %v", c.Config, err)
		}
	}
}

func TestDeadWorkersTurnPasses(t *testing.T) {
	f := newFixture(t)
	n := f.node(t.TempDir(), clustered)
	f.check(n.configs.put(t.Context(), set(turnKind+"dead", "c")))
	f.check(n.Create(t.Context(), f.sink("c", nil), Stop))
	if _, queued := n.state.firstTurn(turn{"dead", "c"}); queued {
		t.Error("the next change would wait for it too")
	}
}

func TestConnectorFromAFileStaysAsItWasPut(t *testing.T) {
	f := newFixture(t)
	dir, file := t.TempDir(), File{Name: "c", Config: f.sink("c", nil)}
	n := f.node(dir, nil, file)
	for _, step := range []struct {
		put, initial Target
		want         string
	}{
		{Pause, "", "PAUSED: PAUSED@"}, {Stop, Run, "STOPPED:"}, {Run, Stop, "STOPPED:"}, {Run, Stop, "RUNNING: RUNNING@"},
	} {
		f.check(n.SetTarget(t.Context(), "c", step.put))
		n.Close()
		file.Initial = step.initial // a file that newly asks for a stop gets it
		n = f.node(dir, nil, file)
		f.await(step.want, func() string { state, _, _ := strings.Cut(states(n, "c")(), "worker"); return state })
	}
}

func TestAnInvalidFileWithANewNameDeletesNothingHoweverOftenItIsRead(t *testing.T) {
	f := newFixture(t)
	n := f.node(t.TempDir(), nil, File{Path: "c.yaml", Name: "old", Config: f.sink("old", nil), Initial: Stop})
	invalid := File{Path: "c.yaml", Name: "new", Config: f.sink("new", props{"tasks.max": "many"}), Problem: "not a number"}
	for reload := range 3 {
		f.check(n.LoadFiles(t.Context(), []File{invalid}))
		if !slices.Contains(n.Names(), "old") {
			t.Fatalf("reload %d leaves %q", reload, n.Names())
		}
	}
	f.check(n.LoadFiles(t.Context(), []File{{Path: "c.yaml", Name: "new", Config: f.sink("new", nil)}}))
	if names := n.Names(); !slices.Equal(names, []string{"new"}) {
		t.Errorf("the mended file leaves %q", names)
	}
}

func TestUnfitConfigTopicIsRefused(t *testing.T) {
	for want, c := range map[string]struct {
		partitions  int32
		policy, key string
	}{
		"sinkworker import": {1, "compact", "connector-orders"},
		"newer release":     {1, "compact", "sinkworker/2/config/orders"},
		"must have one":     {2, "compact", keyPrefix + endKey},
		"set it to compact": {1, "delete", keyPrefix + endKey},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			_, err := kadm.NewClient(f.client).CreateTopic(t.Context(), c.partitions, 1, map[string]*string{"cleanup.policy": &c.policy}, "configs")
			f.check(err)
			f.check(f.client.ProduceSync(t.Context(), &kgo.Record{Topic: "configs", Key: []byte(c.key), Value: []byte("{}")}).FirstErr())
			if _, err := f.tryNode(t.TempDir(), clustered); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

// The formats below are what a release stores: every later one must read them.
func TestStoredFormatsOfVersionOneOpen(t *testing.T) {
	f := newFixture(t)
	const definition = `{"connector.class":"file","name":"old","topics":"in"}`
	dir := t.TempDir()
	f.check(os.WriteFile(filepath.Join(dir, "connectors.json"), []byte(`{"version":1,"entries":{"config/old":`+definition+`,"target/old":"PAUSED"}}`), 0o600))
	f.await("PAUSED: PAUSED@worker-1", states(f.node(dir, nil), "old"))

	_, err := kadm.NewClient(f.client).CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, "configs")
	f.check(err)
	for key, value := range (props{"config/old": definition, "target/old": `"DORMANT"`, "later/kind": "1"}) {
		f.check(f.client.ProduceSync(t.Context(), &kgo.Record{Topic: "configs", Key: []byte("sinkworker/1/" + key), Value: []byte(value)}).FirstErr())
	}
	f.await("PAUSED:", states(f.node(t.TempDir(), clustered), "old"))
}

func TestStateFileIsNeitherSharedNorGuessedAt(t *testing.T) {
	f := newFixture(t)
	dir := t.TempDir()
	owner := f.node(dir, nil, File{Name: "filed", Config: f.sink("filed", nil)})
	f.check(owner.Create(t.Context(), f.sink("stored", nil), Stop))
	f.check(owner.SetTarget(t.Context(), "filed", Pause))
	other := f.node(dir, nil)
	if err := other.Create(t.Context(), f.sink("more", nil), Run); err == nil || len(other.Names()) > 0 {
		t.Errorf("a second worker has %q, and its write gave %v", other.Names(), err)
	}
	owner.Close()
	again := f.node(dir, nil)
	if names := again.Names(); !slices.Equal(names, []string{"stored"}) {
		t.Errorf("after a restart there are %q", names)
	}
	again.Close()

	for text, want := range (props{`{"version":2}`: "format version 2", `{"vers`: "damaged"}) {
		f.check(os.WriteFile(filepath.Join(dir, stateFile), []byte(text), 0o600))
		if _, err := f.tryNode(dir, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: %v", text, err)
		}
	}
}

func TestConnectorStartsOnceItsSecretAppearsAndRestartRereadsIt(t *testing.T) {
	f := newFixture(t)
	secrets := filepath.Join(t.TempDir(), "secrets")
	n := f.node(t.TempDir(), nil, File{Name: "c", Config: f.sink("c", props{"tasks.max": "${file:" + secrets + ":tasks}"}), Problem: "no such file"})
	f.await("FAILED:", states(n, "c"))
	f.check(os.WriteFile(secrets, []byte("tasks=1"), 0o600))
	f.await("RUNNING: RUNNING@worker-1", states(n, "c"))
	f.check(os.WriteFile(secrets, []byte("tasks=2"), 0o600))
	f.check(n.Restart(t.Context(), "c", false, []int{0}))
	f.await("RUNNING: RUNNING@worker-1 RUNNING@worker-1", states(n, "c"))
}

func TestPlacementIsEvenAndASingleTaskMovesOnlyWithItsWorker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var members []member
		for i, id := range slices.Sorted(slices.Values(rapid.SliceOfN(rapid.StringMatching(`[a-e]`), 2, 6).Draw(t, "workers"))) {
			members = append(members, member{id, fmt.Sprint(i)})
		}
		name, tasks := rapid.String().Draw(t, "name"), rapid.IntRange(1, 20).Draw(t, "tasks")
		owners, load := place(name, tasks, members), map[member]int{}
		for _, owner := range owners {
			load[owner]++
		}
		for _, m := range members {
			if share := tasks / len(members); load[m] != share && load[m] != share+1 {
				t.Fatalf("%v has %d tasks", m, load[m])
			}
		}
		if members[0].WorkerID != members[1].WorkerID && owners[0] != members[0] && place(name, 1, members[1:])[0] != owners[0] {
			t.Fatal("a task moved when another worker left")
		}
	})
}

func TestConsumersFollowTheWorkersSessionUnlessSet(t *testing.T) {
	const consumers = "consumer.session.timeout.ms"
	for _, c := range []struct {
		props
		want string
	}{
		{props{groupKey: "g", configTopicKey: "c"}, "10000"},
		{props{groupKey: "g", configTopicKey: "c", sessionKey: "7000"}, "7000"},
		{props{groupKey: "g", configTopicKey: "c", consumers: "30000"}, "30000"},
		{props{groupKey: "g"}, ""},
	} {
		cfg, _ := Configure(c.props)
		if got := cfg.WithConsumerDefaults(c.props)[consumers]; got != c.want {
			t.Errorf("%v gives %q, want %q", c.props, got, c.want)
		}
	}
}
