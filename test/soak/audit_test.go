//go:build servers

package soak

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// tally counts a destination's copies of each record, in two bytes a record.
type tally struct {
	facts   []fact
	copies  []uint16
	highest map[string]int64 // by lane
	faults  map[string][]string
}

func (t *tally) fault(kind string, example any) {
	t.faults[kind] = append(t.faults[kind], fmt.Sprint(example))
}

// add takes a lane's records in the order written. Without a lane, order is not checked.
func (t *tally) add(n int64, lane string) {
	if n < 0 || n >= int64(len(t.copies)) {
		t.fault("foreign", n)
		return
	}
	if t.copies[n]++; lane != "" && t.copies[n] == 1 && t.facts[n].flaw != flagged { // a replay comes late
		if n < t.highest[lane] {
			t.fault("out of order", n)
		}
		t.highest[lane] = n
	}
}

func (t *tally) addList(numbers string) {
	for text := range strings.FieldsSeq(numbers) {
		if n, err := strconv.ParseInt(text, 10, 64); err != nil {
			t.fault("torn", text)
		} else {
			t.add(n, "")
		}
	}
}

// addJSON cuts lines at their quotes, since decoding millions takes too long.
func (t *tally) addJSON(lines []byte, inOrder bool) {
	for line := range strings.Lines(string(lines)) {
		number, rest, _ := strings.Cut(strings.TrimPrefix(line, `{"n":`), `,"lane":"`)
		lane, rest, _ := strings.Cut(rest, `","amount":`)
		n, err := strconv.ParseInt(number, 10, 64)
		if amount, isWhole := strings.CutSuffix(strings.TrimSpace(rest), "}"); err != nil || !isWhole || amount != `"many"` && amount != strconv.Itoa(int(n%1000)) {
			t.fault("torn", line)
		} else if inOrder {
			t.add(n, lane)
		} else {
			t.add(n, "")
		}
	}
}

// audit accounts for every record in every sink, and wants "sinkworker verify" to find the same.
func (w *world) audit() {
	verdicts := map[*sink]func() harness.Verdict{}
	for _, s := range w.sinks {
		if props := harness.Merge(s.props); s.canVerify {
			if s.bank == nil {
				props["topics.pattern"] = lastingPattern
			}
			verdicts[s] = w.workers[0].StartVerify(harness.WriteProps(w.t, s.name, props))
		}
	}
	wanted := map[*sink]harness.Verdict{}
	for _, s := range w.sinks {
		wanted[s] = w.auditSink(s)
	}
	for s, wait := range verdicts {
		got := wait()
		w.logf("%s: verify says %v", s.name, got)
		if got.String() != wanted[s].String() {
			w.t.Errorf("%s: by the audit, verify should say %v\n%s %q %v", s.name, wanted[s], got.Error, got.Notes, got.Examples)
		}
	}
}

// auditSink wants each record that the sink can take in it, and each other one in the dead-letter topic alone.
func (w *world) auditSink(s *sink) (lasting harness.Verdict) {
	facts := w.source.facts
	if s.bank != nil {
		facts, lasting.Checked = slices.Repeat([]fact{{isLasting: true}}, int(s.bank.Count())), min(s.bank.Count()+1, accounts)
	}
	t := &tally{facts: facts, copies: make([]uint16, len(facts)), highest: map[string]int64{}, faults: map[string][]string{}}
	s.read(t)
	isDead := w.deadLetters(s)
	var landed, repeats, replayed int
	for n, f := range facts {
		copies, isBad := int(t.copies[n]), f.flaw == garbled || f.flaw == mistyped && s.isTyped
		switch least, most := s.copiesOf(int64(n), f); {
		case isBad && copies > 0:
			t.fault("bad, and delivered", n)
		case isBad != isDead[n] && f.flaw != flagged:
			t.fault(fmt.Sprint("bad is ", isBad, ", and dead-lettered is not"), n)
		case !isBad && copies < least:
			t.fault(fmt.Sprint("with ", copies, " of ", least, " copies"), n)
		case copies > most && !s.mayRepeat:
			t.fault("repeated", n)
		}
		landed, repeats = landed+min(copies, 1), repeats+max(copies-1, 0)
		if isDead[n] && copies > 0 {
			replayed++
		}
		if f.isLasting && copies > 1 {
			lasting.Exit, lasting.Extra = 1, lasting.Extra+int64(copies-1) // a rewind's
		}
		if f.isLasting && isDead[n] {
			lasting.DeadLetters++
		} else if f.isLasting {
			lasting.Checked++
		}
	}
	w.logf("%s: %d in the sink, %d repeats after %d rewinds, %d dead letters, %d of them replayed", s.name, landed, repeats, len(s.rewinds), len(isDead), replayed)
	if replayed == 0 && s.bank == nil {
		w.t.Errorf("%s: nothing was replayed", s.name)
	}
	for kind, examples := range t.faults {
		w.t.Errorf("%s: %d records are %s, from %.200q to %.200q", s.name, len(examples), kind, examples[:min(len(examples), 10)], examples[len(examples)-1])
	}
	return lasting
}

// copiesOf says how often a record must and may have been written, were there no faults.
func (s *sink) copiesOf(n int64, f fact) (least, most int) {
	least, most = 1, 1
	for _, r := range s.rewinds {
		if f.isLasting && !s.isIdempotent && n >= r.from && n < r.atMost {
			most += r.tries
			if n < r.surely && f.flaw != flagged {
				least++
			}
		}
	}
	return least, most
}

func (w *world) deadLetters(s *sink) map[int]bool {
	isDead := map[int]bool{}
	if s.bank != nil {
		return isDead
	}
	ends, err := w.kafka.Admin.ListEndOffsets(w.kafka.Context(), s.deadLetters())
	harness.Check(w.t, err)
	for _, letter := range w.kafka.Consume(s.deadLetters(), int(ends[s.deadLetters()][0].Offset)) {
		n, err := strconv.Atoi(string(letter.Key))
		harness.Check(w.t, err)
		isDead[n] = true
	}
	return isDead
}
