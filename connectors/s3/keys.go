package s3

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/objects"
)

const (
	keyBucket      = "s3.bucket.name"
	keyRegion      = "s3.region"
	keyEndpoint    = "store.url"
	keyPathStyle   = "s3.path.style.access.enabled"
	keyAccelerate  = "s3.wan.mode"
	keyTimeout     = "s3.request.timeout.ms"
	keyProxy       = "s3.proxy.url"
	keyProxyUser   = "s3.proxy.user"
	keyProxyPass   = "s3.proxy.password"
	keyAccessKey   = "aws.access.key.id"
	keySecretKey   = "aws.secret.access.key"
	keyProvider    = "s3.credentials.provider.class"
	keyRole        = "s3.credentials.provider.sts.role.arn"
	keySession     = "s3.credentials.provider.sts.role.session.name"
	keyExternalID  = "s3.credentials.provider.sts.role.external.id"
	keySTSEndpoint = "s3.credentials.provider.sts.endpoint"
	keyEncryption  = "s3.ssea.name"
	keyKMSKey      = "s3.sse.kms.key.id"
	keyCustomerKey = "s3.sse.customer.key"
	keyACL         = "s3.acl.canned"
	keySendDigest  = "s3.send.digest"
	keyTagging     = "s3.object.tagging"
	keyTags        = "s3.object.tagging.key.value.pairs"

	keyRoot          = "topics.dir"
	keyFormat        = "format.class"
	keyCompression   = "s3.compression.type"
	keyLevel         = "s3.compression.level"
	keyRawExtension  = "format.bytearray.extension"
	keyRawSeparator  = "format.bytearray.separator"
	keyStoreKeys     = "store.kafka.keys"
	keyKeysFormat    = "keys.format.class"
	keyStoreHeaders  = "store.kafka.headers"
	keyHeadersFormat = "headers.format.class"
	keyReportNulls   = "report.null.values.to.dlq"
)

const (
	retriesHelp = "A failed request is tried a few times, and the task then backs off without end."
	partsHelp   = "An object is sent in one request, from the buffer that buffer.memory.bytes bounds."
)

func timeoutKey() connect.Key {
	return connect.Key{Name: keyTimeout, Type: connect.LongKey, Default: "30000", Range: connect.AtLeast(1),
		Help: "How long a request may make no progress before it counts as an outage."}
}

func encryptionChoices() []string { return []string{"AES256", "aws:kms", "aws:kms:dsse"} }

// ownKeys returns the keys of class s3.
func ownKeys() connect.Keys {
	const formatPackage = "io.confluent.connect.s3.format."
	formats := []string{
		"json", "raw", "avro", "parquet",
		formatPackage + "json.JsonFormat", formatPackage + "bytearray.ByteArrayFormat",
		formatPackage + "avro.AvroFormat", formatPackage + "parquet.ParquetFormat",
	}
	keys := connect.Keys{
		{Name: keyBucket, Type: connect.StringKey, Required: true, Help: "The bucket, which must exist."},
		{Name: keyRegion, Type: connect.StringKey, Help: "The bucket's region. Unset means that of the AWS environment or profile, or else us-east-1."},
		{Name: keyEndpoint, Type: connect.StringKey, Help: "The URL of a store other than Amazon's."},
		{Name: keyPathStyle, Type: connect.BoolKey, Help: "Puts the bucket in the URL's path, not its host. Unset means true with store.url."},
		{Name: keyRoot, Type: connect.StringKey, Default: "topics", Help: "The directory that holds the topics' directories. Set and empty means the top of the bucket."},

		{Name: keyFormat, Type: connect.ClassKey, Default: "json", Choices: formats, Help: "The format of the objects."},
		{Name: keyCompression, Type: connect.StringKey, Default: "none", Choices: []string{"none", "gzip", "snappy", "zstd"},
			Help: "The compression of JSON and raw objects."},
		{Name: keyLevel, Type: connect.IntKey, Default: "-1", Range: connect.Between(-1, 9), Help: "The level of gzip; -1 is its default, and 0 counts as 1."},
		{Name: keyRawExtension, Type: connect.StringKey, Default: ".bin", Help: "The extension of raw objects."},
		{Name: keyRawSeparator, Type: connect.StringKey, Help: "What follows each raw record, with Java's backslash escapes. Unset means a newline."},
		{Name: keyStoreKeys, Type: connect.BoolKey, Default: "false", Help: "Writes the records' keys to an object beside each object of values."},
		{Name: keyKeysFormat, Type: connect.ClassKey, Default: "avro", Choices: formats, Help: "The format of the objects of keys."},
		{Name: keyStoreHeaders, Type: connect.BoolKey, Default: "false", Help: "Writes the records' headers to an object beside each object of values."},
		{Name: keyHeadersFormat, Type: connect.ClassKey, Default: "avro", Choices: formats, Help: "The format of the objects of headers."},
		{Name: keyReportNulls, Type: connect.BoolKey, Default: "false",
			Help: "With behavior.on.null.values=ignore, sends tombstones to the dead-letter topic, if there is one."},

		{Name: keyAccessKey, Type: connect.StringKey, Help: "The access key. Unset means the AWS credential chain."},
		{Name: keySecretKey, Type: connect.PasswordKey, Help: "The access key's secret."},
		{Name: keyProvider, Type: connect.ClassKey, Help: "The Java class of the default credential chain, of one of its links, or of Confluent's assume-role provider."},
		{Name: keyRole, Type: connect.StringKey, Help: "A role to assume, with the access key or the credential chain."},
		{Name: keySession, Type: connect.StringKey, Default: "sinkworker", Help: "The name of the role's session."},
		{Name: keyExternalID, Type: connect.PasswordKey, Help: "The external ID that the role asks for."},
		{Name: keySTSEndpoint, Type: connect.StringKey, Help: "The URL of a token service other than the region's."},
		{Name: keyEncryption, Type: connect.StringKey, Choices: encryptionChoices(), Help: "The server-side encryption to ask for."},
		{Name: keyKMSKey, Type: connect.StringKey, Help: "The KMS key of aws:kms encryption."},
		{Name: keyCustomerKey, Type: connect.PasswordKey, Help: "Your own key for AES256 encryption: 32 bytes in base64."},
		{Name: keyACL, Type: connect.StringKey, Help: "The canned ACL of each object.", Choices: []string{
			"private", "public-read", "public-read-write", "authenticated-read", "aws-exec-read",
			"log-delivery-write", "bucket-owner-read", "bucket-owner-full-control",
		}},
		{Name: keySendDigest, Type: connect.BoolKey, Default: "false", Help: "Sends each upload's MD5, which a bucket with Object Lock needs."},
		{Name: keyTagging, Type: connect.BoolKey, Default: "false", Help: "Tags each object with startOffset, endOffset and recordCount."},
		{Name: keyTags, Type: connect.ListKey, Help: "More tags, each as key:value."},
		{Name: keyAccelerate, Type: connect.BoolKey, Default: "false", Help: "Uses S3 Transfer Acceleration."},
		{Name: keyProxy, Type: connect.PasswordKey, Help: "The URL of an HTTP proxy. Unset means that of HTTPS_PROXY."},
		{Name: keyProxyUser, Type: connect.StringKey, Help: "The proxy's user."},
		{Name: keyProxyPass, Type: connect.PasswordKey, Help: "The proxy's password."},
		timeoutKey(),
	}
	return keys.With(objects.FolderKeys()...).With(inertKeys()...)
}

