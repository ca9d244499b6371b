package http

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
)

const (
	urlKey         = "http.api.url"
	methodKey      = "request.method"
	headersKey     = "headers"
	formatKey      = "request.body.format"
	compressionKey = "request.body.compression"
	idempotencyKey = "idempotency.header"
	inFlightKey    = "max.in.flight.requests"
	timeoutKey     = "http.request.timeout.ms"
	statusesKey    = "record.error.status.codes"
	retriedKey     = "retry.on.status.codes"
	nullsKey       = "behavior.on.null.values"

	batchSizeKey  = "batch.max.size"
	batchBytesKey = "batch.max.bytes"
	prefixKey     = "batch.prefix"
	suffixKey     = "batch.suffix"
	separatorKey  = "batch.separator"
	arrayKey      = "batch.json.as.array"

	authKey         = "auth.type"
	clientIDKey     = "oauth2.client.id"
	clientSecretKey = "oauth2.client.secret"
	scopeKey        = "oauth2.client.scope"

	retriesHelp = "An outage is retried without end, and a record's error is not retried."
)

func inFlight(byDefault string) connect.Key {
	return connect.Key{
		Name: inFlightKey, Type: connect.IntKey, Default: byDefault, Range: connect.Between(1, 256),
		Help: "The most requests that a task has open at once. A partition never has more than one.",
	}
}

func batchBytes(byDefault string) connect.Key {
	return connect.Key{
		Name: batchBytesKey, Type: connect.IntKey, Default: byDefault, Range: connect.Between(1, 1<<30),
		Help: "The most bytes in a batch before compression. A larger record is sent alone.",
	}
}

// commonKeys are those of every class.
func commonKeys() connect.Keys {
	return connect.Keys{
		{Name: compressionKey, Type: connect.StringKey, Default: "none", Choices: []string{"none", "gzip"}, Help: "How bodies are compressed."},
		{Name: idempotencyKey, Type: connect.StringKey, Default: "Idempotency-Key",
			Help: "The header that says where a request's records were read. An empty value leaves it out."},
		inFlight("1"), batchBytes("5242880"),
		{Name: statusesKey, Type: connect.ListKey, Default: "400,413,422",
			Help: "The statuses from 400 to 499, or ranges of them, that blame the record. Any other failure is an outage."},
		{Name: prefixKey, Type: connect.StringKey, Help: "The text in front of a batch."},
		{Name: clientIDKey, Type: connect.StringKey, Help: "The client's ID at the token endpoint."},
		{Name: clientSecretKey, Type: connect.PasswordKey, Help: "The client's secret at the token endpoint."},
		{Name: scopeKey, Type: connect.StringKey, Help: "The scope to ask for."},
		{Name: "max.retries", Type: connect.IntKey, Effect: connect.Ignored, Help: retriesHelp},
		{Name: "retry.backoff.ms", Type: connect.LongKey, Effect: connect.Ignored, Help: "See errors.retry.delay.max.ms."},
	}
}

