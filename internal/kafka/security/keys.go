package security

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
)

const (
	protocolKey      = "security.protocol"
	mechanismKey     = "sasl.mechanism"
	jaasKey          = "sasl.jaas.config"
	clientHandlerKey = "sasl.client.callback.handler.class"
	loginHandlerKey  = "sasl.login.callback.handler.class"
	loginClassKey    = "sasl.login.class"
	retrieverKey     = "sasl.oauthbearer.jwt.retriever.class"
	tokenURLKey      = "sasl.oauthbearer.token.endpoint.url"
	clientIDKey      = "sasl.oauthbearer.client.credentials.client.id"
	clientSecretKey  = "sasl.oauthbearer.client.credentials.client.secret"
	serviceNameKey   = "sasl.kerberos.service.name"
	scopeKey         = "sasl.oauthbearer.scope"
	urlEncodeKey     = "sasl.oauthbearer.header.urlencode"
)

const knownClasses = "The classes of Kafka, Strimzi and AWS for the supported mechanisms are accepted; others can't be loaded."

// Keys declares the keys that [New] reads.
var Keys = connect.Keys{
	{Name: protocolKey, Type: connect.StringKey, Default: "PLAINTEXT", Choices: []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, Protects: true,
		Help: "Whether connections to Kafka use TLS (SSL), authentication (SASL), both or neither."},
	{Name: mechanismKey, Type: connect.StringKey,
		Help: "The kind of authentication: " + mechanisms + ". With a Krb5LoginModule, the default is GSSAPI (Kerberos)."},
	{Name: jaasKey, Type: connect.PasswordKey,
		Help: `The credentials, as in: org.apache.kafka.common.security.plain.PlainLoginModule required username="alice" password="secret";`},
	{Name: tokenURLKey, Type: connect.StringKey, Help: "The HTTP or HTTPS address at which OAUTHBEARER exchanges client credentials for a token."},
	{Name: clientIDKey, Type: connect.StringKey, Help: "The OAuth client's ID, in place of clientId in " + jaasKey + "."},
	{Name: clientSecretKey, Type: connect.PasswordKey, Help: "The OAuth client's secret, in place of clientSecret in " + jaasKey + "."},
	{Name: scopeKey, Type: connect.StringKey, Help: "The scope of the token, in place of scope in " + jaasKey + "."},
	{Name: urlEncodeKey, Type: connect.BoolKey, Default: "false", Help: "Whether the OAuth client's ID and secret are URL-encoded in the Authorization header."},
	{Name: clientHandlerKey, Type: connect.ClassKey, Help: knownClasses},
	{Name: loginHandlerKey, Type: connect.ClassKey, Help: knownClasses},
	{Name: loginClassKey, Type: connect.ClassKey, Help: knownClasses},
	{Name: retrieverKey, Type: connect.ClassKey, Help: knownClasses},
	{Name: "sasl.oauthbearer.assertion.*", Type: connect.PasswordKey, Effect: connect.Refused, Help: "OAUTHBEARER authenticates with a client ID and secret only."},
	{Name: "sasl.oauthbearer.*", Type: connect.StringKey, Effect: connect.Ignored, Help: "Checking the token is left to the broker."},
	{Name: "sasl.login.*", Type: connect.StringKey, Effect: connect.Ignored, Help: "A token is renewed after four fifths of its life, and a failed request for one is retried."},
	{Name: serviceNameKey, Type: connect.StringKey, Help: "The first part of the brokers' Kerberos principal, in place of serviceName in " + jaasKey + "."},
	{Name: "sasl.kerberos.*", Type: connect.StringKey, Effect: connect.Ignored, Help: "Tickets are renewed without kinit."},
	{Name: "security.providers", Type: connect.StringKey, Effect: connect.Ignored, Help: "It selects a Java implementation."},
}.With(tlsconfig.Keys("")...)
