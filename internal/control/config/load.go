package config

import (
	"errors"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/knadh/koanf/v2"
)

// delimiter is a byte that no text holds. A dot can't be koanf's delimiter,
// since a key such as topics is also a prefix of others.
const delimiter = "\xff"

// A format reads the configs in a text. Only YAML and Kubernetes lists can hold several.
type format func(path, text string) ([]*File, error)

// load is the one way from a file to its configs, for a worker and for connectors.
func load(path string, read format) ([]*File, error) {
	k, p := koanf.New(delimiter), &parser{path: path, read: read}
	if err := k.Load(textFile(path), p); err != nil {
		return nil, err
	}
	for i, f := range p.files {
		f.Props = k.StringMap(strconv.Itoa(i))
	}
	return p.files, nil
}

// parser is a koanf.Parser. koanf's own retype values such as 0123, and know no line numbers.
type parser struct {
	path  string
	read  format
	files []*File // for what koanf has no place for: lines and warnings
}

func (*parser) Marshal(map[string]any) ([]byte, error) { return nil, errors.ErrUnsupported }

// Unmarshal returns each config under its place in the file: "0", "1" and so on.
func (p *parser) Unmarshal(text []byte) (_ map[string]any, err error) {
	p.files, err = p.read(p.path, string(text))
	configs := make(map[string]any, len(p.files))
	for i, f := range p.files {
		configs[strconv.Itoa(i)] = layer(f.Props)
	}
	return configs, err
}

func layer(props map[string]string) map[string]any {
	values := make(map[string]any, len(props))
	for key, value := range props {
		values[key] = value
	}
	return values
}

var formats = map[string]format{".properties": readConnectFile, ".json": readJSON, ".yaml": readYAML, ".yml": readYAML}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// startsAsYAML decides for a name with no known extension, such as a pipe's.
var startsAsYAML = regexp.MustCompile(`\A(?:\s|#.*[\r\n])*(?:---|[\w."'-]+:(?:\s|\z))`)

func readAnyFormat(path, text string) ([]*File, error) {
	if strings.HasPrefix(text, "```") {
		return nil, errorAt(path, 1, "it starts with a Markdown code fence; remove the lines of backticks")
	}
	if read, known := formats[extension(path)]; known {
		return read(path, text)
	}
	if startsAsYAML.MatchString(text) {
		return readYAML(path, text)
	}
	return readConnectFile(path, text)
}

// readConnectFile follows standalone Connect, which takes JSON under any name.
func readConnectFile(path, text string) ([]*File, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return readJSON(path, text)
	}
	return readProperties(path, text)
}

// ReadProperties returns the keys and values of a .properties file of any name.
func ReadProperties(path string) (map[string]string, error) {
	files, err := load(path, readProperties)
	if len(files) == 0 {
		return nil, err
	}
	return files[0].Props, nil
}
