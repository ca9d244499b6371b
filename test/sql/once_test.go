//go:build servers

package sql

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// newLedger returns a pipe of plain inserts into a table with no key, where
// only the cursors can keep a record from landing twice.
func (d *database) newLedger(more props) *pipe {
	d.exec("CREATE TABLE ledger (n bigint, lane text)")
	return d.newPipe(props{"delivery.guarantee": "exactly-once", "table.name.format": "ledger"}, more)
}

// freezable lets a test catch a worker while it waits for a lock.
var freezable = props{"lock.timeout.ms": "60000"}

func (p *pipe) audit(count int64) harness.Report {
	p.t.Helper()
	var numbers []int64
	for _, text := range p.rows("SELECT n FROM ledger") {
		n, err := strconv.ParseInt(text, 10, 64)
		harness.Check(p.t, err)
		numbers = append(numbers, n)
	}
	return harness.AuditNumbers(numbers, 0, count)
}

func (p *pipe) awaitLedger(count int64) {
	p.t.Helper()
	p.await("SELECT count(DISTINCT n) FROM ledger", fmt.Sprint(count))
}

func (p *pipe) awaitGrowth() {
	p.t.Helper()
	p.awaitMoreRowsThan(p.rows("SELECT count(*) FROM ledger")[0])
}

func (d *database) awaitMoreRowsThan(count string) {
	d.t.Helper()
	d.await("SELECT 1 FROM (SELECT count(*) AS n FROM ledger) c WHERE n > "+count, "1")
}

// finish waits for all of the stream, and audits the ledger once nobody writes to it.
func (p *pipe) finish(stream *harness.Stream, workers ...*harness.Worker) {
	p.t.Helper()
	count := stream.Stop()
	p.awaitLedger(count)
	for _, worker := range workers {
		worker.Stop()
	}
	harness.Check(p.t, p.audit(count).ExactlyOnce())
}

func TestExactlyOnceThroughRepeatedKills(t *testing.T) {
	on(t, products, func(_ *testing.T, d *database) {
		p := d.newLedger(props{"tasks.max": "2"})
		stream := p.kafka.StartStream(2000, p.newTopic("a", 3), p.newTopic("b", 2))
		worker := p.kafka.StartWorker(nil, p.connector)
		for kill := range 6 {
			p.awaitGrowth()
			time.Sleep(time.Duration(kill) * 37 * time.Millisecond) // so that each kill meets another step
			worker.Restart()
		}
		p.finish(stream, worker)
	})
}

func TestExactlyOnceWhenACommitsReplyIsLost(t *testing.T) {
	on(t, servers, func(t *testing.T, d *database) {
		proxy := d.behindProxy()
		p := d.newLedger(nil)
		stream := p.kafka.StartStream(1000, p.newTopic("a", 3))
		worker := p.startWorker()
		for range 4 {
			p.awaitGrowth()
			select {
			case <-proxy.LoseReplyTo(d.pick("", "*/ COMMIT", "\x03COMMIT")):
			case <-time.After(harness.Patience):
				t.Fatal("the worker sent no commit")
			}
		}
		worker.WaitLog("delivery is interrupted")
		p.finish(stream, worker)
	})
}

func TestExactlyOnceThroughDatabaseCrashes(t *testing.T) {
	on(t, []product{ownPostgres, ownMariaDB}, func(t *testing.T, d *database) {
		// With this setting, PostgreSQL would answer a commit that a crash then loses.
		d.url += d.pick("", "&options=-c%20synchronous_commit=off", "")
		d.client.SetMaxIdleConns(0)
		p := d.newLedger(nil)
		stream := p.kafka.StartStream(1000, p.newTopic("a", 3))
		worker := p.startWorker()
		for range 2 {
			p.awaitGrowth()
			d.server.Crash()
			worker.WaitLog("delivery is interrupted", "refused")
			harness.Check(t, d.server.Restart())
		}
		p.finish(stream, worker)
	})
}

