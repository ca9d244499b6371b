package config

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/internal/base/disk"
	"github.com/sinkworker/sinkworker/internal/base/reserved"
)

var connectorFiles = reserved.Kind{Name: "the connectors' config files", Private: true}

// Fleet is what connectors' files hold.
type Fleet struct {
	Sinks   []*File          // in order; each has a name, which no other has
	Sources []*File          // Kubernetes resources that are skipped
	Workers []*File          // KafkaConnect resources
	Unread  map[string]error // "file:line: cause", by the path of the file or folder
}

// LoadFleet reads connector files, and those directly inside folders.
func LoadFleet(paths ...string) Fleet {
	fleet, named := Fleet{Unread: map[string]error{}}, map[string]*File{}
	fail := func(path string, err error) {
		if err != nil {
			fleet.Unread[path] = errors.Join(fleet.Unread[path], err)
		}
	}
	var others []*File
	for _, arg := range paths {
		inside, err := expandFolder(arg)
		fail(arg, err)
		for _, path := range inside {
			found, err := readConnectors(path)
			fail(path, err)
			for _, f := range found {
				switch name := strings.TrimSpace(f.Props["name"]); {
				case f.Kind == Source:
					fleet.Sources = append(fleet.Sources, f)
				case f.Kind == Worker:
					fleet.Workers = append(fleet.Workers, f)
				case f.Kind == Other:
					others = append(others, f)
				case named[name] != nil:
					fail(path, errorAt(path, f.Lines["name"], "name: %.200q is already the name of the connector at %s", name, named[name].Locate("name")))
					if !maps.Equal(f.Props, named[name].Props) { // the files' order is no reason to prefer one
						named[name].refuse("name", "%s gives the name to another config", f.Locate("name"))
					}
				default:
					fleet.Sinks, named[name] = append(fleet.Sinks, f), f
				}
			}
		}
	}
	if len(others) > 0 && len(fleet.Sinks)+len(fleet.Sources)+len(fleet.Workers)+len(fleet.Unread) == 0 {
		fail(others[0].Path, noConnectorError{errorAt(others[0].Path, 0, "the file holds no connector")})
	}
	return fleet
}

// LoadConnectors returns the good sinks of [LoadFleet], beside a joined error for the bad files.
func LoadConnectors(paths ...string) ([]*File, error) {
	fleet := LoadFleet(paths...)
	var errs []error
	for _, path := range slices.Sorted(maps.Keys(fleet.Unread)) {
		errs = append(errs, fleet.Unread[path])
	}
	return fleet.Sinks, errors.Join(errs...)
}

// Version changes when a file that [LoadFleet] would read is added, changed or removed.
func Version(paths ...string) string {
	var files []string
	for _, path := range paths {
		inside, _ := expandFolder(path) // a folder that can't be read has no files
		files = append(files, inside...)
	}
	return disk.Version(files...)
}

// noConnectorError is a folder or a manifest that is in order, but empty.
type noConnectorError struct{ error }

// Removed reports whether an unread path shows that its connectors were taken
// away. A missing folder does not: it may be unmounted, or about to be replaced.
func (f Fleet) Removed(path string) bool {
	_, empty := errors.AsType[noConnectorError](f.Unread[path])
	return empty || errors.Is(f.Unread[path], fs.ErrNotExist) && formats[extension(path)] != nil
}

func readConnectors(path string) ([]*File, error) {
	connectorFiles.Add(path)
	files, err := load(path, readAnyFormat)
	if err == nil && len(files) == 0 {
		return nil, errorAt(path, 0, "the file holds no connector")
	}
	for _, f := range files {
		if key := workerKeyIn(f); key != "" {
			return nil, errorAt(path, f.Lines[key], "%s: this is a worker's file, where a connector's was expected; give it with --worker, or as the first argument of run", key)
		}
		if strings.TrimSpace(f.Props["name"]) == "" && f.Kind != Worker {
			f.Props["name"] = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		}
	}
	return files, err
}

// workerKeyIn returns a key that only a worker has, if the file names no connector's class.
func workerKeyIn(f *File) string {
	if _, hasClass := f.Props["connector.class"]; hasClass || f.Kind != Unsaid {
		return ""
	}
	for _, key := range []string{"bootstrap.servers", "state.dir", "listeners", "broker.listeners", "plugin.path"} {
		if _, set := f.Props[key]; set {
			return key
		}
	}
	return ""
}

// expandFolder passes over hidden entries, which editors and Kubernetes volumes leave behind.
func expandFolder(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // reading it reports the error
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, ioError(path, err)
	}
	for extension := range formats {
		connectorFiles.AddEntries(path, "*"+extension)
	}
	var paths []string
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || formats[extension(child)] == nil {
			continue
		}
		if info, err := os.Stat(child); err != nil || info.Mode().IsRegular() {
			paths = append(paths, child)
		}
	}
	if len(paths) == 0 {
		return nil, noConnectorError{errorAt(path, 0, "the directory holds no .properties, .yaml, .yml or .json file")}
	}
	return paths, nil
}
