package broker

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/listeners"
)

func TestDefaults(t *testing.T) {
	cfg, problems := Configure(props{"listeners": "HTTP://:1", "no.such.key": "x"}, Options{DataDir: "data"})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	want := []listeners.Listener{
		{Name: "PLAINTEXT", Protocol: listeners.Plaintext, Host: "127.0.0.1", Port: 9092, Optional: true},
		{Name: "PLAINTEXT", Protocol: listeners.Plaintext, Host: "::1", Port: 9092, Optional: true},
	}
	if fmt.Sprintf("%#v", cfg.listeners) != fmt.Sprintf("%#v", want) || cfg.dataDir != "data" || cfg.topics.MaxAge != (168*time.Hour).Milliseconds() || cfg.topics.MaxBytes != -1 {
		t.Errorf("got %+v", cfg)
	}
	if cfg, _ := Configure(props{keyListeners: "PLAINTEXT://[::1]:1"}, Options{DataDir: "data"}); cfg.listeners[0].Optional {
		t.Error("a configured listener is optional")
	}
}

func TestEachMistakeIsOneProblemUnderItsOwnKey(t *testing.T) {
	const (
		sasl     = "broker.listeners=CLIENT://h:1|broker.listener.security.protocol.map=CLIENT:SASL_PLAINTEXT|"
		plainKey = "broker.listener.name.client.plain.sasl.jaas.config"
		alice    = `=PlainLoginModule required user_alice="hunter2";`
	)
	for _, c := range []struct{ config, want string }{
		{"broker.listeners=PLAINTEXT://a:1,SSL://b:1", "error broker.listeners: PLAINTEXT://a:1 and SSL://b:1 share port 1"},
		{"broker.listeners=CLIENT://a:1|" + plainKey + alice, "error broker.listeners: CLIENT://a:1: no security protocol"},
		{"broker.listeners=CLIENT://0.0.0.0:1|broker.listener.security.protocol.map=CLIENT:SASL_PLAINTEXT|" + plainKey + alice, "error broker.advertised.listeners: it is required because"},
		{"broker.listeners=PLAINTEXT://:1", "warning broker.listeners: PLAINTEXT://:1 is beyond loopback and has no authentication"},
		{"broker.listeners=PLAINTEXT://10.0.0.1:1", "warning broker.listeners: PLAINTEXT://10.0.0.1:1 is beyond loopback"},
		{"broker.listeners=SSL://:1|broker.ssl.keystore.location=absent.pem", "error broker.ssl.keystore.location: "},
		{"broker.log.cleanup.policy=shred", "error broker.log.cleanup.policy: "},
		{"broker.advertised.listeners=SSL://a:1", "error broker.advertised.listeners: SSL://a:1: no listener is named SSL"},
		{"broker.listener.security.protocol.map=A:TLS", "error broker.listener.security.protocol.map: "},
		{"broker.listeners=SSL://localhost:1", "error broker.listener.name.ssl.ssl.keystore.location: "},
		{"broker.listeners=SSL://localhost:1|broker.ssl.keystore.location=missing.p12", "error broker.ssl.keystore.location: "},
		{sasl, "error " + plainKey + ": it is required for PLAIN"},
		{sasl + "broker.sasl.enabled.mechanisms=SCRAM-SHA-512", "error broker.listener.name.client.scram-sha-512.sasl.jaas.config: it is required"},
		{sasl + "broker.sasl.enabled.mechanisms=GSSAPI|" + plainKey + alice, "error broker.sasl.enabled.mechanisms: "},
		{sasl + plainKey + `=PlainLoginModule required user_alice="hunter2`, "error " + plainKey + ": "},
		{sasl + plainKey + `=PlainLoginModule required password="hunter2";`, "error " + plainKey + ": it lists no users"},
		{sasl + plainKey + `=PlainLoginModule required user_alice="";`, "error " + plainKey + ": user_alice needs"},
		{sasl + `broker.listener.name.CLIENT.PLAIN.sasl.jaas.config=Krb5LoginModule required;`, "error broker.listener.name.CLIENT.PLAIN.sasl.jaas.config: the login module"},
		{sasl + plainKey + alice + "|broker.listener.name.client.plain.sasl.server.callback.handler.class=X", "error broker.listener.name.client.plain.sasl.server.callback.handler.class: "},
		{sasl + plainKey + alice + "|broker.listener.name.clinet.ssl.client.auth=none", "warning broker.listener.name.clinet.ssl.client.auth: unknown key, so it has no effect; did you mean broker.listener.name.client.ssl.client.auth?"},
		{"broker.listener.name.plaintext.plain.sasl.jaas.config" + alice, "warning broker.listener.name.plaintext.plain.sasl.jaas.config: it has no effect"},
		{"broker.ssl.principal.mapping.rules=RULE:x", "error broker.ssl.principal.mapping.rules: rule 1"},
		{"broker.principal.builder.class=com.example.Mine", `error broker.principal.builder.class: "com.example.Mine" is not one of default, listener`},
		{"broker.authorizer.class.name=com.example.Mine|broker.super.users=User:a", "error broker.authorizer.class.name: "},
		{"broker.authorizer.class.name=" + standardAuthorizer, "warning broker.super.users: ACLs are on"},
		{"broker.authorizer.class.name=" + standardAuthorizer + "|broker.super.users=admin", "error broker.super.users: "},
		{"broker.authorizer.class.name=" + standardAuthorizer + "|broker.super.users=User:a,User:b", "error broker.super.users: "},
		{"broker.super.users=User:a", "warning broker.super.users: it has no effect"},
		{"broker.allow.everyone.if.no.acl.found=true", "error broker.allow.everyone.if.no.acl.found: it is not supported"},
		{"broker.log.dir=a,b", "error broker.log.dir: it names 2 directories"},
		{"broker.num.partition=3", "warning broker.num.partition: unknown key, so it has no effect; did you mean broker.num.partitions?"},
	} {
		config := props{}
		for line := range strings.SplitSeq(c.config, "|") {
			key, value, _ := strings.Cut(line, "=")
			config[key] = value
		}
		cfg, problems := Configure(config, Options{DataDir: "data"})
		if len(problems) != 1 {
			t.Errorf("%s: got %q, want one problem", c.config, problems)
			continue
		}
		got := map[bool]string{true: "warning ", false: "error "}[problems[0].Warning] + problems[0].Key + ": " + problems[0].Message
		if !strings.HasPrefix(got, c.want) || strings.Contains(got, "hunter2") || (cfg != nil) != problems[0].Warning {
			t.Errorf("%s:\n got %s\nwant %s", c.config, got, c.want)
		}
	}
}
