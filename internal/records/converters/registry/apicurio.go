package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	apicurioProbe = "/system/info"

	apicurioPrefix = "apicurio.registry."
	useIDKey       = apicurioPrefix + "use-id"
	usernameKey    = apicurioPrefix + "auth.username"
	passwordKey    = apicurioPrefix + "auth.password"
)

// apicurioNames pairs Apicurio's keys with those of [Keys] that mean the same.
var apicurioNames = [][2]string{
	{"url", urlKey}, {"proxy.host", proxyHostKey}, {"proxy.port", proxyPortKey},
	{"auth.service.token.endpoint", issuerKey}, {"auth.client.id", clientIDKey},
	{"auth.client.secret", clientSecretKey}, {"auth.client.scope", scopeKey},
	{"tls.truststore.location", prefix + "ssl.truststore.location"}, {"tls.truststore.password", prefix + "ssl.truststore.password"},
	{"tls.keystore.location", prefix + "ssl.keystore.location"}, {"tls.keystore.password", prefix + "ssl.keystore.password"},
}

// ApicurioKeys declares the keys that Apicurio's converters have.
func ApicurioKeys() (keys connect.Keys) {
	shared := Keys()
	for _, names := range apicurioNames {
		key, _ := shared.Find(names[1])
		key.Name, key.Aliases = apicurioPrefix+names[0], nil
		if store, isTLS := strings.CutPrefix(names[0], "tls."); isTLS {
			key.Aliases = []string{apicurioPrefix + "request.ssl." + store}
		}
		keys = append(keys, key)
	}
	keys[0].Help = "The registry's URL, which ends in /apis/registry/v2 or /apis/registry/v3."
	keys = keys.With(
		connect.Key{Name: useIDKey, Type: connect.StringKey, Choices: []string{"globalId", "contentId"},
			Help: "Which ID a record holds, unless a header names it. By default globalId if the URL ends in v2, and else contentId."},
		connect.Key{Name: usernameKey, Type: connect.StringKey, Help: "The user, for basic authentication."},
		connect.Key{Name: passwordKey, Type: connect.PasswordKey, Help: "The user's password."},
		connect.Key{Name: apicurioPrefix + "avro.encoding", Type: connect.StringKey, Default: "BINARY", Effect: connect.Refused, Help: "Avro is read in binary only."},
	)
	keys = keys.With(Ignored("A record shows where its ID is, and how long.", "id-handler as-confluent headers.enabled").Prefixed(apicurioPrefix)...)
	return keys.With(Ignored("It concerns writing.", "auto-register auto-register.if-exists find-latest artifact-resolver-strategy").Prefixed(apicurioPrefix)...)
}

// NewApicurioConverter returns a converter that reads the ID from a header or a
// prefix, or if isJSON from an envelope. The config must declare [ApicurioKeys].
func (p *Pool) NewApicurioConverter(cfg *connect.Config, isJSON bool, compile Compiler) connect.Converter {
	props, written := make(map[string]string), map[string]string{userInfoKey: usernameKey, bearerSourceKey: apicurioPrefix + "auth.service.token.endpoint"}
	for _, names := range apicurioNames {
		props[names[1]], written[names[1]] = cfg.String(apicurioPrefix+names[0]), apicurioPrefix+names[0]
	}
	if cfg.IsSet(usernameKey) {
		props[userInfoKey] = cfg.String(usernameKey) + ":" + cfg.String(passwordKey)
	}
	if props[issuerKey] != "" {
		props[bearerSourceKey] = "OAUTHBEARER"
	}
	shared := Keys().Parse(props)
	c := p.newConverter(shared, "", compile)
	for _, problem := range shared.Problems() {
		problem.Key = cmp.Or(written[problem.Key], problem.Key)
		cfg.Report(problem)
	}
	c.client.probe = apicurioProbe

	f := apicurioFraming{kind: contentID}
	if isV2 := len(c.client.servers) > 0 && strings.HasSuffix(c.client.server().url, "/v2"); cfg.String(useIDKey) == "globalId" || isV2 && !cfg.IsSet(useIDKey) {
		f.kind = globalID
	}
	for i := range c.client.servers {
		if s := &c.client.servers[i]; strings.Contains(s.url, "/apis/ccompat") {
			cfg.Errorf(apicurioPrefix+"url", "that is the API for Confluent's converters: end the URL in /apis/registry/v2 or /apis/registry/v3")
		} else if !strings.HasSuffix(s.url, "/v2") && !strings.HasSuffix(s.url, "/v3") {
			s.url += "/apis/registry/v3"
		}
	}
	if role := cfg.String(connect.ConverterTypeKey); role != "header" {
		f.headerPrefix = "apicurio." + role + "."
	}
	if c.unframe = f.unframe; isJSON {
		c.unframe = f.openEnvelope
	}
	return c
}

