package config

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sinkworker/sinkworker/internal/base/reserved"
	"github.com/sinkworker/sinkworker/internal/control/mask"
)

// origin is where a provider finds a value: a variable has no file, and a whole file no key.
type origin struct {
	file, key string
	object    string // in Kubernetes, where a key may hold wildcards
}

func (o origin) overlaps(other origin) bool {
	if o.object != "" && o.object == other.object {
		covers, _ := path.Match(o.key, other.key)
		covered, _ := path.Match(other.key, o.key)
		return covers || covered
	}
	if o.file == "" || other.file == "" {
		return o == other
	}
	a, errA := os.Stat(o.file)
	b, errB := os.Stat(other.file)
	return errA == nil && errB == nil && os.SameFile(a, b) && (o.key == other.key || o.key == "" || other.key == "")
}

// ownSecret is a secret that the worker's config takes from a provider.
type ownSecret struct {
	origin
	setting string
}

// ResolveWorker is [Providers.Resolve] for the worker's own config. It comes
// first, since what it reads is kept from connectors.
func (p *Providers) ResolveWorker(props map[string]string) (resolved map[string]string, secrets []string, err error) {
	resolved, secrets, err = p.resolve(props, func(setting string, from origin) error {
		if mask.IsSecret(setting) && !strings.HasSuffix(setting, "truststore.password") { // which guards nothing secret
			p.ownSecrets = append(p.ownSecrets, ownSecret{from, setting})
		}
		return nil
	})
	if p != nil {
		p.worker = props
	}
	return resolved, secrets, err
}

// LatestWorker resolves the worker's config again. It returns nil if that fails.
func (p *Providers) LatestWorker() map[string]string {
	resolved, _, err := p.resolve(p.worker, func(string, origin) error { return nil })
	if err != nil {
		return nil
	}
	return resolved
}

var environmentFile = regexp.MustCompile(`(^|/)\d+/environ$`) // as Linux has for each process and thread

// keepOwn refuses a connector's key one of the worker's own settings, which it could send anywhere.
func (p *Providers) keepOwn(connector map[string]string, key string, from origin) error {
	if from.file+from.object == "" && strings.HasPrefix(from.key, variablePrefix) {
		return fmt.Errorf("%s* variables are the worker's own settings, which no connector may read: use a variable of another name", variablePrefix)
	}
	if from.file != "" {
		if target, _ := filepath.EvalSymlinks(from.file); environmentFile.MatchString(target) {
			return errors.New("the file holds the worker's own settings, which no connector may read: use the env provider for one variable")
		}
		if err := reserved.CheckRead(from.file); err != nil {
			return err
		}
	}
	var refusal error
	for _, own := range p.ownSecrets {
		switch {
		case !own.overlaps(from):
		case withoutRole(own.setting) == withoutRole(key) && !p.redirects(connector, key):
			return nil // it only repeats the worker's line
		default:
			refusal = fmt.Errorf("it is the worker's own %s, which no connector may read: give the connector a secret of its own", own.setting)
		}
	}
	return refusal
}

// redirects reports whether the client or the converter that key belongs to has an address of its own.
func (p *Providers) redirects(connector map[string]string, key string) bool {
	section, _, _ := strings.Cut(key, ".")
	if !rolePrefix.MatchString(key) && !strings.HasPrefix(key, section+".converter.") {
		return true // it is the sink's
	}
	for name, value := range connector {
		if strings.HasPrefix(name, section+".") && mask.IsAddress(name) && value != p.worker[withoutRole(name)] {
			return true
		}
	}
	return false
}

var rolePrefix = regexp.MustCompile(`^(consumer|producer|admin)\.(override\.)?`)

func withoutRole(key string) string { return rolePrefix.ReplaceAllString(key, "") }
