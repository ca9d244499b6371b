//go:build !linux

package plugin

import "os"

func newMemoryFile() *os.File { return nil }
func inheritMemory() []byte   { return nil }
func dropPages([]byte)        {}
