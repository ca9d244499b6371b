//go:build servers

package s3

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/test/internal/harness"
)

var typedPayloads = []string{
	`{"id":9007199254740993,"tiny":-128,"small":32767,"ratio":1.5,"score":-0.25,"paid":true,"note":"é\"\n","blob":"AP8=",` +
		`"price":-1234567890.12,"rate":0.0001,"day":19723,"clock":3723004,"placed":1704070923004,` +
		`"lines":[{"sku":"a","sizes":[1,null]},null,{"sku":"b","sizes":[]}],"labels":{"x":1,"y":null},"ranks":[[7,"g"]]}`,
	`{"id":-1,"tiny":0,"small":0,"ratio":0.0,"score":0.0,"paid":false,"note":null,"blob":"",` +
		`"price":0.00,"rate":null,"day":-1,"clock":0,"placed":-1,"lines":null,"labels":{},"ranks":[]}`,
}

const (
	typedInDuckDB = `BIGINT|TINYINT|SMALLINT|FLOAT|DOUBLE|BOOLEAN|VARCHAR|BLOB|DECIMAL(12,2)|DECIMAL(38,4)|DATE|TIME|TIMESTAMP WITH TIME ZONE|` +
		`STRUCT(sku VARCHAR, sizes INTEGER[])[]|MAP(VARCHAR, INTEGER)|MAP(INTEGER, VARCHAR)
9007199254740993|-128|32767|1.5|-0.25|true|C3A9220A|00FF|-1234567890.12|0.0001|2024-01-01|01:02:03.004|1704070923004|` +
		`[{'sku': a, 'sizes': [1, NULL]}, NULL, {'sku': b, 'sizes': []}]|{x=1, y=NULL}|{7=g}
-1|0|0|0.0|0.0|false|NULL||0.00|NULL|1969-12-31|00:00:00|-1|NULL|{}|{}`

	typedInPython = `{'id': 9007199254740993, 'tiny': -128, 'small': 32767, 'ratio': 1.5, 'score': -0.25, 'paid': True, 'note': '\xe9"\n', ` +
		`'blob': b'\x00\xff', 'price': Decimal('-1234567890.12'), 'rate': Decimal('0.0001'), 'day': datetime.date(2024, 1, 1), ` +
		`'clock': datetime.time(1, 2, 3, 4000), 'placed': datetime.datetime(2024, 1, 1, 1, 2, 3, 4000, tzinfo=datetime.timezone.utc), ` +
		`'lines': [{'sku': 'a', 'sizes': [1, None]}, None, {'sku': 'b', 'sizes': []}], 'labels': {'x': 1, 'y': None}, 'ranks': [{'key': 7, 'value': 'g'}]}
{'id': -1, 'tiny': 0, 'small': 0, 'ratio': 0.0, 'score': 0.0, 'paid': False, 'note': None, 'blob': b'', 'price': Decimal('0.00'), ` +
		`'rate': None, 'day': datetime.date(1969, 12, 31), 'clock': datetime.time(0, 0), ` +
		`'placed': datetime.datetime(1969, 12, 31, 23, 59, 59, 999000, tzinfo=datetime.timezone.utc), 'lines': None, 'labels': {}, 'ranks': []}`
)

// reader gives what another program makes of the files that match a glob.
type reader func(t *testing.T, glob string) string

// duckDB runs SQL in which FILES stands for the files.
func duckDB(sql string) reader {
	return func(t *testing.T, glob string) string {
		program := harness.Program(t, "duckdb", filepath.Join(harness.ToolsDir(t), "duckdb-cli", "bin"))
		script := "SET autoinstall_known_extensions = false;" + strings.ReplaceAll(sql, "FILES", "'"+glob+"'")
		return harness.StartProcess(t, "duckdb", program, "-init", os.DevNull, "-list", "-noheader", "-nullvalue", "NULL", "-c", script).Output()
	}
}

func python(script, kind string) reader {
	return func(t *testing.T, glob string) string {
		files, err := filepath.Glob(glob)
		harness.Check(t, err)
		program := filepath.Join(harness.ToolsDir(t), "python", "bin", "python")
		return harness.StartProcess(t, "python", program, append([]string{"testdata/" + script, kind}, files...)...).Output()
	}
}

func typesOf(source string) string {
	return "SELECT string_agg(column_type, '|') FROM (DESCRIBE FROM " + source + ");"
}

