package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/placeholder"
)

const (
	providersKey     = "config.providers"
	maxProviderPaths = 64 // in one config
)

// ProviderKeys are the worker keys that declare config providers.
var ProviderKeys = connect.Keys{
	{Name: providersKey, Type: connect.ListKey,
		Help: "The aliases of config providers. A value's ${alias:path:key} or ${alias:key} is replaced by what that provider holds."},
	{Name: providersKey + ".*", Type: connect.StringKey,
		Help: "<alias>.class is file, directory, env, secrets or configmaps, or Kafka's or Strimzi's class name for one of them. <alias>.param.allowed.paths limits the first two to some files and directories, and <alias>.param.allowlist.pattern limits env to some variables."},
}

// Providers replaces placeholders with values from files and the environment. It reads
// them afresh on each call, and is safe for concurrent use. A nil one has no aliases.
type Providers struct {
	byAlias map[string]provider
	offline bool

	worker     map[string]string // as written
	ownSecrets []ownSecret
}

type provider struct {
	open   opener
	locate func(path, key string) origin
}

// opener opens one path of a placeholder; its errors hold no value.
type opener func(path string) (values, error)

type values func(key string) (string, error)

// NewProviders sets up the providers that a worker declares. Its error is a [connect.Problems].
func NewProviders(workerProps map[string]string) (*Providers, error) {
	return newProviders(workerProps, false)
}

// NewOfflineProviders is for checking configs where their secrets may be absent. It connects
// to nothing, and a placeholder whose file or variable is absent gives only a warning.
func NewOfflineProviders(workerProps map[string]string) (*Providers, error) {
	return newProviders(workerProps, true)
}

// absentError is a secret that is not here, though its placeholder may be right.
type absentError struct{ error }

func isAbsent(err error) bool {
	_, absent := errors.AsType[absentError](err)
	return absent || errors.Is(err, fs.ErrNotExist)
}

func newProviders(workerProps map[string]string, offline bool) (*Providers, error) {
	cfg := ProviderKeys.Parse(workerProps)
	p := &Providers{byAlias: map[string]provider{}, offline: offline}
	for _, alias := range cfg.List(providersKey) {
		prefix := providersKey + "." + alias + "."
		class := strings.TrimSpace(workerProps[prefix+"class"])
		if class == "" && providerKind(alias) != "" {
			class = alias
		}
		param, build := "allowed.paths", newFileProvider
		locate := func(path, key string) origin { return origin{file: path, key: key} }
		switch kind := providerKind(class); kind {
		case "file":
		case "directory":
			build = newDirectoryProvider
			locate = func(folder, name string) origin { return origin{file: filepath.Join(folder, name)} }
		case "env":
			param, build = "allowlist.pattern", newEnvProvider
		case "secrets", "configmaps":
			param, build = "separator", func(separator string) (opener, error) {
				return newKubernetesProvider(kind, cmp.Or(separator, "\n"), offline), nil
			}
			locate = func(object, key string) origin { return origin{object: kind + "/" + path.Base(object), key: key} }
		default:
			cfg.Errorf(prefix+"class", "%.200q is not one of file, directory, env, secrets and configmaps, or Kafka's or Strimzi's class name for one of them", class)
			continue
		}
		// A misspelt limit would leave the provider open to everything.
		for _, other := range slices.Sorted(maps.Keys(cfg.WithPrefix(prefix + "param."))) {
			if other != param {
				cfg.Errorf(prefix+"param."+other, "the one parameter of this provider is %s", param)
			}
		}
		open, err := build(strings.TrimSpace(workerProps[prefix+"param."+param]))
		if offline && isAbsent(err) {
			open = func(string) (values, error) { return nil, err }
		} else if err != nil {
			cfg.Errorf(prefix+"param."+param, "%v", err)
		}
		p.byAlias[alias] = provider{open, locate}
	}
	if err := cfg.Err(); err != nil {
		return nil, err
	}
	return p, nil
}

func providerKind(class string) string {
	switch strings.TrimPrefix(strings.ToLower(class), "org.apache.kafka.common.config.provider.") {
	case "file", "fileconfigprovider":
		return "file"
	case "directory", "directoryconfigprovider":
		return "directory"
	case "env", "envvarconfigprovider", "io.strimzi.kafka.envvarconfigprovider":
		return "env"
	case "secrets", "io.strimzi.kafka.kubernetessecretconfigprovider":
		return "secrets"
	case "configmaps", "io.strimzi.kafka.kubernetesconfigmapconfigprovider":
		return "configmaps"
	}
	return ""
}

