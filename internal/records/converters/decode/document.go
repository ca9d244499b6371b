package decode

import (
	"iter"

	"github.com/sinkworker/sinkworker/connect"
)

// Member returns a member of a JSON object, or null.
func Member(object connect.Value, name string) connect.Value {
	v, _ := object.Lookup(name)
	return v
}

// Members yields the members of a JSON object, and nothing for another value.
func Members(object connect.Value) iter.Seq2[string, connect.Value] {
	return func(yield func(string, connect.Value) bool) {
		if object.Type() != connect.Map {
			return
		}
		for pairs := object.Items(); len(pairs) > 0 && yield(pairs[0].Text(), pairs[1]); {
			pairs = pairs[2:]
		}
	}
}

// Elements returns the elements of a JSON array, and none for another value.
func Elements(array connect.Value) []connect.Value {
	if array.Type() != connect.Array {
		return nil
	}
	return array.Items()
}
