package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/reserved"
	"github.com/sinkworker/sinkworker/internal/java/regex"
)

var secretFiles = reserved.Kind{Name: "the config providers' secrets"}

// newFileProvider serves ${alias:path:key} from a .properties file.
func newFileProvider(allowedPaths string) (opener, error) {
	allowed, err := parseAllowedPaths(allowedPaths)
	return func(path string) (values, error) {
		if path == "" {
			return nil, errors.New("write it as ${alias:file:key}")
		}
		text, err := allowed.read(path)
		if err != nil {
			return nil, err
		}
		files, err := readProperties(path, text)
		if bad, ok := errors.AsType[*fileError](err); ok { // its cause quotes a key, which here may be a stray secret
			return nil, errorAt(path, bad.line, `a \u escape is malformed; write a backslash as \\`)
		}
		return func(key string) (string, error) {
			for _, f := range files {
				if slices.ContainsFunc(f.Problems, func(p connect.Problem) bool { return p.Key == key && !p.Warning }) {
					return "", errorAt(path, f.Lines[key], `a .properties file drops single backslashes; write each as \\`)
				}
				if value, ok := f.Props[key]; ok {
					return value, nil
				}
			}
			return "", errors.New("the file has no such key")
		}, nil
	}, err
}

// newDirectoryProvider serves ${alias:folder:name} with a file's whole content.
func newDirectoryProvider(allowedPaths string) (opener, error) {
	allowed, err := parseAllowedPaths(allowedPaths)
	return func(folder string) (values, error) {
		return func(name string) (string, error) {
			if folder == "" || name != filepath.Base(name) || name == ".." {
				return "", errors.New("write it as ${alias:directory:name}, with the name of a file directly in the directory")
			}
			return allowed.read(filepath.Join(folder, name))
		}, nil
	}, err
}

// newEnvProvider serves ${alias:NAME}.
func newEnvProvider(allowlist string) (opener, error) {
	if allowlist == "" {
		allowlist = ".*"
	}
	allowed, err := regex.Compile(allowlist)
	return func(path string) (values, error) {
		if path != "" {
			return nil, errors.New("write it as ${alias:NAME}; it takes no path and no default")
		}
		return func(name string) (string, error) {
			if ok, err := allowed.Matches(name); err != nil {
				return "", err
			} else if !ok {
				return "", errors.New("the provider's allowlist.pattern does not allow the variable")
			}
			value, ok := os.LookupEnv(name)
			if !ok {
				return "", absentError{errors.New("the variable is not set")}
			}
			return value, nil
		}, nil
	}, err
}

// allowedPaths holds the files and folders that a provider may read. Empty allows all.
type allowedPaths []string

func parseAllowedPaths(list string) (allowedPaths, error) {
	if list == "" {
		return nil, nil
	}
	var roots allowedPaths
	for root := range strings.SplitSeq(list, ",") {
		if root = strings.TrimSpace(root); !filepath.IsAbs(root) {
			return nil, fmt.Errorf("%q is not an absolute path", root)
		}
		if _, err := os.Stat(root); err != nil {
			return nil, ioError(root, err)
		}
		secretFiles.Add(root)
		roots = append(roots, filepath.Clean(root))
	}
	return roots, nil
}

// read judges a path by where its links lead. Outside the allowed paths, it does not tell whether a file exists.
func (roots allowedPaths) read(path string) (string, error) {
	target, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, linkErr := filepath.EvalSymlinks(target)
	if linkErr == nil {
		target = resolved
	}
	if len(roots) > 0 && !slices.ContainsFunc(roots, func(root string) bool {
		// Roots are followed anew each time, since Kubernetes swaps the links in a mounted secret.
		resolvedRoot, err := filepath.EvalSymlinks(root)
		return err == nil && within(resolvedRoot, target) || linkErr != nil && within(root, target)
	}) {
		return "", errors.New("the path is outside the provider's allowed.paths")
	}
	if linkErr != nil {
		return "", ioError(path, linkErr)
	}
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() {
		return "", errorAt(path, 0, "it is not a regular file") // a pipe would block for ever
	}
	text, err := textFile(target).ReadBytes()
	return string(text), err
}

func within(root, path string) bool {
	relative, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(relative)
}
