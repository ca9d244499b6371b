package rest

import (
	"cmp"
	"crypto/tls"
	"maps"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/auth"
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/control/config"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
	"github.com/sinkworker/sinkworker/listeners"
)

const (
	listenersKey      = "listeners"
	httpsPrefix       = "listeners.https."
	rulesKey          = httpsPrefix + "ssl.principal.mapping.rules"
	advertisedHostKey = "rest.advertised.host.name"
	advertisedPortKey = "rest.advertised.port"
	advertisedKindKey = "rest.advertised.listener"
	usersKey          = "rest.basic.auth.file"
	anonymousKey      = "rest.allow.anonymous"
	showSecretsKey    = "rest.show.secrets"
	extensionsKey     = "rest.extension.classes"
	methodKey         = "authentication.method"
	hostsKey          = "rest.allowed.hosts"
	originsKey        = "access.control.allow.origin"
	methodsKey        = "access.control.allow.methods"
	pprofKey          = "pprof.enable"

	plain  listeners.Protocol = "HTTP"
	secure listeners.Protocol = "HTTPS"
)

// Keys are the worker's keys that this package reads.
var Keys = connect.Keys{
	{Name: listenersKey, Type: connect.StringKey, Default: "HTTP://127.0.0.1:8083,HTTP://[::1]:8083",
		Help: "Where the REST API listens, as HTTP://host:port or HTTPS://host:port. An IPv4 and an IPv6 address may share a port."},
	{Name: advertisedHostKey, Type: connect.StringKey, Help: "The host in this worker's worker_id. The default is the listener's, or the machine's name."},
	{Name: advertisedPortKey, Type: connect.IntKey, Range: connect.Between(1, 65535), Help: "The port in worker_id. The default is the listener's."},
	{Name: advertisedKindKey, Type: connect.StringKey, Choices: []string{string(plain), string(secure)},
		Help: "Which listener worker_id names. The default is the first."},
	{Name: usersKey, Type: connect.StringKey, Protects: true,
		Help: "A file of user=password lines. With it, every request but /health, /ready and /metrics needs basic authentication."},
	{Name: anonymousKey, Type: connect.BoolKey, Default: "false", Help: "Lets the API listen beyond loopback with no authentication."},
	{Name: showSecretsKey, Type: connect.BoolKey, Default: "false", Help: "Answers show a config's literal secrets, for tools that compare them with what they sent."},
	{Name: extensionsKey, Type: connect.ListKey, Help: "Only Kafka's BasicAuthSecurityRestExtension is known, and it needs " + usersKey + "."},
	{Name: methodKey, Type: connect.StringKey, Default: "NONE", Choices: []string{"NONE", "BASIC"}, Help: "BASIC needs " + usersKey + "."},
	{Name: hostsKey, Type: connect.ListKey,
		Help: "More names that a browser or a proxy may reach the API by, besides addresses, localhost and the listeners' hosts. * allows any."},
	{Name: originsKey, Type: connect.ListKey, Help: "The origins whose web pages may call the API, such as https://ui.example.com. * allows any."},
	{Name: methodsKey, Type: connect.ListKey, Default: "GET,POST,HEAD", Help: "The methods that those pages may use."},
	{Name: pprofKey, Type: connect.BoolKey, Default: "false", Help: "Serve Go's profiles under /debug/pprof/."},
	{Name: rulesKey, Type: connect.StringKey, Default: "DEFAULT", Help: "Rules that turn the subject of a client's certificate into the name in the log."},
	{Name: "ssl.client.auth", Type: connect.StringKey, Default: "none", Choices: []string{"none", "requested", "required"},
		Help: "Whether HTTPS clients show a certificate, if there is no listeners.https.* key."},
	{Name: "admin.listeners", Type: connect.StringKey, Effect: connect.Refused, Help: "/admin is served on the API's own listeners."},
	{Name: "response.http.headers.config", Type: connect.StringKey, Effect: connect.Ignored, Help: "Answers always forbid framing, sniffing and caching."},
}.With(tlsconfig.ServerKeys(httpsPrefix)...)

// Config is the API's checked settings.
type Config struct {
	listeners []listeners.Listener
	tls       *tls.Config // nil without an HTTPS listener
	users     *auth.Users // nil without basic authentication
	builder   auth.PrincipalBuilder

	advertised listeners.Listener // its zero fields come from the bound listener

	hosts, origins, methods []string
	pprof, showSecrets      bool
}

