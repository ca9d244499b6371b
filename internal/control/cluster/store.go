package cluster

import (
	"context"
	"encoding/json"
)

// entry sets a key to a JSON value, or deletes it if the value is nil.
type entry struct {
	key   string
	value json.RawMessage
}

func set(key string, value any) entry {
	text, _ := json.Marshal(value) // only our own plain types come here
	return entry{key, text}
}

func unset(key string) entry { return entry{key: key} }

// A store keeps entries, and hands each to a function that it was made with,
// oldest first.
type store interface {
	// put returns once the entries are durable and have been handed over.
	put(ctx context.Context, entries ...entry) error

	// catchUp returns once all that anyone had put before has been handed over.
	catchUp(ctx context.Context) error
}

// memoryStore keeps nothing.
type memoryStore func(...entry)

func (apply memoryStore) put(_ context.Context, entries ...entry) error {
	apply(entries...)
	return nil
}

func (memoryStore) catchUp(context.Context) error { return nil }
