package sequence

import (
	"strconv"
	"strings"
)

// position is a place in the source's log, in the order of commits. Only those
// of one series compare, and the zero value compares with none.
type position struct {
	series string
	n      uint64
}

const walSeries = "wal"

func (p position) isAtOrBefore(q position) bool {
	return p.series != "" && p.series == q.series && p.n <= q.n
}

// parseID returns the part of a transaction's ID that all of its records share,
// and the position in it:
//
//	571:53195528                  PostgreSQL; the LSN is each record's own
//	file=binlog.000003,pos=154    MySQL
//	3e11fa47-…-c80aa9429562:23    MySQL with GTIDs
//	0-1-23                        MariaDB
func parseID(id string) (shared string, at position) {
	if file, found := strings.CutPrefix(id, "file="); found {
		file, pos, _ := strings.Cut(file, ",pos=")
		return id, binlogPosition(file, number(pos))
	}
	head, tail, hasColon := strings.Cut(id, ":")
	switch n := number(tail); {
	case n > 0 && number(head) > 0:
		return head, position{walSeries, n}
	case n > 0 && strings.Count(head, "-") == 4:
		return id, position{head, n}
	case !hasColon && strings.Count(id, "-") == 2:
		domain, _, _ := strings.Cut(id, "-")
		return id, position{domain, number(id[strings.LastIndex(id, "-")+1:])}
	}
	return id, position{}
}

func binlogPosition(file string, pos uint64) position {
	const posBits = 40 // one transaction can take a file far past 4 GiB
	dot := strings.LastIndex(file, ".")
	if dot < 0 || pos == 0 {
		return position{}
	}
	return position{file[:dot], number(file[dot+1:])<<posBits + pos}
}

// walPosition returns the earliest place at which an event's transaction can
// have committed: after the event, and after the commit before it. The event's
// source.sequence has both, as in ["53195000","53195528"].
func walPosition(sequence string, lsn uint64) position {
	lastCommit, _, _ := strings.Cut(sequence, ",")
	return position{walSeries, max(number(strings.Trim(lastCommit, `[" `)), lsn) + 1}
}

// number returns 0 for any text but digits.
func number(text string) uint64 {
	if text == "" || text[0] > '9' {
		return 0
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0
	}
	return n
}
