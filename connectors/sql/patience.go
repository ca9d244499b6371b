package sql

import (
	"context"
	"errors"
	"time"

	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
)

const (
	briefLockWait = 10 * time.Millisecond
	retryLockWait = time.Millisecond

	// A full wait now and then lets the sink get its turn at a table that is never free.
	fullLockWaitInterval = 30 * time.Second
)

// patience bounds the time that a Write takes from other tables, and from a stop.
//
// Once a full wait for a lock has run out, the rest of the batch gets only brief
// ones, and so do the retries of the tables that were found locked.
type patience struct {
	conn db.Conn
	full time.Duration

	isBrief bool // the limit in force
	spent   bool // in this batch
	spentAt time.Time

	hurry <-chan struct{} // nil if the Write has to go on
}

func (p *patience) reset(hurry <-chan struct{}) { p.spent, p.hurry = false, hurry }

// limit sets the wait for the work on t, or on any tables if t is nil.
func (p *patience) limit(ctx context.Context, t *table) error {
	wait := p.full
	switch {
	case t != nil && t.wasLocked && time.Since(p.spentAt) < fullLockWaitInterval:
		wait = retryLockWait
	case p.spent:
		wait = briefLockWait
	}
	p.isBrief = wait < p.full
	return p.conn.LimitLockWaits(ctx, wait)
}

// ranOut reports whether err ended a wait for a lock, and takes note of that.
func (p *patience) ranOut(err error) bool {
	trouble, _ := errors.AsType[db.Trouble](err)
	if trouble.Locked && !p.isBrief {
		p.spent, p.spentAt = true, time.Now()
	}
	return trouble.Locked
}

// suspect notes that t has failed, so that it is described anew and tried alone.
func (p *patience) suspect(t *table, err error) {
	t.isSuspect = true
	if p.ranOut(err) {
		t.wasLocked = true
	}
}

var errHurried = errors.New("the worker waits for this write to end")

// giveWay returns errHurried if no further statement should be started.
func (p *patience) giveWay() error {
	select {
	case <-p.hurry:
		return errHurried
	default:
		return nil
	}
}
