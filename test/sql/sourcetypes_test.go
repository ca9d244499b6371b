//go:build servers

package sql

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// sourceType is a column type that Debezium emits, with values as SQL.
type sourceType struct {
	name   string
	edges  string // separated by " | "
	random literal

	// inRecord gives what is left of a cell that Debezium's record does not hold whole.
	inRecord map[string]string
}

type literal func(*rand.Rand) string

func between(lowest, highest int64) literal {
	return func(r *rand.Rand) string { return fmt.Sprint(lowest + r.Int64N(highest-lowest+1)) }
}

func anyUnsigned(r *rand.Rand) string { return fmt.Sprint(r.Uint64()) }

func anyFloat(r *rand.Rand) string { return fmt.Sprintf("%.17fe%d", r.NormFloat64(), r.IntN(60)-30) }

func digits(r *rand.Rand, alphabet string, n int) string {
	var text strings.Builder
	for letters := []rune(alphabet); n > 0; n-- {
		text.WriteRune(letters[r.IntN(len(letters))])
	}
	return text.String()
}

func decimal(whole, scale int) literal {
	return func(r *rand.Rand) string {
		return digits(r, "+-", 1) + digits(r, "0123456789", 1+r.IntN(whole)) + "." + digits(r, "0123456789", scale)
	}
}

// pattern fills the %s in a format with letters of an alphabet.
func pattern(format, alphabet string, n int) literal {
	return func(r *rand.Rand) string { return fmt.Sprintf(format, digits(r, alphabet, n)) }
}

func moment(layout string, firstYear, lastYear int) literal {
	return func(r *rand.Rand) string {
		year := time.Date(firstYear+r.IntN(lastYear-firstYear), 1, 1, 0, 0, 0, 0, time.UTC)
		return "'" + year.Add(time.Duration(r.Int64N(int64(365*24*time.Hour)))).Format(layout) + "'"
	}
}

const (
	firstGregorian = 1583 // Debezium's PostgreSQL snapshot shifts earlier days by another calendar

	hexDigits   = "0123456789abcdef"
	textEdges   = `'' | ' a ' | 'it''s "\N" \' | 'naïve 東京 🙂' | 'NULL' | '00501'`
	clockLayout = "15:04:05.000000"
	stampLayout = time.DateOnly + " " + clockLayout
)

var anyText = pattern("'%s'", "ab \t\n\\\"{},%é東🙂", 10)

