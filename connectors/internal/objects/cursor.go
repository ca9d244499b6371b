package objects

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
)

const cursorVersion = 1

// lostRecheck is how long another task's attempt to publish an upload is given
// to show, before the upload counts as lost.
const lostRecheck = time.Second

// maxSendings is how often a file is uploaded while the store finds its upload spent.
const maxSendings = 5

// cursorState is a cursor as it is stored.
type cursorState struct {
	Version   int    `json:"version"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	TopicID   string `json:"topic_id"`
	ClusterID string `json:"cluster_id"`
	Next      int64  `json:"next"`
	Lineage   int32  `json:"lineage,omitempty"`
	Place     string `json:"place,omitempty"` // see [Config.Place]

	// Epoch counts owners. Nonce makes every write differ from all others, since
	// S3 compares contents.
	Epoch int64  `json:"epoch"`
	Nonce string `json:"nonce"`

	// Starting is the names to which the owner may have begun uploads.
	Starting []string `json:"starting,omitempty"`

	// Pending is uploads that Next already covers, so they must be published.
	// They hold offsets from PendingFrom on.
	Pending     []Upload `json:"pending,omitempty"`
	PendingFrom int64    `json:"pending_from,omitempty"`

	// Abandoned is uploads that no cursor will ever cover.
	Abandoned []Upload `json:"abandoned,omitempty"`
}

// cursor is the last version of a stored cursor that one task has seen.
//
// Two rules keep an upload from being discarded while a cursor covers it:
//
//   - Uploads that were found by listing are discarded only after a later swap
//     succeeds. That shows that nobody else had committed them.
//   - A task discards its own only before it offers them in a swap, or once it
//     has read a newer cursor without them.
type cursor struct {
	sink    *Sink
	name    string
	version string
	state   cursorState
}

// commit makes the files visible and moves the cursor, as one step. Work that would
// leave litter if it were cut off goes on until tidy ends, a little after ctx.
func (c *cursor) commit(ctx, tidy context.Context, files []*File, from int64, to connect.Cursor) error {
	if len(files) == 0 {
		return c.swap(ctx, c.state.at(to))
	}
	for sending := 1; len(files) > 0; sending++ {
		if err := c.cover(ctx, tidy, files, from, to); err != nil {
			return err
		}
		var spent sync.Map
		err := c.publish(ctx, func(u Upload, lost error) error {
			if !errors.Is(lost, ErrSpent) || sending == maxSendings {
				return c.confirmLoss(ctx, u)
			}
			spent.Store(u.Name, true)
			return nil
		})
		if err != nil {
			return err
		}
		files = slices.DeleteFunc(files, func(f *File) bool {
			_, again := spent.Load(f.Name)
			return !again
		})
	}
	return c.clear(ctx)
}

// cover uploads the files, and moves the cursor with them as its pending uploads.
// Any that were pending before are published or spent.
func (c *cursor) cover(ctx, tidy context.Context, files []*File, from int64, to connect.Cursor) error {
	state := c.state

	// Say what is about to be uploaded, so that a successor can clean up.
	for _, f := range files {
		state.Starting = append(state.Starting, f.Name)
	}
	if err := c.swap(ctx, state); err != nil {
		return err
	}

	// A successor may have cleaned up already, so what is begun from here on is
	// this task's to discard.
	uploads, strays, err := c.stage(ctx, tidy, files)
	if err != nil {
		_ = c.discard(tidy, uploads) // or else the next owner does
		return err
	}

	// This is the commit. If its outcome is unknown, the uploads must stay.
	state.Starting, state.Abandoned = nil, slices.Concat(state.Abandoned, state.Pending, strays)
	state.Pending, state.PendingFrom = uploads, from
	if err := c.swap(tidy, state.at(to)); err != nil {
		if fenced, ok := errors.AsType[*fencedError](err); ok {
			_ = c.discard(tidy, slices.DeleteFunc(uploads, fenced.covers)) // no data depends on it
		}
		return err
	}
	return nil
}

// stage begins uploads until ctx ends, and carries them on until tidy does.
func (c *cursor) stage(ctx, tidy context.Context, files []*File) (uploads, strays []Upload, err error) {
	var mu sync.Mutex
	err = each(ctx, c.sink.transfers, files, func(f *File) error {
		upload, others, err := c.sink.store.Stage(tidy, f)
		mu.Lock()
		defer mu.Unlock()
		if strays = append(strays, others...); upload.ID != "" {
			uploads = append(uploads, upload)
		}
		return about(f, err)
	})
	return uploads, strays, err
}

func (c *cursor) discard(ctx context.Context, uploads []Upload) error {
	return each(ctx, c.sink.transfers, uploads, func(u Upload) error { return c.sink.store.Discard(ctx, u) })
}

// takeOver makes state the cursor, which fences its earlier owner, and finishes
// that owner's work.
func (c *cursor) takeOver(ctx context.Context, state cursorState, acceptLoss bool) error {
	var mu sync.Mutex
	err := each(ctx, c.sink.transfers, state.Starting, func(name string) error {
		found, err := c.sink.store.Staged(ctx, name)
		mu.Lock()
		defer mu.Unlock()
		state.Abandoned = append(state.Abandoned, found...)
		return err
	})
	if err != nil {
		return err
	}
	state.Starting = nil
	state.Epoch++
	if err := c.swap(ctx, state); err != nil {
		return err
	}
	err = c.publish(ctx, func(u Upload, _ error) error {
		if acceptLoss {
			return c.sink.store.Discard(ctx, u)
		}
		return c.confirmLoss(ctx, u)
	})
	if err != nil {
		return err
	}
	return c.clear(ctx)
}

// publish makes the pending uploads visible, and leaves those that are lost to ifLost.
func (c *cursor) publish(ctx context.Context, ifLost func(Upload, error) error) error {
	return each(ctx, c.sink.transfers, c.state.Pending, func(u Upload) error {
		err := c.sink.store.Publish(ctx, u)
		if errors.Is(err, ErrLost) {
			return ifLost(u, err)
		}
		return err
	})
}

// clear discards what is abandoned, and empties the cursor's lists: a published
// object may be deleted by its readers, and would then look lost.
func (c *cursor) clear(ctx context.Context) error {
	state := c.state
	if len(state.Pending) == 0 && len(state.Abandoned) == 0 {
		return nil
	}
	if err := c.discard(ctx, state.Abandoned); err != nil {
		return err
	}
	state.Pending, state.PendingFrom, state.Abandoned = nil, 0, nil
	return c.swap(ctx, state)
}

// confirmLoss names the missing offsets, unless another task has dealt with the upload.
func (c *cursor) confirmLoss(ctx context.Context, u Upload) error {
	if err := backoff.Sleep(ctx, lostRecheck); err != nil {
		return err
	}
	lost := c.sink.store.Publish(ctx, u)
	if !errors.Is(lost, ErrLost) {
		return lost
	}
	_, version, err := c.sink.store.ReadCursor(ctx, c.name)
	if err != nil {
		return err
	}
	if version != c.version {
		return fmt.Errorf("%s: %w", c.name, connect.ErrFenced)
	}
	return connect.ConfigError(connect.DeliveryGuaranteeKey,
		"%v, so records of %s-%d from offset %d to %d are missing: stop the connector and set its offset to %d "+
			"to write them again, and see that nothing aborts uploads sooner than an outage can last",
		lost, c.state.Topic, c.state.Partition, c.state.PendingFrom, c.state.Next-1, c.state.PendingFrom)
}

// swap stores state, if the cursor is still as it was last seen.
func (c *cursor) swap(ctx context.Context, state cursorState) error {
	state.Version, state.Nonce, state.Place = cursorVersion, rand.Text(), c.sink.config.Place
	content, err := json.Marshal(state)
	if err != nil {
		return err
	}
	version, err := c.sink.store.SwapCursor(ctx, c.name, c.version, content)
	if errors.Is(err, ErrConflict) {
		// A write that was sent twice conflicts with itself.
		var stored []byte
		if stored, version, err = c.sink.store.ReadCursor(ctx, c.name); err == nil && !bytes.Equal(stored, content) {
			return c.fencedBy(stored, version)
		}
	}
	if err != nil {
		return err
	}
	c.version, c.state = version, state
	return nil
}

func (c *cursor) fencedBy(stored []byte, version string) error {
	if version == c.version {
		return fmt.Errorf("the store refused to write %s, though it has not changed", c.name)
	}
	successor, err := parseCursor(c.name, stored, version)
	if err != nil {
		return err
	}
	return &fencedError{name: c.name, successor: successor}
}

// fencedError is [connect.ErrFenced], with the cursor that was found.
type fencedError struct {
	name      string
	successor cursorState
}

func (e *fencedError) Error() string { return e.name + ": " + connect.ErrFenced.Error() }
func (e *fencedError) Unwrap() error { return connect.ErrFenced }

func (e *fencedError) covers(u Upload) bool { return slices.Contains(e.successor.Pending, u) }

// parseCursor returns a cursor with no offset if there is no version.
func parseCursor(name string, content []byte, version string) (cursorState, error) {
	state := cursorState{Next: connect.NoOffset}
	if version == "" {
		return state, nil
	}
	if err := json.Unmarshal(content, &state); err != nil {
		return state, connect.ConfigError(keyCursorPrefix, "%s is not a cursor: %v", name, err)
	}
	if state.Version != cursorVersion {
		return state, connect.ConfigError(keyCursorPrefix,
			"the cursor %s is of version %d, and this build reads version %d", name, state.Version, cursorVersion)
	}
	if _, err := connect.ParseTopicID(state.TopicID); err != nil || state.Next < connect.NoOffset {
		return state, connect.ConfigError(keyCursorPrefix, "the cursor %s holds an invalid topic ID or offset", name)
	}
	return state, nil
}

func (s *cursorState) position() connect.Cursor {
	c := connect.Cursor{ClusterID: s.ClusterID, Next: s.Next, Lineage: s.Lineage}
	c.Topic, c.Index = s.Topic, s.Partition
	c.TopicID, _ = connect.ParseTopicID(s.TopicID) // checked by parseCursor
	return c
}

func (s cursorState) at(c connect.Cursor) cursorState {
	s.Topic, s.Partition, s.TopicID = c.Topic, c.Index, c.TopicID.String()
	s.ClusterID, s.Next, s.Lineage = c.ClusterID, c.Next, c.Lineage
	return s
}
