package config

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"
)

// LoadWorker reads a worker's file, unless path is empty, and lays the CONNECT_*
// variables of environ ("NAME=value", as from os.Environ) over it.
func LoadWorker(path string, environ []string) (*File, error) {
	f := newFile(path)
	if path != "" {
		files, err := load(path, readAnyFormat)
		isWorker := func(f *File) bool { return f.Kind == Worker }
		hasSinks := slices.ContainsFunc(files, func(f *File) bool { return f.Kind == Sink })
		files = slices.DeleteFunc(files, func(f *File) bool { return f.Kind == Other })
		if slices.ContainsFunc(files, isWorker) {
			files = slices.DeleteFunc(files, func(f *File) bool { return !isWorker(f) })
		}
		switch {
		case err != nil:
			return nil, err
		case len(files) > 1:
			return nil, errorAt(path, 0, "a worker's file holds one document, and this has %d", len(files))
		case len(files) == 1:
			f = files[0]
			f.HasConnectors = hasSinks
		}
	}
	if _, ok := f.Props["connector.class"]; ok {
		return nil, errorAt(path, f.Lines["connector.class"], "connector.class: this is a connector's file, where the worker's was expected")
	}
	bare, prefixed := readEnvironment(environ)
	if err := f.merge(bare, source{props: f.Props}, prefixed); err != nil {
		return nil, err
	}
	f.adoptRESTAddress()
	f.dropLeftovers()
	return f, nil
}

// source is one layer of a worker's config.
type source struct {
	props     map[string]string
	variables map[string]string // key to variable; nil for the file
}

// merge replaces the properties with those of the sources, weakest first.
func (f *File) merge(sources ...source) error {
	merged := koanf.New(delimiter)
	f.origins = map[string]string{}
	for _, s := range sources {
		for key := range s.props {
			delete(f.origins, key)
		}
		maps.Copy(f.origins, s.variables)
		if err := merged.Load(confmap.Provider(layer(s.props), ""), nil); err != nil {
			return fmt.Errorf("merging the worker's config: %w", err)
		}
	}
	f.Props = map[string]string{}
	for key, value := range merged.All() {
		f.Props[key] = fmt.Sprint(value)
	}
	return nil
}

// adoptRESTAddress honours rest.port and rest.host.name. Kafka removed them, but most container set-ups have them.
func (f *File) adoptRESTAddress() {
	host, port := strings.TrimSpace(f.Props["rest.host.name"]), strings.TrimSpace(f.Props["rest.port"])
	delete(f.Props, "rest.host.name")
	delete(f.Props, "rest.port")
	key := "rest.port"
	if port == "" {
		key = "rest.host.name"
	}
	switch {
	case host == "" && port == "":
	case strings.TrimSpace(f.Props["listeners"]) != "":
		f.warn(key, "it has no effect, since listeners is set")
	default:
		port = cmp.Or(port, "8083")
		listener := "HTTP://" + net.JoinHostPort(cmp.Or(strings.Trim(host, "[]"), "127.0.0.1"), port)
		f.Props["listeners"], f.origins["listeners"] = listener, f.Locate(key)
		f.warn(key, "it is read as listeners=%s; to serve every address, set listeners=HTTP://:%s and rest.basic.auth.file", listener, port)
	}
}

// dropLeftovers removes keys that images still carry and that Connect itself no longer reads.
func (f *File) dropLeftovers() {
	for _, key := range slices.Sorted(maps.Keys(f.Props)) {
		switch {
		case strings.HasPrefix(key, "log4j."):
			f.warn(key, "it has no effect, since it sets up Java's logging")
		case strings.HasPrefix(key, "internal.key.converter"), strings.HasPrefix(key, "internal.value.converter"), key == "zookeeper.connect":
			f.warn(key, "it has no effect, here or in today's Kafka Connect")
		default:
			continue
		}
		delete(f.Props, key)
	}
}
