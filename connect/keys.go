package connect

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// KeyType is the type of a config value, under Connect's name for it.
type KeyType string

// The types of config values. Surrounding spaces never count.
const (
	StringKey   KeyType = "STRING"
	PasswordKey KeyType = "PASSWORD" // a string that is kept out of logs, statuses and errors
	ClassKey    KeyType = "CLASS"
	ListKey     KeyType = "LIST" // separated by commas
	BoolKey     KeyType = "BOOLEAN"
	IntKey      KeyType = "INT" // 32 bits
	LongKey     KeyType = "LONG"
	DoubleKey   KeyType = "DOUBLE"
)

// Effect says what setting a key does.
type Effect uint8

const (
	// Honoured keys do what their help says.
	Honoured Effect = iota
	// Ignored keys only tune or report in the software that they come from.
	// Setting one is a warning.
	Ignored
	// Refused keys ask for something that is not done here, and ignoring them
	// would change the data or weaken security. Any value but the default is an
	// error, which quotes the key's help.
	Refused
)

// Key declares one config key. Validation, the plugins command, the REST API
// and the manual's key reference all come from it.
type Key struct {
	// Name may end in "*" to stand for every key with that prefix.
	Name     string
	Aliases  []string
	Type     KeyType
	Default  string
	Required bool
	Choices  []string // the values, or a list's items, that are allowed, in any letter case
	Range    *Range   // of an IntKey or LongKey
	Effect   Effect
	Help     string

	// Protects says that data is exposed without this key, so a misspelling of it is an error.
	Protects bool
}

// Range bounds an integer, with both ends allowed.
type Range struct{ Min, Max int64 }

// AtLeast returns a range with no upper end.
func AtLeast(lowest int64) *Range { return &Range{lowest, math.MaxInt64} }

// Between returns the range from lowest to highest.
func Between(lowest, highest int64) *Range { return &Range{lowest, highest} }

// Keys is the config spec of a component.
type Keys []Key

// With returns the keys and more. One of the same name replaces the earlier
// one, which is how a vendor's class brings its own defaults.
func (ks Keys) With(more ...Key) Keys {
	out := slices.Clone(ks)
	for _, key := range more {
		if i := slices.IndexFunc(out, func(k Key) bool { return k.Name == key.Name }); i >= 0 {
			out[i] = key
		} else {
			out = append(out, key)
		}
	}
	return out
}

// Prefixed returns the keys with prefix in front of each name and alias.
func (ks Keys) Prefixed(prefix string) Keys {
	out := slices.Clone(ks)
	for i, key := range ks {
		out[i].Name, out[i].Aliases = prefix+key.Name, nil
		for _, alias := range key.Aliases {
			out[i].Aliases = append(out[i].Aliases, prefix+alias)
		}
	}
	return out
}

// Find returns the key that declares name: itself, as an alias, or by prefix.
func (ks Keys) Find(name string) (Key, bool) {
	var family Key
	for _, key := range ks {
		if key.Name == name || slices.Contains(key.Aliases, name) {
			return key, true
		}
		prefix, isFamily := strings.CutSuffix(key.Name, "*")
		if isFamily && strings.HasPrefix(name, prefix) && len(key.Name) > len(family.Name) {
			family = key
		}
	}
	return family, family.Name != ""
}

// Unknown returns a warning for each of props that no key declares, with the
// nearest key that is. It is an error if that key protects, and is not set.
func (ks Keys) Unknown(props map[string]string) Problems {
	var names []string
	for _, key := range ks {
		names = append(append(names, key.Name), key.Aliases...)
	}
	var problems Problems
	for name := range props {
		if _, ok := ks.Find(name); ok {
			continue
		}
		meant := nearest(name, names, maxKeyTypos)
		if pattern := strings.TrimSuffix(name, ".regex") + ".pattern"; slices.Contains(names, pattern) {
			meant = pattern
		}
		key, _ := ks.Find(meant)
		exposes := key.Protects && strings.TrimSpace(props[meant]) == ""
		problems = append(problems, Problem{Key: name, Message: "unknown key, so it has no effect" + didYouMean(meant), Warning: !exposes})
	}
	slices.SortFunc(problems, func(a, b Problem) int { return strings.Compare(a.Key, b.Key) })
	return problems
}

// normalise checks a trimmed value and returns its canonical spelling.
func (k *Key) normalise(value string) (string, error) {
	switch k.Type {
	case BoolKey:
		return choose(value, []string{"true", "false"})
	case IntKey, LongKey:
		return value, k.checkInteger(value)
	case DoubleKey:
		if f, err := strconv.ParseFloat(value, 64); err != nil || math.IsNaN(f) {
			return "", fmt.Errorf("%.80q is not a number", value)
		}
		return value, nil
	case ListKey:
		items := splitList(value)
		for i, item := range items {
			var err error
			if items[i], err = choose(item, k.Choices); err != nil {
				return "", err
			}
		}
		return strings.Join(items, ","), nil
	default:
		return choose(value, k.Choices)
	}
}

func (k *Key) checkInteger(value string) error {
	bounds := Range{math.MinInt64, math.MaxInt64}
	if k.Range != nil {
		bounds = *k.Range
	}
	if k.Type == IntKey {
		bounds = Range{max(bounds.Min, math.MinInt32), min(bounds.Max, math.MaxInt32)}
	}
	n, err := strconv.ParseInt(value, 10, 64)
	switch {
	case err != nil:
		return fmt.Errorf("%.80q is not a whole number of at most 64 bits", value)
	case n < bounds.Min:
		return fmt.Errorf("%d is too small: it must be at least %d", n, bounds.Min)
	case n > bounds.Max:
		return fmt.Errorf("%d is too large: it must be at most %d", n, bounds.Max)
	}
	return nil
}

func choose(value string, choices []string) (string, error) {
	if len(choices) == 0 {
		return value, nil
	}
	for _, choice := range choices {
		if strings.EqualFold(choice, value) {
			return choice, nil
		}
	}
	return "", fmt.Errorf("%.80q is not one of %s", value, strings.Join(choices, ", "))
}

func splitList(value string) []string {
	var items []string
	for item := range strings.SplitSeq(value, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