type formatCase struct {
	connector harness.Props
	suffix    string // of the objects to read
	read      reader
	want      string
}

// checkFormats runs the connectors in one worker, each into a folder of its own.
func (s *scene) checkFormats(topic string, cases map[string]formatCase) {
	var connectors []harness.Props
	for name, c := range cases {
		if c.connector["connector.class"] == aivenClass {
			c.connector["aws.s3.prefix"] = name + "/a/b/"
		} else {
			c.connector["topics.dir"] = name
		}
		connectors = append(connectors, c.connector)
	}
	worker := s.StartWorker(quick, connectors...)
	for _, connector := range connectors {
		s.WaitCommitted(groupOf(connector), topic)
	}
	worker.Stop()
	for i, connector := range connectors {
		if v := worker.VerifyConnector(i); v.Exit != 0 || v.Checked == 0 {
			s.t.Errorf("verify %s%s: %v: %s %v", connector["topics.dir"], connector["aws.s3.prefix"], v, v.Error, v.Examples)
		}
	}
	folder := s.bucket.Download("")
	for name, c := range cases {
		s.t.Run(name, func(t *testing.T) {
			if got := strings.TrimSpace(c.read(t, filepath.Join(folder, name, "*", "*", "*"+c.suffix))); got != c.want {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
		})
	}
}

func (s *scene) produceTyped(topic, schema string, payloads ...string) {
	var values []string
	for _, payload := range payloads {
		values = append(values, `{"schema":`+schema+`,"payload":`+payload+`}`)
	}
	s.ProduceValues(topic, values...)
}

var (
	withSchemas = harness.Props{"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "true"}
	asBytes     = harness.Props{"value.converter": "org.apache.kafka.connect.converters.ByteArrayConverter"}
)

// byCount closes objects after so many records, and never by the clock.
func byCount(n int) harness.Props {
	return harness.Props{"flush.size": fmt.Sprint(n), "rotate.interval.ms": "3600000"}
}

func TestTypesAreReadBack(t *testing.T) {
	s := newScene(t)
	topic := s.NewTopic("typed", 1)
	schema, err := os.ReadFile("testdata/typed-schema.json")
	harness.Check(t, err)
	s.produceTyped(topic, string(schema), typedPayloads...)
	with := func(props harness.Props) harness.Props { return s.connector(topic, withSchemas, byCount(2), props) }

	cases := make(map[string]formatCase)
	const parquet = "read_parquet(FILES, hive_partitioning = false)"
	readParquet := duckDB("SELECT DISTINCT compression FROM parquet_metadata(FILES);" + typesOf(parquet) +
		"SELECT * REPLACE (hex(note) AS note, hex(blob) AS blob, epoch_ms(placed) AS placed) FROM " + parquet)
	for codec, c := range map[string]struct{ suffix, name string }{
		"none": {"0", "UNCOMPRESSED"}, "snappy": {".snappy", "SNAPPY"}, "gzip": {".gz", "GZIP"},
		"zstd": {".zstd", "ZSTD"}, "lz4": {".lz4", "LZ4_RAW"}, "brotli": {".br", "BROTLI"},
	} {
		cases["parquet-"+codec] = formatCase{
			with(harness.Props{"format.class": "parquet", "parquet.codec": codec}), c.suffix + ".parquet", readParquet, c.name + "\n" + typedInDuckDB,
		}
	}
	for _, codec := range []string{"null", "deflate", "snappy", "zstandard"} {
		cases["avro-"+codec] = formatCase{
			with(harness.Props{"format.class": "avro", "avro.codec": codec}), ".avro", python("read.py", "avro"), codec + "\n" + typedInPython,
		}
	}
	lines := strings.Join(typedPayloads, "\n")
	for compression, suffix := range map[string]string{"none": ".json", "gzip": ".json.gz", "zstd": ".json.zst"} {
		cases["json-"+compression] = formatCase{
			with(harness.Props{"s3.compression.type": compression}), suffix, duckDB("SELECT json FROM read_ndjson_objects(FILES)"), lines,
		}
	}
	cases["json-snappy"] = formatCase{with(harness.Props{"s3.compression.type": "snappy"}), ".json.snappy", python("read.py", "snappy"), lines}
	s.checkFormats(topic, cases)
}

func TestEnvelopesAndRawBytesAreReadBack(t *testing.T) {
	s := newScene(t)
	topic := harness.Unique("parts")
	s.CreateTopicsWith(harness.Props{"retention.ms": "-1"}, 1, topic)
	s.Produce(
		&kgo.Record{
			Topic: topic, Key: []byte("k0"), Value: []byte(`{"a":1}`), Timestamp: time.UnixMilli(1704070923004),
			Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}},
		},
		&kgo.Record{Topic: topic, Key: []byte("k1"), Value: []byte(`{"a":2}`), Timestamp: time.UnixMilli(1704070924000)})
	aiven := func(format string, more ...harness.Props) harness.Props {
		return s.aivenConnector(topic, harness.Merge(append(more, harness.Props{
			"format.output.type": format, "format.output.fields": "key,value,offset,timestamp,headers",
		})...))
	}
	plain := harness.Props{"file.compression.type": "none"}
	const envelopes = "k0|{'a': 1}|0|1704070923004|[{'key': h, 'value': v}]\nk1|{'a': 2}|1|1704070924000|[]"
	readJSON := func(form string) reader {
		return duckDB(`SELECT * REPLACE (epoch_ms("timestamp"::TIMESTAMP) AS "timestamp") FROM read_json(FILES, format = '` + form + `')`)
	}
	s.checkFormats(topic, map[string]formatCase{
		"csv": {aiven("csv", asBytes), ".gz", duckDB(`SELECT from_base64(#1), decode(from_base64(#2)), #3, #4, #5
			FROM read_csv(FILES, header = false, delim = ',', all_varchar = true)`),
			"k0|{\"a\":1}|0|1704070923004|aA==:dg==;\nk1|{\"a\":2}|1|1704070924000|NULL"},
		"jsonl": {aiven("jsonl", harness.Props{"file.compression.type": "zstd"}), ".zst", readJSON("newline_delimited"), envelopes},
		"json":  {aiven("json"), ".gz", readJSON("array"), envelopes},
		"parquet": {aiven("parquet"), ".gz", duckDB("FROM read_parquet(FILES)"),
			"k0|{'a': 1}|0|1704070923004|{h=v}\nk1|{'a': 2}|1|1704070924000|{}"},
		"avro": {aiven("avro", plain), ".avro", func(t *testing.T, glob string) string {
			return strings.ReplaceAll(python("read.py", "avro")(t, glob), "null\n", "") // a commit may fall between the records
		}, "{'key': 'k0', 'value': {'a': 1}, 'offset': 0, 'timestamp': 1704070923004, 'headers': {'h': 'v'}}\n" +
			"{'key': 'k1', 'value': {'a': 2}, 'offset': 1, 'timestamp': 1704070924000, 'headers': {}}"},
		"raw": {s.connector(topic, asBytes, byCount(2), harness.Props{"format.class": "raw", "format.bytearray.separator": `\t|`}),
			".bin", duckDB("SELECT content FROM read_text(FILES)"), "{\"a\":1}\t|{\"a\":2}\t|"},
		"keys": {s.connector(topic, byCount(2), harness.Props{"store.kafka.keys": "true"}), ".keys.avro", python("read.py", "avro"), "null\n'k0'\n'k1'"},
		"headers": {s.connector(topic, byCount(2), harness.Props{"store.kafka.headers": "true", "headers.format.class": "parquet"}),
			".headers.snappy.parquet", duckDB("SELECT headers FROM read_parquet(FILES)"), "[{'key': h, 'value': v}]\n[]"},
	})
}

