// Package mask hides the literal secrets in a connector's config, and puts them
// back when a client returns what it was shown.
package mask

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/redact"
)

var (
	// secretName also covers keys that nothing here declares, as in a config for another vendor's class.
	secretName = regexp.MustCompile(`(?i)(pass(word|wd|phrase)|pwd|secret|token|credentials?|authorization|jaas\.config|user\.info|` +
		`(api|secret|access|private|account|keystore)[._-]?key)$|request\.header\.|(http|request|sensitive)\.headers`)
	addressName = regexp.MustCompile(`(?i)(^|[._-])(ur[li]s?|host(s|name|addr)?|port|endpoint|servers?|(local)?socket|region)$|^connector\.class$`)

	// onlyPlaceholders tells where a secret is kept, and not what it is.
	onlyPlaceholders = regexp.MustCompile(`^(\$\{[^}]+\}|[\s:])*$`)
)

// IsSecret reports whether a key's name says that it holds a secret.
func IsSecret(key string) bool { return secretName.MatchString(key) }

// IsAddress reports whether a key has a say in where secrets are sent.
func IsAddress(key string) bool { return addressName.MatchString(key) }

// Masker knows which keys the classes declare as passwords.
type Masker struct {
	Registry *connect.Registry
}

// Hide returns a copy of config with a mask in place of each literal secret.
func (m Masker) Hide(config map[string]string) map[string]string {
	shown := maps.Clone(config)
	for key, value := range config {
		shown[key] = m.hide(config, key, value)
	}
	return shown
}

func (m Masker) hide(config map[string]string, key, value string) string {
	isSecret := IsSecret(key) || m.isDeclaredSecret(config, key)
	switch {
	case isSecret && IsAddress(key) && isURL(value):
		return hideInURLs(hideWebhookTokens(value))
	case isSecret:
		return hideLiteral(value)
	case strings.Contains(value, "://"):
		return hideInURLs(value)
	default:
		return value
	}
}

func hideLiteral(secret string) string {
	if onlyPlaceholders.MatchString(secret) {
		return secret
	}
	return redact.Hidden
}

func (m Masker) isDeclaredSecret(config map[string]string, key string) bool {
	section, rest, _ := strings.Cut(key, ".")
	part, own, _ := strings.Cut(rest, ".")
	switch prefix := section + "." + part; {
	case section == "transforms":
		return declaresSecret(m.Registry.Transforms, config[prefix+".type"], own)
	case section == "predicates":
		return declaresSecret(m.Registry.Predicates, config[prefix+".type"], own)
	case part == "converter":
		return declaresSecret(m.Registry.Converters, config[prefix], own)
	default:
		return declaresSecret(m.Registry.Sinks, config["connector.class"], key)
	}
}

// declaresSecret asks every class if the name is of none, as when a provider holds it.
func declaresSecret[T any](classes connect.Classes[T], name, key string) bool {
	if class, err := classes.Find(name); err == nil {
		classes = connect.Classes[T]{class}
	}
	return slices.ContainsFunc(classes, func(class *connect.Class[T]) bool {
		declared, _ := class.Keys.Find(key)
		return declared.Type == connect.PasswordKey
	})
}

// Restore returns sent with the stored secret in place of each mask; stored is
// nil for a new connector. A secret is never sent on to another address, or
// whoever may change a config could read it there. The error is a [connect.Problems].
func (m Masker) Restore(sent, stored map[string]string) (map[string]string, error) {
	restored, shown := maps.Clone(sent), m.Hide(stored)
	var problems connect.Problems
	var kept []string
	for _, key := range slices.Sorted(maps.Keys(sent)) {
		switch {
		case sent[key] == shown[key] && shown[key] != stored[key]:
			restored[key], kept = stored[key], append(kept, key)
		case m.holdsMask(sent, key):
			problems = append(problems, connect.Problem{
				Key: key, Message: redact.Hidden + " is the REST API's mask, and here it stands for no stored value: write the secret in its place",
			})
		}
	}
	if moved := changedAddress(restored, stored); moved != "" {
		for _, key := range kept {
			problems = append(problems, connect.Problem{
				Key: key, Message: moved + " has changed, and a stored secret does not follow to another address: send this key again, with its secret",
			})
		}
	}
	return restored, problems.Err()
}

// holdsMask tells a mask from the same text where no secret goes, as in MaskField's replacement.
func (m Masker) holdsMask(config map[string]string, key string) bool {
	const anySecret = "0123456789abcdefghijklmnopqrstuvwxyz"
	filled := strings.ReplaceAll(config[key], redact.Hidden, anySecret)
	return filled != config[key] && strings.Count(m.hide(config, key, filled), anySecret) < strings.Count(filled, anySecret)
}

func changedAddress(a, b map[string]string) string {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(a)), slices.Sorted(maps.Keys(b))) {
		if IsAddress(key) && a[key] != b[key] {
			return key
		}
	}
	return ""
}
