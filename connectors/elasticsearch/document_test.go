package elasticsearch

import (
	"maps"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	confluentClass  = "io.confluent.connect.elasticsearch.ElasticsearchSinkConnector"
	openSearchClass = "io.aiven.kafka.connect.opensearch.OpensearchSinkConnector"
)

type props = map[string]string

func tryBuild(class string, layers ...props) (*sink, error) {
	var registry connect.Registry
	Register(&registry)
	found, err := registry.Sinks.Find(class)
	if err != nil {
		return nil, err
	}
	all := props{urlKey: "http://localhost"}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	s, problems := found.Build(all)
	return s.(*sink), problems.Err()
}

func open(t *testing.T, class string, layers ...props) *writer {
	t.Helper()
	s, err := tryBuild(class, layers...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	w, _ := s.Open(t.Context(), connect.Task{Log: quiet, Warn: func(connect.Warning) {}})
	return w.(*writer)
}

func text(s string) connect.Data { return connect.Data{Value: connect.StringValue(s)} }

func TestActions(t *testing.T) {
	const place, versioned = `"_id":"In+2+7"`, `"_id":"k","version_type":"external_gte","version":`
	stream := props{streamTypeKey: "LOGS", streamDatasetKey: "d"}
	with := func(key, value string) props { return props{streamTypeKey: "logs", streamDatasetKey: "d", key: value} }
	k, doc, stamped := text("k"), text("{\"a\":\n1}"), text(`{"@timestamp":1,"b":2}`)
	toasted := text(`{"text":"` + unavailable + `","n":1.10,"list":["` + unavailable + `"],"bytes":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="}`)
	for _, c := range []struct {
		class      string
		props      props
		key, value connect.Data
		want       string // part of the lines, or of the error
	}{
		{"elasticsearch", nil, k, doc, `{"index":{"_index":"out",` + versioned + `7}} {"a":1} `},
		{"elasticsearch", nil, connect.Data{}, doc, place + `,"version_type":"external_gte"`},
		{"elasticsearch", nil, k, connect.Data{}, `{"delete":{"_index":"out",` + versioned + `7}} `},
		{"elasticsearch", nil, connect.Data{Value: connect.MapValue([]connect.Value{k.Value, connect.Int32Value(1)})}, doc, `"_id":"{\"k\":1}"`},
		{"elasticsearch", nil, text(strings.Repeat("x", 513)), doc, "513 bytes"},
		{"elasticsearch", nil, k, text("{}\n{}"), "not JSON"},
		{"elasticsearch", nil, k, text("[]"), "no JSON object"},
		{"elasticsearch", props{ignoreKeyKey: "false"}, connect.Data{}, doc, "key is null"},
		{"elasticsearch", props{conflictKey: "overwrite"}, k, doc, `"_id":"k"}}`},
		{"elasticsearch", props{methodKey: "UPSERT"}, k, doc, `"retry_on_conflict":3}} {"doc_as_upsert":true,"doc":{"a":1}} `},
		{"elasticsearch", props{methodKey: "upsert"}, k, connect.Data{}, `{"delete":{"_index":"out","_id":"k"}}`},
		{"elasticsearch", props{methodKey: "upsert"}, k, toasted, `{"doc_as_upsert":false,"doc":{"n":1.10}} `},
		{"elasticsearch", nil, k, toasted, "only with write.method=upsert"},
		{"elasticsearch", nil, connect.Data{}, toasted, toasted.Value.Text()},
		{"elasticsearch", nil, k, text(`{"note":"see ` + unavailable + `"}`), `{"note":"see ` + unavailable + `"} `},
		{"elasticsearch", stream, k, text("{}"), `{"create":{"_index":"logs-d-out",` + place + `}} {"@timestamp":99}`},
		{"elasticsearch", stream, k, connect.WrittenJSON([]byte(`{"a":1}`)), `} {"a":1,"@timestamp":99}`},
		{"elasticsearch", stream, k, stamped, `{"@timestamp":1,"b":2}`},
		{confluentClass, stream, k, stamped, `{"@timestamp":99,"b":2}`},
		{confluentClass, with(timestampKey, "x,b"), k, stamped, `{"@timestamp":2,"b":2}`},
		{confluentClass, with(timestampKey, "a"), k, doc, `{"a":1,"@timestamp":1}`},
		{confluentClass, props{"topic.key.ignore": "Out"}, k, doc, place},
		{confluentClass, props{generatedIDsKey: "true"}, k, doc, `{"index":{"_index":"out"}}`},
		{confluentClass, props{ignoreKeyKey: "true", strategyKey: "topic.partition.offset.topicid"}, k, doc, `"In+2+7+AAAAAAAAAAAAAAAAAAAAAA"}}`},
		{confluentClass, props{versionKey: "v"}, k, doc, `"version_type":"external","version":12}`},
		{confluentClass, props{versionKey: "w"}, k, doc, "header w"},
		{confluentClass, nil, connect.Data{Value: connect.Int64Value(-4)}, doc, `"_id":"-4"`},
		{confluentClass, nil, connect.Data{Value: connect.BoolValue(true)}, doc, "key is a BOOLEAN"},
		{openSearchClass, props{indexMapKey: "Out: other", routingKey: "key"}, k, doc, `"other","_id":"k","routing":"k"`},
		{openSearchClass, props{routingKey: "value", routingPathKey: "/a~1b/1"}, k, text(`{"a/b":[0,12345678901234567]}`), `"routing":"12345678901234567"`},
		{openSearchClass, props{streamEnabledKey: "true", streamPrefixKey: "p", timestampKey: "at"}, k, doc, `"p-out","_id":"k"}} {"a":1,"at":99}`},
	} {
		w := open(t, c.class, c.props)
		r := connect.Record{
			Origin: connect.Partition{Topic: "In", Index: 2}, Offset: 7, Topic: "Out", Timestamp: 99, Key: c.key, Value: c.value,
			Headers: []connect.Header{{Key: "v", Data: text("3")}, {Key: "v", Data: connect.Data{Value: connect.Int32Value(12)}}},
		}
		err := w.encode(&r, &action{target: w.targetFor(r.Topic)})
		got := strings.ReplaceAll(string(w.lines), "\n", " ")
		if err != nil {
			got += err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s %v:\n got %s\nwant %s", c.class, c.props, got, c.want)
		}
	}
}

func TestTimes(t *testing.T) {
	for _, c := range []struct {
		name          string
		value         connect.Value
		want, mapping string
	}{
		{connect.DateName, connect.Int32Value(19000), `"2022-01-08"`, "date"},
		{"io.debezium.time.Date", connect.Int32Value(-1), `"1969-12-31"`, "date"},
		{connect.DateName, connect.Int32Value(3_000_000), `259200000000000`, "date"},
		{connect.TimestampName, connect.Int64Value(5), `5`, "date"},
		{connect.TimestampName, connect.Int64Value(5).WithNanos(7), `"1970-01-01T00:00:00.005000007Z"`, "date"},
		{connect.TimeName, connect.Int32Value(5).WithNanos(7000), `"1970-01-01T00:00:00.005007Z"`, "date"},
		{"io.debezium.time.MicroTimestamp", connect.Int64Value(5_000_001), `"1970-01-01T00:00:05.000001Z"`, "date"},
		{"sinkworker.time.EpochNanos", connect.Int64Value(-1), `"1969-12-31T23:59:59.999999999Z"`, "date"},
		{"io.debezium.time.ZonedTimestamp", connect.StringValue("infinity"), `"infinity"`, "date"},
		{"io.debezium.time.MicroTime", connect.Int64Value(5), `5`, "long"},
		{"io.debezium.time.MicroDuration", connect.Int64Value(5), `5`, "long"},
	} {
		field := connect.Field{Name: "at", Schema: connect.Intern(connect.Schema{Type: c.value.Type(), Name: c.name})}
		r := connect.Record{Value: connect.Data{
			Schema: connect.Intern(connect.Schema{Type: connect.Struct, Fields: []connect.Field{field}}),
			Value:  connect.StructValue([]connect.Value{c.value}),
		}}
		var s settings
		for _, useSchema := range []bool{true, false} {
			if got, err := s.appendDocument(nil, &r, useSchema); string(got) != `{"at":`+c.want+`}` {
				t.Errorf("%s: got %s, %v; want %s", c.name, got, err, c.want)
			}
		}
		if got := s.mapField(field.Schema, new(1)); got.Type != c.mapping {
			t.Errorf("%s is mapped as %s, want %s", c.name, got.Type, c.mapping)
		}
	}
}

func TestIndexNames(t *testing.T) {
	var n naming
	for topic, want := range map[string]string{
		"Orders.EU": "orders.eu", "_private": "private", "..": "dotdot", strings.Repeat("é", 200): strings.Repeat("é", 127),
		"": "", "__x": "", "a*": "", "a,b": "", "a/_doc": "", "<a>": "",
	} {
		if got, err := n.nameFor(topic); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q: got %q, %v; want %q", topic, got, err, want)
		}
	}
}

