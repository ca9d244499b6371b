package s3

import (
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/awsclient"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
	"github.com/sinkworker/sinkworker/connectors/internal/layout"
	"github.com/sinkworker/sinkworker/connectors/internal/objects"
)

const (
	aivenBucket      = "aws.s3.bucket.name"
	aivenRegion      = "aws.s3.region"
	aivenEndpoint    = "aws.s3.endpoint"
	aivenProvider    = "aws.credentials.provider"
	aivenRole        = "aws.sts.role.arn"
	aivenSession     = "aws.sts.role.session.name"
	aivenDuration    = "aws.sts.role.session.duration"
	aivenExternalID  = "aws.sts.role.external.id"
	aivenSTSEndpoint = "aws.sts.config.endpoint"
	aivenEncryption  = "aws.s3.sse.algorithm"
	aivenPrefix      = "aws.s3.prefix"
	aivenTemplate    = "file.name.template"
	aivenZone        = "file.name.timestamp.timezone"
	aivenClock       = "file.name.timestamp.source"
	aivenCompression = "file.compression.type"
	aivenMaxRecords  = "file.max.records"
	aivenFormat      = "format.output.type"
	aivenFields      = "format.output.fields"
	aivenEncoding    = "format.output.fields.value.encoding"
	aivenEnvelope    = "format.output.envelope"
)

func aivenKeys() connect.Keys {
	keys := connect.Keys{
		{Name: aivenBucket, Aliases: []string{"aws_s3_bucket"}, Type: connect.StringKey, Required: true, Help: "The bucket, which must exist."},
		{Name: aivenRegion, Aliases: []string{"aws_s3_region"}, Type: connect.StringKey, Default: "us-east-1", Help: "The bucket's region."},
		{Name: aivenEndpoint, Aliases: []string{"aws_s3_endpoint"}, Type: connect.StringKey, Help: "The URL of a store other than Amazon's."},
		{Name: keyAccessKey, Aliases: []string{"aws_access_key_id"}, Type: connect.PasswordKey, Help: "The access key. Unset means the AWS credential chain."},
		{Name: keySecretKey, Aliases: []string{"aws_secret_access_key"}, Type: connect.PasswordKey, Help: "The access key's secret."},
		{Name: aivenProvider, Type: connect.ClassKey, Help: "The Java class of the default credential chain, or of one of its links."},
		{Name: aivenRole, Type: connect.StringKey, Help: "A role to assume, with the access key or the credential chain."},
		{Name: aivenSession, Type: connect.StringKey, Default: "sinkworker", Help: "The name of the role's session."},
		{Name: aivenDuration, Type: connect.IntKey, Default: "3600", Range: connect.Between(900, 43200), Help: "The seconds that a session lasts."},
		{Name: aivenExternalID, Type: connect.PasswordKey, Help: "The external ID that the role asks for."},
		{Name: aivenSTSEndpoint, Type: connect.StringKey, Help: "The URL of a token service other than the region's."},
		{Name: aivenEncryption, Type: connect.StringKey, Choices: encryptionChoices(), Help: "The server-side encryption to ask for."},
		timeoutKey(),

		{Name: aivenTemplate, Type: connect.StringKey,
			Help: "The objects' names. Unset means {{topic}}-{{partition}}-{{start_offset}} and the compression's extension."},
		{Name: aivenPrefix, Aliases: []string{"aws_s3_prefix"}, Type: connect.StringKey,
			Help: "The older way to name objects: this, and then the topic, the partition and a padded offset."},
		{Name: aivenZone, Aliases: []string{"timestamp.timezone"}, Type: connect.StringKey, Default: "UTC", Help: "The time zone of {{timestamp}}."},
		{Name: aivenClock, Aliases: []string{"timestamp.source"}, Type: connect.StringKey, Default: "wallclock",
			Choices: []string{"wallclock", "event"}, Help: "Whether {{timestamp}} is when a record is written, or its Kafka timestamp."},
		{Name: aivenMaxRecords, Type: connect.IntKey, Default: "0", Range: connect.AtLeast(0),
			Help: "The most records in an object; 0 is no limit. All objects are closed at each offset commit."},

		{Name: aivenFormat, Type: connect.StringKey, Default: "csv", Choices: []string{"csv", "json", "jsonl", "avro", "parquet"}, Help: "The format of the objects."},
		{Name: aivenCompression, Aliases: []string{"output_compression"}, Type: connect.StringKey, Default: "gzip",
			Choices: []string{"none", "gzip", "snappy", "zstd"}, Help: "The compression of each object, or of a Parquet object's pages."},
		{Name: aivenFields, Aliases: []string{"output_fields"}, Type: connect.ListKey, Default: "value",
			Choices: []string{"key", "value", "offset", "timestamp", "headers"}, Help: "The parts of each record to write."},
		{Name: aivenEncoding, Type: connect.StringKey, Default: "base64", Choices: []string{"base64", "none"}, Help: "How CSV holds the value."},
		{Name: aivenEnvelope, Type: connect.BoolKey, Default: "true", Help: "Puts each part under its name. If false, there must be one part."},

		{Name: "aws.s3.part.size.bytes", Type: connect.StringKey, Effect: connect.Ignored, Help: partsHelp},
		{Name: "aws.s3.backoff.*", Type: connect.StringKey, Effect: connect.Ignored, Help: retriesHelp},
		{Name: "kafka.retry.backoff.ms", Type: connect.StringKey, Effect: connect.Ignored, Help: retriesHelp},
	}
	return keys.With(objects.CommonKeys()...)
}