type apicurioFraming struct {
	kind         idKind // of an ID that no header names
	headerPrefix string
}

func apicurioID(kind idKind, bigEndian []byte) schemaID {
	id := schemaID{kind: kind}
	copy(id.bytes[8-len(bigEndian):], bigEndian)
	return id
}

func (f apicurioFraming) unframe(in *connect.Encoded) (id schemaID, m Message, err error) {
	for _, h := range in.Headers {
		switch name, isOurs := strings.CutPrefix(h.Key, f.headerPrefix); {
		case !isOurs || f.headerPrefix == "":
		case name == "globalId" && len(h.Value) == 8:
			id = apicurioID(globalID, h.Value)
		case name == "contentId" && len(h.Value) == 8:
			id = apicurioID(contentID, h.Value)
		case name == "encoding" && string(h.Value) != "BINARY":
			return id, m, fmt.Errorf("header %s says that it is not in Avro's binary encoding", h.Key)
		}
	}
	switch b := in.Bytes; {
	case id.kind != numberID:
		return id, Message{Payload: b}, nil
	case len(b) < 5 || b[0] != 0:
		return id, m, errors.New("it has no schema ID, in a header or in front: it was not written by an Apicurio serializer")
	case len(b) >= 9 && binary.BigEndian.Uint32(b[1:]) == 0: // IDs start at 1, so these zeros start one of 8 bytes
		return apicurioID(f.kind, b[1:9]), Message{Payload: b[9:]}, nil
	default:
		return apicurioID(f.kind, b[1:5]), Message{Payload: b[5:]}, nil
	}
}

func (f apicurioFraming) openEnvelope(in *connect.Encoded) (schemaID, Message, error) {
	var envelope struct {
		SchemaID uint64
		Payload  json.RawMessage
	}
	if json.Unmarshal(in.Bytes, &envelope) != nil || envelope.SchemaID == 0 || envelope.Payload == nil {
		return schemaID{}, Message{}, errors.New(`it is not a JSON object of "schemaId" and "payload"`)
	}
	return apicurioID(f.kind, binary.BigEndian.AppendUint64(nil, envelope.SchemaID)), Message{Payload: envelope.Payload}, nil
}

type artifactReference struct{ GroupID, ArtifactID, Version, Name string }

func (c *client) fetchArtifact(ctx context.Context, id schemaID) (_ *fetched, err error) {
	f := new(fetched)
	if f.Text, err = c.getArtifact(ctx, f, id.path(), id.path(), map[artifactReference]bool{}); err != nil {
		return nil, err
	}
	f.digest = sha256.Sum256(fmt.Appendf(nil, "%q %v", f.Source, f.unusable))
	return f, nil
}

// getArtifact returns a schema's text, and adds those that it refers to to f.
func (c *client) getArtifact(ctx context.Context, f *fetched, path, contentPath string, seen map[artifactReference]bool) (string, error) {
	var text json.RawMessage
	if err := c.get(ctx, contentPath, &text); err != nil {
		return "", err
	}
	f.size += len(text)
	var references []artifactReference
	if err := c.get(ctx, path+"/references", &references); err != nil && !errors.Is(err, errNotFound) { // early versions have none
		return "", err
	}
	for _, ref := range references {
		if seen[ref] {
			continue
		}
		if seen[ref] = true; len(seen) > maxReferences || f.size > maxAnswer {
			f.unusable = errTooManyReferences
			break
		}
		path := "/groups/" + url.PathEscape(cmp.Or(ref.GroupID, "default")) + "/artifacts/" + url.PathEscape(ref.ArtifactID) + "/versions/" + url.PathEscape(ref.Version)
		contentPath := path
		if strings.HasSuffix(c.server().url, "/v3") {
			contentPath += "/content"
		}
		referred, err := c.getArtifact(ctx, f, path, contentPath, seen)
		if err != nil {
			return "", fmt.Errorf("it refers to artifact %.200q: %w", ref.ArtifactID, err)
		}
		f.References = append(f.References, Reference{ref.Name, referred})
	}
	return string(text), nil
}
