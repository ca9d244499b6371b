package transforms

import (
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/plans"
)

func replaceFieldClass() dataClass {
	return dataClass{
		name: "ReplaceField",
		help: "Drops or renames fields of the %s.",
		keys: connect.Keys{
			{Name: "exclude", Type: connect.ListKey, Help: "The fields to drop, even if they are included. Dots lead to nested fields."},
			{Name: "include", Type: connect.ListKey, Help: "If it is set, the only fields to keep."},
			{Name: "renames", Type: connect.ListKey, Help: "Pairs of old:new."},
			{Name: "blacklist", Type: connect.ListKey, Help: "The old name of exclude."},
			{Name: "whitelist", Type: connect.ListKey, Help: "The old name of include."},
			nullDefaultKey,
		},
		new: newReplaceField,
	}
}

type replaceField struct {
	rules        []rule
	finder       *finder
	fates        []fate // of the field that each rule names
	dropsOthers  bool
	withDefaults bool
	plans        plans.Cache[*projection]
	renamed      []int // scratch: where an object's new names are
}

func newReplaceField(cfg *connect.Config) dataTransform {
	rules := newRules(includeIt, listOrOld(cfg, "include", "whitelist")...)
	rules = append(rules, newRules(excludeIt, listOrOld(cfg, "exclude", "blacklist")...)...)
	for _, item := range cfg.List("renames") {
		parts := splitPair(item)
		if len(parts) != 2 {
			cfg.Errorf("renames", "%.200q is not of the form old:new", item)
			continue
		}
		if strings.Contains(item, " :") || strings.Contains(item, ": ") {
			cfg.Warnf("renames", "the space next to the colon in %.200q is part of the name, as in Connect", item)
		}
		rules = append(rules, rule{action: renameIt, listed: parts[0], name: parts[0], to: parts[1]})
	}
	t := newFlatReplace(rules, cfg.Bool(nullDefaultKey.Name))
	return &reacher{flat: t, rules: rules, finder: t.finder, withDefaults: t.withDefaults}
}

func newFlatReplace(rules []rule, withDefaults bool) *replaceField {
	t := &replaceField{
		rules: rules, finder: newFinder(rules), dropsOthers: slices.ContainsFunc(rules, rule.includes), withDefaults: withDefaults,
	}
	for _, r := range rules {
		t.fates = append(t.fates, t.fateOf(r.name))
	}
	return t
}

func listOrOld(cfg *connect.Config, name, old string) []string {
	switch {
	case !cfg.IsSet(old):
	case cfg.IsSet(name) && name == "exclude":
		cfg.Warnf(old, "it is honoured here, but Connect 4 ignores it: add its names to %s", name)
		return append(distinctList(cfg, name), cfg.List(old)...)
	case cfg.IsSet(name):
		cfg.Warnf(old, "it has no effect, because %s is set", name)
	default:
		cfg.Warnf(old, "it is honoured here, but Connect 4 ignores it: write %s", name)
		return cfg.List(old)
	}
	return distinctList(cfg, name)
}

func (t *replaceField) fateOf(name string) fate {
	f := fate{name: name, keep: !t.dropsOthers}
	for _, r := range t.rules {
		if r.name == name {
			f.meet(r)
		}
	}
	return f
}

func (t *replaceField) rename(name string) (string, bool) {
	f := t.fateOf(name)
	return f.name, f.keep
}

func (t *replaceField) apply(arena *connect.Arena, _ *connect.Record, d *connect.Data) error {
	if d.Value.IsNull() {
		return nil
	}
	if err := checkFields(d); err != nil {
		return err
	}
	if d.Schema == nil {
		hits, _ := t.finder.find(d.Value)
		return t.applyToHits(arena, d, hits)
	}
	plan, err := t.plans.Get(d.Schema, t.plan)
	if err != nil {
		return err
	}
	plan.apply(arena, d)
	return nil
}

func (t *replaceField) plan(s *connect.Schema) (*projection, error) {
	return project(s, t.rename, t.withDefaults)
}

func (t *replaceField) applyToHits(arena *connect.Arena, d *connect.Data, hits []hit) error {
	pairs := d.Value.Items()
	out, n, next := arena.Values(len(pairs)), 0, 0
	t.renamed = t.renamed[:0]
	for _, h := range hits {
		if !t.dropsOthers {
			n += copy(out[n:], pairs[next:h.at])
		}
		next = h.at + 2
		f := &t.fates[h.rule]
		if !f.keep {
			continue
		}
		if !pairs[h.at].IsString(f.name) {
			t.renamed = append(t.renamed, n)
		}
		out[n], out[n+1] = connect.StringValue(f.name), pairs[h.at+1]
		n += 2
	}
	if !t.dropsOthers {
		n += copy(out[n:], pairs[next:])
	}
	// Connect keeps whichever of two clashing fields its hash table meets last.
	for _, at := range t.renamed {
		name := out[at].Text()
		for i := 0; i < n; i += 2 {
			if i != at && out[i].IsString(name) {
				return nameClash(name)
			}
		}
	}
	d.Value = connect.MapValue(out[:n])
	return nil
}
