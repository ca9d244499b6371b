package harness

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Process is a program that runs beside a test and may be started more than once. It is killed, with its children,
// when the test ends; if the test failed, the end of its log is shown.
type Process struct {
	// These may be changed before each Start.
	Path  string
	Args  []string
	Env   []string // added to the test's own, which is passed on without its CONNECT_* variables
	Dir   string
	Stdin string
	User  *syscall.Credential // for a server that refuses to run as root

	t    T
	name string
	logs string
	runs []*run
}

// run is one life of a Process.
type run struct {
	cmd            *exec.Cmd
	stdout, stderr string // paths
	exited         chan struct{}
}

// NewProcess prepares a process without starting it. The name is for messages.
func NewProcess(t T, name, path string, args ...string) *Process {
	p := &Process{Path: path, Args: args, t: t, name: name, logs: logFolder(t, name)}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			p.showLogs()
		}
	})
	return p
}

// logFolder outlasts a test that runs with -artifacts.
func logFolder(t T, name string) string {
	test, isTest := t.(interface{ ArtifactDir() string })
	if !isTest {
		return t.TempDir()
	}
	folder, err := os.MkdirTemp(test.ArtifactDir(), filepath.Base(name)+"-")
	Check(t, err)
	return folder
}

// StartProcess starts a server or any other program.
func StartProcess(t T, name, path string, args ...string) *Process {
	t.Helper()
	p := NewProcess(t, name, path, args...)
	p.Start()
	return p
}

// Start starts the process, with a new log.
func (p *Process) Start() {
	p.t.Helper()
	if p.Running() {
		p.t.Fatalf("%s is already running", p.name)
	}
	base := filepath.Join(p.logs, fmt.Sprint(len(p.runs)))
	r := &run{cmd: exec.Command(p.Path, p.Args...), stdout: base + ".out", stderr: base + ".err", exited: make(chan struct{})}
	stdout, err := os.Create(r.stdout)
	Check(p.t, err)
	defer stdout.Close()
	stderr, err := os.Create(r.stderr)
	Check(p.t, err)
	defer stderr.Close()

	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CONNECT_") })
	r.cmd.Env = slices.Concat(inherited, []string{"AWS_EC2_METADATA_DISABLED=true"}, p.Env)
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr = p.Dir, stdout, stderr
	if p.Stdin != "" {
		r.cmd.Stdin = strings.NewReader(p.Stdin)
	}
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: p.User}
	dieWithParent(r.cmd.SysProcAttr)

	started := make(chan error)
	go func() {
		runtime.LockOSThread() // To Linux the parent is this thread, so it must live as long as the child.
		defer close(r.exited)
		err := r.cmd.Start()
		started <- err
		if err == nil {
			_ = r.cmd.Wait() // the outcome is in ProcessState
		}
	}()
	if err := <-started; err != nil {
		p.t.Fatalf("start %s: %v", p.name, err)
	}
	p.runs = append(p.runs, r)
}

func (p *Process) last() *run { return p.runs[len(p.runs)-1] }

// Running reports whether the process has started and not yet exited.
func (p *Process) Running() bool {
	if len(p.runs) == 0 {
		return false
	}
	select {
	case <-p.last().exited:
		return false
	default:
		return true
	}
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.last().cmd.Process.Pid }

// Signal sends a signal to the process but not to its children.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.last().cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("signal %s: %v", p.name, err)
	}
}

// Wait waits for the process to exit and returns its exit code, which is -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.last().exited:
	case <-time.After(Patience):
		p.t.Fatalf("waited %v for %s to exit", Patience, p.name)
	}
	return p.last().cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill is kill -9 for the process and its children. It does nothing if the process is not running.
func (p *Process) Kill() {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // fails only if it has just exited
		<-p.last().exited
	}
}

// Restart kills the process if it is running, and starts it again.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.Start()
}

// Freeze suspends the process and its children, as a long pause of the machine would. It waits for the process's
// threads, which on a busy machine run on for a while after the signal.
func (p *Process) Freeze() {
	p.t.Helper()
	Check(p.t, syscall.Kill(-p.PID(), syscall.SIGSTOP))
	Eventually(p.t, p.name+" to freeze", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.PID()))
		return !slices.ContainsFunc(threads, func(path string) bool {
			status, _ := os.ReadFile(path) // a thread may have ended
			return strings.Contains(string(status), "State:\tR") || strings.Contains(string(status), "State:\tS")
		})
	})
}

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.t.Helper(); Check(p.t, syscall.Kill(-p.PID(), syscall.SIGCONT)) }

// Stdout returns the standard output since the last Start.
func (p *Process) Stdout() string { return p.read(p.last().stdout) }

// Stderr returns the standard error since the last Start.
func (p *Process) Stderr() string { return p.read(p.last().stderr) }

// Log returns all output since the last Start.
func (p *Process) Log() string { return p.Stdout() + p.Stderr() }

// WaitLog waits for a line since the last Start that holds all of the parts, and returns it.
func (p *Process) WaitLog(parts ...string) (found string) {
	p.t.Helper()
	p.WaitFor(fmt.Sprintf("a line with %q", parts), func() error {
		for line := range strings.Lines(p.Log()) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
				found = strings.TrimSpace(line)
				return nil
			}
		}
		return fmt.Errorf("%s has logged none", p.name)
	})
	return found
}

// WaitPort waits until the address accepts connections.
func (p *Process) WaitPort(address string) {
	p.t.Helper()
	p.WaitFor(address+" to open", func() error {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// WaitFor is [Retry] that gives up at once if the process exits.
func (p *Process) WaitFor(what string, try func() error) {
	p.t.Helper()
	Retry(p.t, what, func() error {
		p.t.Helper()
		running := p.Running()
		err := try()
		if err != nil && !running {
			p.t.Fatalf("%s ended (%v) during the wait for %s: %v", p.name, p.last().cmd.ProcessState, what, err)
		}
		return err
	})
}

func (p *Process) read(path string) string {
	data, err := os.ReadFile(path)
	Check(p.t, err)
	return string(data)
}

func (p *Process) showLogs() {
	const runsShown, bytesShown = 3, 6 << 10
	for i := max(0, len(p.runs)-runsShown); i < len(p.runs); i++ {
		for _, path := range []string{p.runs[i].stdout, p.runs[i].stderr} {
			if log := p.read(path); log != "" {
				p.t.Logf("--- end of the output of %s, start %d:\n%s", p.name, i+1, log[max(0, len(log)-bytesShown):])
			}
		}
	}
}

// Output waits for the process to exit with code 0, and returns its standard output.
func (p *Process) Output() string {
	p.t.Helper()
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("%s exited with code %d", p.name, code)
	}
	return p.Stdout()
}