// firstOffset is SQL for the offset in an object's name.
const firstOffset = `regexp_extract(filename, '\+0\+(\d+)', 1)::INT`

func TestSchemalessJSONIsInferred(t *testing.T) {
	s := newScene(t)
	topic := s.NewTopic("loose", 1)
	s.ProduceValues(topic,
		`{"id":1,"user":{"name":"a","tags":["x"]},"size":1}`,
		`{"user":null,"id":2}`,
		`{"id":3,"size":2.5,"new":true}`,
		`{"id":4,"size":3,"user":{"tags":[]}}`)
	const parquet = "read_parquet(FILES, union_by_name = true, hive_partitioning = false"
	s.checkFormats(topic, map[string]formatCase{
		"parquet": {s.connector(topic, byCount(2), harness.Props{"format.class": "parquet"}), ".parquet",
			duckDB(typesOf(parquet+")") + "SELECT * REPLACE (" + firstOffset + " AS filename) FROM " + parquet + ", filename = true)"),
			`BIGINT|STRUCT("name" VARCHAR, tags VARCHAR[])|DOUBLE|BOOLEAN
1|{'name': a, 'tags': [x]}|1.0|NULL|0
2|NULL|NULL|NULL|0
3|NULL|2.5|true|2
4|{'name': NULL, 'tags': []}|3.0|NULL|2`},
		"avro": {s.connector(topic, byCount(2), harness.Props{"format.class": "avro"}), ".avro", python("read.py", "avro"), `null
{'id': 1, 'user': {'name': 'a', 'tags': ['x']}, 'size': 1}
{'id': 2, 'user': None, 'size': None}
null
{'id': 3, 'user': None, 'size': 2.5, 'new': True}
{'id': 4, 'user': {'name': None, 'tags': []}, 'size': 3.0, 'new': None}`},
	})
}

