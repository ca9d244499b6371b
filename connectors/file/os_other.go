//go:build !linux

package file

import (
	"errors"
	"os"
)

func canSyncVolume(*os.File) bool           { return false }
func syncVolume(*os.File) error             { return errors.ErrUnsupported }
func syncData(f *os.File) error             { return f.Sync() }
func startWriteback(*os.File, int64, int64) {}
