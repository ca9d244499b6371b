package migrate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sinkworker/sinkworker/internal/control/config"
)

func TestEveryNameGetsAVisibleFileOfItsOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.OneOf(rapid.String(), rapid.StringMatching(`[aA./\\ -]{0,3}`), rapid.StringMatching(`a{99,103}`))
		a, b := name.Draw(t, "a"), name.Draw(t, "b")
		if a != b && strings.EqualFold(fileName(a), fileName(b)) {
			t.Fatalf("both are saved as %s", fileName(a))
		}
		if file := fileName(a); file != filepath.Base(file) || file[0] == '.' || len(file) > 255 {
			t.Fatalf("saved as %q", file)
		}
	})
}

func TestSavedFileLoadsAndIsNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	c := Connector{Name: "../eu & é", InitialState: "PAUSED", Config: map[string]string{"name": "../eu & é", "topics.regex": `a\..*`, "pad": " x "}}
	for range 2 {
		if _, err := c.Save(dir); err != nil {
			t.Fatal(err)
		}
	}
	files, err := config.LoadConnectors(dir)
	if err != nil || len(files) != 1 || files[0].InitialState != "PAUSED" || !cmp.Equal(files[0].Props, c.Config) {
		t.Fatalf("loaded %+v, error %v", files, err)
	}
	if info, err := os.Stat(files[0].Path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("a file that may hold passwords is %v, error %v", info.Mode(), err)
	}
	c.Config["pad"] = "other"
	if _, err := c.Save(dir); err == nil {
		t.Error("a file with other content was replaced")
	}
}
