package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readJSON builds the same tree as readYAML, so that one reader serves both.
// The YAML parser itself rejects some JSON, such as \/ and surrogate pairs.
func readJSON(path, text string) ([]*File, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	p := jsonParser{decoder: json.NewDecoder(strings.NewReader(text)), lines: lineCounter{text: text}}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		at := max(int(syntax.Offset)-1, 0)
		return nil, errorAt(path, p.lines.at(at), "invalid JSON: %v%s", syntax, jsonHint(text[:at], text[at]))
	}
	p.decoder.UseNumber()
	root, err := p.value(0)
	if err != nil {
		return nil, errorAt(path, p.line(), "%w", err)
	}
	return readDocuments(path, root)
}

func jsonHint(before string, culprit byte) string {
	switch {
	case strings.HasSuffix(before, `\`):
		return "; write each backslash twice"
	case (culprit == '}' || culprit == ']') && strings.HasSuffix(strings.TrimSpace(before), ","):
		return "; remove the comma before it"
	case culprit == '/' || culprit == '#':
		return "; JSON has no comments"
	}
	return ""
}

type jsonParser struct {
	decoder *json.Decoder
	lines   lineCounter
}

func (p *jsonParser) line() int { return p.lines.at(int(p.decoder.InputOffset())) }

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("it nests more than %d deep", maxDepth)
	}
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: p.line()}
	switch token {
	case json.Delim('{'):
		n.Kind, n.Tag = yaml.MappingNode, "!!map"
	case json.Delim('['):
		n.Kind, n.Tag = yaml.SequenceNode, "!!seq"
	case nil:
		n.Tag = nullTag
		return n, nil
	default:
		n.Value = fmt.Sprint(token)
		return n, nil
	}
	for p.decoder.More() {
		child, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err = p.decoder.Token() // the closing bracket
	return n, err
}
