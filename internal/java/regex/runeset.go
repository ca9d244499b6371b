package regex

import (
	"cmp"
	"slices"
	"unicode"
)

type runeRange struct{ lo, hi rune }

// runeSet is a sorted list of ranges that neither overlap nor touch.
type runeSet []runeRange

func anyRune() runeSet { return runeSet{{0, unicode.MaxRune}} }

func chars(s string) runeSet {
	var set runeSet
	for _, r := range s {
		set = append(set, runeRange{r, r})
	}
	return union(set)
}

// spans reads s as pairs of bounds: "09az" is [0-9a-z].
func spans(s string) runeSet {
	var set runeSet
	for pair := range slices.Chunk([]rune(s), 2) {
		set = append(set, runeRange{pair[0], pair[1]})
	}
	return union(set)
}

func tables(ts ...*unicode.RangeTable) runeSet {
	var set runeSet
	add := func(lo, hi, stride rune) {
		if stride == 1 {
			set = append(set, runeRange{lo, hi})
			return
		}
		for r := lo; r <= hi; r += stride {
			set = append(set, runeRange{r, r})
		}
	}
	for _, t := range ts {
		for _, r := range t.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range t.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(set)
}

// union also accepts ranges in any order.
func union(sets ...runeSet) runeSet {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b runeRange) int { return cmp.Compare(a.lo, b.lo) })
	merged := all[:0]
	for _, r := range all {
		if last := len(merged) - 1; last >= 0 && r.lo <= merged[last].hi+1 {
			merged[last].hi = max(merged[last].hi, r.hi)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func (s runeSet) not() runeSet {
	var gaps runeSet
	var next rune
	for _, r := range s {
		if r.lo > next {
			gaps = append(gaps, runeRange{next, r.lo - 1})
		}
		next = r.hi + 1
	}
	if next <= unicode.MaxRune {
		gaps = append(gaps, runeRange{next, unicode.MaxRune})
	}
	return gaps
}

func (s runeSet) and(other runeSet) runeSet { return union(s.not(), other.not()).not() }

func (s runeSet) has(r rune) bool {
	return slices.ContainsFunc(s, func(rr runeRange) bool { return rr.lo <= r && r <= rr.hi })
}