// Resolve returns a copy of a connector's props with the placeholders of declared providers replaced;
// any other ${...} is text. secrets holds what was put in, for the caller
// to keep out of messages. The error is a [connect.Problems], and resolved then still
// holds every key, with the placeholders that failed left as they were.
func (p *Providers) Resolve(props map[string]string) (resolved map[string]string, secrets []string, err error) {
	return p.resolve(props, func(key string, from origin) error { return p.keepOwn(props, key, from) })
}

func (p *Providers) resolve(props map[string]string, admit func(key string, from origin) error) (resolved map[string]string, secrets []string, err error) {
	r := resolver{admit: admit, opened: map[[2]string]opened{}, secrets: map[string]bool{}}
	if p != nil {
		r.providers = p.byAlias
	}
	resolved = make(map[string]string, len(props))
	var problems connect.Problems
	for _, key := range slices.Sorted(maps.Keys(props)) {
		if resolved[key], err = r.expand(key, props[key]); err != nil {
			resolved[key] = props[key]
			problem := connect.Problem{Key: key, Message: err.Error()}
			if p.offline && isAbsent(err) {
				problem.Message, problem.Warning = "it is unchecked: "+problem.Message, true
			}
			problems = append(problems, problem)
		}
	}
	if secrets = slices.Sorted(maps.Keys(r.secrets)); problems == nil {
		return resolved, secrets, nil
	}
	return resolved, secrets, problems
}

var aliasShape = regexp.MustCompile(`^[\w.-]{1,64}$`)

// Undeclared warns about placeholders that stay as text only because the worker lacks their provider.
func (p *Providers) Undeclared(props map[string]string) connect.Problems {
	var problems connect.Problems
	for _, key := range slices.Sorted(maps.Keys(props)) {
		for _, part := range placeholder.Parse(props[key]) {
			alias, _, hasAlias := strings.Cut(part.Name, ":")
			if hasAlias && aliasShape.MatchString(alias) && (p == nil || p.byAlias[alias].open == nil) {
				message := fmt.Sprintf("${%s:...} stays as text, since the worker's %s does not list %[1]s", alias, providersKey)
				problems = append(problems, connect.Problem{Key: key, Message: message, Warning: true})
			}
		}
	}
	return slices.Compact(problems)
}

// resolver opens each path once, so that a user name and a password come from the same version of a file.
type resolver struct {
	providers map[string]provider
	admit     func(key string, from origin) error
	opened    map[[2]string]opened // by alias and path
	secrets   map[string]bool
	size      int // spent of maxExpandedSize
}

type opened struct {
	values values
	err    error
}

// expand makes one pass: what a provider returns is never searched for placeholders.
func (r *resolver) expand(setting, text string) (string, error) {
	var failure error
	expanded := placeholder.Parse(text).Expand(func(name string) string {
		alias, reference, hasAlias := strings.Cut(name, ":")
		if !hasAlias || r.providers[alias].open == nil || failure != nil {
			return placeholder.Literal(name)
		}
		value, err := r.lookup(setting, alias, reference)
		if err != nil {
			failure = fmt.Errorf("cannot resolve ${%.300s}: %w", name, err)
		}
		return value
	})
	return expanded, failure
}

func (r *resolver) lookup(setting, alias, reference string) (string, error) {
	path, key, hasPath := strings.Cut(reference, ":")
	if !hasPath {
		path, key = "", reference
	}
	tooLarge := fmt.Errorf("the config's placeholders pass the limit of %d MiB", maxExpandedSize>>20)
	if r.size > maxExpandedSize {
		return "", tooLarge
	}
	source, ok := r.opened[[2]string{alias, path}]
	if !ok {
		if len(r.opened) == maxProviderPaths {
			return "", fmt.Errorf("the config's placeholders name more than %d paths", maxProviderPaths)
		}
		source.values, source.err = r.providers[alias].open(path)
		r.opened[[2]string{alias, path}] = source
	}
	if source.err != nil {
		return "", source.err
	}
	from := r.providers[alias].locate(path, key)
	if err := r.admit(setting, from); err != nil {
		return "", err
	}
	value, err := source.values(key)
	if err != nil {
		return "", err
	}
	secretFiles.Add(from.file)
	if r.size += len(value); r.size > maxExpandedSize {
		return "", tooLarge
	}
	if secret := strings.TrimSpace(value); secret != "" { // values are trimmed before use
		r.secrets[secret] = true
	}
	return value, nil
}
