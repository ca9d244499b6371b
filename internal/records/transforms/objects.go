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

// find returns where the named field's value is, or nil.
func (o object) find(name string) *connect.Value {
	for i := 0; i+1 < len(o); i += 2 {
		if o[i].IsString(name) {
			return &o[i+1]
		}
	}
	return nil
}

// slot is find, but adds a null field if need be.
func (o *object) slot(name string) *connect.Value {
	if found := o.find(name); found != nil {
		return found
	}
	*o = append(*o, connect.StringValue(name), connect.Value{})
	return &(*o)[len(*o)-1]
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

// keepText returns a String that holds a copy of b in the arena.
func keepText(arena *connect.Arena, b []byte) connect.Value {
	return connect.BorrowedString(arena.Copy(b))
}
