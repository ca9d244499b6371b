package iceberg

import "github.com/sinkworker/sinkworker/connect"

const (
	keyTables        = "iceberg.tables"
	keyDynamic       = "iceberg.tables.dynamic-enabled"
	keyRouteField    = "iceberg.tables.route-field"
	keyCreate        = "iceberg.tables.auto-create-enabled"
	keyEvolve        = "iceberg.tables.evolve-schema-enabled"
	keyUnknown       = "iceberg.tables.unknown-fields"
	keyForceOptional = "iceberg.tables.schema-force-optional"
	keyIgnoreCase    = "iceberg.tables.schema-case-insensitive"
	keyUpsert        = "iceberg.tables.upsert-mode-enabled"
	keyCDCField      = "iceberg.tables.cdc-field"
	keyKeep          = "iceberg.tables.snapshots-to-keep"
	keyInterval      = "iceberg.control.commit.interval-ms"
	keyCodec         = "iceberg.tables.write-props." + codecProperty

	prefixDefault = "iceberg.tables.default-"
	prefixTable   = "iceberg.table."
	prefixCreate  = "iceberg.tables.auto-create-props."
	prefixCatalog = "iceberg.catalog."

	codecProperty = "write.parquet.compression-codec"
)

func keys(interval string) connect.Keys {
	const noControl = "Commits need no control topic and no coordinator."
	return connect.Keys{
		{Name: keyTables, Type: connect.ListKey, Help: "The tables, as namespace.table. In ${topic}, what is no letter or digit becomes _."},
		{Name: keyRouteField, Type: connect.StringKey, Help: "The value's field, as a dotted path, that chooses the tables. Without it, each record goes to all."},
		{Name: keyDynamic, Type: connect.BoolKey, Default: "false", Help: "The route field, in lower case, is the table's name."},
		{Name: keyCreate, Type: connect.BoolKey, Default: "false", Help: "Create a missing table, and its namespace, from its first record."},
		{Name: keyEvolve, Type: connect.BoolKey, Default: "false", Help: "Add columns, widen int and float, and make columns optional, as records need."},
		{Name: keyUnknown, Type: connect.StringKey, Default: "fail", Choices: []string{"fail", "ignore"},
			Help: "Whether a value with no column makes a bad record, or is left out and counted."},
		{Name: keyForceOptional, Type: connect.BoolKey, Default: "false", Help: "Create every column as optional, apart from id columns."},
		{Name: keyIgnoreCase, Type: connect.BoolKey, Default: "false", Help: "Match fields to columns in any letter case."},
		{Name: keyUpsert, Type: connect.BoolKey, Default: "false", Help: "Keep one row for each id. Tombstones delete, and Debezium's envelopes are opened."},
		{Name: keyCDCField, Type: connect.StringKey, Help: "A field that holds I, U or D. It turns upserts on, and D deletes."},
		{Name: prefixDefault + "id-columns", Type: connect.ListKey, Help: "The columns that name a row. By default the table's identifier fields, or else the key's fields."},
		{Name: prefixDefault + "partition-by", Type: connect.StringKey, Help: "A new table's partitions: columns, and year, month, day or hour(column), bucket(column, count) or truncate(column, width)."},
		{Name: prefixDefault + "commit-branch", Type: connect.StringKey, Default: "main", Help: "The branch to commit to."},
		{Name: prefixTable + "*", Type: connect.StringKey, Help: "For one table: NAME.route-regex, NAME.id-columns, NAME.partition-by and NAME.commit-branch."},
		{Name: prefixCreate + "*", Type: connect.StringKey, Help: "The properties of a new table."},
		{Name: keyCodec, Type: connect.StringKey, Choices: []string{"zstd", "snappy", "gzip", "lz4", "brotli", "uncompressed"}, Help: "Overrides the table's own codec."},
		{Name: "iceberg.tables.write-props.write.format.default", Type: connect.StringKey, Default: "parquet", Effect: connect.Refused, Help: "Files are Parquet, which any table can hold: remove the key."},
		{Name: "iceberg.tables.write-props.*", Type: connect.StringKey, Effect: connect.Ignored},
		{Name: keyKeep, Type: connect.IntKey, Default: "100", Range: connect.AtLeast(0), Help: "How many of the connector's own snapshots a table keeps, at least. With 0, none is expired."},
		{Name: keyInterval, Type: connect.LongKey, Default: interval, Range: connect.AtLeast(0), Help: "How long rows wait for their commit."},
		{Name: connect.DeliveryGuaranteeKey, Type: connect.StringKey, Default: "exactly-once", Choices: []string{"at-least-once", "exactly-once"}, Help: "At least once, no cursors are stored."},
		{Name: "plugin.timeout.ms", Type: connect.LongKey, Default: "600000"},

		{Name: "iceberg.catalog", Type: connect.StringKey, Help: "The catalog's name, which is only a label."},
		{Name: "iceberg.control.*", Type: connect.StringKey, Effect: connect.Ignored, Help: noControl},
		{Name: "iceberg.coordinator*", Type: connect.StringKey, Effect: connect.Ignored, Help: noControl},
		{Name: "iceberg.kafka.*", Type: connect.StringKey, Effect: connect.Ignored, Help: noControl},
		{Name: "iceberg.connect.group-id", Type: connect.StringKey, Effect: connect.Ignored, Help: "The group is consumer.override.group.id."},
		{Name: "iceberg.hadoop*", Type: connect.PasswordKey, Effect: connect.Ignored, Help: "Hadoop is not used: give S3's settings as iceberg.catalog.s3.*."},
	}.With(catalogKeys().Prefixed(prefixCatalog)...)
}

