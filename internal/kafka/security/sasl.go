package security

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/java/jaas"
)

const mechanisms = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM"

// newMechanism returns nil after reporting an error to config.
func newMechanism(config *connect.Config) sasl.Mechanism {
	var login jaas.Entry
	if config.IsSet(jaasKey) {
		var err error
		if login, err = jaas.Parse(config.String(jaasKey)); err != nil {
			config.Errorf(jaasKey, "%v", err)
			return nil
		}
	}
	name := strings.ToUpper(config.String(mechanismKey))
	switch isKerberos := login.ShortModule() == "Krb5LoginModule"; {
	case name == "" && isKerberos:
		name = "GSSAPI" // Kafka's default
	case name == "":
		config.Errorf(mechanismKey, "it is required with SASL; use %s", mechanisms)
		return nil
	case !slices.Contains([]string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM"}, name):
		config.Errorf(mechanismKey, "%.80q is not supported; use %s", name, mechanisms)
		return nil
	case isKerberos && name != "GSSAPI":
		config.Errorf(jaasKey, "Krb5LoginModule needs %s=GSSAPI", mechanismKey)
		return nil
	}
	if !checkClasses(config) {
		return nil
	}

	switch name {
	case "OAUTHBEARER":
		return newOAuth(config, login.Options)
	case "GSSAPI":
		return newKerberos(config, login.Options)
	case "AWS_MSK_IAM":
		return newIAM(config, login.Options)
	default:
		return newPasswordLogin(config, name, login.Options)
	}
}

// checkClasses refuses Java code that would have found the credentials in its own way.
func checkClasses(config *connect.Config) (ok bool) {
	known := []string{
		"", "DefaultLogin", "KerberosLogin", "KerberosClientCallbackHandler", "SaslClientCallbackHandler", "OAuthBearerSaslClientCallbackHandler", "OAuthBearerRefreshingLogin",
		"OAuthBearerLoginCallbackHandler", "DefaultJwtRetriever", "ClientCredentialsJwtRetriever",
		"JaasClientOauthLoginCallbackHandler", // Strimzi's
		"IAMClientCallbackHandler",            // AWS's
	}
	ok = true
	for _, key := range []string{clientHandlerKey, loginHandlerKey, loginClassKey, retrieverKey} {
		class := config.String(key)
		switch short := class[strings.LastIndexByte(class, '.')+1:]; {
		case slices.Contains(known, short):
			continue
		case short == "IAMOAuthBearerLoginCallbackHandler":
			config.Errorf(key, "IAM over OAUTHBEARER is not supported; remove this key and set %s=AWS_MSK_IAM, which uses the same port", mechanismKey)
		default:
			config.Errorf(key, "the Java class %.200q is not supported; give the credentials in %s", class, jaasKey)
		}
		ok = false
	}
	return ok
}

func newPasswordLogin(config *connect.Config, mechanism string, options map[string]string) sasl.Mechanism {
	user, password := options["username"], options["password"]
	if user == "" || password == "" {
		module := "scram.ScramLoginModule"
		if mechanism == "PLAIN" {
			module = "plain.PlainLoginModule"
		}
		config.Errorf(jaasKey, `%s needs a username and a password, as in: org.apache.kafka.common.security.%s required username="..." password="...";`, mechanism, module)
		return nil
	}
	salted := scram.Auth{User: user, Pass: password, IsToken: strings.EqualFold(options["tokenauth"], "true")}
	switch mechanism {
	case "SCRAM-SHA-256":
		return salted.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return salted.AsSha512Mechanism()
	default:
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	}
}
