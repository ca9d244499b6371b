package subscription

import (
	"slices"
	"strings"
)

// Each listing comes from some broker, whose metadata may lag. These count listings in a row.
const (
	absencesToDelete = 3
	absencesToForget = 300 // until then, a deleted topic's IDs are remembered
	repeatsToGoBack  = 10

	maxFormerIDs = 8
)

// ledger is what a run of listings, some of them stale, says about a cluster's topics.
type ledger struct {
	entries map[string]*entry
	round   uint64
}

type entry struct {
	topic     Topic
	formerIDs [][16]byte
	seen      uint64 // the last round that listed it
	doubted   int    // reports in a row that looked stale
}

// merge takes in one listing. unconfirmed says that a topic is absent but not yet deleted.
func (l *ledger) merge(listing []Topic) (changed, unconfirmed bool) {
	l.round++
	for _, t := range listing {
		e := l.entries[t.Name]
		if e == nil {
			l.entries[t.Name], changed = &entry{topic: t, seen: l.round}, true
			continue
		}
		wasDeleted := l.round-e.seen > absencesToDelete
		if e.update(t) || wasDeleted {
			changed = true
		}
		e.seen = l.round
	}
	for name, e := range l.entries {
		switch absences := l.round - e.seen; {
		case absences == 0:
		case absences < absencesToDelete:
			unconfirmed = true
		case absences == absencesToDelete:
			changed = true
		case absences >= absencesToForget:
			delete(l.entries, name)
		}
	}
	return changed, unconfirmed
}

// update takes a step forwards at once. A step back is stale unless it persists, as it
// does if the earlier report was the stale one, or if a topic without an ID was re-created.
func (e *entry) update(t Topic) (changed bool) {
	hasID := t.ID != [16]byte{}
	if !hasID {
		t.ID = e.topic.ID
	}
	sameID := t.ID == e.topic.ID
	shrank := sameID && t.Partitions < e.topic.Partitions
	switch {
	case t == e.topic || shrank && hasID: // a topic never loses partitions
		e.doubted = 0
		return false
	case shrank || !sameID && slices.Contains(e.formerIDs, t.ID):
		if e.doubted++; e.doubted < repeatsToGoBack {
			return false
		}
	}
	if !sameID {
		e.formerIDs = append(e.formerIDs[max(0, len(e.formerIDs)+1-maxFormerIDs):], e.topic.ID)
	}
	e.topic, e.doubted = t, 0
	return true
}

func (l *ledger) topics() []Topic {
	topics := make([]Topic, 0, len(l.entries))
	for _, e := range l.entries {
		if l.round-e.seen < absencesToDelete {
			topics = append(topics, e.topic)
		}
	}
	slices.SortFunc(topics, func(a, b Topic) int { return strings.Compare(a.Name, b.Name) })
	return topics
}
