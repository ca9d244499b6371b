package transforms

import (
	"fmt"
	"slices"
	"strings"
)

type action uint8

// Rules are listed in this order, so that a later one overrules an earlier.
const (
	includeIt action = iota
	excludeIt
	renameIt
	maskIt
)

// rule is one name that MaskField or ReplaceField lists.
type rule struct {
	action action
	listed string // as the config has it
	name   string // what is left of it at this depth
	to     string // the new name
}

func newRules(a action, names ...string) (rules []rule) {
	for _, name := range names {
		rules = append(rules, rule{action: a, listed: name, name: name})
	}
	return rules
}

func (r rule) hides() bool    { return r.action == excludeIt || r.action == maskIt }
func (r rule) includes() bool { return r.action == includeIt }

func (r rule) named(name string) rule {
	r.name = name
	return r
}

// within returns what is left of the rule inside a field, if it leads there.
func (r rule) within(field string) (rule, bool) {
	if len(r.name) <= len(field) || r.name[len(field)] != '.' || !strings.HasPrefix(r.name, field) {
		return r, false
	}
	r.name, r.to = r.name[len(field)+1:], strings.TrimPrefix(r.to, field+".")
	return r, true
}

// fate is what becomes of one field.
type fate struct {
	name       string
	keep, mask bool
	isWhole    bool   // it is included with all that it holds
	inner      []rule // for what it holds
}

// fatesOf applies rules to the fields of one struct or object.
func fatesOf(names []string, rules []rule) ([]fate, error) {
	rules = throughEnvelope(names, rules)
	fates, keepsOthers := make([]fate, len(names)), !slices.ContainsFunc(rules, rule.includes)
	for i, name := range names {
		fates[i] = fate{name: name, keep: keepsOthers}
	}
	isMet := make([]bool, len(rules))
	for n, r := range rules {
		if i := slices.Index(names, r.name); i >= 0 {
			fates[i].meet(r)
			isMet[n] = true
			continue
		}
		for i, name := range names {
			if inner, ok := r.within(name); ok {
				fates[i].inner = append(fates[i].inner, inner)
				fates[i].keep = fates[i].keep || r.includes()
				isMet[n] = true
			}
		}
	}
	for i, name := range names {
		f := &fates[i]
		if f.isWhole {
			f.inner = slices.DeleteFunc(f.inner, rule.includes)
		}
		for n, r := range rules {
			leaks := r.hides() && f.keep && !f.mask
			misses := !isMet[n] && (r.includes() || r.action == renameIt && f.keep && name != r.to)
			if (leaks || misses) && differsInCase(name, r, rules) {
				return nil, fmt.Errorf("field %.200q differs only in case from what %.200q names: list that spelling too", name, r.listed)
			}
		}
	}
	return fates, nil
}

func (f *fate) meet(r rule) {
	switch r.action {
	case includeIt:
		f.keep, f.isWhole = true, true
	case excludeIt:
		f.keep = false
	case renameIt:
		f.name = r.to
	case maskIt:
		f.mask = true
	}
}

// differsInCase reports whether r would name the field, or lead into it, but
// for letter case, and no other rule has the field's spelling.
func differsInCase(field string, r rule, rules []rule) bool {
	if len(field) > len(r.name) {
		return false
	}
	start, rest := r.name[:len(field)], r.name[len(field):]
	return (rest == "" || rest[0] == '.') && start != field && strings.EqualFold(start, field) &&
		!slices.ContainsFunc(rules, func(other rule) bool { return other.name == field+rest })
}

// eventRows are where Debezium's envelope holds data. The last two are MongoDB's.
var eventRows = []string{"before", "after", "patch", "updateDescription.updatedFields"}

// envelopeFields are what envelopes hold beside their rows.
var envelopeFields = []string{"source", "op", "ts_ms", "ts_us", "ts_ns", "transaction", "filter", "schema"}

// rowsOf returns where an envelope holds the data that a config means. It knows
// Debezium's, and JsonConverter's when it is read as plain JSON.
func rowsOf(names []string) []string {
	has := func(name string) bool { return slices.Contains(names, name) }
	switch {
	case len(names) == 2 && has("schema") && has("payload"):
		return []string{"payload"}
	case !has("op") || !has("source") || !has("before") && !has("after"):
		return nil
	case has("patch") || has("updateDescription"):
		return eventRows
	}
	return eventRows[:2]
}

func firstStep(name string) string {
	first, _, _ := strings.Cut(name, ".")
	return first
}

// throughEnvelope points the names that are no fields of an envelope at its rows.
// What is hidden in the new row, or beside it, is hidden in all. But to drop the
// envelope's own field, such as source, is to keep a column of that name.
func throughEnvelope(names []string, rules []rule) (out []rule) {
	rows := rowsOf(names)
	if rows == nil {
		return rules
	}
	isRow := func(name string) bool {
		return slices.ContainsFunc(rows, func(row string) bool { return strings.EqualFold(firstStep(row), name) })
	}
	for _, r := range rules {
		first := firstStep(r.name)
		if r.action == renameIt || isRow(first) && first != r.name || slices.Contains(names, first) || slices.Contains(names, r.name) {
			out = append(out, r)
			isOwn := slices.Contains(envelopeFields, first) && (r.action != maskIt || first != r.name)
			inner, inAfter := r.within("after")
			if r = inner; !r.hides() || isOwn || isRow(first) && !inAfter {
				continue
			}
		}
		for _, row := range rows {
			out = append(out, r.named(row+"."+r.name))
		}
		for _, name := range names {
			if r.includes() && !isRow(name) {
				out = append(out, r.named(name))
			}
		}
	}
	return out
}
