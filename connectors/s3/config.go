package s3

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/awsclient"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
	"github.com/sinkworker/sinkworker/connectors/internal/layout"
	"github.com/sinkworker/sinkworker/connectors/internal/objects"
	"github.com/sinkworker/sinkworker/internal/net/exposure"
)

// maxTags is what S3 allows an object, less the three about offsets.
const maxTags = 7

// newSink reads the keys that class s3 and Confluent's class share.
func newSink(cfg *connect.Config, asConfluent bool) connect.Sink {
	root := cfg.String(keyRoot)
	if raw, ok := cfg.Raw(keyRoot); ok {
		root = strings.TrimSpace(raw)
	}
	if !asConfluent {
		root = strings.Trim(root, "/")
	}
	if err := layout.Check(root + "/"); err != nil {
		cfg.Errorf(keyRoot, "%v", err)
	}

	c := objects.ReadFolders(cfg, root, asConfluent)
	c.Outputs = []objects.Output{readOutput(cfg, keyFormat, format.Value, "")}
	if cfg.Bool(keyStoreKeys) {
		c.Outputs = append(c.Outputs, readOutput(cfg, keyKeysFormat, format.Key, ".keys"))
	}
	if cfg.Bool(keyStoreHeaders) {
		c.Outputs = append(c.Outputs, readOutput(cfg, keyHeadersFormat, format.Headers, ".headers"))
	}
	if c.Nulls == objects.SkipNulls && cfg.Bool(keyReportNulls) {
		if lanes.KeepsBadRecords(cfg) {
			c.Nulls = objects.RejectNulls
		} else {
			cfg.Warnf(keyReportNulls, "it has no effect without errors.tolerance=all and errors.deadletterqueue.topic.name")
		}
	}
	return objects.New(c, &store{settings: readSettings(cfg)})
}

func readOutput(cfg *connect.Config, key string, field format.Field, infix string) objects.Output {
	kind, name := format.JSON, strings.ToLower(cfg.String(key))
	switch {
	case name == "raw" || strings.Contains(name, "bytearray"):
		kind = format.Raw
	case strings.Contains(name, "avro"):
		kind = format.Avro
	case strings.Contains(name, "parquet"):
		kind = format.Parquet
	}
	output := objects.ReadOutput(cfg, kind, field)
	if kind == format.Raw {
		if field == format.Headers {
			cfg.Errorf(key, "headers can't be written as raw bytes: choose json, avro or parquet")
		}
		output.Extension = cfg.String(keyRawExtension)
		if err := layout.Check(output.Extension); err != nil {
			cfg.Errorf(keyRawExtension, "%v", err)
		}
		if separator, ok := cfg.Raw(keyRawSeparator); ok {
			output.Format.Framing.AfterEach = unescapeJava(separator)
		}
	}

	compression := objects.Compression(cfg.String(keyCompression))
	switch {
	case kind == format.JSON || kind == format.Raw:
		output.Format.Compression = compression
		if level := cfg.Int(keyLevel); level >= 0 {
			output.Format.Level = max(level, 1)
		}
		output.Extension += compression.Extension()
	case compression != format.None && field == format.Value:
		cfg.Warnf(keyCompression, "it has no effect on Avro and Parquet: set avro.codec or parquet.codec")
	}
	output.Extension = infix + output.Extension
	return output
}

