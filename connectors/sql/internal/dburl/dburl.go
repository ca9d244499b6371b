// Package dburl reads JDBC and native database URLs. None of its errors quotes
// any part of a URL that could be a password.
package dburl

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Product is a kind of database.
type Product string

// The databases that the sink writes to.
const (
	Postgres Product = "PostgreSQL"
	MySQL    Product = "MySQL"
	SQLite   Product = "SQLite"
)

const maxLength = 16 << 10

// URL is a parsed connection URL.
type URL struct {
	Product        Product
	Hosts          []Host
	Database       string // for SQLite, the file's path
	User, Password string

	options map[string]string // by lower-case name
}

// Host is one server. Its port is empty if the URL names none.
type Host struct{ Name, Port string }

// Parse reads a URL, with or without "jdbc:" in front.
func Parse(text string) (*URL, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("it is longer than %d bytes", maxLength)
	}
	scheme, rest, _ := strings.Cut(text, ":")
	jdbc := strings.EqualFold(scheme, "jdbc")
	if jdbc {
		scheme, rest, _ = strings.Cut(rest, ":")
	}
	u := &URL{options: make(map[string]string)}
	switch scheme = strings.ToLower(scheme); scheme {
	case "postgresql", "postgres":
		u.Product = Postgres
	case "mysql", "mariadb":
		u.Product = MySQL
		rest = strings.TrimPrefix(rest, "sequential:")
	case "sqlite", "sqlite3", "file":
		u.Product = SQLite
	default:
		return nil, unsupported(scheme, jdbc || strings.HasPrefix(rest, "//"))
	}

	rest, query, _ := strings.Cut(rest, "?")
	if err := u.parseQuery(query, jdbc); err != nil {
		return nil, err
	}
	if u.Product == SQLite {
		return u, u.parsePath(rest, jdbc)
	}
	if err := u.parseServer(rest); err != nil {
		return nil, err
	}
	if strings.ContainsAny(u.Database, ";&=") || strings.Contains(u.User, "=") {
		return nil, errMisplaced
	}
	return u, nil
}

var errMisplaced = errors.New("its options must follow a ? and be separated by &, " +
	"and a password's special characters must be percent-encoded (or use connection.password)")

func unsupported(scheme string, isScheme bool) error {
	const supported = "the URL must start with jdbc:postgresql:, jdbc:mysql:, jdbc:mariadb: or jdbc:sqlite: (jdbc: may be left out)"
	if !isScheme || len(scheme) > 32 || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-") != "" {
		return errors.New(supported)
	}
	names := map[string]string{
		"sqlserver": "SQL Server", "jtds": "SQL Server", "oracle": "Oracle", "db2": "Db2", "sap": "SAP HANA",
	}
	if name, ok := names[scheme]; ok {
		scheme += " (" + name + ")"
	}
	return fmt.Errorf("the database %s is not supported: %s", scheme, supported)
}

func (u *URL) parseQuery(query string, jdbc bool) error {
	for pair := range strings.SplitSeq(query, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		name = strings.ToLower(name)
		if jdbc && u.Product == Postgres {
			value = strings.ReplaceAll(value, "+", " ") // as pgjdbc does, and no other driver
		}
		switch {
		case pair == "":
		case !isOptionName(name), !hasValue && name != "ssl",
			!strings.Contains(name, "password") && strings.Contains(strings.ToLower(value), "password="):
			return errMisplaced
		default:
			u.Set(name, unescape(value))
		}
	}
	return nil
}

func isOptionName(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-.") == ""
}

// unescape leaves a stray percent sign as it is.
func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

func (u *URL) parsePath(path string, jdbc bool) error {
	path, isURI := strings.CutPrefix(path, "file:")
	if isURI || !jdbc {
		path = unescape(strings.TrimPrefix(path, "//"))
	}
	if path == "" || strings.HasPrefix(path, ":memory:") || u.options["mode"] == "memory" {
		return errors.New("it must name a file, since a database in memory would lose the records")
	}
	u.Database = path
	return nil
}

func (u *URL) parseServer(rest string) error {
	rest, hasHost := strings.CutPrefix(rest, "//")
	if !hasHost {
		if strings.ContainsAny(rest, ":@/") {
			return errors.New("the host must follow // directly; load-balancing and replication URLs are not supported")
		}
		u.Database = unescape(rest)
		return nil
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		user, password, _ := strings.Cut(rest[:at], ":")
		if u.User == "" {
			u.User = unescape(user)
		}
		if u.Password == "" {
			u.Password = unescape(password)
		}
		rest = rest[at+1:]
	}
	hosts, database, _ := strings.Cut(rest, "/")
	u.Database = unescape(database)
	if hosts == "" {
		return nil
	}
	for host := range strings.SplitSeq(hosts, ",") {
		name, port, err := net.SplitHostPort(host)
		if err != nil {
			name, port = strings.Trim(host, "[]"), ""
		}
		if _, err := strconv.ParseUint(port, 10, 16); port != "" && err != nil || strings.ContainsAny(name, ";&=()") {
			return errors.New("a host must be written as name, name:port or [address]:port")
		}
		u.Hosts = append(u.Hosts, Host{unescape(name), port})
	}
	return nil
}

// Set sets an option, as if the URL held it.
func (u *URL) Set(name, value string) {
	switch name = strings.ToLower(name); name {
	case "user", "username":
		u.User = value
	case "password":
		u.Password = value
	default:
		u.options[name] = value
	}
}

// Take removes the options, which are names for one thing, and returns the
// first that is set.
func (u *URL) Take(names ...string) (value string, ok bool) {
	for _, name := range names {
		name = strings.ToLower(name)
		if v, has := u.options[name]; has && !ok {
			value, ok = v, true
		}
		delete(u.options, name)
	}
	return value, ok
}

// Refuse returns an error if one of the options is set.
func (u *URL) Refuse(advice string, names ...string) error {
	for _, name := range names {
		if _, ok := u.Take(name); ok {
			return fmt.Errorf("the option %s is not supported, and ignoring it would weaken security: %s", name, advice)
		}
	}
	return nil
}

// Untaken returns the names of the options that nothing took.
func (u *URL) Untaken() []string { return slices.Sorted(maps.Keys(u.options)) }