// freezeAndThaw freezes a worker that holds records and no transaction, lets
// another deliver them, and thaws the first. To be caught at that point, the
// first is made to wait for the lock that it needs to add a column. The other
// has a group of its own, so that only the fence can stop the first: a worker
// that hears that it lost its partitions gives its write up.
func (p *pipe) freezeAndThaw(binary string, hasActed func(zombie *harness.Worker)) harness.Report {
	topic := p.newTopic("a", 1)
	p.kafka.ProduceNumbered(topic, 0, 100)
	zombie := harness.NewWorker(p.t, merge(quickWorker, props{"bootstrap.servers": p.kafka.Bootstrap}), p.connector)
	zombie.Process = harness.StartProcess(p.t, "zombie", binary, zombie.Args...)
	p.awaitLedger(100)

	release := p.hold("SELECT count(*) FROM ledger")
	p.kafka.Encode = func(n harness.Numbered) []byte { return fmt.Appendf(nil, `{"n":%d,"added":true}`, n.N) }
	p.kafka.ProduceNumbered(topic, 100, 200)
	p.awaitBlocked("ADD COLUMN")
	zombie.Freeze()
	release()

	successor := p.kafka.StartWorker(quickWorker, merge(p.connector, props{"consumer.override.group.id": p.group + "-next"}))
	p.awaitLedger(200)
	zombie.Thaw()
	hasActed(zombie)

	p.kafka.ProduceNumbered(topic, 200, 300)
	p.awaitLedger(300)
	zombie.Stop()
	successor.Stop()
	return p.audit(300)
}

func TestExactlyOnceWhenAFrozenWorkerWakes(t *testing.T) {
	on(t, servers, func(t *testing.T, d *database) {
		report := d.newLedger(freezable).freezeAndThaw(harness.Binary(t), func(zombie *harness.Worker) {
			zombie.WaitLog(connect.ErrFenced.Error())
		})
		harness.Check(t, report.ExactlyOnce())
	})
}

func TestTheAuditFailsWithoutTheFence(t *testing.T) {
	on(t, servers, func(t *testing.T, d *database) {
		report := d.newLedger(freezable).freezeAndThaw(unfencedBinary(t), func(*harness.Worker) {
			d.awaitMoreRowsThan("200")
		})
		if report.ExactlyOnce() == nil || len(report.Repeated) == 0 {
			t.Error("the audit found no repeats, so it proves nothing about the fence")
		}
	})
}

// unfencedBinary is built from the sources with the fence's one line changed.
var unfencedBinary = harness.Shared(func(t harness.T) string {
	const fence = "return connect.ErrFenced"
	path := filepath.Join(harness.Root(t), "connectors", "sql", "cursors.go")
	source, err := os.ReadFile(path)
	harness.Check(t, err)
	if strings.Count(string(source), fence) != 1 {
		t.Fatalf("%s does not hold %q once", path, fence)
	}
	changed := harness.WriteFile(t, "cursors.go", strings.Replace(string(source), fence, "return nil", 1))
	overlay, err := json.Marshal(map[string]props{"Replace": {path: changed}})
	harness.Check(t, err)

	binary := filepath.Join(t.TempDir(), "sinkworker")
	build := exec.Command("go", "build", "-overlay", harness.WriteFile(t, "overlay.json", string(overlay)), "-ldflags=-s -w", "-o", binary, "./cmd/sinkworker")
	build.Dir, build.Env = harness.Root(t), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build without the fence: %v\n%s", err, output)
	}
	return binary
})

func TestExactlyOnceWhenAWorkerFreezesInATransaction(t *testing.T) {
	on(t, servers, func(t *testing.T, d *database) {
		p := d.newLedger(merge(freezable, props{"consumer.override.session.timeout.ms": "3000"}))
		stream := p.kafka.StartStream(100, p.newTopic("a", 2))
		zombie := p.startWorker()
		p.awaitGrowth()
		release := d.hold(d.pick("", "LOCK ledger IN SHARE MODE", "SELECT count(*) FROM ledger FOR UPDATE"))
		d.awaitBlocked(d.pick("", "COPY", "INSERT INTO `ledger`"))
		zombie.Freeze()

		successor := p.startWorker()
		d.awaitBlocked("sinkworker_cursors")
		release()
		p.awaitGrowth()
		zombie.Thaw()
		zombie.WaitLog("delivery is interrupted")
		p.finish(stream, zombie, successor)
	})
}
