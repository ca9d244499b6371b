package http

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
)

const (
	maxTokenReply = 1 << 20
	maxTokenLife  = 24 * time.Hour
)

// grant is how a class asks for a token. The vendors let each name be changed, which x/oauth2 does not.
type grant struct {
	urlKey               string
	header               http.Header
	form                 url.Values
	inHeader             bool // or the ID and secret go in the form
	idField, secretField string
	tokenMember          string
}

// tokenSource gets tokens for client credentials, and shares the last one among all tasks.
type tokenSource struct {
	request httpclient.Request
	member  string

	lock          chan struct{} // unlike a mutex, it can be waited for with a context
	authorization string
	renewAt       time.Time
}

func newTokenSource(cfg *connect.Config, because string, g grant) *tokenSource {
	require(cfg, because, g.urlKey, clientIDKey, clientSecretKey)
	endpoint, err := httpclient.ParseURL(cfg.String(g.urlKey))
	if err != nil {
		if cfg.IsSet(g.urlKey) {
			cfg.Errorf(g.urlKey, "%v", err)
		}
		return nil
	}
	if id, secret := cfg.String(clientIDKey), cfg.String(clientSecretKey); g.inHeader {
		g.header.Set("Authorization", httpclient.Basic(id, secret))
	} else {
		g.form.Set(g.idField, id)
		g.form.Set(g.secretField, secret)
	}
	if scope := cfg.String(scopeKey); scope != "" {
		g.form.Set("scope", scope)
	}
	g.header.Set("Content-Type", "application/x-www-form-urlencoded")
	g.header.Set("Accept", "application/json")
	return &tokenSource{
		member: g.tokenMember, lock: make(chan struct{}, 1),
		request: httpclient.Request{
			Method: http.MethodPost, URL: endpoint.String(), Header: g.header, Body: []byte(g.form.Encode()), MaxReply: maxTokenReply,
		},
	}
}

// get returns an Authorization header. It fetches a new token if the last one is old, or is the one that was refused.
func (s *tokenSource) get(ctx context.Context, client *httpclient.Client, refused string) (string, error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if now := time.Now(); s.authorization == refused || !now.Before(s.renewAt) {
		token, life, err := s.fetch(ctx, client)
		if err != nil {
			return "", fmt.Errorf("get an OAuth2 token: %w", err)
		}
		s.authorization, s.renewAt = "Bearer "+token, now.Add(life/5*4)
	}
	return s.authorization, nil
}

func (s *tokenSource) fetch(ctx context.Context, client *httpclient.Client) (token string, life time.Duration, err error) {
	reply, err := client.Do(ctx, s.request)
	if err != nil {
		return "", 0, err
	}
	var members map[string]json.RawMessage
	_ = json.Unmarshal(reply.Body, &members) // what is not there reads as empty
	if !reply.OK() {
		// Only a standard code is repeated, since free text might echo the secret.
		switch code := strings.Trim(string(members["error"]), `"`); code {
		case "invalid_client", "invalid_grant", "invalid_request", "invalid_scope", "unauthorized_client", "unsupported_grant_type":
			return "", 0, reply.Outage(code)
		}
		return "", 0, reply.Outage("")
	}
	if json.Unmarshal(members[s.member], &token) != nil || token == "" || !httpguts.ValidHeaderFieldValue(token) {
		return "", 0, fmt.Errorf("the reply is not JSON of at most %d MiB with a token in %q", maxTokenReply>>20, s.member)
	}
	// Some servers quote the number. Without one, the token serves until it is refused.
	life = maxTokenLife
	if seconds, err := strconv.ParseFloat(strings.Trim(string(members["expires_in"]), `"`), 64); err == nil && seconds > 0 {
		life = time.Duration(min(seconds, life.Seconds()) * float64(time.Second))
	}
	return token, life, nil
}
