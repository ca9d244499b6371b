package dburl

import (
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

var accepted = map[string]URL{
	"jdbc:postgresql://db:6432/shop?user=ann&password=a+b%26c&currentSchema=x": {
		Product: Postgres, Hosts: []Host{{"db", "6432"}}, Database: "shop", User: "ann", Password: "a b&c",
		options: map[string]string{"currentschema": "x"},
	},
	"JDBC:PostgreSQL://a,[::1]:5,[::2]/?ssl": {
		Product: Postgres, Hosts: []Host{{"a", ""}, {"::1", "5"}, {"::2", ""}}, options: map[string]string{"ssl": ""},
	},
	"jdbc:postgresql:shop":           {Product: Postgres, Database: "shop"},
	"postgres://ann:p@s/+%@db/my%20": {Product: Postgres, Hosts: []Host{{"db", ""}}, Database: "my ", User: "ann", Password: "p@s/+%"},
	"postgresql:///shop?host=/run":   {Product: Postgres, Database: "shop", options: map[string]string{"host": "/run"}},
	"jdbc:mysql://db/shop?password=a+b&&useSSL=false": {
		Product: MySQL, Hosts: []Host{{"db", ""}}, Database: "shop", Password: "a+b", options: map[string]string{"usessl": "false"},
	},
	"jdbc:mariadb:sequential://a:1,b:2/shop": {Product: MySQL, Hosts: []Host{{"a", "1"}, {"b", "2"}}, Database: "shop"},
	"jdbc:sqlite:data/50%25 #1.db":           {Product: SQLite, Database: "data/50%25 #1.db"},
	"jdbc:sqlite:file:/a%20b.db":             {Product: SQLite, Database: "/a b.db"},
	"sqlite:///var/a.db":                     {Product: SQLite, Database: "/var/a.db"},
}

var refused = map[string]string{
	"jdbc:sqlserver://db;password=hunter2":              "SQL Server",
	"jdbc:oracle:thin:ann/hunter2@db":                   "Oracle",
	"jdbc:snowflake://db/?password=hunter2":             "snowflake is not supported",
	"hunter2":                                           "must start with",
	"ann:hunter2@tcp(db)/shop":                          "must start with",
	"jdbc:mysql://db/shop;password=hunter2":             "separated by &",
	"jdbc:mysql://db/shop?user=a;password=hunter2":      "separated by &",
	"jdbc:mysql://db/shop?user=a&amp;password=hunter2":  "separated by &",
	"jdbc:mysql://db/shop?password=a&hunter2":           "percent-encoded",
	"postgres://ann:hunter2?x=y@db/shop":                "name:port",
	"jdbc:mysql:loadbalance://a,b/x?password=hunter2":   "load-balancing",
	"jdbc:postgresql://db:70000/shop?password=hunter2":  "name:port",
	"jdbc:sqlite::memory:":                              "would lose",
	"jdbc:sqlite:file:x?mode=memory":                    "would lose",
	"jdbc:sqlite:":                                      "name a file",
	"jdbc:sqlite:hunter2" + strings.Repeat("x", 16<<10): "longer than",
}

func TestParse(t *testing.T) {
	for text, want := range accepted {
		got, err := Parse(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if diff := cmp.Diff(want, *got, cmp.AllowUnexported(URL{}), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestErrorsNameTheCauseAndNoPassword(t *testing.T) {
	for text, want := range refused {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80s: got %v, want an error with %q and without the password", text, err, want)
		}
	}
}

func TestAnyEscapedPasswordComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.String().Draw(t, "password")
		escaped := strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
		for _, text := range []string{
			"jdbc:postgresql://db/x?password=" + url.QueryEscape(password), "jdbc:mysql://db/x?password=" + escaped, "postgres://ann:" + escaped + "@db/x",
		} {
			if u, err := Parse(text); err != nil || u.Password != password || u.Database != "x" {
				t.Fatalf("%s: got %+v, %v", text, u, err)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for text := range accepted {
		f.Add(text)
	}
	for text := range refused {
		f.Add(text[:min(len(text), 100)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if u, err := Parse(text); err == nil && (u.Product == "" || u.Product == SQLite && u.Database == "") {
			t.Errorf("accepted %+v", u)
		}
		const secret = "h1dd3n-Secret"
		u, err := Parse(text + "?password=" + secret)
		if strings.Contains(strings.ToLower(text), strings.ToLower(secret)) {
			return
		}
		if err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("the error holds the password: %v", err)
		}
		if err == nil && strings.Contains(u.User+u.Database+strings.Join(u.Untaken(), " "), secret) {
			t.Errorf("the password is where a message may show it: %+v", u)
		}
	})
}
