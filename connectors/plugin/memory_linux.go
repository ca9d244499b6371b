package plugin

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// seals keep a plugin from shrinking the file, which would crash the worker.
const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

func newMemoryFile() *os.File {
	fd, err := unix.MemfdCreate("sinkworker-batches", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), "batches")
	if err = file.Truncate(sharedBytes); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	}
	if err != nil {
		file.Close()
		return nil
	}
	return file
}

// inheritMemory is the plugin's side. It returns nil unless the descriptor is
// the worker's: a wrapper may have closed that, and left the number to another file.
func inheritMemory() []byte {
	fd, err := strconv.Atoi(os.Getenv(memoryEnv))
	if err != nil {
		return nil
	}
	var stat unix.Stat_t
	if has, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0); err != nil || has&seals != seals || unix.Fstat(fd, &stat) != nil {
		return nil
	}
	defer unix.Close(fd)
	return mapMemory(fd, 0, int(stat.Size))
}

func dropPages(bytes []byte) { _ = unix.Madvise(bytes, unix.MADV_REMOVE) } // else they go with the process
