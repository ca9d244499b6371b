package sql

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
)

const (
	confluent     = "io.confluent.connect.jdbc.JdbcSinkConnector"
	aiven         = "io.aiven.connect.jdbc.JdbcSinkConnector"
	debeziumClass = "io.debezium.connector.jdbc.JdbcSinkConnector"
)

type props = map[string]string

func TestProblemsNameTheirKey(t *testing.T) {
	const url, postgres, mysql = "connection.url", "jdbc:postgresql://db/x?password=hunter2&", "jdbc:mysql://db/x?password=hunter2&"
	for _, c := range []struct {
		class   string
		props   props
		want    string
		warning bool
	}{
		{"sql", props{url: ""}, "connection.url: it is required", false},
		{"sql", props{url: "jdbc:sqlserver://db;password=hunter2"}, "connection.url: the database sqlserver (SQL Server)", false},
		{"sql", props{url: postgres + "sslmode=maybe"}, "connection.url: the option sslmode", false},
		{"sql", props{url: postgres + "socketFactory=x"}, "connection.url: the option socketFactory", false},
		{"sql", props{url: mysql + "trustCertificateKeyStoreUrl=x"}, "connection.url: the option trustCertificateKeyStoreUrl", false},
		{"sql", props{url: "jdbc:sqlite:x?journal_mode=off"}, "connection.url: the option journal_mode", false},
		{"sql", props{url: mysql + "serverTimezone=UTC"}, "connection.url: the option servertimezone has no effect", true},
		{confluent, props{url: postgres, "connection.sslmode": "maybe"}, "connection.url: the option sslmode", false},
		{confluent, props{"insert.mode": "UPSERT"}, "pk.mode: insert.mode=upsert needs a key", false},
		{confluent, props{"delete.enabled": "true", "pk.mode": "record_value"}, "pk.mode: delete.enabled=true needs record_key", false},
		{confluent, props{"pk.mode": "kafka", "pk.fields": "a,b"}, "pk.fields: with pk.mode=kafka", false},
		{confluent, props{"pk.mode": "record_key", "pk.fields": "a,a"}, "pk.fields: it names a field twice", false},
		{confluent, props{"db.timezone": "Mars"}, `db.timezone: "Mars" is not a time zone`, false},
		{confluent, props{"table.name.format": "${source.table}"}, `table.name.format: "${source.table}" is not a variable`, false},
		{confluent, props{"max.retries": "3"}, "max.retries: it has no effect", true},
		{aiven, props{"topics.to.tables.mapping": "orders"}, `topics.to.tables.mapping: "orders" is not of the form`, false},
		{debeziumClass, props{"table.name.format": "${topic"}, "table.name.format: ", false},
		{debeziumClass, props{"field.include.list": "a", "field.exclude.list": "b"}, "field.exclude.list: it can't be set together", false},
		{debeziumClass, props{"column.naming.strategy": "com.example.Mine"}, "column.naming.strategy: it is not supported", false},
	} {
		config := props{url: "jdbc:sqlite:x"}
		maps.Copy(config, c.props)
		_, problems := findClass(t, c.class).Build(config)
		if len(problems) != 1 || !strings.HasPrefix(problems.Error(), c.want) || problems[0].Warning != c.warning ||
			strings.Contains(problems.Error(), "hunter2") {
			t.Errorf("%v: got %+v, want only %q", c.props, []connect.Problem(problems), c.want)
		}
	}
}

var eventSource = connect.Data{Value: connect.MapValue([]connect.Value{connect.StringValue("table"), connect.StringValue("a.b")})}

func TestTableNameFormats(t *testing.T) {
	for _, c := range []struct {
		format string
		dots   dotRule
		want   []string
	}{
		{"${topic}", dotsKept, []string{"shop.order-lines"}},
		{"raw.k_${topic}_v1", dotsKept, []string{"raw", "k_shop.order-lines_v1"}},
		{"x${topic}y", dotsSeparate, []string{"xshop", "order-linesy"}},
		{"${topic}", dotsReplaced, []string{"shop_order-lines"}},
		{"${topic}${topic}", allPunctuationReplaced, []string{"shop_order_linesshop_order_lines"}},
		{"s.${source.table}$", dotsReplaced, []string{"s", "a.b$"}},
	} {
		n := naming{topicDots: c.dots}
		if err := n.parse(c.format, true); err != nil {
			t.Fatal(err)
		}
		if got, err := n.parts("shop.order-lines", eventSource); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v; want %q", c.format, got, err, c.want)
		}
	}
}

// FuzzTableNameFormat checks that a topic is only ever text: it adds no part to
// the name, and nothing in it is read as a variable.
func FuzzTableNameFormat(f *testing.F) {
	f.Add("raw.${topic}", "a.b")
	f.Add("${source.table}_${topic}", "${source.table}")
	f.Add("$${topic}}${", "${topic}")
	f.Fuzz(func(t *testing.T, format, topic string) {
		var n naming
		if n.parse(format, true) != nil {
			return
		}
		parts, err := n.parts(topic, eventSource)
		if err != nil {
			return
		}
		if plain, _ := n.parts("t", eventSource); len(plain) != len(parts) {
			t.Errorf("the topic changed the number of parts: %q and %q", plain, parts)
		}
		want := strings.NewReplacer(topicVariable, string([]rune(topic)), "${source.table}", "a.b").Replace(format)
		if got := strings.Join(parts, "."); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