func confluentKeys() connect.Keys {
	modes := []string{"header", "url"}
	return connect.Keys{
		{Name: urlKey, Type: connect.PasswordKey, Required: true,
			Help: "Where to send records. Its path and query may hold ${topic}, ${key} and ${FIELD}. It is kept secret, since it may hold a token."},
		{Name: methodKey, Type: connect.StringKey, Default: "POST", Choices: []string{"POST", "PUT", "PATCH"}, Help: "The requests' method."},
		{Name: headersKey, Type: connect.PasswordKey, Help: "Headers for every request, as name:value, with header.separator between them."},
		{Name: "header.separator", Type: connect.StringKey, Default: "|", Help: "What separates the headers."},
		{Name: formatKey, Type: connect.StringKey, Default: "string", Choices: []string{"string", "json"},
			Help: "string sends a value as Java prints it, such as Struct{a=1}; json sends it as JSON."},
		{Name: nullsKey, Type: connect.StringKey, Choices: []string{"ignore", "log", "delete", "fail"},
			Help: "What a tombstone does. delete sends DELETE to its URL, and fail makes it a bad record. If unset, it is fail where the URL holds ${key}, and else ignore."},
		{Name: "behavior.on.error", Type: connect.StringKey, Default: "fail", Choices: []string{"fail", "log", "ignore"},
			Help: "fail leaves a bad record to the errors.* keys; the others drop it unless there is a dead-letter topic. An outage is always waited out."},
		{Name: retriedKey, Type: connect.ListKey, Default: "400-",
			Help: "A status from 400 to 499 outside these ranges blames the record too, except 401, 403, 404, 408 and 429."},
		{Name: "http.connect.timeout.ms", Type: connect.IntKey, Default: "30000", Range: connect.AtLeast(1), Help: "How long connecting may take."},
		{Name: timeoutKey, Type: connect.IntKey, Default: "30000", Range: connect.AtLeast(1), Help: "How long a request may take."},

		{Name: batchSizeKey, Type: connect.IntKey, Default: "1", Range: connect.Between(0, 1_000_000), Help: "The most records in a request."},
		{Name: suffixKey, Type: connect.StringKey, Help: "The text after a batch."},
		{Name: separatorKey, Type: connect.StringKey, Default: ",", Help: "The text between records, where they are not in a JSON array."},
		{Name: arrayKey, Type: connect.BoolKey, Default: "true", Help: "Whether JSON records are sent in an array, even one alone."},
		{Name: "batch.key.pattern", Type: connect.StringKey, Help: "Records share a batch only if this text, with ${topic} and ${key} filled in, is the same."},
		{Name: "regex.patterns", Type: connect.StringKey, Help: "Java patterns to replace in each record's text, one after another."},
		{Name: "regex.replacements", Type: connect.StringKey, Help: "A replacement for each pattern. It may hold $1, ${topic} and ${key}."},
		{Name: "regex.separator", Type: connect.StringKey, Default: "~", Help: "What separates the patterns, and the replacements."},

		{Name: authKey, Type: connect.StringKey, Default: "NONE", Choices: []string{"NONE", "BASIC", "BEARER", "OAUTH2"}, Help: "How requests are authorised."},
		{Name: "connection.user", Aliases: []string{"connection.username"}, Type: connect.StringKey, Help: "The user for BASIC."},
		{Name: "connection.password", Type: connect.PasswordKey, Help: "The password for BASIC."},
		{Name: "bearer.token", Type: connect.PasswordKey, Help: "The token for BEARER."},
		{Name: "oauth2.token.url", Type: connect.StringKey, Help: "The endpoint that grants tokens for client credentials."},
		{Name: "oauth2.token.property", Type: connect.StringKey, Default: "access_token", Help: "The member of its reply that holds the token."},
		{Name: "oauth2.client.auth.mode", Type: connect.StringKey, Default: "header", Choices: modes,
			Help: "Whether the ID and secret go in a Basic header or in the URL-encoded body."},
		{Name: "oauth2.client.headers", Type: connect.PasswordKey, Help: "Headers for the token endpoint, as name:value."},
		{Name: "oauth2.client.header.separator", Type: connect.StringKey, Default: "|", Help: "What separates those headers."},
		{Name: "oauth2.jwt.enabled", Type: connect.BoolKey, Default: "false", Effect: connect.Refused, Help: "Use a client secret."},
		{Name: "oauth2.jwt.*", Type: connect.PasswordKey, Effect: connect.Ignored},
		{Name: "https.host.verifier.enabled", Type: connect.BoolKey, Default: "true", Help: "Whether the server's certificate must be for its host name."},

		{Name: "confluent.*", Type: connect.PasswordKey, Effect: connect.Ignored, Help: "No licence is needed."},
		{Name: "reporter.*", Type: connect.PasswordKey, Effect: connect.Ignored, Help: "Replies are not kept. See errors.deadletterqueue.topic.name."},
		{Name: "report.errors.as", Type: connect.StringKey, Effect: connect.Ignored},
		{Name: "retry.backoff.policy", Type: connect.StringKey, Effect: connect.Ignored, Help: retriesHelp},
	}.With(commonKeys()...).With(httpclient.ProxyKeys("http.")...).With(tlsconfig.Keys("https.")...).With(
		connect.Key{Name: scopeKey, Type: connect.StringKey, Default: "any", Help: "The scope to ask for."},
	)
}

