package config

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// readFile returns the configs in a file. Only YAML and Kubernetes lists can hold several.
func readFile(path string) ([]*File, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return parse(path, text)
}

// ReadProperties returns the keys and values of a .properties file of any name.
func ReadProperties(path string) (map[string]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	f, err := parseProperties(path, text)
	if err != nil {
		return nil, err
	}
	return f.Props, nil
}

func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", ioError(path, err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return "", ioError(path, err)
	}
	if len(data) > maxFileSize {
		return "", errorAt(path, 0, "the file is larger than the limit of %d MiB", maxFileSize>>20)
	}
	if data, err = toUTF8(data); err != nil || bytes.IndexByte(data, 0) >= 0 {
		return "", errorAt(path, 0, "it is not a text file; save it as UTF-8")
	}
	return string(data), nil
}

func ioError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &fileError{path: path, cause: err}
}

// toUTF8 follows a byte order mark. What is not UTF-8 is Latin-1, which is what Kafka assumes.
func toUTF8(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte("\xFF\xFE")) || bytes.HasPrefix(data, []byte("\xFE\xFF")) {
		return unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM).NewDecoder().Bytes(data)
	}
	if data = bytes.TrimPrefix(data, []byte("\uFEFF")); utf8.Valid(data) {
		return data, nil
	}
	return charmap.ISO8859_1.NewDecoder().Bytes(data)
}

type format int

const (
	unknownFormat format = iota
	propertiesFormat
	yamlFormat
	jsonFormat
)

func formatByName(path string) format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".properties":
		return propertiesFormat
	case ".yaml", ".yml":
		return yamlFormat
	case ".json":
		return jsonFormat
	}
	return unknownFormat
}

func formatOf(path, text string) format {
	named := formatByName(path)
	if named != yamlFormat && strings.HasPrefix(strings.TrimSpace(text), "{") {
		return jsonFormat // standalone Connect takes JSON under any name
	}
	if named != unknownFormat {
		return named
	}
	if regexp.MustCompile(`\A(?:\s|#.*[\r\n])*(?:---|[\w."'-]+:(?:\s|\z))`).MatchString(text) {
		return yamlFormat
	}
	return propertiesFormat
}

func parse(path, text string) ([]*File, error) {
	var documents []*yaml.Node
	var err error
	switch formatOf(path, text) {
	case yamlFormat:
		documents, err = parseYAML(path, text)
	case jsonFormat:
		documents, err = parseJSON(path, text)
	default:
		f, err := parseProperties(path, text)
		if err != nil || len(f.Props) == 0 {
			return nil, err
		}
		return []*File{f}, nil
	}
	if err != nil {
		return nil, err
	}
	r := treeReader{path: path}
	for _, document := range documents {
		r.document(document, 0)
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.files, nil
}

// lineCounter finds the lines of rising offsets in one pass. CR, LF and CRLF each end a line.
type lineCounter struct {
	text           string
	offset, breaks int
}

func (c *lineCounter) at(offset int) int {
	for ; c.offset < min(offset, len(c.text)); c.offset++ {
		if rest := c.text[c.offset:]; rest[0] == '\n' || rest[0] == '\r' && !strings.HasPrefix(rest, "\r\n") {
			c.breaks++
		}
	}
	return c.breaks + 1
}
