package connect

import (
	"encoding/binary"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"
)

// interned holds its schemas weakly: one that nobody uses is forgotten.
var interned struct {
	sync.Mutex
	byIdentity map[string]weak.Pointer[Schema]
	lastID     uint64
}

// Intern returns the one *Schema that equals s. It copies what it keeps, so s
// may borrow memory. The schemas inside s must have come from Intern too.
func Intern(s Schema) *Schema {
	var buf [256]byte
	identity := s.appendIdentity(buf[:0])

	interned.Lock()
	defer interned.Unlock()
	if known := interned.byIdentity[string(identity)].Value(); known != nil {
		return known
	}
	if interned.byIdentity == nil {
		interned.byIdentity = make(map[string]weak.Pointer[Schema])
	}
	interned.lastID++
	owned, key := s.own(interned.lastID), string(identity)
	interned.byIdentity[key] = weak.Make(owned)
	runtime.AddCleanup(owned, forgetSchema, key)
	return owned
}

func forgetSchema(identity string) {
	interned.Lock()
	defer interned.Unlock()
	if interned.byIdentity[identity].Value() == nil {
		delete(interned.byIdentity, identity)
	}
}

// own returns a copy of s that shares nothing that can change.
func (s *Schema) own(id uint64) *Schema {
	owned := &Schema{
		Type: s.Type, Optional: s.Optional, Default: s.Default.Clone(),
		Name: strings.Clone(s.Name), Version: s.Version, Doc: strings.Clone(s.Doc),
		Key: s.Key, Item: s.Item, id: id, temporal: temporalOf(s),
	}
	if len(s.Parameters) > 0 {
		owned.Parameters = make(map[string]string, len(s.Parameters))
		for name, value := range s.Parameters {
			owned.Parameters[strings.Clone(name)] = strings.Clone(value)
		}
	}
	if len(s.Fields) > 0 {
		owned.Fields = make([]Field, len(s.Fields))
		owned.indexes = make(map[string]int, len(s.Fields))
		for i, field := range s.Fields {
			field.Name = strings.Clone(field.Name)
			owned.Fields[i], owned.indexes[field.Name] = field, i
		}
	}
	return owned
}

// appendIdentity appends bytes that are equal exactly for equal schemas.
func (s *Schema) appendIdentity(b []byte) []byte {
	b = append(b, byte(s.Type), byte(BoolValue(s.Optional).word))
	b = appendValueIdentity(b, s.Default)
	b = appendSized(appendSized(b, s.Name), s.Doc)
	b = binary.AppendVarint(b, int64(s.Version))
	b = binary.AppendUvarint(b, uint64(len(s.Parameters)))
	if len(s.Parameters) > 0 {
		for _, name := range slices.Sorted(maps.Keys(s.Parameters)) {
			b = appendSized(appendSized(b, name), s.Parameters[name])
		}
	}
	b = appendChild(appendChild(b, s.Key), s.Item)
	for _, field := range s.Fields {
		b = appendChild(appendSized(b, field.Name), field.Schema)
	}
	return b
}

func appendChild(b []byte, child *Schema) []byte {
	if child == nil {
		return append(b, 0)
	}
	if child.id == 0 {
		panic("connect: a nested schema did not come from Intern")
	}
	return binary.AppendUvarint(b, child.id)
}

func appendValueIdentity(b []byte, v Value) []byte {
	b = binary.AppendUvarint(append(b, byte(v.typ)), v.word)
	for _, item := range v.Items() {
		b = appendValueIdentity(b, item)
	}
	return append(b, v.Text()...)
}

func appendSized(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}
