package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// File is a connector that a file defines.
type File struct {
	Name    string
	Config  map[string]string
	Initial Target
	Invalid bool
}

// LoadFiles makes the connectors from files those given: it adds the new ones,
// replaces those whose file has changed, and, if the list is complete, deletes
// those that it was given before and are gone. An invalid file replaces nothing.
func (n *Node) LoadFiles(ctx context.Context, files []File, complete bool) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if err := n.configs.catchUp(ctx); err != nil {
		return err
	}
	var entries, deletions []entry
	loaded := make(map[string]map[string]string, len(files))
	for _, file := range files {
		before, known := n.files[file.Name]
		current := n.state.wish(file.Name).definition
		switch {
		case file.Invalid && (current != nil || !n.config.Standalone()):
			if known {
				loaded[file.Name] = before
			}
			continue
		case known && maps.Equal(before, file.Config):
		default:
			if !known && current != nil && !maps.Equal(current.props, file.Config) {
				n.log.Warn("the connector's file takes the place of its stored config", "connector", file.Name)
			}
			config := maps.Clone(file.Config)
			config["name"] = file.Name
			entries = append(entries, definitionEntries(current, config, file.Initial)...)
		}
		loaded[file.Name] = file.Config
	}
	for _, name := range slices.Sorted(maps.Keys(n.files)) {
		if _, stays := loaded[name]; !stays && complete {
			n.log.Info("deleting the connector, since its file is gone", "connector", name)
			deletions = append(deletions, deletionEntries(name)...)
		} else if !stays {
			loaded[name] = n.files[name]
		}
	}
	// A deletion also covers a stored connector that the file had hidden.
	if err := errors.Join(n.requests.put(ctx, entries...), n.forget(ctx, deletions)); err != nil {
		return err
	}
	n.files = loaded
	return nil
}

func (n *Node) forget(ctx context.Context, deletions []entry) error {
	if file, ok := n.configs.(*fileStore); len(deletions) == 0 || ok && file.unusable != nil {
		return n.requests.put(ctx, deletions...)
	}
	return n.configs.put(ctx, deletions...)
}

// HasOnlyFiles reports whether this worker is on its own, with no connectors but its files'.
func (n *Node) HasOnlyFiles() bool {
	n.changing.Lock()
	defer n.changing.Unlock()
	return n.config.Standalone() && !slices.ContainsFunc(n.Names(), func(name string) bool { return n.files[name] == nil })
}
