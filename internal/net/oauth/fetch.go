package oauth

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	maxReply    = 1 << 20
	longestLife = 24 * time.Hour
)

// Refusal is an answer of the token endpoint other than 2xx.
type Refusal struct {
	Header http.Header

	host, code string
	status     int
}

func (r *Refusal) Error() string {
	text := fmt.Sprintf("%s answered HTTP %d", r.host, r.status)
	// Only a standard code is repeated, since free text might echo the secret.
	switch r.code {
	case "invalid_client", "unauthorized_client", "invalid_request", "invalid_grant", "invalid_scope", "unsupported_grant_type", "access_denied":
		text += " " + r.code
	}
	if r.status == http.StatusBadRequest || r.status == http.StatusUnauthorized {
		text += "; the client ID, secret or scope is likely wrong"
	}
	return text
}

func (g *Grant) fetch(ctx context.Context, inForm bool, now time.Time) (token string, life time.Duration, err error) {
	request, err := g.request(ctx, inForm)
	if err != nil {
		return "", 0, err
	}
	response, err := g.Client.Do(request)
	if err != nil {
		return "", 0, fmt.Errorf("%s: %w", request.URL.Host, errors.Unwrap(err)) // without the URL, whose query may be secret
	}
	defer response.Body.Close()

	var members map[string]json.RawMessage
	_ = json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&members) // what is not there reads as empty
	unquoted := func(name string) string { return strings.Trim(string(members[name]), `"`) }
	if response.StatusCode/100 != 2 {
		return "", 0, &Refusal{Header: response.Header, host: request.URL.Host, code: unquoted("error"), status: response.StatusCode}
	}
	if json.Unmarshal(members[g.TokenMember], &token) != nil || token == "" || !httpguts.ValidHeaderFieldValue(token) {
		return "", 0, fmt.Errorf("the reply is not JSON of at most %d MiB with a token in %q", maxReply>>20, g.TokenMember)
	}
	stated, _ := strconv.ParseFloat(unquoted("expires_in"), 64) // some servers quote it
	for _, seconds := range []float64{stated, expiryOf(token) - float64(now.Unix())} {
		if seconds > 0 {
			return token, time.Duration(min(seconds, longestLife.Seconds()) * float64(time.Second)), nil
		}
	}
	return token, g.UnstatedLife, nil
}

func (g *Grant) request(ctx context.Context, inForm bool) (*http.Request, error) {
	form := maps.Clone(g.Form)
	if g.Scope != "" {
		form.Set("scope", g.Scope)
	}
	if inForm {
		form.Set(g.IDField, g.ID)
		form.Set(g.SecretField, g.Secret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.URL, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, errors.New("the token endpoint's URL is not valid")
	}
	maps.Copy(request.Header, g.Header)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	if host := g.Header.Get("Host"); host != "" {
		request.Host = host
	}
	switch {
	case inForm:
	case g.Encoded:
		request.SetBasicAuth(url.QueryEscape(g.ID), url.QueryEscape(g.Secret))
	default:
		request.SetBasicAuth(g.ID, g.Secret)
	}
	return request, nil
}

// expiryOf returns when a JWT expires, in Unix seconds, and 0 for any other token.
func expiryOf(token string) float64 {
	var claims struct{ Exp float64 }
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims) // an opaque token may have two dots too
	}
	return claims.Exp
}
