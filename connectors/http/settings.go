package http

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/connectors/internal/lanes"
	"github.com/sinkworker/sinkworker/internal/base/placeholder"
	"github.com/sinkworker/sinkworker/internal/net/exposure"
	"github.com/sinkworker/sinkworker/internal/net/oauth"
)

// settings is a config of any class, in one shape.
type settings struct {
	connection        httpclient.Options
	url               template
	method            string
	header            http.Header
	idempotencyHeader string
	grant             *oauth.Grant // nil without OAuth2
	gzip              bool
	inFlight          int

	format
	batchKey              template
	batchSize, batchBytes int

	onNull       string // empty in a class that has no such key
	keepsBad     bool   // a bad record goes to a dead-letter topic, and the task goes on
	onError      lanes.Policy
	recordErrors []int         // the statuses that blame the record
	patience     time.Duration // how long another status must last, before the record is suspected
}

// alwaysOutages say nothing about a record's content.
var alwaysOutages = []int{
	http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusRequestTimeout, http.StatusTooManyRequests,
}

func commonSettings(cfg *connect.Config, urlKey string, header http.Header) *settings {
	s := &settings{
		header: header, gzip: cfg.String(compressionKey) == "gzip", inFlight: cfg.Int(inFlightKey),
		batchSize: max(cfg.Int(batchSizeKey), 1), batchBytes: cfg.Int(batchBytesKey),
		recordErrors:      clientErrors(cfg, statusesKey),
		idempotencyHeader: http.CanonicalHeaderKey(strings.TrimSpace(rawOr(cfg, idempotencyKey, cfg.String(idempotencyKey)))),
	}
	if s.idempotencyHeader != "" && !httpguts.ValidHeaderFieldName(s.idempotencyHeader) {
		cfg.Errorf(idempotencyKey, "%.80q is not a header's name", s.idempotencyHeader)
	}
	if cfg.IsSet(urlKey) {
		var err error
		if s.url, err = parseURLTemplate(cfg.String(urlKey)); err != nil {
			cfg.Errorf(urlKey, "%v", err)
		}
	}
	s.keepsBad, s.patience = lanes.KeepsBadRecords(cfg), 3*time.Second
	s.connection.Proxy = httpclient.Proxy(cfg, "http.")
	return s
}

func confluentSettings(cfg *connect.Config) *settings {
	s := commonSettings(cfg, urlKey, parseHeaders(cfg, headersKey, cfg.String("header.separator")))
	s.method, s.onNull = cfg.String(methodKey), cfg.String(nullsKey)
	if s.onNull == "" {
		s.onNull = "ignore"
		if s.url.usesKey() { // the endpoint keeps something for each key, which would outlive its delete
			s.onNull = "fail"
		}
	}
	s.onError = lanes.PolicyOf(cfg, "behavior.on.error")
	if s.onNull == "delete" && s.url != nil && !s.url.usesKey() {
		cfg.Errorf(nullsKey, "delete needs ${key} in %s, or one tombstone would delete all that is there", urlKey)
	}
	retried := clientErrors(cfg, retriedKey)
	for status := 400; status < 500; status++ {
		if !slices.Contains(retried, status) && !slices.Contains(alwaysOutages, status) {
			s.recordErrors = append(s.recordErrors, status)
		}
	}

	var anyHost map[string]string
	if !cfg.Bool("https.host.verifier.enabled") {
		anyHost = map[string]string{"ssl.endpoint.identification.algorithm": ""}
	}
	s.connection.TLS = httpclient.TLS(cfg, "https.", anyHost)
	s.connection.ConnectTimeout = cfg.Millis("http.connect.timeout.ms")
	s.connection.Timeout, s.connection.TimeoutKey = cfg.Millis(timeoutKey), timeoutKey
	s.readConfluentAuth(cfg)
	s.warnOfPlainLogin(cfg, urlKey)

	s.batchKey = template(placeholder.Parse(cfg.String("batch.key.pattern")))
	s.format = format{
		style: javaText, json: connect.JSONOptions{NumericDecimals: true}, labelled: true,
		spell: javaSpelling, rewrites: parseRewrites(cfg),
	}
	if cfg.String(formatKey) == "json" {
		s.style = allJSON
	}
	s.frame(cfg, s.style == allJSON && cfg.Bool(arrayKey))
	return s
}

func ownSettings(cfg *connect.Config) *settings {
	s := confluentSettings(cfg)
	s.spell = plainSpelling
	array := cfg.Bool(arrayKey)
	if !cfg.IsSet(arrayKey) {
		array = s.batchSize > 1 && rawOr(cfg, prefixKey, "")+rawOr(cfg, suffixKey, "")+rawOr(cfg, separatorKey, "") == ""
	}
	if name := cfg.String(formatKey); name == "string" || name == "auto" && !array {
		s.style, array = textOrJSON, false
	} else {
		s.style = allJSON
	}
	s.frame(cfg, array)
	return s
}

func (f *format) frame(cfg *connect.Config, array bool) {
	f.prefix, f.suffix, f.separator = rawOr(cfg, prefixKey, ""), rawOr(cfg, suffixKey, ""), rawOr(cfg, separatorKey, ",")
	if array {
		f.prefix, f.suffix, f.separator = f.prefix+"[", "]"+f.suffix, ","
	}
}

