package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/plugin/internal/wire"
	"golang.org/x/sync/errgroup"
)

const (
	namePrefix = "sinkworker-plugin-"

	// Plugins are looked for in a folder and its subfolders. JARs lie one deeper.
	pluginDepth = 2
	jarDepth    = 3

	parallelStarts = 8
)

// Discover returns the sink classes of the plugins in the folders and their
// subfolders. It runs each plugin briefly to ask for them. Whatever it can't
// use, it logs and skips; of two classes with one name it keeps the first.
func Discover(ctx context.Context, folders []string, log *slog.Logger) []connect.Class[connect.Sink] {
	paths := findExecutables(folders, log)
	offered, errs := make([][]connect.Class[connect.Sink], len(paths)), make([]error, len(paths))
	var group errgroup.Group
	group.SetLimit(parallelStarts)
	for i, path := range paths {
		group.Go(func() error {
			offered[i], errs[i] = executable(path).describe(ctx, log)
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs

	var classes []connect.Class[connect.Sink]
	var taken []string
	for i, path := range paths {
		if errs[i] != nil {
			log.Warn("skipping a plugin that does not work", "path", path, "error", errs[i])
		}
		for _, class := range offered[i] {
			names := append([]string{class.Name}, class.Aliases...)
			if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(taken, name) }) {
				log.Warn("skipping a plugin's class, since an earlier one has its name", "path", path, "class", class.Name)
				continue
			}
			classes, taken = append(classes, class), append(taken, names...)
		}
	}
	return classes
}

// BesideProgram returns where to look when plugin.path is unset: the plugins in
// the running program's own folder, which is searched no deeper, and plugins/ there.
func BesideProgram() (paths []string) {
	program, err := os.Executable()
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Dir(program)) // what can't be listed offers nothing
	for _, entry := range entries {
		if entry.Name() == "plugins" || strings.HasPrefix(entry.Name(), namePrefix) && !entry.IsDir() {
			paths = append(paths, filepath.Join(filepath.Dir(program), entry.Name()))
		}
	}
	return paths
}

// search collects what lies under plugin.path.
type search struct {
	log     *slog.Logger
	plugins []string
	jars    []string
}

func findExecutables(folders []string, log *slog.Logger) []string {
	s := search{log: log}
	for _, folder := range folders {
		if folder = strings.TrimSpace(folder); folder == "" {
			continue
		}
		path, err := filepath.Abs(folder)
		if err == nil {
			err = s.visit(path, 0)
		}
		if err != nil {
			log.Warn("skipping an entry of plugin.path that can't be read", "error", err)
		}
	}
	if len(s.jars) > 0 {
		log.Warn("skipping the Java JARs under plugin.path: only executables named "+namePrefix+"* can be loaded",
			"count", len(s.jars), "first", s.jars[0])
	}
	return s.plugins
}

func (s *search) visit(path string, depth int) error {
	name := filepath.Base(path)
	switch info, err := os.Stat(path); {
	case err != nil:
		return err
	case info.IsDir() && depth < jarDepth:
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			if err := s.visit(filepath.Join(path, entry.Name()), depth+1); err != nil && strings.HasPrefix(entry.Name(), namePrefix) {
				s.log.Warn("skipping a plugin that can't be read", "error", err)
			}
		}
		return err
	case !info.Mode().IsRegular():
	case strings.EqualFold(filepath.Ext(name), ".jar"):
		s.jars = append(s.jars, path)
	case !strings.HasPrefix(name, namePrefix) || depth > pluginDepth || slices.Contains(s.plugins, path):
	case info.Mode()&0o111 == 0:
		s.log.Warn("skipping a plugin that is not executable: run chmod +x on it", "path", path)
	default:
		s.plugins = append(s.plugins, path)
	}
	return nil
}

// executable is a plugin on disk.
type executable string

func (e executable) name() string { return filepath.Base(string(e)) }

func (e executable) describe(ctx context.Context, log *slog.Logger) ([]connect.Class[connect.Sink], error) {
	p, err := startProcess(ctx, string(e), &logs{latest: log.With("plugin", e.name())})
	if err != nil {
		return nil, err
	}
	p.kill(errStopped) // it has no sink to close
	p.wait()

	var classes []connect.Class[connect.Sink]
	for _, described := range p.description.Classes {
		class, err := e.class(described)
		if err != nil {
			return nil, fmt.Errorf("it has a bug: in class %.80q, %w", described.Name, err)
		}
		classes = append(classes, class)
	}
	if len(classes) == 0 {
		return nil, errors.New("it offers no class")
	}
	return classes, nil
}

func (e executable) class(described *wire.Class) (connect.Class[connect.Sink], error) {
	class := connect.Class[connect.Sink]{Name: described.Name, Aliases: described.Aliases, Help: described.Help}
	for _, name := range append([]string{class.Name}, class.Aliases...) {
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			return class, fmt.Errorf("%.80q can't be a name", name)
		}
	}
	for _, k := range described.Keys {
		key, err := k.Native()
		if err != nil {
			return class, err
		}
		class.Keys = append(class.Keys, key)
	}
	declared, _ := class.Keys.Find(timeoutKey) // a class may bring its own default
	class.Keys = class.Keys.With(connect.Key{
		Name: timeoutKey, Type: connect.LongKey, Default: cmp.Or(declared.Default, "60000"), Range: connect.AtLeast(1),
		Help: "How long the plugin may take over one call before it is restarted.",
	})
	class.New = func(cfg *connect.Config) (connect.Sink, error) { return newSink(e, described.Name, cfg), nil }
	return class, nil
}
