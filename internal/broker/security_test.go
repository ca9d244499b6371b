package broker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sinkworker/sinkworker/auth"
	"github.com/sinkworker/sinkworker/internal/net/testcert"
)

// logins gives each user on the listeners the password NAME-secret, under every mechanism.
func logins(listeners string, users ...string) props {
	line := "PlainLoginModule required"
	for _, user := range users {
		line += fmt.Sprintf(` "user_%s"="%s-secret"`, user, user)
	}
	all := props{}
	for listener := range strings.SplitSeq(listeners, ",") {
		for _, m := range mechanisms {
			all[jaasKey(listener, m)] = line + ";"
		}
	}
	return all
}

func as(user string) kgo.Opt {
	return kgo.SASL(plain.Auth{User: user, Pass: user + "-secret"}.AsMechanism())
}

func dualStack(names ...string) string {
	var all []string
	for _, name := range names {
		all = append(all, name+"://127.0.0.1:0", name+"://[::1]:0")
	}
	return strings.Join(all, ",")
}

func TestEveryProtocolOverBothFamilies(t *testing.T) {
	t.Parallel()
	needIPv6(t)
	ca := testcert.NewCA(t)
	f := start(t, logins("SASL_PLAINTEXT,SASL_SSL", "alice"), ca.Localhost().Props(keyPrefix, testcert.PEM), ca.Props(keyPrefix, testcert.PEM), props{
		keyListeners:                dualStack("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
		keyPrefix + keyClientAuth:   "required", // for SSL, but not SASL_SSL
		keyPrefix + keyMappingRules: "RULE:CN=(.*)/$1/U",
	})
	alice := scram.Auth{User: "alice", Pass: "alice-secret"}
	encrypted := kgo.DialTLSConfig(&tls.Config{RootCAs: ca.Pool()})
	mutual := kgo.DialTLSConfig(&tls.Config{RootCAs: ca.Pool(), Certificates: []tls.Certificate{ca.Issue("bob").TLS()}})
	clients := map[string][][]kgo.Opt{
		"PLAINTEXT":      {nil},
		"SSL":            {{mutual}},
		"SASL_PLAINTEXT": {{as("alice")}, {kgo.SASL(alice.AsSha256Mechanism())}},
		"SASL_SSL":       {{encrypted, as("alice")}, {encrypted, kgo.SASL(alice.AsSha512Mechanism())}},
	}
	for i, l := range f.Endpoints() {
		for j, opts := range clients[l.Name] {
			topic := fmt.Sprintf("t%d-%d", i, j)
			check(t, f.send(f.client(l.Address(), opts...), topic, l.Name))
			if got := f.poll(f.client(l.Address(), append(opts, kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic))...), 1); got[0] != "0:"+l.Name {
				t.Errorf("%s: got %v", l, got)
			}
		}
	}
	f.wantLog("logged in", "listener=SSL principal=User:BOB client=[::1]")
	f.wantLog("logged in", "listener=SASL_SSL principal=User:alice client=127.0.0.1", "mechanism=SCRAM-SHA-512")
}

