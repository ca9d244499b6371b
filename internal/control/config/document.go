package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func readDocuments(path string, documents ...*yaml.Node) ([]*File, error) {
	r := treeReader{path: path}
	for _, document := range documents {
		r.document(document, 0)
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.files, nil
}

// lookup returns the last field of that name, unless it is null.
func lookup(fields []field, name string) (field, bool) {
	for _, f := range slices.Backward(fields) {
		if f.key.Value == name {
			return f, f.value.Tag != nullTag
		}
	}
	return field{}, false
}

// section returns the fields of the named mapping, if it is there.
func (r *treeReader) section(fields []field, name string) []field {
	if f, ok := lookup(fields, name); ok {
		return r.fields(f.value, 0)
	}
	return nil
}

// document reads one config in any of its shapes: bare keys, the REST API's wrapper or a Kubernetes resource.
func (r *treeReader) document(n *yaml.Node, depth int) {
	if !r.spend(n, 0, depth) || n.Tag == nullTag {
		return
	}
	fields := r.fields(n, depth)
	kind, hasKind := lookup(fields, "kind")
	version, hasVersion := lookup(fields, "apiVersion")
	switch {
	case hasKind && hasVersion:
		r.resource(kind.value.Value, version.value.Value, fields, depth)
	case r.isWrapper(fields):
		r.files = append(r.files, r.wrapper(fields))
	case len(fields) > 0:
		r.files = append(r.files, r.flatten(fields))
	}
}

// isWrapper tells {"name", "config"} from nested keys such as config.providers.
func (r *treeReader) isWrapper(fields []field) bool {
	config, ok := lookup(fields, "config")
	if !ok || config.value.Kind != yaml.MappingNode {
		return false
	}
	return slices.ContainsFunc(r.fields(config.value, 0), func(f field) bool {
		first, _, _ := strings.Cut(f.key.Value, ".")
		return first == "connector" || first == "topics"
	})
}

func (r *treeReader) wrapper(fields []field) *File {
	file := r.flatten(r.section(fields, "config"))
	for _, f := range fields {
		switch key := f.key.Value; key {
		case "name":
			name := r.scalar(key, f.value)
			if inner, ok := file.Props[key]; ok && name != "" && inner != name {
				r.fail(f.key, "name: it differs from the name inside config, on line %d", file.Lines[key])
			}
			r.lift(file, key, fields, key)
		case "initial_state":
			file.InitialState = r.state(f)
		case "config", "tasks", "type", "_comment": // a saved answer of the REST API has tasks and type
		default:
			file.warn(key, "it is outside config, so it has no effect")
			if _, ok := file.Lines[key]; !ok {
				file.Lines[key] = f.key.Line
			}
		}
	}
	return file
}

// lift sets key from a field that stands outside the config.
func (r *treeReader) lift(file *File, key string, fields []field, name string) {
	if f, ok := lookup(fields, name); ok {
		file.Props[key], file.Lines[key] = r.scalar(name, f.value), f.key.Line
	}
}

func (r *treeReader) state(f field) string {
	state := strings.ToUpper(strings.TrimSpace(r.scalar(f.key.Value, f.value)))
	if !slices.Contains([]string{"", "RUNNING", "PAUSED", "STOPPED"}, state) {
		r.fail(f.key, "%s: %.80q is not one of running, paused, stopped", f.key.Value, f.value.Value)
	}
	return state
}
