package cluster

import (
	"math"
	"sync/atomic"
	"time"
)

const rateWindow = 2 * time.Second

// rate measures the records that a build's sink takes each second.
type rate struct {
	since   time.Time // only the publisher samples
	records uint64
	bits    atomic.Uint64
}

func (r *rate) sample(records uint64) {
	if elapsed := time.Since(r.since); elapsed >= rateWindow-publishInterval/2 {
		if !r.since.IsZero() {
			r.bits.Store(math.Float64bits(float64(records-r.records) / elapsed.Seconds()))
		}
		r.since, r.records = time.Now(), records
	}
}

func (r *rate) current() float64 { return math.Float64frombits(r.bits.Load()) }
