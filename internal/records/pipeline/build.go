package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

// maxAliases bounds a connector's transforms, and its predicates.
const maxAliases = 1000

// New builds a connector's pipeline without connecting to anything. If the
// problems hold an error, the pipeline is of use only for its Keys and Secrets.
func New(registry *connect.Registry, workerProps, connectorProps map[string]string) (*Pipeline, connect.Problems) {
	b := builder{registry: registry, pipeline: &Pipeline{warn: func(connect.Warning) {}}}
	worker, connector := WorkerKeys.Parse(workerProps), ConnectorKeys.Parse(connectorProps)
	b.pipeline.key = b.chooseConverter("key", worker, connector)
	b.pipeline.value = b.chooseConverter("value", worker, connector)
	b.pipeline.header = b.chooseConverter("header", worker, connector)
	b.addTransforms(connector, b.predicates(connector))
	return b.pipeline, b.problems
}

// CheckWorker checks the worker's own converters.
func CheckWorker(registry *connect.Registry, workerProps map[string]string) connect.Problems {
	b := builder{registry: registry, pipeline: &Pipeline{}}
	worker := WorkerKeys.Parse(workerProps)
	for _, role := range []string{"key", "value", "header"} {
		b.converter(role, worker)
	}
	return b.problems
}

type builder struct {
	registry *connect.Registry
	pipeline *Pipeline
	problems connect.Problems
}

func (b *builder) errorf(key, format string, args ...any) {
	b.problems = append(b.problems, connect.Problem{Key: key, Message: fmt.Sprintf(format, args...)})
}

func (b *builder) warnf(key, format string, args ...any) {
	b.problems = append(b.problems, connect.Problem{Key: key, Message: fmt.Sprintf(format, args...), Warning: true})
}

// chooseConverter builds the connector's converter if it names one, and else
// the worker's. As in Connect, their settings are never merged.
func (b *builder) chooseConverter(role string, worker, connector *connect.Config) component[connect.Converter] {
	name := role + ".converter"
	if connector.IsSet(name) {
		return b.converter(role, connector)
	}
	for _, key := range slices.Sorted(maps.Keys(connector.WithPrefix(name + "."))) {
		b.warnf(name+"."+key, "it has no effect, because the connector does not set %s and so uses the worker's", name)
	}
	inherited := builder{registry: b.registry, pipeline: b.pipeline}
	converter := inherited.converter(role, worker)
	for _, p := range inherited.problems {
		if !p.Warning { // CheckWorker gives the warnings, once
			b.errorf(p.Key, "in the worker's config: %s", p.Message)
		}
	}
	return converter
}

func (b *builder) converter(role string, cfg *connect.Config) component[connect.Converter] {
	name := role + ".converter"
	props := cfg.WithPrefix(name + ".")
	props[connect.ConverterTypeKey] = role
	if role == "value" && !cfg.IsSet(name) && strings.TrimSpace(props["schemas.enable"]) == "" {
		props["schemas.enable"] = "false"
	}
	class, err := b.registry.Converters.Find(cfg.String(name))
	if err != nil {
		b.errorf(name, "%v", err)
		return component[connect.Converter]{}
	}
	b.problems = append(b.problems, converterKeys.Parse(props).Problems().Prefixed(name+".")...)
	return instantiate(b, class, name+".", converterKeys, props)
}

func (b *builder) predicates(connector *connect.Config) map[string]component[connect.Predicate] {
	byAlias := make(map[string]component[connect.Predicate])
	for _, a := range b.aliases(connector, "predicates") {
		byAlias[a.name], _ = aliased(b, b.registry.Predicates, a, predicateKeys)
	}
	return byAlias
}

func (b *builder) addTransforms(connector *connect.Config, predicates map[string]component[connect.Predicate]) {
	for _, a := range b.aliases(connector, "transforms") {
		transform, cfg := aliased(b, b.registry.Transforms, a, transformKeys)
		predicate, isListed := predicates[cfg.String("predicate")]
		switch {
		case cfg.IsSet("predicate") && !isListed:
			b.errorf(a.prefix+"predicate", "%.200q is not listed in predicates", cfg.String("predicate"))
		case cfg.IsSet("negate") && !cfg.IsSet("predicate"):
			b.errorf(a.prefix+"negate", "there is no %spredicate to negate", a.prefix)
		}
		b.pipeline.steps = append(b.pipeline.steps, step{
			transform: transform, predicate: predicate, negate: cfg.Bool("negate"),
			label: strings.TrimSuffix(a.prefix, "."),
		})
	}
}

// alias is one item of "transforms" or "predicates", with its settings.
type alias struct {
	name   string
	prefix string
	props  map[string]string
}

