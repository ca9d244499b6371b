//go:build !linux

package file

import (
	"errors"
	"os"
)

func canSyncVolume(*os.File) bool           { return false }
func syncVolume(*os.File) error             { return errors.ErrUnsupported }
func startWriteback(*os.File, int64, int64) {}
