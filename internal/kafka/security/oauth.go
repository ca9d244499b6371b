package security

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	bearer "github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/net/oauth"
	"github.com/sinkworker/sinkworker/internal/net/tlsconfig"
)

const credentialsTimeout = 15 * time.Second

// newOAuth reads Kafka's option names and those of Strimzi's login handler, which start with "oauth.".
func newOAuth(config *connect.Config, options map[string]string) sasl.Mechanism {
	grant := oauth.Grant{
		URL:     cmp.Or(config.String(tokenURLKey), options["oauth.token.endpoint.uri"]),
		ID:      cmp.Or(config.String(clientIDKey), options["clientId"], options["oauth.client.id"]),
		Secret:  cmp.Or(config.String(clientSecretKey), options["clientSecret"], options["oauth.client.secret"]),
		Encoded: config.Bool(urlEncodeKey),
		Scope:   cmp.Or(config.String(scopeKey), options["scope"], options["oauth.scope"]),
		Form:    url.Values{"grant_type": {"client_credentials"}},

		UnstatedLife: time.Minute, // short, since a broker's refusal of a token does not reach us
	}
	if parsed, err := url.Parse(grant.URL); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		config.Errorf(tokenURLKey, "OAUTHBEARER needs the https:// or http:// address of a token endpoint; token files and unsecured tokens are not supported")
	}
	if grant.ID == "" || grant.Secret == "" {
		config.Errorf(jaasKey, "OAUTHBEARER needs the options clientId and clientSecret, or the keys %s and %s", clientIDKey, clientSecretKey)
	}
	if audience := options["oauth.audience"]; audience != "" {
		grant.Form.Set("audience", audience)
	}

	// As in Java, the endpoint's ssl.* keys are options of the JAAS line, apart from those for Kafka.
	tlsConfig, err := tlsconfig.Client(options, "", "oauth.")
	if err != nil {
		config.Errorf(jaasKey, "option %v", err)
	}
	grant.Client = &http.Client{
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
	source := oauth.NewSource(grant)
	return bearer.Oauth(func(ctx context.Context) (bearer.Auth, error) {
		token, err := source.Token(ctx, "")
		if err != nil {
			// Not wrapped: a TLS error from the endpoint must not pass for one from Kafka.
			return bearer.Auth{}, &explained{fmt.Sprintf("no token from %s: %v", tokenURLKey, err), nil}
		}
		return bearer.Auth{Token: token, Extensions: extensions}, nil
	})
}
