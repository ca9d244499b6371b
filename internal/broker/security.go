package broker

import (
	"crypto/tls"
	"maps"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/auth"
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/jaas"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
	"github.com/sinkworker/sinkworker/listeners"
)

// security is how one listener's clients are authenticated.
type security struct {
	tls     *tls.Config                    // nil without TLS
	users   map[auth.Mechanism]*auth.Users // nil without SASL
	builder auth.PrincipalBuilder
}

func (s *security) needsLogin() bool {
	return s.users != nil || s.tls != nil && s.tls.ClientAuth == tls.RequireAndVerifyClientCert
}

var mechanisms = []auth.Mechanism{auth.Plain, auth.ScramSHA256, auth.ScramSHA512}

func prefixOf(listener string) string { return listenerPrefix + strings.ToLower(listener) + "." }

func mechanismPrefix(listener string, m auth.Mechanism) string {
	return prefixOf(listener) + strings.ToLower(string(m)) + "."
}

func jaasKey(listener string, m auth.Mechanism) string {
	return mechanismPrefix(listener, m) + "sasl.jaas.config"
}

// listenerKeys are the members of broker.listener.name.* for one listener.
func listenerKeys(listener string) connect.Keys {
	keys := securityKeys(prefixOf(listener))
	for _, m := range mechanisms {
		keys = append(keys,
			connect.Key{Name: jaasKey(listener, m), Type: connect.PasswordKey},
			connect.Key{Name: mechanismPrefix(listener, m) + "sasl.server.callback.handler.class", Type: connect.ClassKey,
				Effect: connect.Refused, Help: "Java classes cannot be loaded."})
	}
	return keys
}

// listenerConfig reads the keys that apply to one listener.
type listenerConfig struct {
	listeners.Listener
	parsed *connect.Config
	props  map[string]string
}

// key returns the listener's own key of that name if it is set, else the broker's.
func (l listenerConfig) key(name string) string {
	if own := prefixOf(l.Name) + name; l.parsed.IsSet(own) {
		return own
	}
	return keyPrefix + name
}

func (l listenerConfig) security(custom map[string]auth.PrincipalBuilder) *security {
	s := &security{builder: l.builder(custom)}
	if l.Protocol.UsesTLS() {
		s.tls = l.tls()
	}
	if l.Protocol.UsesSASL() {
		s.users = l.logins()
	}
	for _, m := range mechanisms {
		if key := jaasKey(l.Name, m); l.parsed.IsSet(key) && !l.Protocol.UsesSASL() {
			l.parsed.Warnf(key, "it has no effect: the listener %s is %s, so its clients do not authenticate", l.Name, l.Protocol)
		}
	}
	return s
}

func (l listenerConfig) builder(custom map[string]auth.PrincipalBuilder) auth.PrincipalBuilder {
	rules, err := auth.ParseMappingRules(l.parsed.String(l.key(keyMappingRules)))
	if err != nil {
		l.parsed.Errorf(l.key(keyMappingRules), "%v", err)
	}
	switch name := l.parsed.String(l.key(keyBuilder)); {
	case custom[name] != nil:
		return custom[name]
	case strings.EqualFold(name, "default"), name == kafkaBuilder:
		return auth.DefaultBuilder{Rules: rules}
	case strings.EqualFold(name, "listener"):
		return prefixListener(auth.DefaultBuilder{Rules: rules})
	default:
		known := append([]string{"default", "listener"}, slices.Sorted(maps.Keys(custom))...)
		l.parsed.Errorf(l.key(keyBuilder), "%q is not one of %s; a custom build can register more", name, strings.Join(known, ", "))
		return nil
	}
}

func (l listenerConfig) tls() *tls.Config {
	// A blank key is unset, and must not hide the broker's ssl.client.auth=required.
	props := maps.Clone(l.props)
	maps.DeleteFunc(props, func(_, value string) bool { return strings.TrimSpace(value) == "" })
	shared := keyPrefix + keyClientAuth
	if l.Protocol == listeners.SASLSSL && l.key(keyClientAuth) == shared && l.parsed.String(shared) != "none" {
		l.parsed.Warnf(shared, "as in Kafka, it does not apply to the SASL_SSL listener %s; set %s", l.Name, prefixOf(l.Name)+keyClientAuth)
		delete(props, shared)
	}

	config, err := tlsconfig.Server(props, prefixOf(l.Name), keyPrefix)
	for _, problem := range connect.ProblemsOf(err) {
		reported := func(p connect.Problem) bool { return p.Key == problem.Key && !p.Warning }
		if !slices.ContainsFunc(l.parsed.Problems(), reported) {
			l.parsed.Report(problem)
		}
	}
	return config
}

func (l listenerConfig) logins() map[auth.Mechanism]*auth.Users {
	enabled := l.parsed.List(l.key(keyMechanisms))
	logins := map[auth.Mechanism]*auth.Users{}
	for _, m := range mechanisms {
		hasUsers := l.parsed.IsSet(jaasKey(l.Name, m))
		if slices.Contains(enabled, string(m)) || len(enabled) == 0 && hasUsers {
			logins[m] = l.users(m)
		} else if hasUsers {
			l.parsed.Warnf(jaasKey(l.Name, m), "it has no effect: %s does not list %s", l.key(keyMechanisms), m)
		}
	}
	if len(logins) == 0 {
		logins[auth.Plain] = l.users(auth.Plain) // reports the missing key
	}
	return logins
}

func (l listenerConfig) users(m auth.Mechanism) *auth.Users {
	key, module := jaasKey(l.Name, m), "org.apache.kafka.common.security.scram.ScramLoginModule"
	if m == auth.Plain {
		module = "org.apache.kafka.common.security.plain.PlainLoginModule"
	}
	if !l.parsed.IsSet(key) {
		l.parsed.Errorf(key, `it is required for %s on the %s listener %s: %s required user_NAME="password";`, m, l.Protocol, l.Name, module)
		return nil
	}
	entry, err := jaas.Parse(l.parsed.String(key))
	if err != nil {
		l.parsed.Errorf(key, "%v", err)
		return nil
	}
	if short := entry.ShortModule(); short != "PlainLoginModule" && short != "ScramLoginModule" {
		l.parsed.Errorf(key, "the login module is not supported; use %s", module)
		return nil
	}
	passwords := map[string]string{}
	for _, option := range slices.Sorted(maps.Keys(entry.Options)) {
		if user, ok := strings.CutPrefix(option, "user_"); ok {
			if passwords[user] = entry.Options[option]; user == "" || passwords[user] == "" {
				l.parsed.Errorf(key, "%s needs a name and a password that are not empty", option)
			}
		}
	}
	if len(passwords) == 0 {
		l.parsed.Errorf(key, `it lists no users; add user_NAME="password" for each, for SCRAM too`)
	}
	return auth.NewUsers(passwords)
}

// prefixListener gives names such as User:CLIENT/alice, so that one login can
// have different rights on different listeners.
func prefixListener(inner auth.PrincipalBuilder) auth.BuilderFunc {
	return func(c auth.Context) (auth.Principal, error) {
		p, err := inner.Build(c)
		if err != nil {
			return auth.Principal{}, err
		}
		return auth.User(c.ListenerName() + "/" + p.Name), nil
	}
}
