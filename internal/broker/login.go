package broker

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/auth"
)

// failedLoginDelay slows down the guessing of passwords, as Kafka does.
const failedLoginDelay = 100 * time.Millisecond

// authenticate establishes the client's principal and opens its pipe to the engine.
func (s *session) authenticate() (err error) {
	if s.inProcess {
		s.engine, err = s.b.engine.connect(s.origin.Client)
		return err
	}
	sec := s.b.cfg.security[s.listener.Name]
	s.allow(s.conn.SetDeadline, s.b.cfg.handshakeTimeout)
	authContext, err := s.handshake(sec)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("not finished within %s (%v)", keyHandshakeTimeout, s.b.cfg.handshakeTimeout)
	} else if err != nil {
		return err
	}

	principal, err := sec.builder.Build(authContext)
	if err != nil {
		return fmt.Errorf("build the principal: %w", err)
	}
	s.principal = principal
	s.restricted = s.b.cfg.acls && !slices.Contains(s.b.cfg.superUsers, principal.String())
	switch {
	case !s.restricted:
		s.engine, err = s.b.engine.connect(s.origin.Client)
	case principal.Type != "User" || principal.Name == "":
		err = errors.New("ACLs apply only to principals of the type User with a name")
	default:
		s.engine, err = s.b.engine.connectAs(principal.Name, s.origin.Client)
	}
	if err != nil {
		return err
	}

	switch c := authContext.(type) {
	case auth.SASLContext:
		s.b.logins.info("client logged in", s.attrs("protocol", c.SecurityProtocol(), "mechanism", string(c.Mechanism))...)
	case auth.SSLContext:
		s.b.logins.info("client logged in", s.attrs("protocol", c.SecurityProtocol())...)
	}
	return nil
}

func (s *session) handshake(sec *security) (auth.Context, error) {
	var state *tls.ConnectionState
	if sec.tls != nil {
		conn := tls.Server(s.conn, sec.tls)
		if err := conn.Handshake(); err != nil {
			if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
				return nil, fmt.Errorf("the client does not speak TLS, and this listener is %s", s.listener.Protocol)
			}
			return nil, fmt.Errorf("TLS handshake: %w", err)
		}
		s.conn, state = conn, new(conn.ConnectionState())
	}
	switch {
	case sec.users != nil:
		mechanism, identity, err := s.login(sec)
		return auth.SASLContext{Origin: s.origin, Mechanism: mechanism, Identity: identity, TLS: state}, err
	case state != nil:
		return auth.SSLContext{Origin: s.origin, TLS: *state}, nil
	default:
		return auth.PlaintextContext{Origin: s.origin}, nil
	}
}

// login runs SASL. No part of it reaches the engine.
func (s *session) login(sec *security) (auth.Mechanism, string, error) {
	req, handshake, err := awaitRequest[*kmsg.SASLHandshakeRequest](s)
	if err != nil {
		return "", "", err
	}
	response := &kmsg.SASLHandshakeResponse{Version: handshake.Version}
	for _, m := range mechanisms {
		if sec.users[m] != nil {
			response.SupportedMechanisms = append(response.SupportedMechanisms, string(m))
		}
	}
	mechanism := auth.Mechanism(handshake.Mechanism)
	users := sec.users[mechanism]
	if users == nil {
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		_, _ = s.conn.Write(req.answer(response)) // the login has failed either way
		return "", "", fmt.Errorf("the client asks for the mechanism %.40q, and this listener offers %v", mechanism, response.SupportedMechanisms)
	}
	exchange, err := users.NewExchange(mechanism)
	if err != nil {
		return "", "", err
	}
	_, err = s.conn.Write(req.answer(response))

	step := s.saslStep
	if handshake.Version == 0 {
		step = s.bareSASLStep
	}
	for done := false; err == nil && !done; {
		done, err = step(exchange)
	}
	if err != nil {
		return "", "", fmt.Errorf("%s as %.100q: %w", mechanism, exchange.Identity(), err)
	}
	return mechanism, exchange.Identity(), nil
}

func (s *session) saslStep(exchange auth.Exchange) (done bool, err error) {
	req, message, err := awaitRequest[*kmsg.SASLAuthenticateRequest](s)
	if err != nil {
		return false, err
	}
	response := &kmsg.SASLAuthenticateResponse{Version: message.Version}
	if response.SASLAuthBytes, done, err = exchange.Step(message.SASLAuthBytes); err != nil {
		time.Sleep(failedLoginDelay)
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("Authentication failed: "+err.Error())
		_, _ = s.conn.Write(req.answer(response)) // the login has failed either way
		return false, err
	}
	_, err = s.conn.Write(req.answer(response))
	return done, err
}

// bareSASLStep serves clients older than Kafka 1.0, whose SASL messages have no header.
func (s *session) bareSASLStep(exchange auth.Exchange) (bool, error) {
	f, err := s.readLoginFrame()
	if err != nil {
		return false, err
	}
	reply, done, err := exchange.Step(f[sizeBytes:])
	if err != nil {
		time.Sleep(failedLoginDelay)
		return false, err
	}
	_, err = s.conn.Write(append(make(frame, sizeBytes), reply...).sealed())
	return done, err
}

// awaitRequest returns the next request of a client that has not logged in. That
// must be an R, though ApiVersions may come first.
func awaitRequest[R kmsg.Request](s *session) (req *request, message R, err error) {
	for {
		var f frame
		if f, err = s.readLoginFrame(); err != nil {
			return nil, message, err
		}
		if req, err = parseRequest(f, s.b.apis); err != nil {
			return nil, message, err
		}
		switch m := req.message.(type) {
		case R:
			return req, m, nil
		case *kmsg.ApiVersionsRequest:
			if _, err = s.conn.Write(req.answer(s.b.apis.answer(m))); err != nil {
				return nil, message, err
			}
		default:
			return nil, message, fmt.Errorf("the client sent %s before it authenticated, and this listener is %s", kmsg.NameForKey(m.Key()), s.listener.Protocol)
		}
	}
}

func (s *session) readLoginFrame() (frame, error) {
	var size [sizeBytes]byte
	if _, err := io.ReadFull(s.conn, size[:]); err != nil {
		return nil, err
	}
	if binary.BigEndian.Uint32(size[:]) > maxLoginBytes {
		return nil, sizeError(size[:], maxLoginBytes)
	}
	return readRest(s.conn, size[:])
}
