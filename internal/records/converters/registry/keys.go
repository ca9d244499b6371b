package registry

import (
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
)

const (
	prefix = "schema.registry."
	urlKey = prefix + "url"

	basicSourceKey  = "basic.auth.credentials.source"
	userInfoKey     = "basic.auth.user.info"
	bearerSourceKey = "bearer.auth.credentials.source"
	tokenKey        = "bearer.auth.token"
	issuerKey       = "bearer.auth.issuer.endpoint.url"
	clientIDKey     = "bearer.auth.client.id"
	clientSecretKey = "bearer.auth.client.secret"
	scopeKey        = "bearer.auth.scope"
	clusterKey      = "bearer.auth.logical.cluster"
	identityPoolKey = "bearer.auth.identity.pool.id"
	headerPrefix    = "request.header."
	proxyHostKey    = "proxy.host"
	proxyPortKey    = "proxy.port"
	connectTimeKey  = "http.connect.timeout.ms"
	readTimeKey     = "http.read.timeout.ms"
	missingTTLKey   = "missing.id.cache.ttl.sec"
	useLatestKey    = "use.latest.version"
	latestTTLKey    = "latest.cache.ttl.sec"
	cacheSizeKey    = "schemas.cache.config"

	// SumTypesKey asks for the same names for unions and enums in every format.
	SumTypesKey = "generalized.sum.type.support"
)

// The parameters that mark a union and an enum under [SumTypesKey].
const (
	UnionParameter = "org.apache.kafka.connect.data.Union"
	EnumParameter  = "org.apache.kafka.connect.data.Enum"
)

// Keys declares the keys that all formats have.
func Keys() connect.Keys {
	client := connect.Keys{
		{Name: basicSourceKey, Type: connect.StringKey, Default: "URL", Choices: []string{"URL", "USER_INFO"},
			Help: "Where the user and password are: in the registry's URL, or in " + userInfoKey + "."},
		{Name: userInfoKey, Type: connect.PasswordKey, Help: "The credentials, as user:password."},
		{Name: bearerSourceKey, Type: connect.StringKey, Choices: []string{"STATIC_TOKEN", "OAUTHBEARER"},
			Help: "Where a bearer token comes from: " + tokenKey + ", or an OAuth server's client credentials grant."},
		{Name: tokenKey, Type: connect.PasswordKey, Help: "A fixed bearer token."},
		{Name: issuerKey, Type: connect.StringKey, Help: "The OAuth server's token endpoint."},
		{Name: clientIDKey, Type: connect.StringKey, Help: "The OAuth client's ID."},
		{Name: clientSecretKey, Type: connect.PasswordKey, Help: "The OAuth client's secret."},
		{Name: scopeKey, Type: connect.StringKey, Help: "The OAuth scopes to ask for, separated by spaces."},
		{Name: clusterKey, Type: connect.StringKey, Help: "The ID of a Confluent Cloud registry, sent with a bearer token."},
		{Name: identityPoolKey, Type: connect.StringKey, Help: "The Confluent Cloud identity pool, sent with a bearer token."},
		{Name: proxyHostKey, Type: connect.StringKey, Help: "The host of an HTTP proxy for the registry."},
		{Name: proxyPortKey, Type: connect.IntKey, Default: "-1", Range: connect.Between(-1, 65535), Help: "The proxy's port."},
		{Name: connectTimeKey, Type: connect.IntKey, Default: "60000", Range: connect.AtLeast(1), Help: "How long to wait for a connection."},
		{Name: readTimeKey, Type: connect.IntKey, Default: "60000", Range: connect.AtLeast(1), Help: "How long to wait for an answer."},
		{Name: missingTTLKey, Type: connect.IntKey, Default: "0", Range: connect.AtLeast(0),
			Help: "How long an ID that the registry lacks fails records before the registry is asked again."},
	}
	for i := range client {
		client[i].Aliases = []string{prefix + client[i].Name}
	}

	keys := connect.Keys{{Name: urlKey, Type: connect.ListKey, Required: true, Help: "The registry's URLs, which are tried in turn."}}.
		With(client...).With(tlsconfig.Keys(prefix)...).With(
		connect.Key{Name: headerPrefix + "*", Type: connect.PasswordKey, Help: "An HTTP header to send with each request."},
		connect.Key{Name: cacheSizeKey, Aliases: []string{"max.schemas.per.subject"}, Type: connect.IntKey, Default: "1000",
			Range: connect.AtLeast(1), Help: "How many schemas a task keeps ready to decode with."},
		connect.Key{Name: SumTypesKey, Type: connect.BoolKey, Default: "false", Help: "Whether unions and enums have the same names in every format."},
		connect.Key{Name: "ignore.default.for.nullables", Type: connect.BoolKey, Default: "false",
			Help: "A null in a nullable field stays null, whichever is set."},
		connect.Key{Name: useLatestKey, Type: connect.BoolKey, Default: "false", Help: "Whether every record takes the shape of its subject's latest version."},
		connect.Key{Name: latestTTLKey, Type: connect.IntKey, Default: "-1", Range: connect.AtLeast(-1),
			Help: "How often the latest version is asked for again. It always is when a record has a new schema."},
		connect.Key{Name: "use.latest.with.metadata", Type: connect.StringKey, Effect: connect.Refused, Help: "Set use.latest.version instead."},
		connect.Key{Name: "context.name.strategy", Type: connect.ClassKey, Effect: connect.Refused,
			Default: "io.confluent.kafka.serializers.context.NullContextNameStrategy", Help: "End the URL in /contexts/NAME instead."},
	)
	keys = keys.With(Ignored("It concerns writing.", "auto.register.schemas normalize.schemas use.schema.id "+
		"id.compatibility.strict latest.compatibility.strict scrub.invalid.names")...)
	keys = keys.With(Ignored("A record's schema is found by its ID.", "key.subject.name.strategy value.subject.name.strategy")...)
	return keys.With(Ignored("A registry that fails is retried without end.", "max.retries retries.wait.ms retries.max.wait.ms")...)
}

// Ignored declares keys, separated by spaces, that have no effect.
func Ignored(why, names string) (keys connect.Keys) {
	for name := range strings.FieldsSeq(names) {
		keys = append(keys, connect.Key{Name: name, Type: connect.StringKey, Effect: connect.Ignored, Help: why})
	}
	return keys
}