// aliases shares out the keys under list among the aliases that it names.
func (b *builder) aliases(connector *connect.Config, list string) []alias {
	names := connector.List(list)
	if len(names) > maxAliases {
		b.errorf(list, "it lists %d aliases, and the limit is %d", len(names), maxAliases)
		return nil
	}
	var listed []alias
	for _, name := range names {
		if slices.ContainsFunc(listed, func(a alias) bool { return a.name == name }) {
			b.errorf(list, "%.200q is listed twice", name)
			continue
		}
		listed = append(listed, alias{name, list + "." + name + ".", make(map[string]string)})
	}

	props, warned := connector.WithPrefix(list+"."), make(map[string]bool)
	for _, key := range slices.Sorted(maps.Keys(props)) {
		if name, isType := strings.CutSuffix(key, ".type"); isType && hidesFields(props[key]) && !slices.Contains(names, name) {
			b.errorf(list+"."+key, "%.200q is configured but not listed, so the fields that it should hide would land: "+
				"write %s=%.2000s, or remove its keys", name, list, strings.Join(append(slices.Clip(names), name), ","))
			continue
		}
		if owner := ownerOf(key, listed); owner != nil {
			owner.props[key[len(owner.name)+1:]] = props[key]
			continue
		}
		name, _, _ := strings.Cut(key, ".")
		if class, hasType := props[name+".type"]; hidesFields(class) {
			continue
		} else if hasType {
			key = name + ".type"
		}
		if !warned[name] {
			warned[name] = true
			b.warnf(list+"."+key, "%.200q is configured but not listed in %s, so it has no effect", name, list)
		}
	}
	return listed
}

// hidesFields reports whether data leaks when a transform of this class does nothing.
func hidesFields(class string) bool {
	class = strings.ToLower(class)
	return strings.Contains(class, "maskfield") || strings.Contains(class, "replacefield") ||
		strings.Contains(class, "hash$") || strings.Contains(class, "drop$")
}

// ownerOf returns the longest alias that key starts with: aliases may hold dots.
func ownerOf(key string, listed []alias) *alias {
	var owner *alias
	for i, a := range listed {
		rest, ok := strings.CutPrefix(key, a.name)
		if ok && strings.HasPrefix(rest, ".") && (owner == nil || len(a.name) > len(owner.name)) {
			owner = &listed[i]
		}
	}
	return owner
}

// aliased builds the component of an alias, and parses the keys that are common
// to its kind.
func aliased[T any](b *builder, classes connect.Classes[T], a alias, common connect.Keys) (component[T], *connect.Config) {
	cfg := common.Parse(a.props)
	b.problems = append(b.problems, cfg.Problems().Prefixed(a.prefix)...)
	b.declare(a.prefix, common)
	if !cfg.IsSet("type") {
		return component[T]{}, cfg
	}
	class, err := classes.Find(cfg.String("type"))
	if err != nil {
		if _, stillMissing := classes.Find(cfg.String("type") + "$Value"); stillMissing == nil {
			err = fmt.Errorf("say what it changes: write %s$Key or %[1]s$Value", cfg.String("type"))
		} else if strings.Contains(cfg.String("type"), ".") && !strings.Contains(err.Error(), "did you mean") {
			err = fmt.Errorf("%w (Java classes do not load here; Compute and Condition can stand in for one, and `sinkworker plugins` lists the rest)", err)
		}
		b.errorf(a.prefix+"type", "%v", err)
		return component[T]{}, cfg
	}
	b.declare(a.prefix, class.Keys)
	return instantiate(b, class, a.prefix, common, a.props), cfg
}

func (b *builder) declare(prefix string, keys connect.Keys) {
	for _, key := range keys {
		key.Name, key.Aliases = prefix+key.Name, slices.Clone(key.Aliases)
		for i := range key.Aliases {
			key.Aliases[i] = prefix + key.Aliases[i]
		}
		b.pipeline.keys = append(b.pipeline.keys, key)
	}
}

func instantiate[T any](b *builder, class *connect.Class[T], prefix string, common connect.Keys, props map[string]string) component[T] {
	instance, problems := class.Build(props)
	if warner, ok := any(instance).(connect.Warner); ok {
		chain := b.pipeline
		warner.WarnWith(func(w connect.Warning) { chain.warn(w) })
	}
	for _, p := range problems {
		p.Key = strings.TrimSuffix(prefix+p.Key, ".") // a problem may name no key
		b.problems = append(b.problems, p)
	}
	for _, p := range common.With(class.Keys...).Unknown(props) {
		report := b.warnf
		if hidesFields(class.Name) && mayListFields(p, class.Keys, props) {
			report = b.errorf
		}
		report(prefix+p.Key, "%s", strings.Replace(p.Message, "did you mean ", "did you mean "+prefix, 1))
	}
	for name, value := range props {
		key, _ := class.Keys.Find(name)
		if value = strings.TrimSpace(value); key.Type == connect.PasswordKey && value != "" {
			b.pipeline.secrets = append(b.pipeline.secrets, value)
		}
	}
	return component[T]{instance, class.Name}
}

// mayListFields reports whether an unknown key was likely meant as one of the
// class's lists: it is a near miss of one, or none of them is set.
func mayListFields(unknown connect.Problem, keys connect.Keys, props map[string]string) bool {
	anyIsSet := false
	for _, key := range keys {
		if key.Type != connect.ListKey {
			continue
		}
		if strings.Contains(unknown.Message, "did you mean "+key.Name) {
			return true
		}
		anyIsSet = anyIsSet || props[key.Name] != ""
	}
	return !anyIsSet
}
