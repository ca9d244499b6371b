package migrate

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

const maxFileNameBytes = 100

// Save writes the connector into a folder, for its owner's eyes only, and returns
// the file's path. It refuses to replace a file with other content, which
// someone may have edited.
func (c Connector) Save(dir string) (string, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := errors.Join(encoder.Encode(c), os.MkdirAll(dir, 0o700)); err != nil {
		return "", err
	}

	path := filepath.Join(dir, fileName(c.Name))
	switch old, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist):
		return path, disk.Replace(path, text.Bytes())
	case err == nil && !bytes.Equal(old, text.Bytes()):
		return "", fmt.Errorf("%s exists with other content: move it away to import it again", path)
	default:
		return path, err
	}
}

// fileName keeps a plain name as it is. Any other gets a digest, so that no two
// share a file, even where letter case does not count.
func fileName(connector string) string {
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._-", r) {
			return r
		}
		return '_'
	}, connector)
	plain = strings.TrimLeft(plain[:min(len(plain), maxFileNameBytes)], ".-")
	if plain != "" && strings.ToLower(plain) == connector {
		return plain + ".json"
	}
	digest := sha256.Sum256([]byte(connector))
	return fmt.Sprintf("%s_%x.json", plain, digest[:4])
}
