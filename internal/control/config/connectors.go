package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkworker/sinkworker/internal/base/reserved"
)

var connectorFiles = reserved.Kind{Name: "the connectors' config files", Private: true}

// LoadConnectors reads connector files, and those directly inside folders. It returns the good
// ones, in order, beside a joined error with a "file:line: cause" for each bad one.
// Every File has a name, which no other has.
func LoadConnectors(paths ...string) ([]*File, error) {
	var files []*File
	var errs []error
	named := map[string]*File{}
	for _, arg := range paths {
		inside, err := expandFolder(arg)
		errs = append(errs, err)
		for _, path := range inside {
			found, err := readConnectors(path)
			errs = append(errs, err)
			for _, f := range found {
				name := strings.TrimSpace(f.Props["name"])
				if first, taken := named[name]; taken {
					errs = append(errs, errorAt(path, f.Lines["name"], "name: %.200q is already the name of the connector at %s", name, first.Locate("name")))
					continue
				}
				files, named[name] = append(files, f), f
			}
		}
	}
	return files, errors.Join(errs...)
}

func readConnectors(path string) ([]*File, error) {
	connectorFiles.Add(path)
	files, err := load(path, readAnyFormat)
	if err == nil && len(files) == 0 {
		return nil, errorAt(path, 0, "the file holds no connector")
	}
	for _, f := range files {
		if strings.TrimSpace(f.Props["name"]) == "" {
			f.Props["name"] = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		}
	}
	return files, err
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
		return nil, errorAt(path, 0, "the folder holds no .properties, .yaml, .yml or .json file")
	}
	return paths, nil
}
