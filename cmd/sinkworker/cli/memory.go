package cli

import (
	"errors"
	"log/slog"
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// heapShare of a container's limit leaves room for the program's own pages.
const heapShare = 0.75

// limitMemory holds the Go runtime to the container's memory limit, unless
// GOMEMLIMIT has set one. It returns the limit, or 0 if there is none.
func limitMemory(log *slog.Logger) int64 {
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