var postgresTypes = []sourceType{
	{name: "boolean", edges: "true | false"},
	{name: "smallint", edges: "-32768 | 32767", random: between(-32768, 32767)},
	{name: "integer", edges: "-2147483648 | 2147483647", random: between(-1<<31, 1<<31-1)},
	{name: "bigint", edges: "-9223372036854775808 | 9223372036854775807", random: between(-1<<61, 1<<61)},
	{name: "oid", edges: "0 | 4294967295"},
	{name: "real", edges: "0.1 | 3.4028235e38 | 1e-45 | 16777216", random: anyFloat},
	{name: "double precision", edges: "0.1 | 1.7976931348623157e308 | 5e-324 | '-0'", random: anyFloat},
	{name: "numeric(38,9)", edges: "0 | -0.000000001 | 99999999999999999999999999999.999999999", random: decimal(29, 9)},
	{name: "numeric(5,-2)", edges: "9999900 | -100"},
	{name: "numeric", edges: "0 | 1.5 | 1e100 | -1e-100", random: pattern("0.%s1", "0123456789", 80)},
	{name: "price", edges: "999999.99", random: decimal(6, 2)},
	{name: "money", edges: "0 | -1234.5", random: decimal(9, 2)},
	{name: "char(12)", edges: textEdges, random: anyText},
	{name: "varchar(12)", edges: textEdges, random: anyText},
	{name: "text", edges: textEdges, random: anyText},
	{name: "citext", edges: "'Ada'"},
	{name: "bytea", edges: `'' | '\x00ff5c'`, random: pattern(`'\x%s'`, hexDigits, 40)},
	{name: "bit(1)", edges: "B'0' | B'1'"},
	{name: "bit(11)", edges: "B'00000000000' | B'10000000001' | B'00000000110'", random: pattern("B'%s'", "01", 11)},
	{name: "varbit(70)", edges: "B'1' | B'100'", random: pattern("B'1%s'", "01", 69)},
	{name: "date", edges: "'0001-01-01' | '9999-12-31' | '20000-01-01' | 'infinity' | '-infinity'", random: moment(time.DateOnly, firstGregorian, 9999)},
	{name: "time(3)", edges: "'00:00:00' | '00:00:05' | '23:59:59.999'"},
	{name: "time", edges: "'00:00:05' | '23:59:59.999999' | '24:00:00'", random: moment(clockLayout, 1, 2)},
	{name: "timetz", edges: "'00:00:00+00' | '23:59:59.999999+00' | '10:00:00+05'", inRecord: map[string]string{"10:00:00+05": "05:00:00+00"}},
	{name: "timestamp(3)", edges: "'1969-12-31 23:59:59.999' | '1970-01-01 00:00:05' | 'infinity' | '-infinity'"},
	{
		name: "timestamp", random: moment(stampLayout, firstGregorian, 9999),
		inRecord: map[string]string{"0044-03-15 12:00:00 BC": "0044-03-13 12:00:00 BC"},
		edges:    "'9999-12-31 23:59:59.999999' | '20000-01-01' | '0044-03-15 12:00 BC' | 'infinity' | '-infinity'",
	},
	{
		name: "timestamptz", random: moment(stampLayout+" +09", firstGregorian, 9999),
		inRecord: map[string]string{"0044-03-15 12:00:00+00 BC": "0044-03-13 12:00:00+00 BC"},
		edges:    "'9999-12-31 23:59:59.999999' | '20000-01-01' | '0044-03-15 12:00 BC' | 'infinity' | '-infinity'",
	},
	{name: "interval", edges: "'0' | '-00:00:00.000001' | '100:00:00.5' | '1 day'", inRecord: map[string]string{"1 day": "24:00:00"}},
	{name: "uuid", edges: "'00000000-0000-0000-0000-000000000000'", random: pattern("'%s'", hexDigits, 32)},
	{name: "json", edges: `'{"a": 1,  "a":2}' | '123' | '"123"' | 'null' | '[1e400]'`},
	{name: "jsonb", edges: `'{"a": [1.10, null, "\"é"]}' | '123' | '"123"' | 'null' | '12345678901234567890.123'`},
	{name: "xml", edges: `'<a b="c">é</a>' | 'text'`},
	{name: "hstore", edges: `'' | 'a=>1, "b c"=>NULL, "\""=>"\\", n=>"NULL"'`},
	{name: "ltree", edges: "'a.b.c'"},
	{name: "mood", edges: "'in a hurry'"},
	{name: "inet", edges: "'::1' | '10.1.2.3/8'"},
	{name: "cidr", edges: "'10.0.0.0/8'"},
	{name: "macaddr", edges: "'08:00:2b:01:02:03'"},
	{name: "macaddr8", edges: "'08:00:2b:01:02:03:04:05'"},
	{name: "tsvector", edges: "'a:1 fat:2B'"},
	{name: "point", edges: "'(0,0)' | '(-1.5,1e300)'"},
	{name: "int4range", edges: "'empty' | '[1,5)'"},
	{name: "int8range", edges: "'(,9223372036854775807)'"},
	{name: "numrange", edges: "'[1.10,2.2]'"},
	{name: "daterange", edges: "'[2024-02-29,)'"},
	{name: "tsrange", edges: "'[2024-02-29 10:00:00.000001,infinity)'"},
	{name: "tstzrange", edges: "'[2024-02-29 10:00+02,2025-01-01)'"},
	{name: "boolean[]", edges: "'{t,f,NULL}'"},
	{name: "bigint[]", edges: "'{}' | '{-9223372036854775808,NULL}'"},
	{name: "real[]", edges: "'{0.1,-3e38}'"},
	{name: "numeric(6,2)[]", edges: "'{1.10,-9999.99}'"},
	{name: "numeric[]", edges: "'{1.1,1e-30}'"},
	{name: "text[]", edges: `'{"",NULL,"NULL","a,b","\"\\"}'`},
	{name: "varchar(2)[]", edges: "'{東京}'"},
	{name: "uuid[]", edges: "'{0a1b2c3d-0000-4000-8000-000000000001}'"},
	{name: "date[]", edges: "'{2024-02-29}'"},
	{name: "time[]", edges: "'{00:00:05}'"},
	{name: "timestamp[]", edges: `'{"2024-02-29 10:00:00.000001"}'`},
	{name: "timestamptz[]", edges: `'{"2024-02-29 10:00:00.000001+02"}'`},
	{name: "jsonb[]", edges: `'{"{\"a\": 1}",2}'`},
	{name: "inet[]", edges: "'{::1}'"},
	{name: "mood[]", edges: `'{calm,"in a hurry"}'`},
}

