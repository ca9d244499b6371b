package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/sinkworker/sinkworker/worker"
)

// maxListedHolds is how many of a connector's held partitions its status names.
const maxListedHolds = 1000

// holdList is one worker's held partitions of one connector. It has a record of
// its own, since it can be large and changes far less often than a report.
type holdList struct {
	Count  int          `json:"count"`
	Causes []string     `json:"causes"` // each distinct one once
	First  []listedHold `json:"first"`
}

type listedHold struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Cause     int    `json:"cause"` // an index in Causes
	Since     int64  `json:"since"` // in Unix milliseconds
	NextRetry int64  `json:"next_retry"`
}

// isRetried is false for the zero time, which lies before the epoch.
func (h listedHold) isRetried() bool { return h.NextRetry > 0 }

func listHolds(held []worker.Hold) holdList {
	list, indexes := holdList{Count: len(held)}, map[string]int{}
	for _, h := range held[:min(len(held), maxListedHolds)] {
		if _, known := indexes[h.Cause]; !known {
			indexes[h.Cause] = len(list.Causes)
			list.Causes = append(list.Causes, shorten(h.Cause, maxTextBytes))
		}
		list.First = append(list.First, listedHold{h.Topic, h.Partition, h.Offset, indexes[h.Cause], h.Since.UnixMilli(), h.NextRetry.UnixMilli()})
	}
	return list
}

func (l holdList) shortened(limit int) holdList {
	l.Causes = slices.Clone(l.Causes)
	for i, cause := range l.Causes {
		l.Causes[i] = shorten(cause, limit)
	}
	return l
}

// sameHolds reports whether two lists differ at most in the times of their next retries.
func (l holdList) sameHolds(other holdList) bool {
	return l.Count == other.Count && slices.Equal(l.Causes, other.Causes) &&
		slices.EqualFunc(l.First, other.First, func(a, b listedHold) bool {
			if a.isRetried() && b.isRetried() {
				a.NextRetry = b.NextRetry
			}
			return a == b
		})
}

// mergeHolds returns the first holds of several workers, and how many there
// are. A retry is not published, so one that has passed is given as now.
func mergeHolds(lists []holdList, now time.Time) (first []worker.Hold, count int) {
	for _, list := range lists {
		count += list.Count
		for _, h := range list.First {
			hold := worker.Hold{Topic: h.Topic, Partition: h.Partition, Offset: h.Offset, Since: time.UnixMilli(h.Since).UTC()}
			if h.isRetried() {
				hold.NextRetry = time.UnixMilli(max(h.NextRetry, now.UnixMilli())).UTC()
			}
			if h.Cause >= 0 && h.Cause < len(list.Causes) {
				hold.Cause = list.Causes[h.Cause]
			}
			first = append(first, hold)
		}
	}
	slices.SortFunc(first, func(a, b worker.Hold) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return first[:min(len(first), maxListedHolds)], count
}
