package transforms

import (
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

var nullDefaultKey = connect.Key{
	Name: "replace.null.with.default", Type: connect.BoolKey, Default: "false",
	Help: "Whether a null field takes its schema's default.",
}

// text returns a key for which a blank is a value of its own, not the default.
func text(cfg *connect.Config, name string) string {
	if raw, present := cfg.Raw(name); present {
		return strings.TrimSpace(raw)
	}
	return cfg.String(name)
}

// requiredText returns a key that must be there, and may be blank.
func requiredText(cfg *connect.Config, name string) string {
	if _, present := cfg.Raw(name); !present {
		cfg.Errorf(name, "it is required and has no value")
	}
	return cfg.String(name)
}

// exactChoice returns a key whose choices Connect takes in one spelling only.
func exactChoice(cfg *connect.Config, name string) string {
	choice, written := cfg.String(name), text(cfg, name)
	if written != choice && strings.EqualFold(written, choice) {
		cfg.Errorf(name, "letter case counts here: write %s", choice)
	}
	return choice
}

// distinctList returns a list in which Connect allows no blank or repeated item.
func distinctList(cfg *connect.Config, name string) []string {
	items := cfg.List(name)
	if written := text(cfg, name); written != "" && strings.Count(written, ",") >= len(items) {
		cfg.Errorf(name, "an item is blank: remove the extra comma")
	}
	seen := make(map[string]bool, len(items))
	for _, item := range items {
		if seen[item] {
			cfg.Errorf(name, "%.200q is listed twice", item)
		}
		seen[item] = true
	}
	return items
}

// splitPair splits at colons as Java does, which drops empty parts at the end.
func splitPair(item string) []string { return strings.Split(strings.TrimRight(item, ":"), ":") }
