// Package reserved knows the files that this process runs from, so that no
// connector's config can aim a sink or a provider at them. There is one list
// for the process, as there is one file system.
package reserved

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// maxLinks is where Linux gives up on a path too.
const maxLinks = 40

// Kind says what some paths hold.
type Kind struct {
	Name    string // such as "the worker's config"
	Private bool   // connectors may not read it either
}

// place is a path and all below it or, with a pattern, only the entries that match.
type place struct {
	Kind
	path, pattern string
}

var (
	mu     sync.RWMutex
	places []place
)

func add(p place) {
	p.path = follow(p.path, maxLinks)
	mu.Lock()
	defer mu.Unlock()
	if !slices.Contains(places, p) {
		places = append(places, p)
	}
}

// Add reserves a file, or a folder with all in it. Relative outputs go to the
// working folder, so of a folder that holds it only the entries that match are taken.
func (k Kind) Add(path string, patterns ...string) {
	if path == "" {
		return
	}
	if _, holdsWork := below(follow(path, maxLinks), follow(".", maxLinks)); !holdsWork {
		add(place{Kind: k, path: path})
	}
	k.AddEntries(path, patterns...)
}

// AddEntries reserves a folder's entries whose names match, and what they link to.
func (k Kind) AddEntries(folder string, patterns ...string) {
	for _, pattern := range patterns {
		add(place{k, folder, pattern})
		existing, _ := filepath.Glob(filepath.Join(folder, pattern)) // the patterns are our own
		for _, entry := range existing {
			add(place{Kind: k, path: entry})
		}
	}
}

// CheckWrite says why a connector may not write at path, if it may not.
func CheckWrite(path string) error {
	if p, found := find(path, false); found {
		return fmt.Errorf("%s is part of %s, which no connector may write to: choose a path outside it", path, p.Name)
	}
	return nil
}

// CheckRead says why a connector may not read path, if it may not.
func CheckRead(path string) error {
	if p, found := find(path, true); found {
		return fmt.Errorf("the file is part of %s, which no connector may read: put the value in a file of its own", p.Name)
	}
	return nil
}

func find(path string, onlyPrivate bool) (place, bool) {
	path = follow(path, maxLinks)
	mu.RLock()
	defer mu.RUnlock()
	for _, p := range places {
		if (p.Private || !onlyPrivate) && p.covers(path) {
			return p, true
		}
	}
	return place{}, false
}

func (p place) covers(path string) bool {
	entry, inside := below(p.path, path)
	if !inside || p.pattern == "" {
		return inside
	}
	matches, _ := filepath.Match(p.pattern, entry)
	return matches
}

// below returns the entry of folder that path lies in. Both are clean and absolute.
func below(folder, path string) (entry string, inside bool) {
	for len(path) > len(folder) {
		path, entry = filepath.Dir(path), filepath.Base(path)
	}
	return entry, path == folder
}

// follow returns where a path leads, even if its end does not exist yet.
func follow(path string, links int) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if path == filepath.Dir(path) {
		return path
	}
	folder := follow(filepath.Dir(path), links)
	path = filepath.Join(folder, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil || links == 0 {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(folder, target)
	}
	return follow(target, links-1)
}
