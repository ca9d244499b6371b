package compare

import "strings"

// target is what is known of a table, a file or an index as a whole.
type target struct {
	name  string
	index int

	names   []string // of its parts, by number
	numbers map[string]int
	recent  []int  // the numbers of the last item's parts
	isFound []bool // by number

	feeders      map[int]bool
	clearedAt    map[int]int64 // by partition
	mayBeCleared bool
	isInFlux     bool // a pending record may write any item: a clear, or one that has to change the target first
	hasAdds      bool
	hasRefused   bool // a record, which may have landed under an earlier config or schema
	hasGaps      bool // an item may have come from a record that is not among the expected
}

func (c *Comparison) target(name string) *target {
	if c.last == nil || c.last.name != name {
		c.last = c.byName[name]
	}
	if c.last == nil {
		c.last = &target{
			name: strings.Clone(name), index: len(c.targets),
			numbers: make(map[string]int), feeders: make(map[int]bool), clearedAt: make(map[int]int64),
		}
		c.targets, c.byName[c.last.name] = append(c.targets, c.last), c.last
	}
	return c.last
}

// numberOf is quick for a name that the last item had in the same place.
func (t *target) numberOf(name string, place int) int {
	if place < len(t.recent) && t.names[t.recent[place]] == name {
		return t.recent[place]
	}
	number, known := t.numbers[name]
	if !known {
		number, name = len(t.names), strings.Clone(name)
		t.names, t.isFound, t.numbers[name] = append(t.names, name), append(t.isFound, false), number
	}
	t.recent = append(t.recent[:place], number)
	return number
}

// voids reports whether a later record of the entry's partition cleared the target.
func (t *target) voids(e *entry) bool { return e.origin.Offset < t.clearedAt[e.origin.Partition] }

// mayLack reports whether a partition's items may have been cleared: by a pending
// record, or by another partition's, whose order among them nobody knows.
func (t *target) mayLack(partition int) bool {
	_, byItself := t.clearedAt[partition]
	return t.mayBeCleared || len(t.clearedAt) > 1 || len(t.clearedAt) == 1 && !byItself
}

// unexplained is the kind of an item that no record accounts for.
func (t *target) unexplained() Kind {
	if t.hasGaps {
		return Unknown
	}
	return Extra
}
