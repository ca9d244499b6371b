// Package config reads worker and connector configs from .properties, YAML and JSON files
// and from the environment, and resolves config providers' placeholders. Whatever the
// source, the result is Connect's: flat, dotted keys whose values keep their text.
package config

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	maxFileSize     = 1 << 20  // bytes
	maxDepth        = 32       // levels of nesting, aliases included
	maxExpandedSize = 16 << 20 // bytes, once aliases, nested keys or placeholders are spelled out
)

// File is one worker's or one connector's config, and where each key came from.
type File struct {
	Path     string // empty for a worker that only the environment configures
	Kind     Kind
	Props    map[string]string
	Lines    map[string]int   // of the keys that the file sets, counted from 1
	Problems connect.Problems // of how the file is written, which its Props no longer show

	// InitialState is RUNNING, PAUSED or STOPPED if a connector's file names one, else empty.
	InitialState string

	// HasConnectors says that a worker's manifest holds connectors too.
	HasConnectors bool

	origins map[string]string // where keys come from that have no line of their own, such as a variable
}

func newFile(path string) *File {
	return &File{Path: path, Props: map[string]string{}, Lines: map[string]int{}}
}

// Locate says where key is set: "path:line" or a variable's name. For any
// other key it gives the path, or "environment" if there is no file.
func (f *File) Locate(key string) string {
	if origin, ok := f.origins[key]; ok {
		return origin
	}
	if line, ok := f.Lines[key]; ok {
		return fmt.Sprintf("%s:%d", f.Path, line)
	}
	return cmp.Or(f.Path, "environment")
}

// set lets the last of two settings win, as Connect does.
func (f *File) set(key, value string, line int) {
	if old, ok := f.Props[key]; ok && old != value && key != "_comment" {
		f.warn(key, "it is also set on line %d, and the last value counts", f.Lines[key])
	}
	f.Props[key], f.Lines[key] = value, line
}

func (f *File) warn(key, format string, args ...any) {
	f.Problems = append(f.Problems, connect.Problem{Key: key, Message: fmt.Sprintf(format, args...), Warning: true})
}

func (f *File) refuse(key, format string, args ...any) {
	f.Problems = append(f.Problems, connect.Problem{Key: key, Message: fmt.Sprintf(format, args...)})
}

// isPatternKey reports whether a key's name suggests that it holds a regular
// expression, or an expression or a JSONPath that may have one in it.
var isPatternKey = regexp.MustCompile(`pattern|regex|mapping\.rules$|` +
	`^(transforms|predicates)\..+\.(where|topic|set\..+|expression|filter\.condition)$`).MatchString

// fileError is a file that can't be read as a config. It never quotes a value.
type fileError struct {
	path  string
	line  int // 0 if the cause has none
	cause error
}

func errorAt(path string, line int, format string, args ...any) error {
	return &fileError{path, line, fmt.Errorf(format, args...)}
}

func (e *fileError) Error() string {
	if e.line == 0 {
		return fmt.Sprintf("%s: %v", e.path, e.cause)
	}
	return fmt.Sprintf("%s:%d: %v", e.path, e.line, e.cause)
}

func (e *fileError) Unwrap() error { return e.cause }

// lineCounter finds the lines of rising offsets in one pass. CR, LF and CRLF each end a line.
type lineCounter struct {
	text           string
	offset, breaks int
}

func (c *lineCounter) at(offset int) int {
	for ; c.offset < min(offset, len(c.text)); c.offset++ {
		if rest := c.text[c.offset:]; rest[0] == '\n' || rest[0] == '\r' && !strings.HasPrefix(rest, "\r\n") {
			c.breaks++
		}
	}
	return c.breaks + 1
}
