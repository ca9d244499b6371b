package listeners_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sinkworker/sinkworker/listeners"
)

type settings struct {
	Listeners, Advertised, Map string
	Valid                      bool
}

func recorded(t testing.TB) []settings {
	t.Helper()
	data, err := os.ReadFile("testdata/listeners.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var all []settings
	for line := range bytes.Lines(data) {
		var s settings
		if err := json.Unmarshal(line, &s); err != nil {
			t.Fatal(err)
		}
		all = append(all, s)
	}
	return all
}

func parse(s settings) ([]listeners.Listener, listeners.Advertised, error) {
	protocols, err := listeners.ParseProtocolMap(s.Map)
	if err != nil {
		return nil, nil, err
	}
	all, err := listeners.Parse(s.Listeners, protocols)
	if err != nil {
		return nil, nil, err
	}
	advertised, err := listeners.ParseAdvertised(s.Advertised, all)
	return all, advertised, err
}

func mustParse(t *testing.T, list string) []listeners.Listener {
	t.Helper()
	all, _, err := parse(settings{Listeners: list})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestConformance(t *testing.T) {
	for _, s := range recorded(t) {
		all, advertised, err := parse(s)
		// That 0.0.0.0 needs an advertised address is the broker's own rule.
		wildcard := slices.ContainsFunc(all, func(l listeners.Listener) bool { return l.Host == "0.0.0.0" })
		if valid := err == nil && (!wildcard || advertised != nil); valid != s.Valid {
			t.Errorf("%+v: valid = %v (%v)", s, valid, err)
		}
	}
}

func TestErrorsNameTheEntriesAndTheRule(t *testing.T) {
	for list, want := range map[string]string{
		"PLAINTEXT://127.0.0.1:1,SSL://localhost:1,SASL_SSL://h:2": "PLAINTEXT://127.0.0.1:1 and SSL://localhost:1 share port 1: only two listeners",
		"SSL://127.0.0.1:1,ssl://[::1]:2":                          "SSL://127.0.0.1:1 and SSL://[::1]:2 share the name SSL: a name may repeat only",
		"SSL://a:1 PLAINTEXT://a:2":                                "separated by commas",
		"SSL://a:65536":                                            `"SSL://a:65536": the port must be`,
		"SSL://a b:1":                                              "cannot contain ' '",
		"X://a:1":                                                  "the defined names are PLAINTEXT, SASL_PLAINTEXT",
		strings.Repeat("SSL://a:0,", 300):                          "the limit is 256",
	} {
		if _, _, err := parse(settings{Listeners: list}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", list, err, want)
		}
	}
}

func TestSharingAPortNeedsOneLiteralOfEachFamily(t *testing.T) {
	kinds := map[string]byte{"10.0.0.1": '4', "0.0.0.0": '4', "[::]": '6', "[fe80::1%lo]": '6', "localhost": 'n', "": 'n'}
	hosts := []string{"10.0.0.1", "0.0.0.0", "[::]", "[fe80::1%lo]", "localhost", ""}
	rapid.Check(t, func(t *rapid.T) {
		var entries []string
		var families []byte
		for _, host := range rapid.SliceOfN(rapid.SampledFrom(hosts), 2, 4).Draw(t, "hosts") {
			name := rapid.SampledFrom([]string{"SSL", "plaintext"}).Draw(t, "name")
			entries = append(entries, fmt.Sprintf("%s://%s:9092", name, host))
			families = append(families, kinds[host])
		}
		_, _, err := parse(settings{Listeners: strings.Join(entries, ",")})
		if want := string(families) == "46" || string(families) == "64"; (err == nil) != want {
			t.Fatalf("%v: got %v, want valid = %v", entries, err, want)
		}
	})
}

func TestAdvertisedFor(t *testing.T) {
	for _, c := range []struct{ advertised, local, want string }{
		{"", "127.0.0.1:9092", "127.0.0.1 9092"},
		{"", "[::1]:9092", "::1 9092"},
		{"", "[::ffff:10.0.0.1]:9092", "10.0.0.1 9092"},
		{"PLAINTEXT://other:1", "127.0.0.1:9092", "127.0.0.1 9092"},
		{"SSL://kafka:443,PLAINTEXT://other:1", "[::1]:9092", "kafka 443"},
		{"SSL://:443", "127.0.0.1:9092", "127.0.0.1 443"},
		{"SSL://[::]:443", "[::1]:9092", "::1 443"},
		{"SSL://kafka:0", "127.0.0.1:9092", "kafka 9092"},
		{"SSL://192.0.2.1:1,SSL://[2001:db8::1]:1", "[::1]:9092", "2001:db8::1 1"},
		{"SSL://[2001:db8::1]:1,SSL://192.0.2.1:1", "127.0.0.1:9092", "192.0.2.1 1"},
	} {
		_, advertised, err := parse(settings{Listeners: "SSL://:9092,PLAINTEXT://:9093", Advertised: c.advertised})
		if err != nil {
			t.Fatal(err)
		}
		host, port := advertised.For("SSL", netip.MustParseAddrPort(c.local))
		if got := fmt.Sprint(host, " ", port); got != c.want {
			t.Errorf("%q reached at %s: got %s, want %s", c.advertised, c.local, got, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range recorded(f) {
		f.Add(s.Listeners, s.Advertised, s.Map)
	}
	f.Fuzz(func(t *testing.T, list, advertised, protocols string) {
		all, _, err := parse(settings{Listeners: list, Advertised: advertised, Map: protocols})
		if err != nil {
			return
		}
		var printed []string
		for _, l := range all {
			printed = append(printed, l.String())
		}
		again, _, err := parse(settings{Listeners: strings.Join(printed, ","), Map: protocols})
		if err != nil || !slices.Equal(again, all) {
			t.Fatalf("%q printed as %q, which parses as %v, %v", list, printed, again, err)
		}
	})
}