func TestFailedLoginsAreRefusedAndExplained(t *testing.T) {
	t.Parallel()
	ca, stranger := testcert.NewCA(t), testcert.NewCA(t)
	f := start(t, logins("SASL_PLAINTEXT", "alice"), ca.Localhost().Props(prefixOf("SSL"), testcert.PKCS12), ca.Props(keyPrefix, testcert.JKS), props{
		keyListeners:                      "PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0",
		keyPrefix + keyMechanisms:         "plain,SCRAM-SHA-256",
		keyPrefix + keyClientAuth:         "required",
		prefixOf("SSL") + keyClientAuth:   " ",
		prefixOf("SSL") + keyMappingRules: "RULE:CN=bob/bob/",
	})
	showing := func(leaf *testcert.Leaf) kgo.Opt {
		return kgo.DialTLSConfig(&tls.Config{RootCAs: ca.Pool(), GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if leaf == nil {
				return new(tls.Certificate), nil
			}
			return new(leaf.TLS()), nil
		}})
	}
	nothing := kgo.ClientID("bare")
	for _, c := range []struct {
		listener string
		opt      kgo.Opt
		want     error // nil stands for any
		log      string
	}{
		{"SASL_PLAINTEXT", kgo.SASL(plain.Auth{User: "alice", Pass: "wrong-secret"}.AsMechanism()), kerr.SaslAuthenticationFailed, `PLAIN as \"alice\": invalid user name or password`},
		{"SASL_PLAINTEXT", kgo.SASL(scram.Auth{User: "eve", Pass: "eve-secret"}.AsSha256Mechanism()), kerr.SaslAuthenticationFailed, `SCRAM-SHA-256 as \"eve\": invalid`},
		{"SASL_PLAINTEXT", kgo.SASL(scram.Auth{User: "alice", Pass: "alice-secret"}.AsSha512Mechanism()), kerr.UnsupportedSaslMechanism, "offers [PLAIN SCRAM-SHA-256]"},
		{"SASL_PLAINTEXT", nothing, nil, "sent Metadata before it authenticated"},
		{"SSL", nothing, nil, "does not speak TLS"},
		{"SSL", showing(nil), nil, "didn't provide a certificate"},
		{"SSL", showing(stranger.Issue("bob")), nil, "unknown authority"},
		{"SSL", showing(ca.Issue("eve")), nil, `no principal mapping rule matches \"CN=eve\"`},
		{"PLAINTEXT", showing(nil), nil, "speaks TLS, and this listener does not"},
		{"PLAINTEXT", as("alice"), kerr.IllegalSaslState, ""},
	} {
		err := f.client(f.address(c.listener), c.opt, kgo.RequestRetries(0)).Ping(f.context())
		if err == nil || c.want != nil && !errors.Is(err, c.want) {
			t.Errorf("%s, %s: got %v, want %v", c.listener, c.log, err, c.want)
		}
		f.wantLog("listener="+c.listener, c.log)
	}
	if strings.Contains(f.logText(), "-secret") {
		t.Errorf("the log holds a password:\n%s", f.logText())
	}
}

func TestLoginOfAClientOlderThanSaslAuthenticate(t *testing.T) {
	t.Parallel()
	f := start(t, logins("SASL_PLAINTEXT", "alice"), props{keyListeners: "SASL_PLAINTEXT://127.0.0.1:0"})
	begin := func(password string) (*raw, frame) {
		c := f.raw("SASL_PLAINTEXT")
		ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 0, Mechanism: "PLAIN"})
		return c, frame("size\x00alice\x00" + password).sealed()
	}
	c, token := begin("alice-secret")
	_, err := c.roundTrip(token)
	check(t, err)
	ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{})

	c, token = begin("wrong")
	c.wantClosed(token)
}

func (f *fixture) grant(acls *kadm.ACLBuilder) {
	f.t.Helper()
	results, err := f.admin().CreateACLs(f.context(), acls.ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll))
	check(f.t, err)
	for _, r := range results {
		check(f.t, r.Err)
	}
}

func TestOneLoginIsAllowedOnOneListenerAndDeniedOnAnother(t *testing.T) {
	t.Parallel()
	needIPv6(t)
	f := start(t, logins("CLIENT,INTERNAL_SASL", "alice", "admin"), props{
		keyListeners:           dualStack("CLIENT", "REPLICATION", "INTERNAL_SASL"),
		keyProtocolMap:         "CLIENT:SASL_PLAINTEXT,REPLICATION:PLAINTEXT,INTERNAL_SASL:SASL_PLAINTEXT",
		keyPrefix + keyBuilder: "listener",
		keyAuthorizer:          standardAuthorizer,
		keySuperUsers:          "User:INTERNAL_SASL/admin",
	})
	f.grant(kadm.NewACLs().Allow("User:INTERNAL_SASL/alice").Topics("orders").Groups("readers"))

	for _, f := range []*fixture{f, f.crash()} {
		for _, l := range f.Endpoints() {
			for user, topic := range map[string]string{"alice": "orders", "admin": "anything"} {
				var login []kgo.Opt
				if l.Protocol.UsesSASL() {
					login = append(login, as(user))
				}
				var want error = kerr.TopicAuthorizationFailed
				if l.Name == "INTERNAL_SASL" {
					want = nil
				}
				if err := f.send(f.client(l.Address(), append(login, kgo.DisableIdempotentWrite(), kgo.UnknownTopicRetries(0))...), topic, "x"); !errors.Is(err, want) {
					t.Errorf("%s on %s: got %v, want %v", user, l, err, want)
				}
			}
		}
	}
	f.wantLog("denied", "listener=CLIENT principal=User:CLIENT/alice client=[::1]", "resource=Topic:orders")
	f.wantLog("denied", "listener=REPLICATION principal=User:REPLICATION/ANONYMOUS")

	internal := f.address("INTERNAL_SASL")
	f.poll(f.client(internal, as("alice"), kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("orders")), 2)
	f.grant(kadm.NewACLs().Allow("User:INTERNAL_SASL/alice").Groups("newer"))
	f.poll(f.client(internal, as("alice"), kgo.ConsumerGroup("newer"), kgo.ConsumeTopics("orders"), kgo.ServerSideBalancer()), 2)
	err := f.client(internal, as("alice"), kgo.ConsumerGroup("others"), kgo.ConsumeTopics("orders")).PollFetches(f.context()).Err()
	if !errors.Is(err, kerr.GroupAuthorizationFailed) {
		t.Errorf("another group: got %v", err)
	}
	f.wantLog("denied", "principal=User:INTERNAL_SASL/alice", "resource=Group:others")

	results, err := kadm.NewClient(f.client(internal, as("alice"))).CreateACLs(f.context(),
		kadm.NewACLs().Allow("User:*").Clusters().ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll))
	if err != nil || !errors.Is(results[0].Err, kerr.ClusterAuthorizationFailed) {
		t.Errorf("alice granting herself more: got %v, %v", results, err)
	}
	f.wantLog("denied", "request=CreateACLs resource=Cluster")
}

