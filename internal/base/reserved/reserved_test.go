package reserved

import "testing"

func TestOnlyItsOwnEntriesAreKeptOfTheWorkingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	Kind{Name: "state", Private: true}.Add(".", "connectors.json*", "broker")
	Kind{Name: "secrets"}.Add("secrets")
	for path, want := range map[string][2]bool{
		"connectors.json.lock": {true, true}, "broker/a/b": {true, true}, "secrets/db": {true, false},
		"out/connectors.json": {}, "brokers": {}, "secrets2": {}, ".": {}, "/": {},
	} {
		if got := [2]bool{CheckWrite(path) != nil, CheckRead(path) != nil}; got != want {
			t.Errorf("%s: writing and reading are refused: %v, want %v", path, got, want)
		}
	}
}