// inertKeys returns those of Confluent's keys that change nothing here.
func inertKeys() connect.Keys {
	keys := connect.Keys{
		{Name: "storage.class", Type: connect.ClassKey, Choices: []string{"io.confluent.connect.s3.storage.S3Storage"},
			Help: "The one storage class that there is."},
		{Name: "s3.schema.partition.affix.type", Type: connect.StringKey, Default: "NONE", Effect: connect.Refused,
			Help: "Names hold no schema name."},
	}
	ignore := func(help string, names ...string) {
		for _, name := range names {
			keys = append(keys, connect.Key{Name: name, Type: connect.StringKey, Effect: connect.Ignored, Help: help})
		}
	}
	ignore(partsHelp, "s3.part.size", "s3.elastic.buffer.enable", "s3.elastic.buffer.init.capacity")
	ignore(retriesHelp, "s3.part.retries", "s3.retry.backoff.ms", "retry.backoff.ms")
	ignore("Enums are written as strings, and unions as records.", "enhanced.avro.schema.support")
	ignore("No object is ever overwritten.", "enable.conditional.writes", "max.files.scan.limit")
	ignore("Tags are sent with the object, so they can't fail apart from it.", "s3.object.behavior.on.tagging.error")
	ignore("", "schema.generator.class", "schemas.cache.config", "schema.cache.size", "shutdown.timeout.ms",
		"s3.http.send.expect.continue", "allow.optional.map.keys", "max.write.duration.ms")
	return keys
}

// confluentKeys returns the same keys with Confluent's defaults.
func confluentKeys() connect.Keys {
	keys := ownKeys()
	defaults := map[string]string{
		keyRegion: "us-west-2", keyPathStyle: "true", keyFormat: "",
		objects.KeyInterval: "-1", objects.KeyOnNewPath: "true", objects.KeyBytes: "1073741824",
		objects.KeyPathFormat: "", objects.KeyPeriod: "-1", objects.KeyZone: "", objects.KeyExtractor: "Wallclock",
		objects.KeyNulls: "fail", objects.KeyDecimals: "BASE64",
	}
	help := map[string]string{
		keyRegion:    "The bucket's region.",
		keyPathStyle: "Puts the bucket in the URL's path, not its host.",
		objects.KeyInterval: "With a time partitioner, closes a partition's objects when the records' time has " +
			"moved on this far; -1 turns it off. With no schedule, the clock closes them after this or ten minutes, whichever is longer.",
		objects.KeyNulls: "What becomes of a tombstone: it is skipped, is a bad record, or is written under tombstone.encoded.partition.",
	}
	for i := range keys {
		key := &keys[i]
		if value, ok := defaults[key.Name]; ok {
			key.Default = value
		}
		if text, ok := help[key.Name]; ok {
			key.Help = text
		}
		key.Required = key.Required || key.Name == keyFormat || key.Name == objects.KeyRecords
	}
	return keys
}