// Configure checks the worker's properties, and binds nothing.
func Configure(props map[string]string) (*Config, connect.Problems) {
	cfg := Keys.Parse(props)
	c := &Config{
		advertised: listeners.Listener{
			Host: strings.Trim(cfg.String(advertisedHostKey), "[]"), Port: cfg.Int(advertisedPortKey),
			Protocol: listeners.Protocol(cfg.String(advertisedKindKey)),
		},
		hosts: cfg.List(hostsKey), origins: cfg.List(originsKey), methods: cfg.List(methodsKey),
		users: usersOf(cfg), pprof: cfg.Bool(pprofKey), showSecrets: cfg.Bool(showSecretsKey),
	}
	rules, err := auth.ParseMappingRules(cfg.String(rulesKey))
	if c.builder = (auth.DefaultBuilder{Rules: rules}); err != nil {
		cfg.Errorf(rulesKey, "%v", err)
	}
	if c.listeners, err = listeners.Parse(cfg.String(listenersKey), listeners.ProtocolMap{"HTTP": plain, "HTTPS": secure}); err != nil {
		cfg.Errorf(listenersKey, "%v", err)
	}
	if slices.ContainsFunc(c.listeners, func(l listeners.Listener) bool { return l.Protocol == secure }) {
		c.tls = tlsOf(cfg, props)
	}
	for i, l := range c.listeners {
		c.listeners[i].Optional = !cfg.IsSet(listenersKey)
		c.checkExposure(cfg, l)
	}
	if slices.Contains(c.origins, "*") {
		cfg.Warnf(originsKey, "any web page that an operator opens can call the API")
	}
	return c, cfg.Problems()
}

func (c *Config) checkExposure(cfg *connect.Config, l listeners.Listener) {
	switch {
	case l.IsLoopback():
	case c.users != nil && l.Protocol == plain:
		cfg.Warnf(listenersKey, "%s takes passwords over the network in clear: use HTTPS, unless a proxy or the network encrypts them", l)
	case c.users != nil, cfg.Bool(anonymousKey):
	case l.Protocol == secure && (c.tls == nil || c.tls.ClientAuth == tls.RequireAndVerifyClientCert): // nil has been reported
	default:
		cfg.Errorf(listenersKey, "%s is open to the network with no authentication, so anyone there could export topics and write files as this process: "+
			"set %s=FILE, or use HTTPS with %sssl.client.auth=required, or write %s=true", l, usersKey, httpsPrefix, anonymousKey)
	}
}

// tlsOf follows Connect: with any listeners.https.* key, only those count.
func tlsOf(cfg *connect.Config, props map[string]string) *tls.Config {
	own := cfg.WithPrefix(httpsPrefix)
	delete(own, strings.TrimPrefix(rulesKey, httpsPrefix))
	prefix := httpsPrefix
	if len(own) == 0 && cmp.Or(props["ssl.keystore.location"], props["ssl.keystore.key"]) != "" {
		prefix = ""
	} else if cfg.String("ssl.client.auth") != "none" && !cfg.IsSet(httpsPrefix+"ssl.client.auth") {
		cfg.Errorf("ssl.client.auth", "it does not apply beside the %s* keys: set %sssl.client.auth", httpsPrefix, httpsPrefix)
	}
	settings, err := tlsconfig.Server(props, prefix)
	cfg.Report(connect.ProblemsOf(err)...)
	return settings
}

func usersOf(cfg *connect.Config) *auth.Users {
	for _, class := range cfg.List(extensionsKey) {
		if !strings.HasSuffix(class, "BasicAuthSecurityRestExtension") {
			cfg.Errorf(extensionsKey, "%.200q is a Java class, which does not load here, and it may be what protects the API", class)
		} else if !cfg.IsSet(usersKey) {
			cfg.Errorf(extensionsKey, "Java's JAAS file is not read: set %s to the credentials file that it names", usersKey)
		}
	}
	if !cfg.IsSet(usersKey) {
		if cfg.String(methodKey) == "BASIC" {
			cfg.Errorf(methodKey, "Java's JAAS file is not read: set %s to a file of user=password lines", usersKey)
		}
		return nil
	}
	passwords, err := config.ReadProperties(cfg.String(usersKey))
	for user, password := range passwords {
		passwords[user] = strings.TrimSpace(password)
	}
	maps.DeleteFunc(passwords, func(_, password string) bool { return password == "" })
	if err != nil {
		cfg.Errorf(usersKey, "%v", err)
	} else if len(passwords) == 0 {
		cfg.Errorf(usersKey, "%s has no user=password line", cfg.String(usersKey))
	}
	return auth.NewUsers(passwords)
}
