package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/base/disk"
)

const (
	rosterVersion = 1

	// maxRosters is how many processes may share one state folder.
	maxRosters = 64
)

// Roster remembers this process's members of consumer groups. After a crash the
// next process removes them, so that no group waits out their sessions. Losing
// the roster costs only that wait, so it is never synced. A nil Roster
// remembers nothing.
type Roster struct {
	path string
	lock *os.File
	log  *slog.Logger

	mu   sync.Mutex
	dead map[string][]string // by group: the members of earlier processes
	live map[*Member]string

	changed        chan struct{} // asks for a save, which covers all changes until then
	closing, saved chan struct{}
}

type rosterFile struct {
	Version int                 `json:"version"`
	Members map[string][]string `json:"members"`
}

// OpenRoster takes the first roster in dir that no running process holds.
func OpenRoster(dir string, log *slog.Logger) (*Roster, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for slot := range maxRosters {
		base := filepath.Join(dir, strconv.Itoa(slot))
		lock, err := disk.Lock(base + ".lock")
		if errors.Is(err, disk.ErrLocked) {
			continue
		} else if err != nil {
			return nil, err
		}
		r := &Roster{
			path: base + ".json", lock: lock, log: log, live: make(map[*Member]string),
			changed: make(chan struct{}, 1), closing: make(chan struct{}), saved: make(chan struct{}),
		}
		var stored rosterFile
		if text, err := os.ReadFile(r.path); err == nil && json.Unmarshal(text, &stored) == nil && stored.Version == rosterVersion {
			r.dead = stored.Members
		}
		go r.keepSaved()
		return r, nil
	}
	return nil, fmt.Errorf("none of the %d member lists in %s can be locked", maxRosters, dir)
}

// Close frees the roster for the next process. Call it once.
func (r *Roster) Close() {
	if r != nil {
		close(r.closing)
		<-r.saved
		_ = r.lock.Close() // it holds only the lock
	}
}

func (r *Roster) keepSaved() {
	defer close(r.saved)
	defer r.save()
	for {
		select {
		case <-r.changed:
			r.save()
		case <-r.closing:
			return
		}
	}
}

func (r *Roster) requestSave() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// Member returns the roster's entry for a new consumer. Pass it to
// [kgo.WithHooks].
func (r *Roster) Member(group string) *Member { return &Member{roster: r, group: group} }

// note records a member's ID, or forgets it if id is empty. It reports whether
// that was news.
func (r *Roster) note(m *Member, id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.live[m] == id || m.closed {
		return false
	}
	if m.closed = id == ""; m.closed {
		delete(r.live, m)
	} else {
		r.live[m] = id
	}
	r.requestSave()
	return true
}

func (r *Roster) save() {
	stored := rosterFile{Version: rosterVersion, Members: make(map[string][]string)}
	r.mu.Lock()
	for group, ids := range r.dead {
		stored.Members[group] = slices.Clone(ids)
	}
	for m, id := range r.live {
		stored.Members[m.group] = append(stored.Members[m.group], id)
	}
	r.mu.Unlock()
	text, err := json.Marshal(stored)
	if err = errors.Join(err, os.WriteFile(r.path+".new", text, 0o600)); err == nil {
		err = os.Rename(r.path+".new", r.path)
	}
	if err != nil {
		r.log.Warn("cannot save the group members, so a restart after a crash will wait out their sessions", "error", err)
	}
}

func (r *Roster) deadMembers(group string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dead[group]
}

func (r *Roster) forgetDead(group string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.dead, group)
	r.requestSave()
}

// Member keeps one consumer's entry in a [Roster] up to date.
type Member struct {
	roster *Roster
	group  string
	client *kgo.Client
	closed bool // guarded by the roster's lock
}

// OnNewClient implements [kgo.HookNewClient].
func (m *Member) OnNewClient(client *kgo.Client) { m.client = client }

// OnClientClosed implements [kgo.HookClientClosed].
func (m *Member) OnClientClosed(*kgo.Client) {
	if m.roster != nil {
		m.roster.note(m, "")
	}
}

// OnBrokerWrite implements [kgo.HookBrokerWrite]. A member has its ID by the
// time that it sends the request which makes it wait for the others.
func (m *Member) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	joining := key == kmsg.JoinGroup.Int16() || key == kmsg.SyncGroup.Int16() || key == kmsg.ConsumerGroupHeartbeat.Int16()
	if m.roster == nil || !joining || err != nil {
		return
	}
	if id, _ := m.client.GroupMetadata(); id != "" && m.roster.note(m, id) {
		if dead := m.roster.deadMembers(m.group); len(dead) > 0 {
			go m.remove(dead, key == kmsg.ConsumerGroupHeartbeat.Int16())
		}
	}
}

// remove makes dead members leave. It lets our own join arrive first: a group
// that falls empty delays its next rebalance by seconds.
func (m *Member) remove(dead []string, serverSide bool) {
	ctx, cancel := context.WithTimeout(m.client.Context(), 10*time.Second)
	defer cancel()
	select {
	case <-time.After(100 * time.Millisecond):
	case <-ctx.Done():
		return
	}
	for _, id := range dead {
		// The answer is an error for a member that has already timed out, which is as good.
		if _, err := m.client.Request(ctx, leaveRequest(m.group, id, serverSide)); err != nil {
			return
		}
	}
	m.roster.forgetDead(m.group)
}

func leaveRequest(group, memberID string, serverSide bool) kmsg.Request {
	if serverSide {
		request := kmsg.NewPtrConsumerGroupHeartbeatRequest()
		request.Group, request.MemberID, request.MemberEpoch = group, memberID, -1
		return request
	}
	member := kmsg.NewLeaveGroupRequestMember()
	member.MemberID, member.Reason = memberID, kmsg.StringPtr("its process died")
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID, request.Members = group, memberID, []kmsg.LeaveGroupRequestMember{member}
	return request
}
