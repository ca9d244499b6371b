//go:build servers

package sql

import (
	"strconv"
	"testing"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/sinktest"
	"github.com/sinkworker/sinkworker/test/internal/harness"
)

// SQLite's run of the same suite is in the sink's own package.
func TestContract(t *testing.T) {
	t.Parallel()
	for _, p := range servers {
		t.Run(p.name+" inserts", func(t *testing.T) { t.Parallel(); sinktest.Run(t, p.destination(false)) })
		t.Run(p.name+" upserts", func(t *testing.T) { t.Parallel(); sinktest.Run(t, p.destination(true)) })
		t.Run(p.name+" exactly once", func(t *testing.T) { t.Parallel(); sinktest.RunExactlyOnce(t, p.destination(false)) })
	}
}

// breakByTrigger fails each insert until there is a table named gone, and blames no row.
func (d *database) breakByTrigger(table string) {
	d.exec(d.pick("",
		`CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM gone; RETURN NEW; END';
		CREATE TRIGGER broken BEFORE INSERT ON `+table+" FOR EACH ROW EXECUTE FUNCTION broken()",
		"CREATE TRIGGER broken BEFORE INSERT ON "+table+" FOR EACH ROW DELETE FROM gone"))
}

func (p product) destination(upserts bool) func(*testing.T) sinktest.Destination {
	return func(t *testing.T) sinktest.Destination {
		d := p.open(t)
		proxy := d.behindProxy()
		class, err := newRegistry().Sinks.Find("sql")
		harness.Check(t, err)
		to := sinktest.Destination{
			Class: class,
			Props: props{"connection.url": d.url},
			Read: func() (rows []sinktest.Row) {
				for _, topic := range sinktest.Topics() {
					for _, cells := range d.cells("SELECT id, text FROM " + topic + " ORDER BY seq") {
						id, err := strconv.ParseInt(cells[0], 10, 64)
						harness.Check(t, err)
						rows = append(rows, sinktest.Row{ID: id, Text: cells[1]})
					}
				}
				return rows
			},
			Break:       func() { proxy.Refuse() },
			Mend:        proxy.Restore,
			BreakTopic:  d.breakByTrigger,
			MendTopic:   func(string) { d.exec("CREATE TABLE gone (n int)") },
			Drop:        func(r *connect.Record) { r.Value = connect.Data{} },
			Hurries:     true,
			FullCursors: true,
			Spoil: func(r *connect.Record) {
				r.Value.Value = connect.StructValue([]connect.Value{r.Value.Value.Items()[0], connect.StringValue("spoiled")})
			},
		}
		seq, key := "serial", ""
		if upserts {
			seq, key, to.Order = "int", "PRIMARY KEY", sinktest.LastPerKey
			to.Props = merge(to.Props, props{"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id"})
		}
		for _, topic := range sinktest.Topics() {
			d.exec("CREATE TABLE " + topic + " (seq " + seq + ", id bigint " + key + ", text " + d.pick("", "text", "longtext") + " CHECK (text <> 'spoiled'))")
		}
		return to
	}
}
