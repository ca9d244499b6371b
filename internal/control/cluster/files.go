package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
)

// File is a connector that a file defines. One with no Name stands for a whole
// file or folder that can't be read.
type File struct {
	Path    string
	Name    string
	Config  map[string]string // nil if not even a failed connector may be made of it
	Initial Target
	Problem string // why it is invalid, or ""
}

// LoadFiles makes the connectors from files those given: it adds the new ones,
// replaces those whose file has changed, and deletes those that it was given
// before and are gone. An invalid file replaces and deletes nothing.
func (n *Node) LoadFiles(ctx context.Context, files []File) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if err := n.configs.catchUp(ctx); err != nil {
		return err
	}
	var entries, deletions []entry
	loaded, problems := make(map[string]File, len(files)), map[string]string{}
	for _, file := range files {
		before, known := n.files[file.Name]
		wish := n.state.wish(file.Name)
		current := wish.definition
		switch {
		case file.Problem != "" && (file.Config == nil || current != nil || !n.config.Standalone()):
			if known {
				loaded[file.Name] = before
			}
			problems[file.Name] = file.Problem
			continue
		case known && maps.Equal(before.Config, file.Config):
		default:
			if !known && current != nil && !maps.Equal(current.props, file.Config) {
				n.log.Warn("the connector's file takes the place of its stored config", "connector", file.Name)
			}
			config := maps.Clone(file.Config)
			config["name"] = file.Name
			if current == nil && wish.target != "" { // it was put so over REST, before a restart
				entries = append(entries, set(configKind+file.Name, config))
			} else {
				entries = append(entries, definitionEntries(current, config, file.Initial)...)
			}
		}
		if known && current != nil && before.Initial != file.Initial {
			entries = append(entries, targetEntry(file.Name, wish.target, file.Initial))
		}
		loaded[file.Name] = file
	}
	knownPaths := make(map[string]bool)
	for _, file := range n.files {
		knownPaths[file.Path] = true
	}
	for _, name := range slices.Sorted(maps.Keys(n.files)) {
		if _, stays := loaded[name]; stays {
			continue
		}
		// Its file may be the one that can't be read, or that has given it an invalid
		// new name; or it may have moved to a new file that can't be read.
		path := n.files[name].Path
		if i := slices.IndexFunc(files, func(f File) bool {
			before, known := n.files[f.Name]
			wasValid := known && before.Problem == ""
			isNewFile := f.Name == "" && !knownPaths[f.Path]
			return f.Problem != "" && !wasValid && (isNewFile || f.Path == path || filepath.Clean(f.Path) == filepath.Dir(path))
		}); i >= 0 {
			loaded[name], problems[name] = n.files[name], files[i].Problem
			continue
		}
		n.log.Info("deleting the connector, since its file is gone", "connector", name)
		deletions = append(deletions, n.state.wish(name).deletionEntries(name)...)
	}
	// A deletion also covers a stored connector that the file had hidden.
	if err := errors.Join(n.requests.put(ctx, entries...), n.keep(ctx, deletions...)); err != nil {
		return err
	}
	n.files = loaded
	n.state.fileProblems.Store(&problems)
	return nil
}

// overrideFile carries out a request to change a standalone worker's connector
// from a file. Only its target is stored, and only while the file asks for another.
func (n *Node) overrideFile(ctx context.Context, file File, entries []entry) error {
	if entries[0].key != targetKind+file.Name || !n.ownsStateDir() {
		n.log.Warn("the connector comes from a file, so this change lasts only until the worker restarts", "connector", file.Name)
		return n.requests.put(ctx, entries...)
	}
	if target, _ := decode[Target](n.log, entries[0]); target == Run && cmp.Or(file.Initial, Run) == Run {
		return n.configs.put(ctx, unset(targetKind+file.Name))
	}
	return n.configs.put(ctx, entries...)
}

func (n *Node) ownsStateDir() bool {
	file, ok := n.configs.(*fileStore)
	return !ok || file.unusable == nil
}

// keep writes to the config log, or to memory if a standalone worker has none.
func (n *Node) keep(ctx context.Context, entries ...entry) error {
	if len(entries) == 0 || !n.ownsStateDir() {
		return n.requests.put(ctx, entries...)
	}
	return n.configs.put(ctx, entries...)
}

// HasOnlyFiles reports whether this worker is on its own, with no connectors but its files'.
func (n *Node) HasOnlyFiles() bool {
	n.changing.Lock()
	defer n.changing.Unlock()
	return n.config.Standalone() && !slices.ContainsFunc(n.Names(), func(name string) bool { return n.files[name].Config == nil })
}