func TestConfigProblems(t *testing.T) {
	for key, bad := range map[string]props{
		urlKey:             {urlKey: "http://a:9200,u:sesame@b:9200"},
		userKey:            {passwordKey: "sesame"},
		apiKeyKey:          {apiKeyKey: "sesame", userKey: "u"},
		indexMapKey:        {indexMapKey: "a:Capital"},
		resourceMapKey:     {resourceKey: "INDEX"},
		resourceKey:        {resourceMapKey: "a:b"},
		streamTypeKey:      {streamDatasetKey: "d"},
		streamDatasetKey:   {streamTypeKey: "logs", streamDatasetKey: "a b"},
		streamNamespaceKey: {streamTypeKey: "logs", streamDatasetKey: "d", streamNamespaceKey: "*"},
		methodKey:          {streamTypeKey: "logs", streamDatasetKey: "d", methodKey: "upsert"},
		routingPathKey:     {routingKey: "value"},

		"kerberos.keytab.path": {"kerberos.keytab.path": "k"},
	} {
		if _, err := tryBuild("elasticsearch", bad); err == nil || !strings.HasPrefix(err.Error(), key+": ") || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%v: got %v, want an error for %s that holds no secret", bad, err, key)
		}
	}
	if _, err := tryBuild(confluentClass, props{protocolKey: "ssl"}); err == nil {
		t.Error("SSL was accepted with an http:// URL")
	}
}