func catalogKeys() connect.Keys {
	return connect.Keys{
		{Name: "type", Type: connect.StringKey, Default: "rest", Help: "Only rest is supported."},
		{Name: "catalog-impl", Type: connect.StringKey, Help: "Only org.apache.iceberg.rest.RESTCatalog is supported."},
		{Name: "uri", Type: connect.StringKey, Help: "The REST catalog's URL."},
		{Name: "warehouse", Type: connect.StringKey, Help: "The warehouse to ask the catalog for."},
		{Name: "credential", Type: connect.PasswordKey, Help: "OAuth's client ID and secret, as id:secret."},
		{Name: "oauth2-server-uri", Type: connect.StringKey, Help: "Where to get tokens, if not from the catalog."},
		{Name: "scope", Type: connect.StringKey, Help: "The OAuth scope; catalog by default."},
		{Name: "token", Type: connect.PasswordKey, Help: "A fixed bearer token."},
		{Name: "header.*", Type: connect.PasswordKey, Help: "Headers for each request to the catalog."},
		{Name: "rest.auth.type", Type: connect.StringKey, Choices: []string{"none", "oauth2", "sigv4"}, Help: "How to authenticate to the catalog."},
		{Name: "rest.sigv4-enabled", Type: connect.BoolKey, Default: "false", Help: "Sign requests to the catalog, as Glue and S3 Tables ask."},
		{Name: "rest.signing-name", Type: connect.StringKey, Default: "execute-api", Help: "The service to sign for, such as glue or s3tables."},
		{Name: "rest.signing-region", Type: connect.StringKey, Help: "The region to sign for."},
		{Name: "rest.access-key-id", Type: connect.StringKey, Help: "Signs for the catalog, in place of the AWS credential chain."},
		{Name: "rest.secret-access-key", Type: connect.PasswordKey, Help: "The access key's secret."},
		{Name: "rest.session-token", Type: connect.PasswordKey, Help: "The access key's session token."},
		{Name: "io-impl", Type: connect.StringKey, Help: "The table's location chooses the storage, whichever of Iceberg's classes for S3 and local files this names."},
		{Name: "client.region", Type: connect.StringKey, Help: "The AWS region."},
		{Name: "client.assume-role.arn", Type: connect.StringKey, Help: "A role to assume."},
		{Name: "client.assume-role.external-id", Type: connect.PasswordKey, Help: "The external ID that the role asks for."},
		{Name: "client.credentials-provider", Type: connect.StringKey, Effect: connect.Ignored, Help: "The AWS credential chain is used."},
		{Name: "s3.endpoint", Type: connect.StringKey, Help: "The URL of a store other than Amazon's."},
		{Name: "s3.path-style-access", Type: connect.BoolKey, Default: "false", Help: "Put the bucket in the path, not in the host's name."},
		{Name: "s3.access-key-id", Type: connect.StringKey, Help: "For S3, in place of the AWS credential chain. What the catalog vends comes first."},
		{Name: "s3.secret-access-key", Type: connect.PasswordKey, Help: "The access key's secret."},
		{Name: "s3.session-token", Type: connect.PasswordKey, Help: "The access key's session token."},
		{Name: "s3.sse.type", Type: connect.StringKey, Choices: []string{"none", "s3", "kms", "dsse-kms"}, Protects: true, Help: "How S3 encrypts the files."},
		{Name: "s3.sse.key", Type: connect.PasswordKey, Help: "The KMS key."},
		{Name: "s3.remote-signing-enabled", Type: connect.BoolKey, Default: "false", Effect: connect.Refused, Help: "Use vended credentials, or an access key."},
		{Name: "*", Type: connect.StringKey, Help: "Other properties of the catalog, such as prefix."},
	}
}
