package config

import (
	"errors"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"

	quoteHint = "put the value in single quotes"
)

// readYAML works on nodes, since decoding to Go values would retype 0123 and 1.10.
func readYAML(path, text string) ([]*File, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return readDocuments(path, documents...)
		case err != nil:
			return nil, yamlError(path, text, err)
		}
		documents = append(documents, document.Content...)
	}
}

func yamlError(path, text string, err error) error {
	cause, line := strings.TrimPrefix(err.Error(), "yaml: "), 1 // the parser names any line but the first
	if rest, ok := strings.CutPrefix(cause, "line "); ok {
		var number string
		number, cause, _ = strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
	}
	switch {
	case strings.HasPrefix(cause, "unknown anchor '"):
		// The anchor's name is left out: it may be a password that starts with '*'.
		lines := lineCounter{text: text}
		line = lines.at(strings.Index(text, "*"+strings.Split(cause, "'")[1]))
		cause = "a value that starts with '*' is an alias, and this one has no anchor; " + quoteHint
	case strings.Contains(cause, "escape") || strings.Contains(cause, "alphabetic or numeric") || strings.Contains(cause, "hexdecimal"):
		cause += "; " + quoteHint
	case strings.Contains(cause, "did not find expected key") || strings.Contains(cause, "cannot start any token"):
		cause += " (here or just below); indent with spaces, and if a value starts with a symbol, " + quoteHint
	case strings.Contains(cause, "mapping values are not allowed"):
		cause += "; check the indentation, and that an ordinary space follows each key's colon, here and just above"
	case strings.Contains(cause, "control characters"):
		line = 0
	}
	return errorAt(path, line, "invalid YAML: %s", cause)
}
