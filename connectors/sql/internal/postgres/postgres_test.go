package postgres

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkworker/sinkworker/connectors/internal/cell"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/db"
	"github.com/sinkworker/sinkworker/connectors/sql/internal/dburl"
)

func TestOptionsBecomeThoseOfLibpq(t *testing.T) {
	for query, want := range map[string]string{
		"ssl=true":                 "sslmode='verify-full'",
		"ssl=true&sslmode=Require": "sslmode='require'",
		"ssl&sslfactory=org.postgresql.ssl.NonValidatingFactory": "sslmode='require'",
		"currentSchema=a,b":        "search_path='a,b'",
		"ApplicationName=it's\\":   `application_name='it\'s\\'`,
		"loginTimeout=3":           "connect_timeout='3'",
		"targetServerType=primary": "target_session_attrs='read-write'",
	} {
		u, err := dburl.Parse("jdbc:postgresql://db/shop?password=hunter2&stringtype=unspecified&" + query)
		if err != nil {
			t.Fatal(err)
		}
		d, err := New(u, time.Second)
		if err != nil {
			t.Fatal(err)
		}
		settings := d.(*database).settings
		if _, err := pgconn.ParseConfig(settings); err != nil || len(u.Untaken()) > 0 ||
			!strings.Contains(settings, want) || strings.Contains(settings, "hunter2") {
			t.Errorf("%s: got %s, %v and the spare options %v; want %s and no password", query, settings, err, u.Untaken(), want)
		}
	}
}

// A test's server has only the locale C, in which text would read right too.
func TestMoneyIsNeverReadFromText(t *testing.T) {
	column := &db.Column{Name: "m", Native: notesOf(oidMoney, "money", "money")}
	field := db.Field{Column: column, Binding: cell.Bind(nil, typeOf(oidMoney, "money", -1), time.UTC)}
	p := prepare(&db.Statement{Op: db.Insert, Table: &db.Table{Native: &tableNotes{canCopy: true}}, Fields: []db.Field{field}})
	if p.isCopy || !strings.Contains(p.sql, "::numeric::money") {
		t.Errorf("the statement is %s", p.sql)
	}
}
