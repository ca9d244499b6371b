package harness

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestMain(m *testing.M) { Main(m) }

func TestAuditFindsEachFault(t *testing.T) {
	for name, c := range map[string]struct {
		got  []int64
		want Report
	}{
		"lanes interleave": {[]int64{11, 13, 10, 12}, Report{}},
		"missing":          {[]int64{10, 11, 12}, Report{Missing: []int64{13}}},
		"replayed":         {[]int64{10, 12, 10, 12, 11, 13}, Report{Repeated: []int64{10, 12}}},
		"foreign":          {[]int64{9, 10, 11, 12, 13, 14}, Report{Foreign: []int64{9, 14}}},
		"out of order":     {[]int64{12, 10, 11, 13}, Report{Disordered: []int64{10}}},
	} {
		var lines []byte
		for _, n := range c.got {
			lines = append(append(lines, Numbered{n, []string{"even", "odd"}[n%2]}.JSON()...), '\n')
		}
		report := Audit(ReadNumbered(t, WriteFile(t, "out", string(lines)+`{"n":13`)), 10, 14)
		if diff := cmp.Diff(c.want, report); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		clean := name == "lanes interleave"
		if (report.ExactlyOnce() == nil) != clean || (report.AtLeastOnce() == nil) != (clean || name == "replayed") {
			t.Errorf("%s: exactly once: %v; at least once: %v", name, report.ExactlyOnce(), report.AtLeastOnce())
		}
	}
	for _, damaged := range []string{"{\"n\":1{\"n\":2}\n", "{}\n", "\n"} {
		if _, err := TryReadNumbered(WriteFile(t, "out", damaged)); err == nil {
			t.Errorf("%q passed as a record", damaged)
		}
	}
}

func TestProcess(t *testing.T) {
	p := StartProcess(t, "shell", "sh", "-c", `trap "exit 3" TERM; echo I am up >&2; while :; do sleep 0.05; done`)
	if line := p.WaitLog("up", "I"); line != "I am up" {
		t.Errorf("got line %q", line)
	}
	p.Freeze()
	p.Thaw()
	if code := p.Stop(); code != 3 {
		t.Errorf("got exit code %d, want 3", code)
	}
	p.Start()
	p.Freeze()
	p.Kill()
	if code := p.Wait(); code != -1 {
		t.Errorf("got exit code %d, want -1", code)
	}

	Within(t, func(t T) { p = StartProcess(t, "sleep", "sleep", "600") })
	if p.Running() {
		t.Error("a process outlived its test")
	}
}

func TestProxy(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	defer echo.Close()
	arrived := make(chan string, 100)
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			go func() {
				defer conn.Close()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					arrived <- lines.Text()
					_, _ = io.WriteString(conn, lines.Text()+"\n")
				}
			}()
		}
	}()
	proxy := StartProxy(t, echo.Addr().String())
	ask := func(word string, wait time.Duration) (conn net.Conn, answered bool) {
		conn, err := net.Dial("tcp", proxy.Address)
		Check(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, word+"\n")
		Check(t, err)
		if got := <-arrived; got != word {
			t.Fatalf("the server got %q, want %q", got, word)
		}
		Check(t, conn.SetReadDeadline(time.Now().Add(wait)))
		reply, _ := bufio.NewReader(conn).ReadString('\n')
		return conn, strings.TrimSpace(reply) == word
	}

	fired := proxy.LoseReplyTo("COMMIT")
	conn, answered := ask("INSERT", Patience)
	if cut := proxy.Refuse(); !answered || cut != 1 {
		t.Errorf("answered: %v; cut %d connections, want 1", answered, cut)
	}
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the connection was not closed: %v", err)
	}
	Eventually(t, "a refusal", func() bool {
		_, err := net.Dial("tcp", proxy.Address)
		return err != nil
	})
	proxy.Restore()
	if _, answered := ask("COMMIT", Patience); answered {
		t.Error("the marked request's reply came through")
	}
	<-fired
	proxy.LoseReplies()
	if _, answered := ask("SELECT", 100*time.Millisecond); answered {
		t.Error("a reply came through")
	}
	proxy.Restore()
	if _, answered := ask("COMMIT", Patience); !answered {
		t.Error("no reply after Restore")
	}
}
