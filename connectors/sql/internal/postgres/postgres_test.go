package postgres

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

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
