// Package oauth gets tokens with OAuth 2's client credentials grant.
//
// It does not use x/oauth2. That always URL-encodes the secret, where Kafka by default does not, and it fixes the
// names in the request and the reply, which the vendors' HTTP connectors let a config change.
package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"
)

// renewalPause is how long a token that is still good serves after its renewal failed, before the next try.
const renewalPause = 5 * time.Second

// Placement is where a request carries the client's ID and secret.
type Placement int

// The placements.
const (
	InHeader       Placement = iota // as a Basic login
	InForm                          // as fields of the body
	InHeaderOrForm                  // in the header, and in the body if that is refused
)

// Grant is how to ask for a token.
type Grant struct {
	Client     *http.Client // with a timeout, and a rule for redirects
	URL        string
	ID, Secret string
	Placement  Placement
	Encoded    bool // in a header, the ID and secret are form-encoded, as RFC 6749 has it
	Scope      string
	Form       url.Values // the grant's type and any other fields; if nil, grant_type=client_credentials
	Header     http.Header

	// These replace client_id, client_secret and access_token.
	IDField, SecretField, TokenMember string

	// UnstatedLife is that of a token for which neither the reply nor a JWT's claims give one. If 0, it is a day.
	UnstatedLife time.Duration
}

// Source keeps the last token. It is safe for concurrent use.
type Source struct {
	grant Grant
	now   func() time.Time

	lock               chan struct{} // unlike a mutex, it can be waited for with a context
	token              string
	renewAt, expiresAt time.Time
}

// NewSource connects to nothing.
func NewSource(g Grant) *Source {
	g.IDField = cmp.Or(g.IDField, "client_id")
	g.SecretField = cmp.Or(g.SecretField, "client_secret")
	g.TokenMember = cmp.Or(g.TokenMember, "access_token")
	g.UnstatedLife = cmp.Or(g.UnstatedLife, longestLife)
	if g.Form == nil {
		g.Form = url.Values{"grant_type": {"client_credentials"}}
	}
	return &Source{grant: g, now: time.Now, lock: make(chan struct{}, 1)}
}

// Token renews a token after four fifths of its life. If that fails, the old one serves until it expires. Refused is
// a token that a server has turned down, or "": it serves no more. No error holds a secret or the URL's path.
func (s *Source) Token(ctx context.Context, refused string) (string, error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	now := s.now()
	if s.token == refused {
		s.expiresAt = time.Time{}
	}
	if now.Before(s.renewAt) && now.Before(s.expiresAt) {
		return s.token, nil
	}

	token, life, err := s.grant.fetch(ctx, s.grant.Placement == InForm, now)
	if _, ok := errors.AsType[*Refusal](err); ok && s.grant.Placement == InHeaderOrForm {
		token, life, err = s.grant.fetch(ctx, true, now)
	}
	switch {
	case err == nil:
		s.token, s.renewAt, s.expiresAt = token, now.Add(life/5*4), now.Add(life)
	case s.now().Before(s.expiresAt):
		s.renewAt = s.now().Add(renewalPause)
	default:
		return "", err
	}
	return s.token, nil
}
