package transforms

import "github.com/sinkworker/sinkworker/connect"

// object is a schemaless object under construction: name, value, name, value.
type object []connect.Value

// copyObject returns a copy of a Map, with room for extra fields.
func copyObject(arena *connect.Arena, source connect.Value, extra int) object {
	pairs := source.Items()
	out := arena.Values(len(pairs) + 2*extra)
	return out[:copy(out, pairs)]
}

// slot returns where the named field's value is, adding a null one if need be.
func (o *object) slot(name string) *connect.Value {
	pairs := *o
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i].IsString(name) {
			return &pairs[i+1]
		}
	}
	pairs = append(pairs, connect.StringValue(name), connect.Value{})
	*o = pairs
	return &pairs[len(pairs)-1]
}

// repeatedName returns a name that the object holds twice, if there is one.
// The map is scratch space, and is left empty.
func (o object) repeatedName(seen map[string]struct{}) (name string, found bool) {
	end := 0
	for ; end < len(o) && !found; end += 2 {
		name = o[end].Text()
		seen[name] = struct{}{}
		found = len(seen) <= end/2
	}
	// Clearing would cost as much as the largest object ever seen.
	for i := 0; i < end; i += 2 {
		delete(seen, o[i].Text())
	}
	return name, found
}

// nameTable maps the names that a config holds to values. Its hash is weak, but
// costs a fraction of a map's, and a record's names never enter it.
type nameTable[T any] [64][]namedValue[T]

type namedValue[T any] struct {
	name  string
	value T
}

func bucketOf(name string) int {
	if name == "" {
		return 0
	}
	return (len(name)*7 + int(name[0]) + int(name[len(name)-1])*3) & 63
}

func (t *nameTable[T]) set(name string, value T) {
	if known := t.get(name); known != nil {
		*known = value
	} else {
		t[bucketOf(name)] = append(t[bucketOf(name)], namedValue[T]{name, value})
	}
}

// get returns nil if the name is not in the table.
func (t *nameTable[T]) get(name string) *T {
	bucket := t[bucketOf(name)]
	for i := range bucket {
		if bucket[i].name == name {
			return &bucket[i].value
		}
	}
	return nil
}

// keepText returns a String that holds a copy of b in the arena.
func keepText(arena *connect.Arena, b []byte) connect.Value {
	return connect.BorrowedString(arena.Copy(b))
}
