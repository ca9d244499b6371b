package elasticsearch

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// unavailable is what Debezium sends for a large PostgreSQL value that an update did not change.
const unavailable = "__debezium_unavailable_value"

var (
	unavailableBytes = base64.StdEncoding.EncodeToString([]byte(unavailable))
	unavailableMap   = fmt.Sprintf("{%q:%[1]q}", unavailable)

	// unavailableForms are its JSON as text, bytes and hstore. An array has one of them as its only item.
	unavailableForms = []string{`"` + unavailable + `"`, `"` + unavailableBytes + `"`, unavailableMap, fmt.Sprintf("%q", unavailableMap)}
)

// withoutUnchanged leaves the placeholders out of a row's document, and names a field that had one.
func withoutUnchanged(document []byte) (_ []byte, field string) {
	var members map[string]json.RawMessage
	if !bytes.Contains(document, []byte(unavailable)) && !bytes.Contains(document, []byte(unavailableBytes)) || json.Unmarshal(document, &members) != nil {
		return document, ""
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if slices.Contains(unavailableForms, string(bytes.Trim(members[name], "[]"))) {
			field = name
			delete(members, name)
		}
	}
	if field != "" {
		document, _ = json.Marshal(members) // it was JSON before
	}
	return document, field
}

func lostValue(field, why string) error {
	return fmt.Errorf("its field %.200q has Debezium's placeholder for an unchanged value, %s: set REPLICA IDENTITY FULL on the source table", field, why)
}
