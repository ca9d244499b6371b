package sinktest

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestCorrectSinksPass(t *testing.T) {
	for _, flaw := range []string{"none", "reports late"} {
		for _, order := range []Order{Appended, LastPerKey} {
			create := func(*testing.T) Destination { return (&memory{flaw: flaw}).destination(order) }
			t.Run("at least once", func(t *testing.T) { Run(t, create) })
			t.Run("exactly once", func(t *testing.T) { RunExactlyOnce(t, create) })
		}
	}
}

func TestBrokenSinksFail(t *testing.T) {
	tests := []struct {
		flaw, caughtBy, saying string
		order                  Order
	}{
		{"keeps borrowed memory", "delivery", "borrowed memory", Appended},
		{"repeats", "delivery", "landed twice", Appended},
		{"never reports", "delivery", "final Flush", Appended},
		{"reports early", "restart", "is not in the destination", Appended},
		{"reorders", "order", "landed after", Appended},
		{"reorders", "order", "is not in the destination", LastPerKey},
		{"hides an outage", "outage", "while the destination was broken", Appended},
		{"blames the config", "outage", "config error", Appended},
		{"rejects in an outage", "outage", "good record", Appended},
		{"drops bad records", "bad record tolerated", "never rejected", Appended},
		{"ignores a failed Reject", "bad record not tolerated", "must return its error", Appended},
		{"stalls on tombstones", "tombstones", "null value", Appended},
		{"ignores Next", "filtered batches", "Assign returned", Appended},
		{"never resumes", "resume", "Assign returned", Appended},
		{"has no fence", "fencing", "want ErrFenced", Appended},
		{"ignores the topic ID", "re-created topic", "Assign returned", Appended},
		{"ignores the cluster", "foreign cluster", "want a config error", Appended},
		{"resets without fencing", "set cursors", "want ErrFenced", Appended},
		{"shares cursors", "two connectors", "another connector's Assign", Appended},
	}
	all := cases(true)
	for _, test := range tests {
		t.Run(test.flaw, func(t *testing.T) {
			c := all[slices.IndexFunc(all, func(c testCase) bool { return c.name == test.caughtBy })]
			got, done := &failures{TB: t}, make(chan struct{})
			go func() {
				defer close(done)
				c.run(newWorld(got, (&memory{flaw: test.flaw}).destination(test.order), true))
			}()
			<-done
			if !strings.Contains(got.text, test.saying) {
				t.Errorf("case %q said %q, want %q", c.name, got.text, test.saying)
			}
		})
	}
}

// failures collects what would have failed a test.
type failures struct {
	testing.TB
	text string
}

func (f *failures) Errorf(format string, args ...any) { f.text += fmt.Sprintf(format, args...) + "\n" }
func (f *failures) Fatal(args ...any)                 { f.Fatalf("%s", fmt.Sprint(args...)) }

func (f *failures) Fatalf(format string, args ...any) {
	f.Errorf(format, args...)
	runtime.Goexit()
}
