package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"
)

const progressInterval = 200 * time.Millisecond

// progress is a line on standard error that says how far long work has got. It
// shows only on a terminal, and is safe for concurrent use.
type progress struct {
	out   io.Writer
	label string

	mu               sync.Mutex
	started, shownAt time.Time
	doneAtStart      int64
}

func (a *app) newProgress(label string) *progress {
	p := &progress{out: io.Discard, label: label}
	if file, ok := a.stderr.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			p.out = file
		}
	}
	return p
}

// update may be called as often as is convenient.
func (p *progress) update(done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.started.IsZero() || p.doneAtStart == 0 { // the first step may be a jump over earlier work
		p.started, p.doneAtStart = now, done
	}
	if total > 0 && now.Sub(p.shownAt) >= progressInterval {
		p.shownAt = now
		p.show(p.describe(min(done, total), total, now.Sub(p.started)))
	}
}

func (p *progress) describe(done, total int64, elapsed time.Duration) string {
	line := fmt.Sprintf("%s: %d of %d (%d%%)", p.label, done, total, 100*done/total)
	if moved := done - p.doneAtStart; moved > 0 && elapsed >= time.Second {
		left := time.Duration(float64(elapsed) * float64(total-done) / float64(moved))
		line += fmt.Sprintf(", about %v left", left.Round(time.Second))
	}
	return line
}

// end clears the line.
func (p *progress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.show("")
}

// show leaves the cursor at the line's start, so that a log line takes its place.
func (p *progress) show(line string) { _, _ = fmt.Fprintf(p.out, "%s\x1b[K\r", line) }

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printTable aligns rows under a header, whose cells are set apart by tabs.
func (a *app) printTable(header string, rows [][]any) {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, header)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(fmt.Sprint(cell))
		}
		_, _ = fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = table.Flush() // as for printf
}

// counted gives a count with its noun, whose plural ends in s.
func counted[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// printable escapes what would let a record's text drive the terminal.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