var mysqlTypes = []sourceType{
	{name: "boolean", edges: "true | false"},
	{name: "tinyint", edges: "-128 | 127"},
	{name: "tinyint unsigned", edges: "0 | 255"},
	{name: "smallint", edges: "-32768 | 32767"},
	{name: "smallint unsigned", edges: "65535"},
	{name: "mediumint", edges: "-8388608 | 8388607"},
	{name: "mediumint unsigned", edges: "16777215"},
	{name: "int", edges: "-2147483648 | 2147483647", random: between(-1<<31, 1<<31-1)},
	{name: "int unsigned", edges: "4294967295", random: between(0, 1<<32-1)},
	{name: "bigint", edges: "-9223372036854775808 | 9223372036854775807", random: between(-1<<61, 1<<61)},
	{name: "bigint unsigned", edges: "0 | 10000000000000000000 | 18446744073709551615", random: anyUnsigned},
	{name: "float", edges: "0.1 | -3.4e38 | 1.2e-38"},
	{name: "double", edges: "0.1 | 1.7976931348623157e308 | 5e-324", random: anyFloat},
	{name: "float(7,2)", edges: "0.1 | -99999.99"},
	{name: "double(12,2)", edges: "0.1", random: decimal(10, 2)},
	{name: "decimal(65,30)", edges: "0 | -0.000000000000000000000000000001", random: decimal(35, 30)},
	{name: "decimal(5,0) unsigned", edges: "99999"},
	{name: "bit(1)", edges: "0 | 1"},
	{name: "bit(11)", edges: "0 | 1025", random: between(0, 2047)},
	{name: "bit(64)", edges: "18446744073709551615", random: anyUnsigned},
	{name: "char(12)", edges: textEdges, random: anyText},
	{name: "varchar(12)", edges: textEdges, random: anyText},
	{name: "varchar(5) CHARACTER SET latin1", edges: "'naïve'"},
	{name: "tinytext", edges: "REPEAT('東', 85)"},
	{name: "longtext", edges: textEdges, random: anyText},
	{name: "binary(4)", edges: "X'00' | X'ff005c27'"},
	{name: "varbinary(20)", edges: "X'' | X'0000'", random: pattern("X'%s'", hexDigits, 40)},
	{name: "blob", edges: "X'' | X'00ff'", random: pattern("X'%s'", hexDigits, 400)},
	{name: "enum('2','1','a b')", edges: "'1' | '2' | 'a b'"},
	{name: "set('a','b','c')", edges: "'' | 'a,c'"},
	{name: "json", edges: `'{"a": [1.5, null, "é"]}' | '123' | '"123"' | 'null' | '[18446744073709551615, 0.30000000000000004, 1e300]'`},
	{name: "year", edges: "0 | 1901 | 2155", inRecord: map[string]string{"0": "2000"}},
	{name: "date", edges: "'1000-01-01' | '1582-10-10' | '9999-12-31'", random: moment(time.DateOnly, 1000, 9999)},
	{name: "time", edges: "'00:00:05' | '-838:59:59' | '838:59:59'"},
	{name: "time(6)", edges: "'23:59:59.999999' | '-01:00:00.000001'", random: moment(clockLayout, 1, 2)},
	{name: "datetime", edges: "'1000-01-01' | '1970-01-01 00:00:05' | '9999-12-31 23:59:59'"},
	{name: "datetime(6)", edges: "'1969-12-31 23:59:59.999999' | '9999-12-31 23:59:59.999999'", random: moment(stampLayout, 1000, 9999)},
	{name: "timestamp", edges: "'1970-01-01 00:00:01' | '2038-01-19 03:14:07'"},
	{name: "timestamp(6)", edges: "'2038-01-19 03:14:07.999999'", random: moment(stampLayout, 1971, 2037)},
	{name: "point", edges: "POINT(1.5, -2) | ST_GeomFromText('POINT(59.9 10.7)', 4326)"},
	{name: "linestring", edges: "ST_GeomFromText('LINESTRING(0 0, 1 2)', 3857)"},
	{name: "polygon", edges: "ST_GeomFromText('POLYGON((0 0, 1 0, 1 2, 0 0))')"},
	{name: "multipoint", edges: "ST_GeomFromText('MULTIPOINT(0 0, 1 2)')"},
	{name: "multilinestring", edges: "ST_GeomFromText('MULTILINESTRING((0 0, 1 2))')"},
	{name: "multipolygon", edges: "ST_GeomFromText('MULTIPOLYGON(((0 0, 1 0, 1 2, 0 0)))')"},
	{name: "geometrycollection", edges: "ST_GeomFromText('GEOMETRYCOLLECTION EMPTY')"},
	{name: "geometry", edges: "ST_GeomFromText('LINESTRING(10 20, 30 40)', 4326)"},
}