// unescapeJava undoes the escapes of a Java string, and keeps any other backslash.
func unescapeJava(text string) string {
	escapes := regexp.MustCompile(`\\(u[[:xdigit:]]{4}|[0-3]?[0-7]{1,2}|[btnfr"'\\])`)
	return escapes.ReplaceAllStringFunc(text, func(escape string) string {
		if i := strings.IndexByte(`btnfr"'\`, escape[1]); i >= 0 {
			return "\b\t\n\f\r\"'\\"[i : i+1]
		}
		digits, base := escape[1:], 8
		if escape[1] == 'u' {
			digits, base = escape[2:], 16
		}
		code, _ := strconv.ParseInt(digits, base, 32) // the pattern has checked them
		return string(rune(code))
	})
}

func readSettings(cfg *connect.Config) settings {
	s := settings{
		bucket: readBucket(cfg, keyBucket), bucketKey: keyBucket,
		region: cfg.String(keyRegion), regionKey: keyRegion,
		endpoint:   readEndpoint(cfg, keyEndpoint),
		accelerate: cfg.Bool(keyAccelerate),
		proxy:      readProxy(cfg),
		timeout:    cfg.Millis(keyTimeout),
		role: awsclient.Role{
			ARN: cfg.String(keyRole), Session: cfg.String(keySession),
			ExternalID: cfg.String(keyExternalID), Endpoint: readEndpoint(cfg, keySTSEndpoint),
		},
		acl: cfg.String(keyACL), sendMD5: cfg.Bool(keySendDigest), tags: readTags(cfg),
		exactlyOnce: cfg.ExactlyOnce(),
	}
	s.pathStyle = !s.accelerate && (cfg.Bool(keyPathStyle) || cfg.String(keyPathStyle) == "" && s.endpoint != "")
	if s.accelerate && s.endpoint != "" {
		cfg.Errorf(keyAccelerate, "it can't be used with %s", keyEndpoint)
	}
	s.readCredentials(cfg, keyProvider)
	if strings.HasSuffix(cfg.String(keyProvider), assumeRoleProvider) && s.role.ARN == "" {
		cfg.Errorf(keyRole, "the assume-role provider needs it")
	}
	s.readEncryption(cfg)
	return s
}

const assumeRoleProvider = "AwsAssumeRoleCredentialsProvider"

func (s *settings) readCredentials(cfg *connect.Config, providerKey string) {
	s.accessKey, s.secretKey = cfg.String(keyAccessKey), cfg.String(keySecretKey)
	if s.accessKey == "" && s.secretKey != "" {
		cfg.Errorf(keyAccessKey, "it is needed with %s", keySecretKey)
	}
	if s.accessKey != "" && s.secretKey == "" {
		cfg.Errorf(keySecretKey, "it is needed with %s", keyAccessKey)
	}

	class := cfg.String(providerKey)
	switch class[strings.LastIndexByte(class, '.')+1:] {
	case "", "DefaultAWSCredentialsProviderChain", "DefaultCredentialsProvider", assumeRoleProvider:
	case "EnvironmentVariableCredentialsProvider", "ProfileCredentialsProvider", "InstanceProfileCredentialsProvider",
		"ContainerCredentialsProvider", "EC2ContainerCredentialsProviderWrapper",
		"WebIdentityTokenCredentialsProvider", "WebIdentityTokenFileCredentialsProvider":
		cfg.Warnf(providerKey, "the whole AWS credential chain is tried, and this provider is one link of it")
	default:
		cfg.Errorf(providerKey, "a Java credentials provider can't run here: use an access key, a role, "+
			"or the AWS credential chain, which also runs a profile's credential_process")
	}
}

func (s *settings) readEncryption(cfg *connect.Config) {
	s.encryption, s.kmsKey = cfg.String(keyEncryption), cfg.String(keyKMSKey)
	if s.kmsKey != "" && !strings.HasPrefix(s.encryption, "aws:kms") {
		if s.encryption != "" {
			cfg.Errorf(keyKMSKey, "it needs %s=aws:kms", keyEncryption)
		}
		s.encryption = "aws:kms"
	}
	if !cfg.IsSet(keyCustomerKey) {
		return
	}
	key, err := base64.StdEncoding.DecodeString(cfg.String(keyCustomerKey))
	switch {
	case err != nil || len(key) != 32:
		cfg.Errorf(keyCustomerKey, "it must be 32 bytes in base64")
	case s.encryption != "" && s.encryption != "AES256":
		cfg.Errorf(keyCustomerKey, "it needs %s=AES256", keyEncryption)
	}
	s.encryption, s.customerKey = "", newCustomerKey(key)
}

func readBucket(cfg *connect.Config, key string) string {
	bucket := cfg.String(key)
	if !strings.HasPrefix(bucket, "arn:") && strings.ContainsAny(bucket, "/: ") {
		cfg.Errorf(key, "%.80q is not a bucket's name: leave out s3:// and any directory", bucket)
	}
	return bucket
}

// readEndpoint reads a URL, which is HTTPS unless it says otherwise.
func readEndpoint(cfg *connect.Config, key string) string {
	text := cfg.String(key)
	if text == "" {
		return ""
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		cfg.Errorf(key, "it must be an http or https URL with no user and no query")
		return ""
	}
	exposure.WarnOfPlainLogin(cfg, key, u) // every request is signed
	return strings.TrimSuffix(u.String(), "/")
}

func readProxy(cfg *connect.Config) *url.URL {
	if !cfg.IsSet(keyProxy) {
		return nil
	}
	proxy, err := url.Parse(cfg.String(keyProxy))
	if err != nil || proxy.Host == "" {
		cfg.Errorf(keyProxy, "it must be a URL, such as http://proxy:3128")
		return nil
	}
	if cfg.IsSet(keyProxyUser) {
		proxy.User = url.UserPassword(cfg.String(keyProxyUser), cfg.String(keyProxyPass))
	}
	if proxy.User != nil {
		exposure.WarnOfPlainLogin(cfg, keyProxy, proxy)
	}
	return proxy
}

// readTags returns nil if objects are not tagged.
func readTags(cfg *connect.Config) url.Values {
	if !cfg.Bool(keyTagging) {
		return nil
	}
	tags := make(url.Values)
	for _, pair := range cfg.List(keyTags) {
		key, value, ok := strings.Cut(pair, ":")
		if !ok || key == "" {
			cfg.Errorf(keyTags, "%.80q is not key:value", pair)
		}
		tags.Set(key, value)
	}
	if len(tags) > maxTags {
		cfg.Errorf(keyTags, "there may be at most %d", maxTags)
	}
	return tags
}
