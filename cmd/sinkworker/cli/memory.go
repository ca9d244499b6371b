package cli

import (
	"errors"
	"log/slog"
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// heapShare of a container's limit leaves room for the program's own pages.
	heapShare = 0.75

	// gcPercent is lower than Go's 100. The heap is mostly buffers without
	// pointers, so collecting it often costs little.
	gcPercent = 40
)

// tuneMemory leaves alone what GOGC and GOMEMLIMIT have set. It returns the
// runtime's memory limit, or 0 if there is none.
func tuneMemory(log *slog.Logger) int64 {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	limit, err := memlimit.Set(memlimit.WithRatio(heapShare))
	if err != nil && !errors.Is(err, memlimit.ErrCgroupsNotSupported) && !errors.Is(err, memlimit.ErrNoCgroup) {
		log.Warn("cannot read the container's memory limit; if there is one, set GOMEMLIMIT", "error", err)
	}
	if limit == math.MaxInt64 {
		return 0
	}
	log.Info("keeping within a memory limit", "bytes", limit)
	return limit
}
