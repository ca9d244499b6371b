package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"time"
)

// file is one entry of an archive.
type file struct {
	name    string
	mode    int64
	content []byte
}

// readFiles reads what the patterns match, with all that a folder holds.
func readFiles(source fs.FS, patterns ...string) (files []file, err error) {
	add := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(source, path)
		files = append(files, file{path, 0o644, content})
		return err
	}
	for _, pattern := range patterns {
		matches, err := fs.Glob(source, pattern)
		for _, match := range matches {
			err = errors.Join(err, fs.WalkDir(source, match, add))
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// pack returns a .tar.gz that unpacks into one folder.
func pack(folder string, files []file, modified time.Time) ([]byte, error) {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressor)
	for _, f := range files {
		header := &tar.Header{Name: folder + "/" + f.name, Mode: f.mode, Size: int64(len(f.content)), ModTime: modified}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressor.Close())
	return archive.Bytes(), err
}
