package elasticsearch

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	topicVariable = "${topic}"
	maxName       = 255
	maxNamespace  = 100
)

// naming chooses the index, alias or data stream for a topic.
type naming struct {
	mapped   map[string]string
	existing bool // every topic is mapped, to something that is never created

	streams      bool
	prefix       string
	namespace    string // empty if the topic follows the prefix
	templateName string
}

func newNaming(cfg *connect.Config, v vendor) naming {
	n := naming{mapped: parseTopicMap(cfg, indexMapKey), templateName: optional(cfg, streamTemplateKey)}
	if v == confluent && len(n.mapped) > 0 {
		cfg.Warnf(indexMapKey, "it is followed here, though recent versions of Confluent's connector ignore it")
	}

	if kind := optional(cfg, resourceKey); kind != "" && kind != "none" && kind != "disabled" {
		n.mapped, n.existing, n.streams = parseTopicMap(cfg, resourceMapKey), true, strings.Contains(kind, "stream")
		if !cfg.IsSet(resourceMapKey) {
			cfg.Errorf(resourceMapKey, "it is required to write to existing resources")
		}
		return n
	}
	if optional(cfg, resourceMapKey) != "" {
		cfg.Errorf(resourceKey, "it must say what kind of resource the topics are mapped to")
	}

	blame := streamPrefixKey
	kind, dataset := strings.ToLower(optional(cfg, streamTypeKey)), optional(cfg, streamDatasetKey)
	switch hasKind := kind != "" && kind != "none"; {
	case optional(cfg, streamEnabledKey) == "true":
		if n.streams = true; cfg.IsSet(streamPrefixKey) {
			n.prefix = strings.ToLower(cfg.String(streamPrefixKey)) + "-"
		}
	case hasKind && dataset != "":
		n.streams, n.prefix, n.namespace, blame = true, kind+"-"+dataset+"-", cfg.String(streamNamespaceKey), streamDatasetKey
	case hasKind || dataset != "":
		cfg.Errorf(streamTypeKey, "a data stream needs both this and %s", streamDatasetKey)
	}
	if _, err := n.nameFor("topic"); err != nil {
		if checkName(n.prefix+"topic") == nil {
			blame = streamNamespaceKey
		}
		cfg.Errorf(blame, "%v", err)
	}
	return n
}

func parseTopicMap(cfg *connect.Config, key string) map[string]string {
	mapped := make(map[string]string)
	for _, pair := range cfg.List(key) {
		topic, name, _ := strings.Cut(pair, ":")
		topic, name = strings.TrimSpace(topic), strings.TrimSpace(name)
		switch err := checkName(name); {
		case topic == "" || name == "":
			cfg.Errorf(key, "%.300q is not topic:name", pair)
		case err != nil:
			cfg.Errorf(key, "%v", err)
		case mapped[topic] != "" && mapped[topic] != name:
			cfg.Errorf(key, "it maps %.300q twice", topic)
		default:
			mapped[topic] = name
		}
	}
	return mapped
}

// isDerived reports whether the topic's index follows from its name, and was not chosen in the config.
func (n *naming) isDerived(topic string) bool {
	return n.mapped[topic] == "" && (n.namespace == "" || strings.Contains(n.namespace, topicVariable))
}

// nameFor may borrow from topic.
func (n *naming) nameFor(topic string) (string, error) {
	if name, ok := n.mapped[topic]; ok {
		return name, nil
	}
	if n.existing {
		return "", connect.ConfigError(resourceMapKey, "it names no resource for topic %.300q", topic)
	}
	name := strings.ToLower(topic)
	if n.namespace != "" {
		name = cut(strings.ReplaceAll(n.namespace, topicVariable, name), maxNamespace)
	}
	switch name = cut(n.prefix+name, maxName); {
	case name == "." || name == "..":
		name = strings.Repeat("dot", len(name))
	case strings.HasPrefix(name, "-") || strings.HasPrefix(name, "_"):
		name = name[1:]
	}
	return name, checkName(name)
}

func cut(s string, size int) string { return strings.ToValidUTF8(s[:min(len(s), size)], "") }

// checkName applies the servers' rules, which also keep a name from being read as a pattern, a list or an API.
func checkName(name string) error {
	forbidden := func(r rune) bool {
		return strings.ContainsRune(`\/*?"<>| ,#:`, r) || unicode.IsUpper(r) || unicode.IsControl(r)
	}
	if name == "." || name == ".." || len(name) > maxName || strings.ContainsFunc(name, forbidden) ||
		strings.ContainsAny(cmp.Or(name, "_")[:1], "_-+") {
		return fmt.Errorf(`%.300q can't name an index: use 1 to %d bytes with no capital, space or \/*?"<>|,#: and no leading _, - or +`, name, maxName)
	}
	return nil
}
