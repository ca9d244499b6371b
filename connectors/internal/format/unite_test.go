package format

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/records/converters"
)

func TestUnlistedPropertiesMakeFewObjects(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{
			"schemaType": "JSON", "schema": `{"title":"Order","properties":{"id":{"type":"integer"},"in":{"properties":{"n":{"type":"integer"}}}}}`,
		})
	}))
	defer server.Close()
	var registry connect.Registry
	converters.Register(&registry)
	class, _ := registry.Converters.Find("JsonSchema")
	converter, problems := class.Build(map[string]string{"schema.registry.url": server.URL})
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		extras  []string
		objects int
	}{
		"now and then":    {[]string{``, `,"a":#`, `,"b":"x"`, `,"in":{"c":true}`, `,"in":{"n":#}`}, 4},
		"null and number": {[]string{`,"a":null`, `,"a":#`, `,"a":0.5`}, 3},
		"two types":       {[]string{`,"a":"x"`, `,"a":{"b":#}`, `,"a":null`, `,"a":[#]`}, 2},
		"arrays":          {[]string{`,"a":[]`, `,"a":[{"b":#}]`, `,"a":[{"c":"x"}]`}, 3},
		"keys are data":   {[]string{`,"a":{"k#":#}`}, maxGrowths + 2},
		"outer keys too":  {[]string{`,"k#":#`, `,"in":{"k#":#}`}, maxRootGrowths + 3},
	} {
		t.Run(name, func(t *testing.T) {
			var values []connect.Data
			for i := range max(100, c.objects+20) {
				record := "\x00\x00\x00\x00\x01" + strings.ReplaceAll(`{"id":#`+c.extras[i%len(c.extras)]+`}`, "#", fmt.Sprint(i))
				value, err := converter.Convert(t.Context(), new(connect.Arena), &connect.Encoded{Topic: "t", Bytes: []byte(record)})
				if err != nil {
					t.Fatal(err)
				}
				values = append(values, value)
			}
			wantWhole(t, Format{Compatibility: Strict}, c.objects, values...)
			if objects := write(t, Format{Compatibility: Strict}, values...); len(objects) != 1 {
				t.Errorf("%d JSON objects", len(objects))
			}
		})
	}
}