func (s *settings) readConfluentAuth(cfg *connect.Config) {
	kind := cfg.String(authKey)
	switch kind {
	case "BASIC":
		require(cfg, authKey, "connection.user")
		s.header.Set("Authorization", httpclient.Basic(cfg.String("connection.user"), cfg.String("connection.password")))
	case "BEARER":
		s.authorize(cfg, authKey, "bearer.token", "Bearer ")
	case "OAUTH2":
		s.grant = readGrant(cfg, authKey, "oauth2.token.url", "oauth2.client.auth.mode")
		s.grant.Header = parseHeaders(cfg, "oauth2.client.headers", cfg.String("oauth2.client.header.separator"))
		s.grant.TokenMember = cfg.String("oauth2.token.property")
	}
	for _, use := range [][2]string{{"connection.user", "BASIC"}, {"bearer.token", "BEARER"}, {"oauth2.token.url", "OAUTH2"}} {
		if cfg.IsSet(use[0]) && kind != use[1] {
			cfg.Warnf(use[0], "it has no effect unless %s is %s", authKey, use[1])
		}
	}
}

func aivenSettings(cfg *connect.Config) *settings {
	const authKey, contentTypeKey = "http.authorization.type", "http.headers.content.type"
	s := commonSettings(cfg, "http.url", parseHeaders(cfg, "http.headers.additional", ","))
	s.method = http.MethodPost
	if cfg.IsSet(contentTypeKey) {
		setHeader(cfg, contentTypeKey, s.header, "Content-Type", cfg.String(contentTypeKey))
	}
	s.connection.TLS = httpclient.TLS(cfg, "http.", nil)
	httpclient.TrustAll(cfg, "http.ssl.trust.all.certs", s.connection.TLS)
	s.connection.Timeout, s.connection.TimeoutKey = time.Duration(cfg.Int("http.timeout"))*time.Second, "http.timeout"
	s.connection.ConnectTimeout = s.connection.Timeout

	switch cfg.String(authKey) {
	case "static":
		s.authorize(cfg, authKey, "http.headers.authorization", "")
	case "oauth2":
		s.grant = readGrant(cfg, authKey, "oauth2.access.token.url", "oauth2.client.authorization.mode")
		s.grant.Header = http.Header{"User-Agent": {httpclient.UserAgent}}
		s.grant.Form = url.Values{cfg.String("oauth2.request.grant.type.property"): {cfg.String("oauth2.grant.type")}}
		s.grant.IDField = cfg.String("oauth2.request.client.id.property")
		s.grant.SecretField = cfg.String("oauth2.request.client.secret.property")
		s.grant.TokenMember = cfg.String("oauth2.response.token.property")
	}
	s.warnOfPlainLogin(cfg, "http.url")

	s.style, s.spell = textOrJSON, plainSpelling
	s.json = connect.JSONOptions{NumericDecimals: cfg.String("decimal.format") == "NUMERIC"}
	if cfg.Bool("batching.enabled") {
		s.prefix, s.suffix, s.separator = rawOr(cfg, prefixKey, ""), rawOr(cfg, suffixKey, "\n"), rawOr(cfg, separatorKey, "\n")
	} else {
		s.batchSize = 1
	}
	return s
}

func (s *settings) warnOfPlainLogin(cfg *connect.Config, key string) {
	if s.url == nil {
		return
	}
	if u, err := httpclient.ParseURL(s.url[0].Text); err == nil && (s.grant != nil || httpclient.HasLogin(u, s.header)) {
		exposure.WarnOfPlainLogin(cfg, key, u)
	}
}

func (s *settings) authorize(cfg *connect.Config, because, key, scheme string) {
	require(cfg, because, key)
	setHeader(cfg, key, s.header, "Authorization", scheme+cfg.String(key))
}

func require(cfg *connect.Config, because string, keys ...string) {
	for _, key := range keys {
		if !cfg.IsSet(key) {
			cfg.Errorf(key, "it is required when %s is %s", because, cfg.String(because))
		}
	}
}

// rawOr is for keys whose spaces and newlines count, and which may be empty on purpose.
func rawOr(cfg *connect.Config, key, absent string) string {
	if text, ok := cfg.Raw(key); ok {
		return text
	}
	return absent
}

func setHeader(cfg *connect.Config, key string, header http.Header, name, value string) {
	if !httpguts.ValidHeaderFieldValue(value) {
		cfg.Errorf(key, "a header can't hold a line break or another control character")
	}
	header.Set(name, value)
}

// parseHeaders quotes no header in its errors, since one may be a secret.
func parseHeaders(cfg *connect.Config, key, separator string) http.Header {
	header := http.Header{}
	for i, item := range strings.Split(cfg.String(key), separator) {
		name, value, ok := strings.Cut(item, ":")
		name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
		switch {
		case name == "" && !ok:
		case !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			cfg.Errorf(key, "header %d is not name:value on one line; %q goes between headers", i+1, separator)
		case name == "Content-Length" || name == "Transfer-Encoding":
			cfg.Errorf(key, "%s follows from the body, and can't be set", name)
		default:
			header.Add(name, value)
		}
	}
	if header["User-Agent"] == nil {
		header.Set("User-Agent", httpclient.UserAgent)
	}
	return header
}

// clientErrors returns the statuses from 400 to 499 in a list such as "404,420-429,500-".
func clientErrors(cfg *connect.Config, key string) (statuses []int) {
	for _, item := range cfg.List(key) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		lowest, fromErr := strconv.Atoi(cmp.Or(strings.TrimSpace(from), "100"))
		highest, toErr := strconv.Atoi(cmp.Or(strings.TrimSpace(to), "599"))
		if fromErr != nil || toErr != nil || lowest < 100 || lowest > highest {
			cfg.Errorf(key, "%.40q is not a status or a range such as 400-499", item)
			return nil
		}
		if key == statusesKey && (lowest < 400 || highest > 499) {
			cfg.Errorf(key, "%.40q is outside 400-499, so it can't be a record's fault", item)
		}
		for status := max(lowest, 400); status <= min(highest, 499); status++ {
			statuses = append(statuses, status)
		}
	}
	return statuses
}