func TestDescribeGrantsNeitherReadingNorCreating(t *testing.T) {
	t.Parallel()
	f := start(t, props{keyAuthorizer: standardAuthorizer})
	_, err := f.admin().CreateACLs(f.context(),
		kadm.NewACLs().Allow("User:ANONYMOUS").Topics("*").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe))
	check(t, err)
	f.produce("secret", "x")

	if err := f.client(f.address("PLAINTEXT"), kgo.ConsumeTopics("secret")).PollFetches(f.context()).Err(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("reading: got %v", err)
	}
	f.wantLog("denied", "request=Fetch resource=Topic:secret")
	asked := ask[*kmsg.MetadataResponse](f.raw("PLAINTEXT"), &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: new("new")}}})
	if code := asked.Topics[0].ErrorCode; code != kerr.TopicAuthorizationFailed.Code || f.engine.TopicInfo("new") != nil {
		t.Errorf("auto-creation: got %v", kerr.ErrorForCode(code))
	}
}

func TestACLsOnAnyNameAndHost(t *testing.T) {
	t.Parallel()
	needIPv6(t)
	const name = "CN=Jürgen 100%41,O=a=b"
	f := newFixture(t, props{keyListeners: dualStack("PLAINTEXT"), keyAuthorizer: standardAuthorizer, keyPrefix + keyBuilder: "fixed"})
	f.builders = map[string]auth.PrincipalBuilder{"fixed": auth.BuilderFunc(func(auth.Context) (auth.Principal, error) { return auth.User(name), nil })}
	check(t, f.start())
	f.grant(kadm.NewACLs().Allow("User:"+name).Topics("short", "long"))
	f.grant(kadm.NewACLs().Deny("User:" + name).DenyHosts("::1").Topics("short"))
	f.grant(kadm.NewACLs().Deny("User:" + name).DenyHosts("0:0:0:0:0:0:0:1").Topics("long"))

	for _, l := range f.Endpoints() {
		for _, topic := range []string{"short", "long"} {
			err := f.send(f.client(l.Address(), kgo.UnknownTopicRetries(0)), topic, "x")
			if want := map[string]error{"::1": kerr.TopicAuthorizationFailed}[l.Host]; !errors.Is(err, want) {
				t.Errorf("%s from %s: got %v, want %v", topic, l.Host, err, want)
			}
		}
	}
	filter := kadm.NewACLs().Deny("User:" + name).DenyHosts("::1").Topics().ResourcePatternType(kadm.ACLPatternAny).Operations()
	described, err := f.admin().DescribeACLs(f.context(), filter)
	if err != nil || len(described[0].Described) != 2 || described[0].Described[0].Principal != "User:"+name {
		t.Errorf("described %+v, %v", described, err)
	}
	deleted, err := f.admin().DeleteACLs(f.context(), filter)
	if err != nil || len(deleted[0].Deleted) != 2 || deleted[0].Deleted[0].Principal != "User:"+name {
		t.Errorf("deleted %+v, %v", deleted, err)
	}
}

