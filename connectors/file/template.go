package file

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/sinkworker/sinkworker/internal/base/placeholder"
	"github.com/sinkworker/sinkworker/internal/base/reserved"
)

const (
	topicVariable = "${topic}"
	stdoutPath    = "/dev/stdout"
	maxNameBytes  = 255 // NAME_MAX of every common file system
)

// template is the absolute path in the key "file".
type template struct {
	root     string // the deepest folder that is the same for every topic
	rest     string
	perTopic bool
}

func parseTemplate(path string) (template, error) {
	if path == "" {
		path = stdoutPath
	}
	if strings.ContainsRune(path, 0) {
		return template{}, errors.New("a path can't hold a NUL character")
	}
	if base := filepath.Base(path); strings.HasSuffix(path, "/") || base == "." || base == ".." {
		return template{}, fmt.Errorf("%.200q is a directory: name a file in it, such as %s.jsonl", path, topicVariable)
	}
	// The working folder's name is text, even if it looks like the variable.
	fixed, _, perTopic := strings.Cut(expand(path, "\x00"), "\x00")
	folder, _ := filepath.Split(fixed)
	root, err := filepath.Abs(folder)
	if err != nil {
		return template{}, err
	}
	t := template{root: root, rest: path[len(folder):], perTopic: perTopic}
	_, err = t.path("t")
	return t, err
}

// expand fills in the topic. Any other placeholder is part of the name.
func expand(path, topic string) string {
	return placeholder.Parse(path).Expand(func(name string) string {
		if name == "topic" {
			return topic
		}
		return placeholder.Literal(name)
	})
}

// path returns the file of a topic, or why there can be none.
func (t template) path(topic string) (string, error) {
	if t.perTopic && topic == "" {
		return "", errors.New("the record is routed to a topic with an empty name, which can't name a file")
	}
	path := filepath.Join(t.root, expand(t.rest, escapeName(topic)))
	for name := range strings.SplitSeq(path, "/") {
		if len(name) > maxNameBytes {
			return "", fmt.Errorf("a name in the file's path has %d bytes, and the limit is %d", len(name), maxNameBytes)
		}
	}
	return path, nil
}

// sideFile returns the path of a hidden file that belongs to this template.
func (t template) sideFile(kind string) string {
	name := escapeName(t.rest)
	if len(name) > 200 {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return filepath.Join(t.root, "."+name+".sinkworker-"+kind)
}

// escapeName percent-encodes what could take a name out of its path segment or
// hide it. Different names stay different.
func escapeName(name string) string {
	var b strings.Builder
	valid := utf8.ValidString(name)
	for i, c := range []byte(name) {
		if c == '/' || c == '%' || c < ' ' || c == 0x7f || (c == '.' && i == 0) || (c >= utf8.RuneSelf && !valid) {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// checkTarget refuses the worker's own files. Standard output is wherever its operator put it.
func checkTarget(path string) error {
	if path == stdoutPath {
		return nil
	}
	return reserved.CheckWrite(path)
}

// isDescriptor reports whether path stands for something that a process has
// open. That may be a regular file, but its folder is not ours to write in.
func isDescriptor(path string) bool {
	return path == stdoutPath || path == "/dev/stderr" ||
		strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/") && strings.Contains(path, "/fd/")
}
