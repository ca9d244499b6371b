//go:build servers

package security

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

const ticketLife = 12 * time.Second

// kdc is MIT's, with keytabs for alice and for a broker at 127.0.0.1.
type kdc struct {
	t   *testing.T
	dir string
	env []string
}

func startKDC(t *testing.T) kdc {
	k, address := kdc{t: t, dir: t.TempDir()}, harness.FreeAddress(t)
	harness.Check(t, os.WriteFile(k.path("krb5.conf"), fmt.Appendf(nil, `[libdefaults]
default_realm = TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[logging]
kdc = STDERR
[realms]
TEST = {
  kdc = %s
  kdc_listen = ""
  kdc_tcp_listen = %[1]s
  database_name = %s/db
  key_stash_file = %[2]s/stash
  max_renewable_life = 1h
}
`, address, k.dir), 0o600))
	k.env = []string{"KRB5_CONFIG=" + k.path("krb5.conf"), "KRB5_KDC_PROFILE=" + k.path("krb5.conf")}
	k.start("/usr/sbin/kdb5_util", "create", "-s", "-P", password).Output()
	for _, query := range []string{
		fmt.Sprintf("addprinc -randkey -maxlife %s -maxrenewlife 1h alice", ticketLife), "ktadd -k " + k.path("alice") + " alice",
		"addprinc -randkey kafka/127.0.0.1", "ktadd -k " + k.path("kafka") + " kafka/127.0.0.1",
	} {
		k.start("/usr/sbin/kadmin.local", "-q", query).Output()
	}
	k.start("/usr/sbin/krb5kdc", "-n", "-r", "TEST").WaitLog("commencing operation")
	return k
}

func (k kdc) path(name string) string { return filepath.Join(k.dir, name) }

func (k kdc) start(program string, args ...string) *harness.Process {
	process := harness.NewProcess(k.t, filepath.Base(program), program, args...)
	process.Env = k.env
	process.Start()
	return process
}

func TestKerberos(t *testing.T) {
	t.Parallel()
	const module = "com.sun.security.auth.module.Krb5LoginModule required "
	k := startKDC(t)
	kafka := harness.StartKafka(t, harness.KafkaOptions{
		Listeners: map[string]string{"TICKETS": "SASL_PLAINTEXT"},
		JVM:       append([]string{"-Djava.security.krb5.conf=" + k.path("krb5.conf")}, harness.QuickJVM...),
		Props: harness.Props{
			"sasl.enabled.mechanisms": "GSSAPI", "sasl.kerberos.service.name": "kafka",
			"listener.name.tickets.gssapi.sasl.jaas.config": module + `useKeyTab=true storeKey=true keyTab="` + k.path("kafka") + `" principal="kafka/127.0.0.1@TEST";`,
		},
	})
	newWorker := func(t *testing.T, options string, connector harness.Props) *harness.Worker {
		worker := harness.NewWorker(t, harness.Props{
			"bootstrap.servers": kafka.Listener("TICKETS"), "security.protocol": "SASL_PLAINTEXT",
			"sasl.kerberos.service.name": "kafka", "sasl.jaas.config": module + options + ";",
		}, connector)
		worker.Env = k.env
		return worker
	}

	for name, options := range map[string]string{
		"keytab":       `useKeyTab=true storeKey=true keyTab="` + k.path("alice") + `" principal="alice@TEST"`,
		"ticket cache": `useTicketCache=true renewTGT=true ticketCache="` + k.path("cache") + `"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := harness.Attach(t, kafka.Bootstrap)
			topic := client.NewTopic("orders", 1)
			client.ProduceNumbered(topic, 0, 10)
			connector, out := sink(t, topic)
			worker := newWorker(t, options, connector)
			if strings.Contains(options, "ticketCache") {
				k.start("/usr/bin/kinit", "-k", "-t", k.path("alice"), "-c", k.path("cache"), "-r", "1h", "alice").Output()
			}
			worker.Start()
			harness.Check(t, harness.WaitNumbered(t, out, 0, 10).ExactlyOnce())

			time.Sleep(ticketLife) // the first ticket expires, and a restart needs new connections
			worker.REST("POST", "/connectors/"+topic+"/restart?includeTasks=true", nil)
			client.ProduceNumbered(topic, 10, 20)
			harness.Check(t, harness.WaitNumbered(t, out, 0, 20).ExactlyOnce())
		})
	}
	for options, want := range map[string]string{
		`useKeyTab=true keyTab="` + k.path("alice") + `" principal="bob"`:       "the Kerberos authentication of bob failed",
		`useKeyTab=true keyTab="` + k.path("krb5.conf") + `" principal="alice"`: "is not a keytab",
		`useTicketCache=true ticketCache="` + k.path("none") + `"`:              "run kinit",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			connector, _ := sink(t, harness.Unique("orders"))
			worker := newWorker(t, options, connector)
			worker.Start()
			worker.WaitLog(want)
		})
	}
}
