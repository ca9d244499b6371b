package iceberg

import (
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/rows"
)

func TestConfigProblems(t *testing.T) {
	for _, c := range []struct{ props, want string }{
		{"iceberg.control.topic=control iceberg.control.group-id=g iceberg.kafka.sasl.jaas.config=x iceberg.hadoop-conf-dir=/etc iceberg.catalog=lake " +
			"iceberg.catalog.io-impl=org.apache.iceberg.aws.s3.S3FileIO iceberg.tables.default-partition-by=a,days(b),bucket(c,4),truncate(d,2)", ""},
		{"iceberg.catalog.catalog-impl=org.apache.iceberg.rest.RESTCatalog", ""},
		{"iceberg.catalog.catalog-impl=org.apache.iceberg.aws.glue.GlueCatalog", "use Glue's REST endpoint"},
		{"iceberg.catalog.type=hive", "the hive catalog is not supported"},
		{"iceberg.catalog.uri=thrift://metastore:9083", "http or https"},
		{"iceberg.catalog.io-impl=org.apache.iceberg.gcp.gcs.GCSFileIO", "GCSFileIO is not supported"},
		{"iceberg.tables=orders", "not namespace.table"},
		{"iceberg.tables=db.${table}", "not namespace.table"},
		{"iceberg.tables.dynamic-enabled=true", "can't be used with"},
		{"iceberg.tables.route-field=kind", "route-regex"},
		{"iceberg.table.db.t.route-regex=a", "route-field"},
		{"iceberg.table.db.t.partition-by=week(at)", "none of year"},
		{"iceberg.table.db.t.partition-by=bucket(id,0)", "none of year"},
		{"iceberg.tables.write-props.write.format.default=orc", "Parquet"},
	} {
		props := map[string]string{"iceberg.catalog.uri": "http://127.0.0.1:1", "iceberg.tables": "db.t"}
		for pair := range strings.FieldsSeq(c.props) {
			key, value, _ := strings.Cut(pair, "=")
			props[key] = value
		}
		class := Classes()[1]
		_, problems := class.Build(props)
		err := append(problems, class.Keys.Unknown(props)...).Err()
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.props, err, c.want)
		}
	}
}

func TestExactlyOnceIsTheDefault(t *testing.T) {
	for guarantee, want := range map[string]bool{"": true, "exactly-once": true, "at-least-once": false} {
		if got := keys("0").Parse(map[string]string{connect.DeliveryGuaranteeKey: guarantee}).ExactlyOnce(); got != want {
			t.Errorf("with %q, exactly once is %t", guarantee, got)
		}
	}
}

func TestACursorOfALaterVersionIsRefused(t *testing.T) {
	text := cursor{TopicID: connect.TopicID{}.String(), Next: 7}.String()
	if c, _, err := parseCursor(text, "t", 0); err != nil || c.Version != 1 || c.Next != 7 {
		t.Errorf("%s: got %+v, %v", text, c, err)
	}
	if _, _, err := parseCursor(strings.Replace(text, `"version":1`, `"version":2`, 1), "t", 0); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func TestAListedTableTakesNoSettingsOfATemplate(t *testing.T) {
	s := readSettings(keys("0").Parse(map[string]string{keyTables: "db.${topic},db.all", "iceberg.table.db.${topic}.id-columns": "id"}))
	if len(s.of("db.orders").idColumns) != 1 || len(s.of("db.all").idColumns) != 0 {
		t.Errorf("got %v and %v", s.of("db.orders").idColumns, s.of("db.all").idColumns)
	}
}

func FuzzPartitionBy(f *testing.F) {
	f.Add("region, days(at), bucket(a.b, 16)")
	f.Fuzz(func(t *testing.T, text string) {
		if by, err := rows.ParsePartitionBy(text); err == nil && len(by) == 0 && strings.TrimSpace(text) != "" {
			t.Errorf("%q was taken for no partitions", text)
		}
	})
}
