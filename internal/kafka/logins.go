package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	protocolKey  = "security.protocol"
	mechanismKey = "sasl.mechanism"
	jaasKey      = "sasl.jaas.config"
	tokenURLKey  = "sasl.oauthbearer.token.endpoint.url"
)

// withholdLogin takes the worker's login out of a client's merged properties if
// the connector would send it to an address that the worker's config does not name.
func (s Source) withholdLogin(role Role, props, written map[string]string) connect.Problems {
	override := string(role) + ".override."
	own, _ := Source{Worker: s.Worker}.merge(role)
	var moved string
	var login []string
	switch {
	case !namesOnly(props[BootstrapKey], own[BootstrapKey]):
		moved, login = BootstrapKey, []string{"sasl.", "ssl.keystore.", "ssl.key.password"}
	case !namesOnly(props[tokenURLKey], own[tokenURLKey]):
		moved, login = tokenURLKey, []string{jaasKey, "sasl.oauthbearer.client."}
	default:
		return nil
	}
	hasLogin := func() bool {
		return props[jaasKey] != "" || props["sasl.oauthbearer.client.credentials.client.secret"] != ""
	}
	for name := range props {
		isLogin := slices.ContainsFunc(login, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if isLogin && name != mechanismKey && written[name] != override+name {
			delete(props, name)
			written[name] = override + name // where it is now missing
		}
	}
	// A mechanism alone is a login where it is AWS_MSK_IAM.
	if hasLogin() || strings.HasPrefix(written[mechanismKey], override) || !strings.Contains(strings.ToUpper(props[protocolKey]), "SASL") {
		return nil
	}
	props[protocolKey] = "PLAINTEXT" // spares the complaints about each missing key
	return connect.Problems{{Key: moved, Message: fmt.Sprintf(
		"another address does not get the worker's credentials: set %s%s=..., or %[1]s%[3]s=SSL or PLAINTEXT if it needs none", override, jaasKey, protocolKey)}}
}

// namesOnly reports whether each address of a list is a known one.
func namesOnly(list, known string) bool {
	split := func(s string) []string { return strings.Fields(strings.ReplaceAll(s, ",", " ")) }
	return !slices.ContainsFunc(split(list), func(address string) bool { return !slices.Contains(split(known), address) })
}

// requireProtocol refuses keys for TLS or a login that would be passed over
// because security.protocol was forgotten.
func (s Source) requireProtocol(props, written map[string]string) connect.Problems {
	if strings.TrimSpace(props[protocolKey]) != "" {
		return nil
	}
	all := make(map[string]string)
	maps.Copy(all, s.Worker) // for keys that only other clients know, such as sasl.username
	maps.Copy(all, props)
	var tls, sasl string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch {
		case strings.TrimSpace(all[name]) == "", name == "ssl.client.auth": // the REST API's
		case strings.HasPrefix(name, "sasl."):
			sasl = name
		case strings.HasPrefix(name, "ssl.") && (cmp.Or(written[name], name) != name || !s.servesHTTPS()):
			tls = name
		}
	}
	key, meant := tls, "SSL"
	if sasl != "" {
		key, meant = sasl, "SASL_SSL"
	}
	if key == "" {
		return nil
	}
	return connect.Problems{{Key: key, Message: fmt.Sprintf(
		"%s is not set, so Kafka would be reached with no TLS and no authentication: write %s%[1]s=%[3]s, or the protocol that you mean",
		protocolKey, strings.TrimSuffix(written[key], key), meant)}}
}

// servesHTTPS reports whether the worker's ssl.* keys are there for the REST API, as Connect allows.
func (s Source) servesHTTPS() bool {
	return strings.Contains(strings.ToUpper(s.Worker["listeners"]), "HTTPS://") && len(withPrefix(s.Worker, "listeners.https.ssl.key")) == 0
}