func TestACLsNeedAnAuthorizer(t *testing.T) {
	t.Parallel()
	f := start(t)
	results, err := f.admin().CreateACLs(f.context(),
		kadm.NewACLs().Deny("User:*").Topics("t").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll))
	if err != nil || !errors.Is(results[0].Err, kerr.SecurityDisabled) {
		t.Errorf("got %v, %v", results, err)
	}
}

func TestABuilderCanRefuseOrPanic(t *testing.T) {
	t.Parallel()
	f := newFixture(t, props{
		keyListeners: "A://127.0.0.1:0,B://127.0.0.1:0,C://127.0.0.1:0", keyProtocolMap: "A:PLAINTEXT,B:PLAINTEXT,C:PLAINTEXT",
		keyAuthorizer: standardAuthorizer, keyPrefix + keyBuilder: "custom",
	})
	f.builders = map[string]auth.PrincipalBuilder{"custom": auth.BuilderFunc(func(c auth.Context) (auth.Principal, error) {
		switch c.ListenerName() {
		case "A":
			return auth.Principal{}, errors.New("not today")
		case "B":
			return auth.Principal{Type: "Group", Name: "ops"}, nil
		}
		panic("a bug")
	})}
	check(t, f.start())
	for listener, want := range map[string]string{"A": "not today", "B": "only to principals of the type User", "C": "a bug"} {
		f.raw(listener).wantClosed(nil)
		f.wantLog("listener="+listener, want)
	}
	f.produce("t", "still up")
}

func TestConnectionLimits(t *testing.T) {
	t.Parallel()
	for _, key := range []string{keyMaxConnections, keyMaxPerAddress} {
		f := start(t, props{key: "1"})
		first := f.raw("PLAINTEXT")
		ask[*kmsg.ApiVersionsResponse](first, &kmsg.ApiVersionsRequest{})
		f.raw("PLAINTEXT").wantClosed(nil)
		f.wantLog("connection refused", key+" is reached")
		f.produce("t", "the worker still gets in")

		check(t, first.Close())
		f.eventually("a free connection", func() bool {
			_, err := f.raw("PLAINTEXT").call(&kmsg.ApiVersionsRequest{})
			return err == nil
		})
	}
}

func TestSilentClientsAreDropped(t *testing.T) {
	t.Parallel()
	f := start(t, logins("SASL_PLAINTEXT", "alice"), testcert.NewCA(t).Localhost().Props(keyPrefix, testcert.PEM), props{
		keyListeners: "PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0", keyHandshakeTimeout: "50", keyIdleTimeout: "50",
	})
	for _, l := range f.Endpoints() {
		f.raw(l.Name).wantClosed(nil)
	}
	f.wantLog("listener=SSL", "not finished within "+keyHandshakeTimeout)
	f.wantLog("listener=SASL_PLAINTEXT", "not finished within "+keyHandshakeTimeout)
}

func TestAPrincipalWithoutACLsChangesAndLearnsNothing(t *testing.T) {
	t.Parallel()
	f := start(t, props{keyAuthorizer: standardAuthorizer, keyMinSession: "1"})
	f.produce("t0", "confidential")
	member := f.own(kgo.ConsumerGroup("g0"), kgo.ConsumeTopics("t0"))
	f.poll(member, 1)
	check(t, member.CommitUncommittedOffsets(f.context()))
	member.Close()
	state := func() string {
		topics, err := f.engine.listTopics()
		check(t, err)
		acls, err := os.ReadFile(f.dir.file("acls.json"))
		check(t, err)
		groups, err := f.admin().ListGroups(f.context())
		check(t, err)
		return fmt.Sprint(len(topics), f.engine.TopicInfo("t0"), endOffsets(f), f.engine.PartitionInfo("t0", 0), groups, f.engine.GroupInfo("g0"), string(acls))
	}
	before := state()

	g := newGenerator(0, f.apis)
	c := f.raw("PLAINTEXT")
	for range 40 {
		for _, key := range served {
			req := g.request(key)
			if fetch, ok := req.(*kmsg.FetchRequest); ok {
				fetch.MaxWaitMillis = 0
			}
			answer, err := c.roundTrip(encode(req))
			if err != nil {
				c = f.raw("PLAINTEXT")
			}
			if strings.Contains(string(answer), "confidential") {
				t.Errorf("%s gave away a record", key.Name())
			}
		}
	}
	wantHealthy(t, f)
	if after := state(); after != before {
		t.Errorf("the broker held\n%s\nand holds\n%s", before, after)
	}
}
