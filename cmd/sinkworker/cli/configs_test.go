package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Files whose names start with "worker" configure a worker; the rest are connectors.
func TestExampleConfigsAreValid(t *testing.T) {
	t.Chdir("../../..")
	entries, err := os.ReadDir("configs")
	if err != nil || len(entries) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, entry := range entries {
		args := []string{"validate", filepath.Join("configs", entry.Name())}
		if strings.HasPrefix(entry.Name(), "worker") {
			args = []string{"validate", "--worker", args[1]}
		}
		var out strings.Builder
		if code := newApp(nil, &out, &out, nil).execute(t.Context(), args); code != 0 || strings.Contains(out.String(), "unknown key") {
			t.Errorf("%s: exit code %d:\n%s", entry.Name(), code, &out)
		}
	}
}
