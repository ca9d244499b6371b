// Package databases starts real PostgreSQL, MariaDB and MySQL servers on
// loopback for tests and benchmarks, and crashes and restarts them. It needs the
// programs that .ci/install installs, and works as root too.
package databases

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// The account that every server has. It may do anything.
const (
	User     = "sink"
	Password = "loopback-only-pw"
)

const startTimeout = 2 * time.Minute

// Server is one database server with a data directory of its own. Only one
// goroutine at a time may crash, restart or close it.
type Server struct {
	Addr string // host:port, the same after a restart

	product product
	dir     string
	claim   net.PacketConn
	account *syscall.Credential // nil unless this process is root
	process *exec.Cmd
	exited  chan struct{}
}

// product is what differs between the servers.
type product struct {
	scheme, driver string
	adminDatabase  string
	dsn            func(addr, database string) string
	install        func(dir string) []string
	serve          func(dir, port string) []string
	crash          syscall.Signal
	staysRoot      bool
}

func start(p product) (*Server, error) {
	dir, err := os.MkdirTemp("", p.scheme+"-")
	if err != nil {
		return nil, err
	}
	s := &Server{product: p, dir: dir}
	if err := s.install(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.Restart(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) install() error {
	if err := s.leaveRoot(); err != nil {
		return err
	}
	files := map[string]string{"password": Password, "init.sql": mysqlAccounts}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	runtime.LockOSThread() // the program dies with the thread that started it
	defer runtime.UnlockOSThread()
	if out, err := s.command(s.product.install(s.dir)).CombinedOutput(); err != nil {
		return fmt.Errorf("make a %s data directory: %w\n%s", s.product.scheme, err, out)
	}
	return s.claimPort()
}

// claimPort finds a port that stays free while the server is down: it is below
// those of outgoing connections, and a UDP socket on it tells other runs so.
func (s *Server) claimPort() (err error) {
	for range 1000 {
		s.Addr = fmt.Sprint("127.0.0.1:", 12000+rand.IntN(8000))
		if s.claim, err = net.ListenPacket("udp", s.Addr); err != nil {
			continue
		}
		other, err := net.Dial("tcp", s.Addr)
		if err != nil {
			return nil
		}
		_, _ = other.Close(), s.claim.Close()
	}
	return errors.New("found no free port")
}

// leaveRoot hands the directory to nobody, since the servers refuse to be root.
func (s *Server) leaveRoot() error {
	if os.Geteuid() != 0 || s.product.staysRoot {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return errors.Join(uidErr, gidErr, os.Chown(s.dir, uid, gid))
}

func (s *Server) command(args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "TMPDIR="+s.dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account}
	dieWithParent(cmd.SysProcAttr)
	return cmd
}

// Restart starts the server after a Crash, and waits until it answers.
func (s *Server) Restart() error {
	log, err := os.Create(filepath.Join(s.dir, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	_, port, _ := net.SplitHostPort(s.Addr)
	process, exited := s.command(s.product.serve(s.dir, port)), make(chan struct{})
	process.Stdout, process.Stderr = log, log
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the server dies with the thread that started it
		defer close(exited)
		started <- process.Start()
		_ = process.Wait() // it only ever ends by a signal or with its log shown
	}()
	if err := <-started; err != nil {
		return err
	}
	s.process, s.exited = process, exited
	if err := s.awaitReady(); err != nil {
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("start %s: %w\n%s", s.product.scheme, err, text)
	}
	return nil
}

func (s *Server) awaitReady() error {
	db, err := s.Open(s.product.adminDatabase)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		if err = db.PingContext(ctx); err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return errors.New("the server exited")
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Crash ends the server at once, with no checkpoint, so that it must recover
// from its log.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(s.product.crash) // fails only if it has exited
		<-s.exited
		s.process = nil
	}
}

// Close ends the server and removes its data.
func (s *Server) Close() error {
	s.Crash()
	if s.claim != nil {
		_ = s.claim.Close() // nothing was sent on it
	}
	return os.RemoveAll(s.dir)
}

// Open returns a client of one database. Its sessions are in UTC, and one call
// may hold several statements.
func (s *Server) Open(database string) (*sql.DB, error) {
	return sql.Open(s.product.driver, s.product.dsn(s.Addr, database))
}

// CreateDatabase makes an empty database and opens it. The name must need no quotes.
func (s *Server) CreateDatabase(name string) (*sql.DB, error) {
	admin, err := s.Open(s.product.adminDatabase)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	if _, err := admin.Exec("CREATE DATABASE " + name); err != nil {
		return nil, err
	}
	return s.Open(name)
}

// URL returns the JDBC URL of a database, with the user and password in it.
func (s *Server) URL(database string) string { return s.URLVia(s.Addr, database) }

// URLVia is URL for a client that comes through a proxy at addr.
func (s *Server) URLVia(addr, database string) string {
	return fmt.Sprintf("jdbc:%s://%s/%s?user=%s&password=%s", s.product.scheme, addr, database, User, Password)
}

// findProgram looks in PATH, then in the places that the patterns name.
func findProgram(name string, patterns ...string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	for _, pattern := range patterns {
		if found, _ := filepath.Glob(filepath.Join(pattern, name)); len(found) > 0 {
			return found[len(found)-1], nil
		}
	}
	return "", fmt.Errorf("%s is not installed: the tests need the packages postgresql and mariadb-server", name)
}