// ownKeys are Confluent's, with defaults that suit most endpoints.
func ownKeys() connect.Keys {
	return confluentKeys().With(commonKeys()...).With(connect.Keys{
		{Name: formatKey, Type: connect.StringKey, Default: "auto", Choices: []string{"auto", "string", "json"},
			Help: "json sends every value as JSON. string sends strings and bytes as they are, and the rest as JSON. auto is json in an array, and else string."},
		{Name: arrayKey, Type: connect.BoolKey,
			Help: "Whether JSON records are sent in an array. If unset, they are when batch.max.size is above 1 and no prefix, suffix or separator is set."},
		inFlight("8"), batchBytes("1048576"),
	}...)
}

func aivenKeys() connect.Keys {
	return connect.Keys{
		{Name: "http.url", Type: connect.PasswordKey, Required: true,
			Help: "Where to send records. Its path and query may hold ${topic}, ${key} and ${FIELD}. It is kept secret, since it may hold a token."},
		{Name: "http.authorization.type", Type: connect.StringKey, Required: true, Choices: []string{"none", "static", "oauth2"}, Help: "How requests are authorised."},
		{Name: "http.headers.authorization", Type: connect.PasswordKey, Help: "The Authorization header for static."},
		{Name: "http.headers.content.type", Type: connect.StringKey, Help: "The Content-Type header."},
		{Name: "http.headers.additional", Type: connect.PasswordKey, Help: "More headers, as name:value, with commas between them."},
		{Name: "http.timeout", Type: connect.IntKey, Default: "30", Range: connect.AtLeast(1), Help: "How many seconds a request may take."},
		{Name: "http.ssl.trust.all.certs", Type: connect.BoolKey, Default: "false", Help: "Whether any certificate is accepted."},
		{Name: "decimal.format", Type: connect.StringKey, Default: "BASE64", Choices: []string{"BASE64", "NUMERIC"}, Help: "How decimals are written in JSON."},

		{Name: "batching.enabled", Type: connect.BoolKey, Default: "false", Help: "Whether a request may hold several records."},
		{Name: batchSizeKey, Type: connect.IntKey, Default: "500", Range: connect.Between(1, 1_000_000), Help: "The most records in a batch."},
		{Name: suffixKey, Type: connect.StringKey, Help: "The text after a batch. If the key is absent, a newline."},
		{Name: separatorKey, Type: connect.StringKey, Help: "The text between records. If the key is absent, a newline."},

		{Name: "oauth2.access.token.url", Type: connect.StringKey, Help: "The endpoint that grants tokens."},
		{Name: "oauth2.grant.type", Type: connect.StringKey, Default: "client_credentials", Help: "The grant to ask for."},
		{Name: "oauth2.client.authorization.mode", Type: connect.StringKey, Default: "header", Choices: []string{"header", "url"},
			Help: "Whether the ID and secret go in a Basic header or in the URL-encoded body."},
		{Name: "oauth2.request.grant.type.property", Type: connect.StringKey, Default: "grant_type", Help: "The form field for the grant."},
		{Name: "oauth2.request.client.id.property", Type: connect.StringKey, Default: "client_id", Help: "The form field for the ID."},
		{Name: "oauth2.request.client.secret.property", Type: connect.StringKey, Default: "client_secret", Help: "The form field for the secret."},
		{Name: "oauth2.response.token.property", Type: connect.StringKey, Default: "access_token", Help: "The member of the reply that holds the token."},
		{Name: "kafka.retry.backoff.ms", Type: connect.LongKey, Effect: connect.Ignored, Help: retriesHelp},
	}.With(commonKeys()...).With(httpclient.ProxyKeys("http.")...).With(tlsconfig.Keys("http.")...)
}