func TestObjectsCanBeQueriedTogether(t *testing.T) {
	s := newScene(t)
	topic := s.NewTopic("together", 1)
	s.ProduceValues(topic,
		`{"temp":null,"room":{"size":null},"list":[],"place":null,"n":1.5}`,
		`{"temp":2,"room":{"size":3},"list":[4],"place":{"x":5},"n":9007199254740993}`,
		`{"temp":2.5}`)
	s.checkFormats(topic, map[string]formatCase{"parquet": {
		s.connector(topic, byCount(1), harness.Props{"format.class": "parquet"}), ".parquet",
		duckDB("SELECT sum(temp), sum(room.size), sum(list[1]), sum(place.x), max(n) FROM read_parquet(FILES, union_by_name = true)"),
		"4.5|3|4|5|9007199254740993",
	}})
}

func TestSchemaChangeFollowsCompatibility(t *testing.T) {
	s := newScene(t)
	topic := s.NewTopic("evolving", 1)
	const head = `{"type":"struct","name":"Row","fields":[{"field":"id","type":"int32"}`
	v1, v2 := head+`],"version":1}`, head+`,{"field":"tier","type":"string","default":"basic"}],"version":2}`
	s.produceTyped(topic, v1, `{"id":0}`)
	s.produceTyped(topic, v2, `{"id":1,"tier":"gold"}`)
	s.produceTyped(topic, v1, `{"id":2}`)
	// Each count is that of the last object, which nothing else would close.
	with := func(mode string, last int) harness.Props {
		return s.connector(topic, withSchemas, byCount(last), harness.Props{"format.class": "avro", "schema.compatibility": mode})
	}
	s.checkFormats(topic, map[string]formatCase{
		"none":     {with("NONE", 1), ".avro", python("read.py", "avro"), "null\n{'id': 0}\nnull\n{'id': 1, 'tier': 'gold'}\nnull\n{'id': 2}"},
		"backward": {with("BACKWARD", 2), ".avro", python("read.py", "avro"), "null\n{'id': 0}\nnull\n{'id': 1, 'tier': 'gold'}\n{'id': 2, 'tier': 'basic'}"},
		"forward":  {with("FORWARD", 2), ".avro", python("read.py", "avro"), "null\n{'id': 0}\nnull\n{'id': 1, 'tier': 'gold'}\n{'id': 2, 'tier': 'basic'}"},
	})
}

// The object outgrows its memory, many pages and a row group.
func TestLargeParquetObjectIsReadBack(t *testing.T) {
	s := newScene(t)
	const records = 60_000
	topic := s.NewTopic("large", 1)
	s.Encode = func(n harness.Numbered) []byte {
		return fmt.Appendf(nil, `{"n":%d,"kind":"k%d","text":"%0300d","list":[%s1]}`, n.N, n.N%5, n.N, strings.Repeat("null,", int(n.N+1)%4))
	}
	s.ProduceNumbered(topic, 0, records)
	s.checkFormats(topic, map[string]formatCase{"large": {
		s.connector(topic, exactlyOnce, byCount(records), harness.Props{"format.class": "parquet", "buffer.memory.bytes": "1048576"}), ".parquet",
		duckDB(`SELECT count(DISTINCT file_name), max(row_group_id) > 0 FROM parquet_metadata(FILES);
			SELECT count(*), count(DISTINCT n) FROM read_parquet(FILES)
			WHERE kind = 'k' || n % 5 AND text = lpad(n::VARCHAR, 300, '0') AND len(list) = (n + 1) % 4 + 1 AND list[-1] = 1`),
		fmt.Sprintf("1|true\n%d|%[1]d", records),
	}})
}
