package registry

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/net/exposure"
	"github.com/sinkworker/sinkworker/internal/net/oauth"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
)

// maxAnswer bounds one answer, and one schema with all that it refers to.
const maxAnswer = 16 << 20

var (
	errNotFound = errors.New("the schema registry does not have it")
	errNotJSON  = errors.New("its answer is not a registry's JSON of at most 16 MiB")
)

// client makes one task's requests, several at a time.
type client struct {
	servers []server
	current atomic.Int64 // the server that answered last
	headers http.Header
	probe   string // a path that every registry of this kind answers

	tokens  *oauth.Source // nil without OAuth
	refused atomic.Value  // the token that the last request got a 401 for
}

type server struct {
	url           string // without a login or a final slash
	authorization string
	http          *http.Client
}

func (c *client) server() *server { return &c.servers[c.current.Load()] }

func newClient(cfg *connect.Config) *client {
	tlsConfig, err := tlsconfig.Client(cfg.WithPrefix(""), prefix)
	if err != nil {
		cfg.Report(connect.ProblemsOf(err)...)
		tlsConfig = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	c := &client{headers: requestHeaders(cfg), probe: "/subjects?limit=1"}
	for i, text := range cfg.List(urlKey) {
		u, ok := parseURL(text)
		if !ok {
			cfg.Errorf(urlKey, "URL %d is not like http://host:8081 or https://host", i+1) // not quoted: it may hold a password
			continue
		}
		s := server{authorization: authorization(cfg, u.User), http: newHTTPClient(cfg, tlsConfig, u)}
		if s.authorization != "" || cfg.IsSet(bearerSourceKey) || c.headers.Get("Authorization") != "" {
			exposure.WarnOfPlainLogin(cfg, urlKey, u)
		}
		u.User = nil
		s.url = strings.TrimRight(u.String(), "/")
		c.servers = append(c.servers, s)
	}
	if len(cfg.List(urlKey)) == 0 && cfg.IsSet(urlKey) {
		cfg.Errorf(urlKey, "it holds no URL")
	}
	if cfg.String(bearerSourceKey) == "OAUTHBEARER" {
		c.useOAuth(cfg, tlsConfig)
	}
	return c
}

func parseURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.Fragment == "" && u.RawQuery == ""
}

func newHTTPClient(cfg *connect.Config, tlsConfig *tls.Config, u *url.URL) *http.Client {
	transport := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: cfg.Millis(connectTimeKey)}).DialContext,
		TLSClientConfig:       tlsconfig.ForHost(tlsConfig, u.Hostname()),
		ResponseHeaderTimeout: cfg.Millis(readTimeKey),
		DisableKeepAlives:     true, // requests are rare, and a converter is never closed
	}
	if host, port := cfg.String(proxyHostKey), cfg.Int(proxyPortKey); host != "" && port > 0 {
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(port))})
	}
	return &http.Client{
		Transport: transport,
		Timeout:   cfg.Millis(connectTimeKey) + cfg.Millis(readTimeKey),
		// A redirect could carry the login to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func requestHeaders(cfg *connect.Config) http.Header {
	headers := http.Header{"Accept": {"application/vnd.schemaregistry.v1+json, application/json"}}
	set := func(key, name, value string) {
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			cfg.Errorf(key, "it can't be sent as an HTTP header")
		} else if value != "" {
			headers.Set(name, value)
		}
	}
	for name, value := range cfg.WithPrefix(headerPrefix) {
		set(headerPrefix+name, name, value)
	}
	set(clusterKey, "target-sr-cluster", cfg.String(clusterKey))
	set(identityPoolKey, "Confluent-Identity-Pool-Id", cfg.String(identityPoolKey))
	if source := cfg.String(bearerSourceKey); source == "STATIC_TOKEN" || source == "" && cfg.IsSet(tokenKey) {
		require(cfg, bearerSourceKey, tokenKey)
		set(tokenKey, "Authorization", "Bearer "+cfg.String(tokenKey))
	}
	return headers
}

func require(cfg *connect.Config, by string, keys ...string) {
	for _, key := range keys {
		if !cfg.IsSet(key) {
			cfg.Errorf(key, "it is required with %s=%s", by, cfg.String(by))
		}
	}
}

