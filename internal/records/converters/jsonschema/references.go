package jsonschema

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/decode"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
	"github.com/sinkworker/sinkworker/internal/records/converters/registry"
)

// document is the record's schema, or one that the registry lists as its
// reference. A $ref reaches no other: nothing is fetched from its URL.
type document struct {
	base    *url.URL
	root    connect.Value
	targets map[string]connect.Value // by fragment: the anchors, and the pointers followed so far
}

// location is what a $ref names.
type location struct {
	*document
	fragment string
}

// schema is a part of a document.
type schema struct {
	connect.Value
	in *document
}

func (s schema) get(keyword string) schema { return s.child(decode.Member(s.Value, keyword)) }

func (s schema) child(v connect.Value) schema { return schema{v, s.in} }

func (p *parser) load(source registry.Source) (root location, err error) {
	p.documents = make(map[string]*document)
	for _, ref := range append(slices.Clone(source.References), registry.Reference{Text: source.Text}) {
		value, err := jsonconv.ParseDocument(ref.Text)
		if err != nil {
			return root, err
		}
		id := cmp.Or(decode.Member(value, "$id").Text(), decode.Member(value, "id").Text(), ref.Name)
		id, _, _ = strings.Cut(id, "#")
		d := &document{base: &url.URL{}, root: value, targets: map[string]connect.Value{"": value}}
		if base, err := url.Parse(id); err == nil {
			d.base = base
		}
		d.findAnchors(value)
		p.documents[id], p.documents[ref.Name], root = d, d, location{document: d}
	}
	return root, nil
}

func (d *document) findAnchors(v connect.Value) {
	for name, member := range decode.Members(v) {
		if anchor, isFragment := strings.CutPrefix(member.Text(), "#"); anchor != "" &&
			(name == "$anchor" || isFragment && (name == "$id" || name == "id")) {
			d.targets[anchor] = v
		}
	}
	for _, item := range v.Items() {
		d.findAnchors(item)
	}
}

// resolve returns where a $ref in the document leads.
func (p *parser) resolve(from *document, ref string) (location, error) {
	name, fragment, _ := strings.Cut(ref, "#")
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	to := location{from, fragment}
	if name != "" {
		to.document = p.documents[name]
		if relative, err := url.Parse(name); to.document == nil && err == nil {
			full := from.base.ResolveReference(relative).String()
			to.document = cmp.Or(p.documents[full], p.documents[strings.TrimPrefix(full, "/")])
		}
	}
	if to.document == nil || to.schema().IsNull() {
		return to, fmt.Errorf("$ref %.200q is in neither the schema nor its references", ref)
	}
	return to, nil
}

func (l location) schema() schema {
	v, ok := l.targets[l.fragment]
	if pointer, isPointer := strings.CutPrefix(l.fragment, "/"); isPointer && !ok {
		v = l.root
		for step := range strings.SplitSeq(pointer, "/") {
			if i, err := strconv.Atoi(step); err == nil && uint(i) < uint(len(decode.Elements(v))) {
				v = v.Items()[i]
			} else {
				v = decode.Member(v, strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
			}
		}
		l.targets[l.fragment] = v
	}
	return schema{v, l.document}
}
