// Package stencil takes a JSON object with no schema through a chain of
// transforms and back to JSON, without building its values.
//
// A record's shape is its text with a slot in place of each string, number,
// boolean and array. Most records of a topic have one of a few shapes. The chain
// is run once for a shape, on markers, and where they come out tells which spans
// of any such record to copy, and what to put between them.
//
// The contract:
//
//   - What [Set.Write] returns is, byte for byte, what JsonConverter, the chain and
//     [connect.Data.AppendJSON] would have made, and they would not have failed.
//   - Anything else is declined, never reported. The caller then takes the general
//     path, which has the only error messages.
//   - It knows no rule of any transform. It does know which strings and numbers
//     the general path would write back unchanged, and hands it the others.
//   - The chain must be as [Chain] says.
package stencil

import (
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters/jsonconv"
)

// A record that is past one of these limits is declined.
const (
	maxRecordBytes = 32 << 10
	maxSlots       = 256
	maxObjects     = 64
	maxBranches    = 64 // ways in which shapes that began alike go on
)

const (
	// A Set starts afresh once it keeps this much, or has missed this often, so
	// that shapes which are gone make room.
	maxBytes  = 2 << 20
	maxMisses = 1 << 16

	// After a first burst, one shape is learned in so many records. Thus records
	// that are all different cost little more than they would have.
	recordsPerLesson = 128
	burstOfLessons   = 1024
)

// Chain applies to r.Value the transforms whose bits are set in steps, of which
// the highest is never set. What it does may depend on the names and types in the
// value, and on whether r has a timestamp. It may move, copy, drop or replace a
// slot, and add r's topic, partition, offset and timestamp, but it must not
// look into one of these, other than to fail. If that can fail it, so must a
// string that starts with "{", alone or in an array.
type Chain func(arena *connect.Arena, r *connect.Record, steps uint64) error

// Set is the shapes that one task has seen. It is not safe for concurrent use.
type Set struct {
	chain   Chain
	decoder jsonconv.Decoder
	root    edge
	size    int // of all that root leads to, in bytes
	misses  int
	debt    int // records that must pass before the whole burst is back

	// The record that Match last accepted.
	shape  *shape
	text   []byte // its copy, with each slot as it is to be written, and padding
	bounds []int  // where each slot starts and ends in text

	scratch []byte
}

// New returns an empty Set.
func New(chain Chain) *Set { return &Set{chain: chain} }

// Match reports whether data is valid JSON of a known shape. If not, it may learn
// the shape for next time.
func (s *Set) Match(arena *connect.Arena, data []byte) bool {
	if len(data) == 0 || len(data) > maxRecordBytes || data[0] != '{' {
		return false
	}
	if s.size > maxBytes || s.misses > maxMisses {
		s.root, s.size, s.misses = edge{}, 0, 0
	}
	s.debt = max(0, s.debt-1)
	if s.shape = s.scan(arena, data); s.shape != nil {
		return true
	}
	s.misses++
	if s.debt < burstOfLessons*recordsPerLesson {
		s.debt += recordsPerLesson
		s.learn(arena, data)
	}
	return false
}

// Write returns, in the arena, what the steps of the chain make of the record
// that Match has just accepted. It takes all but the value from r.
func (s *Set) Write(arena *connect.Arena, r *connect.Record, steps uint64) (json []byte, ok bool) {
	pieces := s.planFor(arena, variantOf(r, steps))
	if pieces == nil {
		return nil, false
	}
	out := s.scratch[:0]
	for i := range pieces {
		p := &pieces[i]
		out = append(out, p.literal...)
		if p.first >= 0 {
			out = append(out, s.text[s.bounds[2*p.first]:s.bounds[2*p.last+1]]...)
		} else {
			out = appendFact(out, r, p.first)
		}
	}
	s.scratch = out
	return arena.Copy(out), true
}
