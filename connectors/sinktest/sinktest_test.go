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
			for _, style := range []string{"cuts", "rolls back", "lets go", "blames"} {
				create := func(*testing.T) Destination { return (&memory{flaw: flaw, style: style}).destination(order) }
				t.Run(style+", at least once", func(t *testing.T) { Run(t, create) })
				t.Run(style+", exactly once", func(t *testing.T) { RunExactlyOnce(t, create) })
			}
		}
	}
}

func TestBrokenSinksFail(t *testing.T) {
	tests := []struct {
		flaw, caughtBy, saying string
		order                  Order
		style                  string
	}{
		{"keeps borrowed memory", "delivery", "borrowed memory", Appended, ""},
		{"repeats", "delivery", "landed twice", Appended, ""},
		{"never reports", "delivery", "final Flush", Appended, ""},
		{"reports early", "restart", "is not in the destination", Appended, ""},
		{"reorders", "order", "landed after", Appended, ""},
		{"reorders", "order", "is not in the destination", LastPerKey, ""},
		{"hides an outage", "outage", "while the destination was broken", Appended, ""},
		{"blames the config", "outage", "config error", Appended, ""},
		{"rejects in an outage", "outage", "good record", Appended, ""},
		{"drops bad records", "bad record tolerated", "never rejected", Appended, ""},
		{"ignores a failed Reject", "bad record not tolerated", "must return its error", Appended, ""},
		{"stalls on tombstones", "tombstones", "null value", Appended, ""},
		{"ignores Next", "filtered batches", "Assign returned", Appended, ""},
		{"never resumes", "resume", "Assign returned", Appended, ""},
		{"has no fence", "fencing", "want ErrFenced", Appended, ""},
		{"ignores the topic ID", "re-created topic", "Assign returned", Appended, ""},
		{"ignores the cluster", "foreign cluster", "want a config error", Appended, ""},
		{"resets without fencing", "set cursors", "want ErrFenced", Appended, ""},
		{"shares cursors", "two connectors", "another connector's Assign", Appended, ""},
		{"fails for one topic", "topic breaks", "the table is locked", Appended, ""},
		{"holds every topic", "topic breaks", "orders-0 is held", Appended, ""},
		{"skips a broken topic", "topic broken from the start", "while its destination was broken", Appended, ""},
		{"holds too late", "topic breaks", "is not in the destination", Appended, ""},
		{"repeats at retries", "topic breaks", "landed twice", Appended, "blames"},
		{"ignores cuts", "stop at a bad record", "though the batch was cut", Appended, "cuts"},
		{"stores Next uncut", "stop at a bad record", "stopping at bad records", Appended, "cuts"},
		{"does not roll back", "stop at a bad record", "landed twice", Appended, "rolls back"},
		{"revokes without flushing", "revoke", "is not in the destination", Appended, ""},
		{"loses the rest at Revoke", "revoke", "is not in the destination", Appended, ""},
		{"never hurries", "hurry", "cut nothing", Appended, ""},
		{"ignores cuts", "hurry", "though the batch was cut", Appended, ""},
		{"hides drops", "drops", "warnings count 0", Appended, ""},
		{"warns with values", "delivery", "holds a record's value", Appended, ""},
		{"forgets Lineage", "lineage", "Lineage is", Appended, ""},
		{"stores Resume's answer", "stale topic ID", "stale topic ID", Appended, ""},
		{"overlooks a row", "verify", "the records that were written finds [missing]", Appended, ""},
		{"verifies only keys", "verify", "makes no difference", Appended, ""},
		{"fences when it verifies", "verify", "taken over", Appended, ""},
		{"repairs unconfirmed", "verify", "not confirmed", LastPerKey, ""},
		{"hides its cursors", "guarantee off", "with the guarantee off", Appended, ""},
	}
	for _, test := range tests {
		t.Run(test.flaw, func(t *testing.T) {
			wantFailure(t, (&memory{flaw: test.flaw, style: test.style}).destination(test.order), test.caughtBy, test.saying)
		})
	}
}

func wantFailure(t *testing.T, dest Destination, name, saying string) {
	all := cases(true)
	c := all[slices.IndexFunc(all, func(c testCase) bool { return c.name == name })]
	got, done := &failures{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		c.run(newWorld(got, dest, true))
	}()
	<-done
	if !strings.Contains(got.text, saying) {
		t.Errorf("case %q said %q, want %q", name, got.text, saying)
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
