package harness

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Verdict is what "sinkworker verify --json" says.
type Verdict struct {
	Exit                                                  int
	Checked, Missing, Different, Extra, Unknown, Repaired int64
	Filtered, Skipped, Pending                            int64
	DeadLetters                                           int64 `json:"dead_letters"`
	Notes                                                 []string
	Examples                                              []struct{ Kind, Target, Key, Where string }
	Error                                                 string
}

// String gives the exit code and the counts that are not zero: "exit 1, checked 3, missing 1".
func (v Verdict) String() string {
	text := fmt.Sprint("exit ", v.Exit)
	names := strings.Fields("checked missing different extra unknown repaired filtered skipped pending dead_letters")
	for i, n := range []int64{v.Checked, v.Missing, v.Different, v.Extra, v.Unknown, v.Repaired, v.Filtered, v.Skipped, v.Pending, v.DeadLetters} {
		if n != 0 {
			text += fmt.Sprintf(", %s %d", names[i], n)
		}
	}
	return text
}

// Verify runs the command with this worker's file and its first connector's. The worker need not be running.
func (w *Worker) Verify(flags ...string) Verdict {
	w.t.Helper()
	return w.VerifyConnector(0, flags...)
}

// VerifyConnector is [Worker.Verify] for the connector with that index.
func (w *Worker) VerifyConnector(index int, flags ...string) Verdict {
	w.t.Helper()
	return w.StartVerify(w.Args[2+index], flags...)()
}

// StartVerify starts the command for any connector's file, and returns what waits for its verdict.
func (w *Worker) StartVerify(connector string, flags ...string) func() Verdict {
	w.t.Helper()
	p := StartProcess(w.t, "verify", w.Path, append([]string{"verify", "--json", "--worker", w.Args[1], connector}, flags...)...)
	return func() (v Verdict) {
		w.t.Helper()
		v.Exit = p.Wait()
		Check(w.t, json.Unmarshal([]byte(p.Stdout()), &v))
		return v
	}
}

// WantVerdict wants [Worker.Verify] to give a verdict, as [Verdict.String] has it.
func (w *Worker) WantVerdict(want string, flags ...string) Verdict {
	w.t.Helper()
	v := w.Verify(flags...)
	if v.String() != want {
		w.t.Fatalf("verify %s: got %q, want %q\n%s\n%q\n%v", flags, v, want, v.Error, v.Notes, v.Examples)
	}
	return v
}
