//go:build servers

package sql

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// stallingRelay passes on the first bytes of one connection, and then leaves it
// open and silent, as a worker that froze while sending would.
func stallingRelay(t *testing.T, target string, bytes int64) (address string, stalled <-chan struct{}) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	server, err := net.Dial("tcp", target)
	harness.Check(t, err)
	done := make(chan struct{})
	go func() {
		defer server.Close()
		client, err := listener.Accept()
		if listener.Close(); err != nil {
			return
		}
		defer client.Close()
		go func() { _, _ = io.Copy(client, server) }()
		if _, err := io.CopyN(server, client, bytes); err == nil {
			close(done)
		}
		<-t.Context().Done()
	}()
	return listener.Addr().String(), done
}

// No timeout for idle transactions covers a session that is in the middle of a statement.
func TestAStalledStatementHoldsUpASuccessorFor30SecondsAtMost(t *testing.T) {
	on(t, servers, func(t *testing.T, d *database) { stallAndTakeOver(t, d, d.server.Addr) })
}

func TestAStalledStatementBehindPgBouncerIsEndedToo(t *testing.T) {
	on(t, []product{postgres}, func(t *testing.T, d *database) { stallAndTakeOver(t, d, d.startPgBouncer()) })
}

func stallAndTakeOver(t *testing.T, d *database, server string) {
	d.exec("CREATE TABLE t (n int, s text)")
	address, stalled := stallingRelay(t, server, 100<<10)
	zombie, successor := d.start(exactlyOnce, props{"connection.url": d.plainURL(address)}), d.start(exactlyOnce, props{"connection.url": d.plainURL(server)})
	zombie.assign("t")

	var messages []message
	for n := range 200 {
		messages = append(messages, values(fmt.Sprintf(`{"n":%d,"s":%q}`, n, strings.Repeat("s", 1000)))...)
	}
	ctx, giveUp := context.WithCancel(t.Context())
	batch, ended := zombie.batch(messages), make(chan struct{})
	go func() {
		defer close(ended)
		_ = zombie.writer.Write(ctx, batch) // the table shows what became of it
	}()
	defer func() { giveUp(); <-ended }()
	select {
	case <-stalled:
	case <-time.After(harness.Patience):
		t.Fatal("the statement did not stall")
	}

	started := time.Now()
	resume := successor.assign("t")
	if waited := time.Since(started); waited < time.Second || waited > 30*time.Second || len(resume) > 0 {
		t.Errorf("the successor waited %v and resumes at %v, want a wait of at most 30 s and no cursor", waited, resume)
	}
	successor.write(messages...)
	d.want("SELECT count(*) FROM t", "200")
}
