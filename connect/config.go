package connect

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DeliveryGuaranteeKey is the connector key that asks for exactly-once delivery.
const DeliveryGuaranteeKey = "delivery.guarantee"

// Config is a component's properties, checked against its [Keys]. A blank value
// counts as unset, and a key that is unset or invalid reads as its default, so
// that a constructor can go on and report every problem at once. Reading a key
// that was not declared is a bug, and panics.
type Config struct {
	props    map[string]string
	settings map[string]setting
	problems Problems
}

type setting struct {
	value   string
	written string // the name or alias in props; empty if it is not there
	isSet   bool
}

// Parse checks props against the keys. It passes over properties that no key
// declares, since they may be another component's; see [Keys.Unknown].
func (ks Keys) Parse(props map[string]string) *Config {
	c := &Config{props: props, settings: make(map[string]setting, len(ks))}
	for i := range ks {
		if key := &ks[i]; strings.HasSuffix(key.Name, "*") {
			c.checkFamily(ks, key)
		} else {
			c.parse(key)
		}
	}
	return c
}

func (c *Config) parse(key *Key) {
	s, text := setting{value: key.Default}, ""
	for _, name := range append([]string{key.Name}, key.Aliases...) {
		raw, present := c.props[name]
		switch value := strings.TrimSpace(raw); {
		case present && text == "":
			s.written, text = name, value
		case value != "" && value != text:
			c.Errorf(name, "it is another name for %s, which is set to something else: keep one", s.written)
		}
	}
	s.isSet = text != ""
	c.settings[key.Name] = s

	if !s.isSet {
		if key.Required {
			c.Errorf(key.Name, "it is required and has no value")
		}
		return
	}
	if key.Effect == Ignored {
		c.checkEffect(key, key.Name, text)
		return
	}
	value, err := key.normalise(text)
	if err != nil {
		c.Errorf(key.Name, "%v", err)
		return
	}
	s.value = value
	c.settings[key.Name] = s
	c.checkEffect(key, key.Name, value)
}

func (c *Config) checkFamily(ks Keys, family *Key) {
	if family.Effect == Honoured {
		return
	}
	var members []string
	for name, value := range c.props {
		if strings.HasPrefix(name, strings.TrimSuffix(family.Name, "*")) && strings.TrimSpace(value) != "" {
			members = append(members, name)
		}
	}
	slices.Sort(members)
	for _, name := range members {
		if owner, _ := ks.Find(name); owner.Name == family.Name {
			c.checkEffect(family, name, strings.TrimSpace(c.props[name]))
		}
	}
}

func (c *Config) checkEffect(key *Key, name, value string) {
	switch {
	case key.Effect == Ignored:
		c.Warnf(name, "%s", strings.TrimSpace("it has no effect here. "+key.Help))
	case key.Effect == Refused && !strings.EqualFold(value, key.Default):
		c.Errorf(name, "%s", strings.TrimSpace("it is not supported. "+key.Help))
	}
}

func (c *Config) setting(name string) setting {
	s, ok := c.settings[name]
	if !ok {
		panic("connect: config key " + name + " was not declared")
	}
	return s
}

// Declares reports whether the keys hold name, for code that several classes share.
func (c *Config) Declares(name string) bool {
	_, ok := c.settings[name]
	return ok
}

// IsSet reports whether the key has a value of its own that is not blank.
func (c *Config) IsSet(name string) bool { return c.setting(name).isSet }

// Raw returns the key's text as written, and whether it is there at all. It is
// for keys where a blank or a space means something, such as a separator.
func (c *Config) Raw(name string) (string, bool) {
	if written := c.setting(name).written; written != "" {
		return c.props[written], true
	}
	return "", false
}

// String returns the key's value. One of Choices is spelled as it was declared.
func (c *Config) String(name string) string { return c.setting(name).value }

// List returns the items of a ListKey, without blank ones.
func (c *Config) List(name string) []string { return splitList(c.String(name)) }

// Bool returns the value of a BoolKey.
func (c *Config) Bool(name string) bool { return c.String(name) == "true" }

// Int returns the value of an IntKey.
func (c *Config) Int(name string) int { return int(c.Int64(name)) }

// Int64 returns the value of a LongKey.
func (c *Config) Int64(name string) int64 {
	n, _ := strconv.ParseInt(c.String(name), 10, 64) // checked by Parse; no value reads as 0
	return n
}

// Float returns the value of a DoubleKey.
func (c *Config) Float(name string) float64 {
	f, _ := strconv.ParseFloat(c.String(name), 64) // checked by Parse; no value reads as 0
	return f
}

// Millis returns a key that counts milliseconds. Java's "for ever",
// Long.MAX_VALUE, becomes about 146 years, which is safe to add to a time.
func (c *Config) Millis(name string) time.Duration {
	const limit = math.MaxInt64 / 2 / int64(time.Millisecond)
	return time.Duration(max(-limit, min(limit, c.Int64(name)))) * time.Millisecond
}

// WithPrefix returns the properties that start with prefix, without it.
func (c *Config) WithPrefix(prefix string) map[string]string {
	out := make(map[string]string)
	for name, value := range c.props {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			out[rest] = value
		}
	}
	return out
}

// TransactionsKey names Debezium's transaction topic: see [Tuning.Transactions].
const TransactionsKey = "transactions.topic"

// Transactions reports whether a sink's connector asks for whole source transactions.
func (c *Config) Transactions() bool { return strings.TrimSpace(c.props[TransactionsKey]) != "" }

// ExactlyOnce reports whether a sink's connector asks for exactly-once delivery.
// A class that declares [DeliveryGuaranteeKey] can make that its default.
func (c *Config) ExactlyOnce() bool {
	guarantee := cmp.Or(strings.TrimSpace(c.props[DeliveryGuaranteeKey]), c.settings[DeliveryGuaranteeKey].value)
	return c.Transactions() || strings.EqualFold(guarantee, "exactly-once")
}

// Errorf records that the config can't run because of the key.
func (c *Config) Errorf(name, format string, args ...any) {
	c.Report(Problem{Key: name, Message: fmt.Sprintf(format, args...)})
}

// Warnf records something about the key that its author would want to know.
func (c *Config) Warnf(name, format string, args ...any) {
	c.Report(Problem{Key: name, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Report records problems, each once, under the alias that the config uses.
func (c *Config) Report(problems ...Problem) {
	for _, p := range problems {
		if written := c.settings[p.Key].written; written != "" {
			p.Key = written
		}
		if !slices.Contains(c.problems, p) {
			c.problems = append(c.problems, p)
		}
	}
}

// Problems returns all that was recorded, warnings included.
func (c *Config) Problems() Problems { return c.problems }

// Err returns the recorded errors, or nil.
func (c *Config) Err() error { return c.problems.Err() }