// authorization returns the header for a login, or "" if there is none.
func authorization(cfg *connect.Config, inURL *url.Userinfo) string {
	login := cfg.String(userInfoKey)
	if cfg.String(basicSourceKey) == "USER_INFO" {
		require(cfg, basicSourceKey, userInfoKey)
	} else if inURL != nil {
		password, _ := inURL.Password()
		login = inURL.Username() + ":" + password
	}
	switch {
	case login == "":
		return ""
	case cfg.IsSet(bearerSourceKey):
		cfg.Errorf(bearerSourceKey, "a user and password are set too: keep one way to authenticate")
	case !strings.Contains(login, ":"):
		cfg.Errorf(userInfoKey, "it must be user:password")
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login))
}

func (c *client) useOAuth(cfg *connect.Config, tlsConfig *tls.Config) {
	require(cfg, bearerSourceKey, issuerKey, clientIDKey, clientSecretKey)
	issuer, _, _ := strings.Cut(cfg.String(issuerKey), "?")
	u, ok := parseURL(issuer)
	if !ok {
		if issuer != "" {
			cfg.Errorf(issuerKey, "it is not an http or https URL")
		}
		return
	}
	exposure.WarnOfPlainLogin(cfg, issuerKey, u)
	c.tokens = oauth.NewSource(oauth.Grant{
		Client: newHTTPClient(cfg, tlsConfig, u), URL: cfg.String(issuerKey),
		ID: cfg.String(clientIDKey), Secret: cfg.String(clientSecretKey), Placement: oauth.InHeaderOrForm, Encoded: true,
		Scope: strings.Join(strings.Fields(cfg.String(scopeKey)), " "),
	})
}

// statusError is an answer other than 200.
type statusError struct {
	status     int
	code       int // the registry's own, such as 40403
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("it answered %d %s", e.status, http.StatusText(e.status))
	if e.status == http.StatusUnauthorized || e.status == http.StatusForbidden {
		text += ": check the converter's basic.auth or bearer.auth keys"
	}
	return text
}

// get reads the JSON at path from the first server that answers. Every error
// but errNotFound is an outage.
func (c *client) get(ctx context.Context, path string, answer any) error {
	outage := &connect.OutageError{}
	first := int(c.current.Load())
	for i := range c.servers {
		at := (first + i) % len(c.servers)
		s := &c.servers[at]
		c.current.Store(int64(at))
		err := c.request(ctx, s, path, answer)
		if err == nil {
			return nil
		}
		if refusal, ok := errors.AsType[*statusError](err); ok {
			if refusal.status == http.StatusNotFound && (refusal.code/100 == http.StatusNotFound || c.isRegistry(ctx, s)) {
				return errNotFound
			}
			outage.RetryAfter = max(outage.RetryAfter, refusal.retryAfter)
		}
		if err = fmt.Errorf("schema registry %s: %w", s.url, err); outage.Err != nil {
			err = fmt.Errorf("%w; %w", outage.Err, err)
		}
		outage.Err = err
	}
	return outage
}

// isRegistry tells a missing schema from a wrong URL or a proxy with nothing
// behind it, whose 404s must not send a whole topic to the dead-letter queue.
func (c *client) isRegistry(ctx context.Context, s *server) bool {
	var answer any
	err := c.request(ctx, s, c.probe, &answer)
	_, isList := answer.([]any)
	return err == nil && (isList || c.probe == apicurioProbe)
}

func (c *client) request(ctx context.Context, s *server, path string, answer any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+path, nil)
	if err != nil {
		return err
	}
	req.Header = c.headers.Clone()
	if s.authorization != "" {
		req.Header.Set("Authorization", s.authorization)
	}
	var token string
	if c.tokens != nil {
		refused, _ := c.refused.Load().(string)
		if token, err = c.tokens.Token(ctx, refused); err != nil {
			return fmt.Errorf("get an OAuth token: %w", err)
		}
		c.refused.Store("")
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := s.http.Do(req)
	if err != nil {
		return errors.Unwrap(err) // a *url.Error, which repeats the URL
	}
	defer resp.Body.Close()

	body := json.NewDecoder(io.LimitReader(resp.Body, maxAnswer))
	if resp.StatusCode == http.StatusUnauthorized {
		c.refused.Store(token)
	}
	if resp.StatusCode != http.StatusOK {
		return refusalOf(resp, body)
	}
	if err := body.Decode(answer); err != nil {
		return fmt.Errorf("%w: %w", errNotJSON, err)
	}
	return nil
}

func refusalOf(resp *http.Response, body *json.Decoder) error {
	var details struct {
		Code int `json:"error_code"`
	}
	_ = body.Decode(&details)                                  // a proxy's page has no code
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")) // 0 if it is absent or a date
	return &statusError{resp.StatusCode, details.Code, time.Duration(max(0, min(seconds, 300))) * time.Second}
}
