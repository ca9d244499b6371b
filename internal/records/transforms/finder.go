package transforms

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/connect"
)

// finder finds, in one pass over an object, the fields that rules name. Its hash
// is weak, but costs a fraction of a map's, and a record's names never enter it.
type finder struct {
	buckets [256][]wanted
	hits    []hit
}

type wanted struct {
	name string
	rule int // the first that has this name, or leadsOn
}

// leadsOn marks the start of a path, or a field of an envelope.
const leadsOn = -1

// hit says that a rule names the item of an object at this index.
type hit struct{ at, rule int }

// bucketOf is the same for a name in any case.
func bucketOf(name string) byte {
	if name == "" || name[0] >= utf8.RuneSelf {
		return 0
	}
	return byte(len(name))*29 + (name[0] | 0x20)
}

func newFinder(rules []rule) *finder {
	f := new(finder)
	add := func(name string, rule int) {
		bucket := &f.buckets[bucketOf(name)]
		if !slices.ContainsFunc(*bucket, func(w wanted) bool { return w.name == name && (w.rule == leadsOn) == (rule == leadsOn) }) {
			*bucket = append(*bucket, wanted{name, rule})
		}
	}
	for _, name := range []string{"before", "after", "schema"} {
		add(name, leadsOn)
	}
	for n, r := range rules {
		add(r.name, n)
		for i := range len(r.name) {
			if r.name[i] == '.' {
				add(r.name[:i], leadsOn)
			}
		}
	}
	return f
}

// find returns the hits in the object's order, valid until its next call. They
// are all that the rules can mean, unless there is doubt.
func (f *finder) find(object connect.Value) (hits []hit, doubt bool) {
	hits, pairs := f.hits[:0], object.Items()
	for at := 0; at < len(pairs); at += 2 {
		name := pairs[at].Text()
		for _, w := range f.buckets[bucketOf(name)] {
			if w.rule != leadsOn && name == w.name {
				hits = append(hits, hit{at, w.rule})
			} else if len(name) == len(w.name) && strings.EqualFold(name, w.name) {
				doubt = true
			}
		}
	}
	f.hits = hits
	return hits, doubt
}
