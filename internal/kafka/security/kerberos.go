package security

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	krb5config "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"

	"github.com/sinkworker/sinkworker/connect"
)

// newKerberos logs in anew for each connection, so that no ticket is old, and a
// new keytab or ticket cache needs no restart.
func newKerberos(config *connect.Config, options map[string]string) sasl.Mechanism {
	isSet := func(option string) bool { return strings.EqualFold(options[option], "true") }
	service := cmp.Or(options["serviceName"], config.String(serviceNameKey))
	var login func(*krb5config.Config) (*client.Client, error)
	switch {
	case service == "":
		config.Errorf(serviceNameKey, "it is required with GSSAPI: name the brokers' service, which is usually kafka")
		return nil
	case isSet("useKeyTab") && options["keyTab"] != "" && options["principal"] != "":
		login = func(realms *krb5config.Config) (*client.Client, error) {
			return loginWithKeytab(realms, options["principal"], options["keyTab"])
		}
	case isSet("useTicketCache"):
		cache := cmp.Or(options["ticketCache"], os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid()))
		if kind, _, found := strings.Cut(cache, ":"); found && kind != "FILE" {
			config.Errorf(jaasKey, "the ticket cache is of type %.20s, and only a file can be read: set ticketCache or KRB5CCNAME to one", kind)
			return nil
		}
		login = ticketCacheAt(strings.TrimPrefix(cache, "FILE:")).login
	default:
		config.Errorf(jaasKey, `GSSAPI needs a keytab or a ticket cache, as in: com.sun.security.auth.module.Krb5LoginModule required `+
			`useKeyTab=true keyTab="/etc/worker.keytab" principal="worker@EXAMPLE.COM"; or useTicketCache=true;`)
		return nil
	}
	return kerberos.Kerberos(func(context.Context) (kerberos.Auth, error) {
		path := cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
		realms, err := krb5config.Load(path)
		if err != nil && !errors.As(err, new(krb5config.UnsupportedDirective)) {
			return kerberos.Auth{}, fmt.Errorf("cannot read Kerberos's settings from %s; KRB5_CONFIG names another file: %w", path, err)
		}
		user, err := login(realms)
		return kerberos.Auth{Client: user, Service: service}, err
	})
}

func loginWithKeytab(realms *krb5config.Config, principal, path string) (*client.Client, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the keyTab in %s: %w", jaasKey, err)
	}
	keys := keytab.New()
	if keys.Unmarshal(data) != nil { // its error quotes the keys
		return nil, fmt.Errorf("the keyTab in %s: %s is not a keytab", jaasKey, path)
	}
	name, realm, _ := strings.Cut(principal, "@")
	user := client.NewWithKeytab(name, cmp.Or(realm, realms.LibDefaults.DefaultRealm), keys, realms, client.DisablePAFXFAST(true))
	if err := user.Login(); err != nil {
		return nil, fmt.Errorf("the Kerberos authentication of %s failed: check the principal and the keyTab in %s, the KDC and this host's clock: %w", principal, jaasKey, err)
	}
	return user, nil
}
