package config

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// nodeCost is charged beside a node's text, so that many empty nodes count too.
const nodeCost = 32

// treeReader turns the YAML or JSON trees of one file into configs. The first
// failure sticks, and mappings read as empty from then on.
type treeReader struct {
	path  string
	files []*File
	size  int // spent of maxExpandedSize
	err   error
}

func (r *treeReader) fail(at *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = &fileError{r.path, at.Line, fmt.Errorf(format, args...)}
	}
}

// spend bounds what aliases and long prefixes can multiply a small file into.
func (r *treeReader) spend(at *yaml.Node, bytes, depth int) bool {
	if r.size += nodeCost + bytes; r.size > maxExpandedSize {
		r.fail(at, "with aliases and nested keys spelled out, it passes the limit of %d MiB", maxExpandedSize>>20)
	} else if depth > maxDepth {
		r.fail(at, "it nests more than %d deep", maxDepth)
	}
	return r.err == nil
}

func dealias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

type field struct{ key, value *yaml.Node }

// fields returns a mapping's entries, and after them those that its merge keys add.
func (r *treeReader) fields(n *yaml.Node, depth int) []field {
	if n.Kind != yaml.MappingNode {
		r.fail(n, "expected keys with values, as in `key: value` (YAML) or `{\"key\": \"value\"}` (JSON)")
		return nil
	}
	var fields []field
	var merged []*yaml.Node
	own := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := dealias(n.Content[i]), dealias(n.Content[i+1])
		switch {
		case !r.spend(key, len(key.Value), depth):
			return nil
		case key.Kind != yaml.ScalarNode:
			r.fail(key, "a key must be text; if this is a value that starts with '{', %s", quoteHint)
		case key.Tag != mergeTag:
			fields, own[key.Value] = append(fields, field{key, value}), true
		case value.Kind == yaml.SequenceNode && r.spend(key, nodeCost*len(value.Content), depth):
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		for _, f := range r.fields(dealias(source), depth+1) {
			if !own[f.key.Value] {
				fields, own[f.key.Value] = append(fields, f), true
			}
		}
	}
	return fields
}

// flattener writes nested keys into a File with dots between their parts.
type flattener struct {
	*treeReader
	file      *File
	spellings map[string]string // of each key, with NUL where it was nested
}

func (r *treeReader) flatten(fields []field) *File {
	fl := flattener{r, newFile(r.path), map[string]string{}}
	fl.add("", fields, 0)
	return fl.file
}

func (fl *flattener) add(prefix string, fields []field, depth int) {
	for _, f := range fields {
		spelling := prefix + f.key.Value
		if !fl.spend(f.key, len(spelling), depth) {
			return
		}
		key := strings.ReplaceAll(spelling, "\x00", ".")
		if f.value.Kind == yaml.MappingNode {
			fl.refuseBraces(key, f.value)
			fl.add(spelling+"\x00", fl.fields(f.value, depth+1), depth+1)
			continue
		}
		if other, ok := fl.spellings[key]; ok && other != spelling {
			fl.fail(f.key, "%.200s: it is set twice, flat and nested: keep one", key)
		}
		fl.spellings[key] = spelling
		if value := fl.text(key, f.value); f.value.Tag == nullTag {
			delete(fl.file.Props, key)
		} else {
			fl.file.set(key, value, f.key.Line)
			if isPatternKey(key) && strings.Contains(value, "\b") {
				fl.file.refuse(key, `in double quotes \b is a backspace; write the backslash twice`)
			}
		}
	}
}

// refuseBraces catches an unquoted {topic}, which YAML reads as a key without a value.
func (fl *flattener) refuseBraces(key string, n *yaml.Node) {
	if n.Style&yaml.FlowStyle != 0 && len(n.Content) == 2 && n.Content[1].Tag == nullTag && n.Content[1].Value == "" {
		fl.fail(n, "%.200s: YAML reads {...} as a mapping; %s", key, quoteHint)
	}
}

// text returns a scalar as it was written, or a list's items with commas between them.
func (r *treeReader) text(key string, n *yaml.Node) string {
	if n.Kind != yaml.SequenceNode {
		return r.scalar(key, n)
	}
	if strings.HasSuffix(key, "pattern") || strings.HasSuffix(key, "regex") {
		r.fail(n, "%.200s: it takes one pattern, not a list; join alternatives with |, and if it starts with '[', %s", key, quoteHint)
	}
	items := make([]string, len(n.Content))
	for i, item := range n.Content {
		items[i] = r.scalar(key, dealias(item))
	}
	return strings.Join(items, ",")
}

func (r *treeReader) scalar(key string, n *yaml.Node) string {
	switch {
	case !r.spend(n, len(n.Value), 0) || n.Tag == nullTag:
	case n.Kind != yaml.ScalarNode:
		r.fail(n, "%.200s: expected a plain value or a list of plain values", key)
	case !strings.HasPrefix(n.Tag, "!!"):
		r.fail(n, "%.200s: YAML reads a leading '!' as a tag; %s", key, quoteHint)
	default:
		return n.Value
	}
	return ""
}
