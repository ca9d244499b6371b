package compare

// copies matches one pile's items that are added, of which any number may be alike.
type copies struct {
	*Comparison
	report func(Difference)

	byDigest map[part]int
	all      []stack
	labels   []byte // the stacks' keys and places
	lacking  []Difference
	checked  int64
}

// stack is the found items that are alike.
type stack struct {
	target     int
	key, where []byte
	unclaimed  int64
	excused    int64 // by records that need not have been delivered
}

func (s *stack) surplus() int64 { return s.unclaimed - s.excused }

func newCopies(c *Comparison, report func(Difference)) *copies {
	return &copies{Comparison: c, report: report, byDigest: make(map[part]int)}
}

func (m *copies) keep(label []byte) []byte {
	m.labels = append(m.labels, label...)
	return m.labels[len(m.labels)-len(label):]
}

func (m *copies) find(e *entry) {
	i, known := m.byDigest[e.parts[0]]
	if !known {
		i, m.byDigest[e.parts[0]] = len(m.all), len(m.all)
		m.all = append(m.all, stack{target: e.target, key: m.keep(e.key), where: m.keep(e.where)})
	}
	m.all[i].unclaimed++
}

// maxLacking bounds the missing items of a pile that wait to be paired by key.
const maxLacking = 100_000

func (m *copies) expect(e *entry) {
	t := m.targets[e.target]
	i, isFound := m.byDigest[e.parts[0]]
	if e.standing == Delivered {
		m.checked++
	}
	switch {
	case e.standing != Delivered || t.mayLack(e.origin.Partition):
		if isFound {
			m.all[i].excused++
		}
	case isFound && m.all[i].unclaimed > 0:
		m.all[i].unclaimed--
	default:
		d := Difference{Kind: Missing, Count: 1, Target: t.name, Key: string(e.key), Origin: new(e.origin), Redo: []Origin{e.origin}}
		if d.Key == "" || len(m.lacking) == maxLacking {
			m.report(d)
		} else {
			m.lacking = append(m.lacking, d)
		}
	}
}

// finish reports the pile's differences, and gets ready for the next. A missing
// item and an extra one of the same key are one that is different. That is not
// repaired: the key need not be unique, so the extra one may be someone else's.
func (m *copies) finish() (checked int64) {
	surplus := make(map[rowKey][]*stack)
	for i := range m.all {
		if s := &m.all[i]; s.surplus() > 0 && len(s.key) > 0 {
			key := rowKey{s.target, string(s.key)}
			surplus[key] = append(surplus[key], s)
		}
	}
	for _, d := range m.lacking {
		key := rowKey{m.byName[d.Target].index, d.Key}
		if stacks := surplus[key]; len(stacks) > 0 {
			d.Kind, d.Redo = Different, nil
			if stacks[0].unclaimed--; stacks[0].surplus() == 0 {
				surplus[key] = stacks[1:]
			}
		}
		m.report(d)
	}
	for i := range m.all {
		if s := &m.all[i]; s.surplus() > 0 {
			t := m.targets[s.target]
			m.report(Difference{Kind: t.unexplained(), Count: s.surplus(), Target: t.name, Key: string(s.key), Where: string(s.where)})
		}
	}
	checked, m.checked = m.checked, 0
	clear(m.byDigest)
	m.all, m.labels, m.lacking = m.all[:0], m.labels[:0], m.lacking[:0]
	return checked
}
