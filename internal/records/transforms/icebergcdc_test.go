package transforms

import (
	"strings"
	"testing"
)

func TestIcebergsDebeziumTransform(t *testing.T) {
	const spec = "DebeziumTransform cdc.target.pattern=lake.{db}_{table}"
	timed := strings.NewReplacer(`{"field":"op"`, `{"field":"ts_ms","type":"int64"},{"field":"op"`, `"op":"`, `"ts_ms":5,"op":"`)
	for value, want := range map[string]string{
		`{"op":"u","ts_ms":5,"source":{"db":"shop","schema":"eu","table":"t"},"after":{"id":1}}`: `{"id":1,"_cdc":{"op":"U","ts":5,"offset":0,"source":"eu.t","target":"lake.eu_t"}}`,
		`{"op":"r","ts_ms":5,"source":{"db":"shop","table":"t"},"after":{"id":1}}`:               `{"id":1,"_cdc":{"op":"I","ts":5,"offset":0,"source":"shop.t","target":"lake.shop_t"}}`,
		timed.Replace(event(`{"id":1,"to":"a"}`, "null", "d")):                                   `{"id":1,"to":"a","_cdc":{"op":"D","ts":5,"offset":0,"source":".users","target":"lake._users"}}`,
		`{"op":"t","ts_ms":5,"source":{}}`:                                                       "error: the value is not a Debezium change event with a row and ts_ms",
		`{"op":"m","source":{}}`:                                                                 "dropped",
		`null`:                                                                                   "null",
	} {
		if got := outcome(t, spec, value); got != want {
			t.Errorf("%s:\n got %s\nwant %s", value, got, want)
		}
	}
}
