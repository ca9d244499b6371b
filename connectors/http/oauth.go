package http

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/internal/net/exposure"
	"github.com/sinkworker/sinkworker/internal/net/oauth"
)

// readGrant reads what the classes have in common. Only the keys' names differ.
func readGrant(cfg *connect.Config, because, urlKey, modeKey string) *oauth.Grant {
	require(cfg, because, urlKey, clientIDKey, clientSecretKey)
	g := &oauth.Grant{ID: cfg.String(clientIDKey), Secret: cfg.String(clientSecretKey), Scope: cfg.String(scopeKey), Encoded: true}
	if cfg.String(modeKey) != "header" {
		g.Placement = oauth.InForm
	}
	if endpoint, err := httpclient.ParseURL(cfg.String(urlKey)); err == nil {
		g.URL = endpoint.String()
		exposure.WarnOfPlainLogin(cfg, urlKey, endpoint)
	} else if cfg.IsSet(urlKey) {
		cfg.Errorf(urlKey, "%v", err)
	}
	return g
}

// call adds an OAuth2 token, and tries a new one at once if it is refused.
func (s *sink) call(ctx context.Context, request httpclient.Request) (reply *httpclient.Reply, err error) {
	if s.tokens == nil {
		return s.client.Do(ctx, request)
	}
	var token string
	for range 2 {
		if token, err = s.tokens.Token(ctx, token); err != nil {
			outage := &connect.OutageError{Err: fmt.Errorf("get an OAuth2 token: %w", err)}
			if refusal, ok := errors.AsType[*oauth.Refusal](err); ok {
				outage.RetryAfter = httpclient.RetryAfter(refusal.Header)
			}
			return nil, outage
		}
		request.Header = maps.Clone(request.Header)
		request.Header["Authorization"] = []string{"Bearer " + token}
		if reply, err = s.client.Do(ctx, request); err != nil || reply.Status != http.StatusUnauthorized {
			break
		}
	}
	return reply, err
}
