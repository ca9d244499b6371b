package transforms

import (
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
	rules        nameTable[fieldRule]
	dropsOthers  bool
	withDefaults bool
	plans        plans.Cache[*projection]
	renamed      []int // scratch: where an object's new names are
}

type fieldRule struct {
	name string // the new one
	keep bool
}

func newReplaceField(cfg *connect.Config) dataTransform {
	include, exclude := listOrOld(cfg, "include", "whitelist"), listOrOld(cfg, "exclude", "blacklist")
	t := &replaceField{dropsOthers: len(include) > 0, withDefaults: cfg.Bool(nullDefaultKey.Name)}
	rules := append(newRules(includeIt, include...), newRules(excludeIt, exclude...)...)
	for _, name := range include {
		t.rules.set(name, fieldRule{name, true})
	}
	for _, name := range exclude {
		t.rules.set(name, fieldRule{})
	}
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
		if _, keep := t.rename(parts[0]); keep {
			t.rules.set(parts[0], fieldRule{parts[1], true})
		}
	}
	return newReacher(t, rules, nil, t.withDefaults)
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

func (t *replaceField) rename(name string) (string, bool) {
	if rule := t.rules.get(name); rule != nil {
		return rule.name, rule.keep
	}
	return name, !t.dropsOthers
}

func (t *replaceField) apply(arena *connect.Arena, _ *connect.Record, d *connect.Data) error {
	if d.Value.IsNull() {
		return nil
	}
	if err := checkFields(d); err != nil {
		return err
	}
	if d.Schema == nil {
		return t.applyToObject(arena, d)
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

func (t *replaceField) applyToObject(arena *connect.Arena, d *connect.Data) error {
	out, n := copyObject(arena, d.Value, 0), 0
	t.renamed = t.renamed[:0]
	for i := 0; i+1 < len(out); i += 2 {
		name := out[i].Text()
		switch rule := t.rules.get(name); {
		case rule == nil && t.dropsOthers, rule != nil && !rule.keep:
			continue
		case rule != nil && !out[i].IsString(rule.name):
			out[i] = connect.StringValue(rule.name)
			t.renamed = append(t.renamed, n)
		}
		if n < i {
			out[n], out[n+1] = out[i], out[i+1]
		}
		n += 2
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
