package security

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
)

const (
	credentialsTimeout = 15 * time.Second
	maxTokenReply      = 1 << 20
)

// tokenSource gets tokens with the client credentials grant, and keeps the last one.
// It does not use x/oauth2, which always URL-encodes the secret where Kafka by default does not.
type tokenSource struct {
	url, id, secret string
	form            url.Values
	client          *http.Client

	mu                 sync.Mutex
	token              string
	renewAt, expiresAt time.Time
}

// newOAuth reads Kafka's option names and those of Strimzi's login handler, which start with "oauth.".
func newOAuth(config *connect.Config, options map[string]string) sasl.Mechanism {
	source := &tokenSource{
		url:    cmp.Or(config.String(tokenURLKey), options["oauth.token.endpoint.uri"]),
		id:     cmp.Or(config.String(clientIDKey), options["clientId"], options["oauth.client.id"]),
		secret: cmp.Or(config.String(clientSecretKey), options["clientSecret"], options["oauth.client.secret"]),
		form:   url.Values{"grant_type": {"client_credentials"}},
	}
	if parsed, err := url.Parse(source.url); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		config.Errorf(tokenURLKey, "OAUTHBEARER needs the https:// or http:// address of a token endpoint; token files and unsecured tokens are not supported")
	}
	if source.id == "" || source.secret == "" {
		config.Errorf(jaasKey, "OAUTHBEARER needs the options clientId and clientSecret, or the keys %s and %s", clientIDKey, clientSecretKey)
	}
	if config.Bool(urlEncodeKey) {
		source.id, source.secret = url.QueryEscape(source.id), url.QueryEscape(source.secret)
	}
	if scope := cmp.Or(config.String(scopeKey), options["scope"], options["oauth.scope"]); scope != "" {
		source.form.Set("scope", scope)
	}
	if audience := options["oauth.audience"]; audience != "" {
		source.form.Set("audience", audience)
	}

	// As in Java, the endpoint's ssl.* keys are options of the JAAS line, apart from those for Kafka.
	tlsConfig, err := tlsconfig.Client(options, "", "oauth.")
	if err != nil {
		config.Errorf(jaasKey, "option %v", err)
	}
	source.client = &http.Client{
		Timeout:       credentialsTimeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}

	extensions := map[string]string{}
	for name, value := range options {
		if name, ok := strings.CutPrefix(name, "extension_"); ok {
			extensions[name] = value
		}
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := source.get(ctx, time.Now())
		if err != nil {
			// Not wrapped: a TLS error from the endpoint must not pass for one from Kafka.
			return oauth.Auth{}, &explained{fmt.Sprintf("no token from %s: %v", tokenURLKey, err), nil}
		}
		return oauth.Auth{Token: token, Extensions: extensions}, nil
	})
}

// get renews a token after four fifths of its life. If that fails, the old one serves until it expires.
func (s *tokenSource) get(ctx context.Context, now time.Time) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Before(s.renewAt) {
		return s.token, nil
	}
	token, life, err := s.fetch(ctx, now)
	switch {
	case err == nil:
		s.token, s.renewAt, s.expiresAt = token, now.Add(life/5*4), now.Add(life)
	case !now.Before(s.expiresAt):
		return "", err
	}
	return s.token, nil
}

func (s *tokenSource) fetch(ctx context.Context, now time.Time) (token string, life time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, strings.NewReader(s.form.Encode()))
	if err != nil {
		return "", 0, err
	}
	request.SetBasicAuth(s.id, s.secret)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return "", 0, errors.Unwrap(err) // without the URL, whose query may be secret
	}
	defer response.Body.Close()

	var reply struct {
		AccessToken string      `json:"access_token"`
		ExpiresIn   json.Number `json:"expires_in"` // some servers quote it
		Error       string      `json:"error"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxTokenReply)).Decode(&reply)
	if response.StatusCode != http.StatusOK {
		cause := fmt.Sprintf("HTTP %d", response.StatusCode)
		// Only a standard code is repeated: free text might echo the secret.
		switch reply.Error {
		case "invalid_client", "unauthorized_client", "invalid_request", "invalid_grant", "invalid_scope", "unsupported_grant_type", "access_denied":
			cause += " " + reply.Error
		}
		if response.StatusCode == http.StatusBadRequest || response.StatusCode == http.StatusUnauthorized {
			cause += "; the client ID, secret or scope is likely wrong"
		}
		return "", 0, errors.New(cause)
	}
	if err != nil || reply.AccessToken == "" {
		return "", 0, fmt.Errorf("the reply is not JSON of at most %d MiB with an access_token", maxTokenReply>>20)
	}
	seconds, _ := reply.ExpiresIn.Float64()
	return reply.AccessToken, tokenLife(reply.AccessToken, seconds, now), nil
}

// tokenLife takes the life that the endpoint stated, else the one inside a JWT, else a cautious minute.
func tokenLife(token string, statedSeconds float64, now time.Time) time.Duration {
	seconds := cmp.Or(statedSeconds, 60)
	if parts := strings.Split(token, "."); statedSeconds == 0 && len(parts) == 3 {
		var claims struct{ Exp float64 }
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		if json.Unmarshal(payload, &claims) == nil && claims.Exp != 0 {
			seconds = claims.Exp - float64(now.Unix())
		}
	}
	return time.Duration(max(0, min(seconds, 24*60*60))) * time.Second
}
