package sql

import (
	"compress/gzip"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// testdata/shop is a Debezium capture, and its source's tables at the end.

var (
	byDebezium = merge(withSchemas, props{
		"connector.class": debezium, "insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true",
		"transforms": "route", "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.route.regex": `.*\.public\.(.*)`, "transforms.route.replacement": "$1",
	})
	byConfluent = merge(byDebezium, props{
		"connector.class": confluent, "pk.mode": "record_key", "replace.null.with.default": "false",
		"transforms": "unwrap,route", "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
		"transforms.unwrap.replace.null.with.default": "false",
	})
	creating = props{"auto.create": "true", "auto.evolve": "true", "schema.evolution": "basic", "quote.identifiers": "true"}
)

func readShop(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/shop/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func shopMessages(t testing.TB, name string) (messages []message) {
	t.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(string(readShop(t, name))))
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(unzipped); decoder.More(); {
		var r struct{ Topic, Key, Value string }
		if err := decoder.Decode(&r); err != nil {
			t.Fatal(err)
		}
		messages = append(messages, message{r.Topic, r.Key, r.Value})
	}
	return messages
}

// shopTables holds each cell as PostgreSQL prints it, by table, row and column.
type shopTables map[string][]map[string]*string

func shopSource(t testing.TB) shopTables {
	t.Helper()
	var raw map[string]json.RawMessage
	if err := json.Unmarshal(readShop(t, "want.json"), &raw); err != nil {
		t.Fatal(err)
	}
	delete(raw, "_keys")
	tables := make(shopTables)
	for name, text := range raw {
		var rows []map[string]*string
		if err := json.Unmarshal(text, &rows); err != nil {
			t.Fatal(err)
		}
		tables[name] = rows
	}
	return tables
}

// wantShop compares every cell. PostgreSQL's must be the same text, and the
// other databases' the same value.
func (d *database) wantShop(source shopTables) {
	d.t.Helper()
	for table, rows := range source {
		columns := slices.Sorted(maps.Keys(rows[0]))
		selected := d.text(columns...)
		if d.product != "postgres" {
			selected = strings.NewReplacer(d.text("thumbnail"), `CASE WHEN thumbnail IS NOT NULL THEN lower(hex(thumbnail)) END`,
				d.text("weight"), "CAST(weight AS DOUBLE)", d.text("volume"), "volume").Replace(selected)
		}
		var want, got []string
		for _, row := range rows {
			var line strings.Builder
			for _, column := range columns {
				cell := null
				if row[column] != nil {
					cell = *row[column]
				}
				fmt.Fprintf(&line, "%s=%q ", column, d.portable(column, cell))
			}
			want = append(want, line.String())
		}
		for _, row := range d.cells("SELECT " + selected + " FROM " + table) {
			var line strings.Builder
			for i, column := range columns {
				fmt.Fprintf(&line, "%s=%q ", column, d.portable(column, row[i]))
			}
			got = append(got, line.String())
		}
		slices.Sort(want)
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			d.t.Errorf("%s (-want +got):\n%.3000s", table, diff)
		}
	}
}

// portable removes what differs only in how two databases print a value.
func (d *database) portable(column, cell string) string {
	if d.product == "postgres" || cell == null {
		return cell
	}
	switch column {
	case "active":
		return strconv.FormatBool(cell == "true" || cell == "1")
	case "price", "total", "discount", "ratio":
		number, _ := new(big.Rat).SetString(cell)
		return number.RatString()
	case "weight", "volume":
		number, _ := strconv.ParseFloat(cell, map[string]int{"weight": 32, "volume": 64}[column])
		return fmt.Sprint(number)
	case "created_at", "placed_at", "posted_at", "deliver_at":
		if cell = strings.TrimSuffix(cell, "+00"); strings.Contains(cell, ".") {
			return strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
		}
	case "raw", "attrs":
		if d.product == "mysql" { // its JSON keeps a document's meaning, not its text
			var document any
			_ = json.Unmarshal([]byte(cell), &document) // a nil would differ from the source
			return fmt.Sprintf("%#v", document)
		}
	case "thumbnail":
		raw, _ := hex.DecodeString(strings.TrimPrefix(cell, `\x`))
		return string(raw)
	case "tags", "sizes":
		return fmt.Sprintf("%#v", arrayElements(cell))
	}
	return cell
}

// arrayElements reads a JSON array, or one of PostgreSQL's.
func arrayElements(text string) (elements []string) {
	for rest := text[1 : len(text)-1]; rest != ""; rest = strings.TrimLeft(rest, ", ") {
		if quoted, err := strconv.QuotedPrefix(rest); err == nil {
			element, _ := strconv.Unquote(quoted)
			elements, rest = append(elements, element), rest[len(quoted):]
			continue
		}
		var element string
		if element, rest, _ = strings.Cut(rest, ","); strings.EqualFold(element, "null") {
			element = "<nil>"
		}
		elements = append(elements, element)
	}
	return elements
}

func TestShopMakesItsOwnTables(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]props{"debezium": byDebezium, "confluent": byConfluent} {
		t.Run(name, func(t *testing.T) {
			on(t, products, func(t *testing.T, d *database) {
				task, size := d.start(config, creating), map[string]int{"debezium": 1000, "confluent": 7}[name]
				for batch := range slices.Chunk(shopMessages(t, "records-nulls-kept.jsonl.gz"), size) {
					task.write(batch...)
				}
				d.wantShop(shopSource(t))
				want := d.pick(
					"id INTEGER, customer_id INTEGER, state TEXT, order INTEGER, total DECIMAL(12,2), placed_at TIMESTAMP, "+
						"deliver_on DATE, deliver_at TIME, raw JSON TEXT, gift_note TEXT",
					"id bigint, customer_id integer, state text, order integer, total numeric, placed_at timestamp without time zone, "+
						"deliver_on date, deliver_at time without time zone, raw json, gift_note text",
					"id bigint, customer_id int, state longtext, order int, total decimal(65,2), placed_at datetime(6), "+
						"deliver_on date, deliver_at time(6), raw "+d.jsonType()+", gift_note longtext")
				if got := d.columns("orders"); got != want {
					t.Errorf("the columns are %s, want %s", got, want)
				}
			})
		})
	}
}