func newAivenSink(cfg *connect.Config) connect.Sink {
	c := objects.ReadCommon(cfg)
	c.Nulls, c.SharedOffset, c.NamesHideOrigin = objects.WriteNulls, true, true
	c.Rotation.EachFlush, c.Rotation.RecordsPerObject = true, cfg.Int(aivenMaxRecords)

	key, text := aivenNames(cfg)
	fixed, _, _ := strings.Cut(text, "{{")
	c.CheckRoot(cfg, fixed[:strings.LastIndexByte(fixed, '/')+1])
	template, err := layout.ParseTemplate(text, objects.ReadZone(cfg, aivenZone))
	if err != nil {
		cfg.Errorf(key, "%v", err)
		template = new(layout.Template)
	}
	c.Layout, c.Place = template, text
	c.Outputs = []objects.Output{{Format: readAivenFormat(cfg), Extension: template.Extension}}
	if template.UsesTime {
		if c.Clock = layout.WallClock; cfg.String(aivenClock) == "event" {
			c.Clock = layout.RecordClock
		}
	}

	s := settings{
		bucket: readBucket(cfg, aivenBucket), bucketKey: aivenBucket,
		region: cfg.String(aivenRegion), regionKey: aivenRegion,
		endpoint: readEndpoint(cfg, aivenEndpoint), pathStyle: cfg.IsSet(aivenEndpoint),
		timeout: cfg.Millis(keyTimeout),
		role: awsclient.Role{
			ARN: cfg.String(aivenRole), Session: cfg.String(aivenSession), ExternalID: cfg.String(aivenExternalID),
			Endpoint: readEndpoint(cfg, aivenSTSEndpoint), Duration: time.Duration(cfg.Int(aivenDuration)) * time.Second,
		},
		encryption: cfg.String(aivenEncryption), exactlyOnce: cfg.ExactlyOnce(),
	}
	s.readCredentials(cfg, aivenProvider)
	return objects.New(c, &store{settings: s})
}

// aivenNames returns the template of names, and the key that it comes from.
func aivenNames(cfg *connect.Config) (key, template string) {
	extension := objects.Compression(cfg.String(aivenCompression)).Extension()
	if cfg.String(aivenFormat) == "avro" {
		extension = ".avro" + extension
	}
	switch {
	case cfg.IsSet(aivenPrefix):
		if cfg.IsSet(aivenTemplate) {
			cfg.Warnf(aivenTemplate, "it has no effect while %s is set", aivenPrefix)
		}
		return aivenPrefix, cfg.String(aivenPrefix) + "{{topic}}-{{partition}}-{{start_offset:padding=true}}" + extension
	case cfg.IsSet(aivenTemplate):
		return aivenTemplate, cfg.String(aivenTemplate)
	default:
		return aivenTemplate, "{{topic}}-{{partition}}-{{start_offset}}" + extension
	}
}

func readAivenFormat(cfg *connect.Config) *format.Format {
	f := &format.Format{
		Compression: objects.Compression(cfg.String(aivenCompression)),
		Envelope:    cfg.Bool(aivenEnvelope), PlainValue: cfg.String(aivenEncoding) == "none",
		ReplaceNulls: cfg.Bool(objects.KeyReplaceNulls), ConnectMetadata: true,
	}
	for _, name := range cfg.List(aivenFields) {
		if field := format.Field(name); !slices.Contains(f.Fields, field) {
			f.Fields = append(f.Fields, field)
		}
	}
	switch cfg.String(aivenFormat) {
	case "csv":
		f.Kind, f.Framing.Between = format.CSV, "\n"
	case "jsonl":
		f.Kind, f.Framing.Between = format.JSON, "\n"
	case "json":
		f.Kind, f.Framing = format.JSON, format.Framing{Start: "[\n", Between: ",\n", End: "\n]"}
	case "avro":
		f.Kind, f.Codec = format.Avro, objects.Compression(cfg.String(objects.KeyAvroCodec))
	case "parquet":
		f.Kind, f.Codec, f.Compression = format.Parquet, f.Compression, format.None
	}
	if len(f.Fields) == 0 {
		cfg.Errorf(aivenFields, "it names no part of a record")
	} else if !f.Envelope && f.Kind != format.CSV && len(f.Fields) > 1 {
		cfg.Errorf(aivenEnvelope, "it must be true when %s names more than one part", aivenFields)
	}
	return f
}
