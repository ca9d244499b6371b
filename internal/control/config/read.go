package config

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// textFile is a koanf.Provider of the file at that path. koanf's own has no limit on the size.
type textFile string

func (textFile) Read() (map[string]any, error) { return nil, errors.ErrUnsupported }

// ReadBytes returns the text as UTF-8.
func (f textFile) ReadBytes() ([]byte, error) {
	path := string(f)
	file, err := os.Open(path)
	if err != nil {
		return nil, ioError(path, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, ioError(path, err)
	}
	if len(data) > maxFileSize {
		return nil, errorAt(path, 0, "the file is larger than the limit of %d MiB", maxFileSize>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, errorAt(path, 0, "it is not a text file; save it as UTF-8")
	}
	if !utf8.Valid(data) { // Java's .properties format is Latin-1
		return charmap.ISO8859_1.NewDecoder().Bytes(data)
	}
	return data, nil
}

func ioError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &fileError{path: path, cause: err}
}
