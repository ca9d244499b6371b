// Package lake is the Iceberg side of the sink: a REST catalog, its tables'
// storage, and commits that keep a table's metadata small. It knows no records.
package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/awsclient"
)

// requestTimeout bounds a call to the catalog, and the wait for storage to answer.
const requestTimeout = 30 * time.Second

// ErrNoTable is the error for a table that does not exist.
var ErrNoTable = catalog.ErrNoSuchTable

// Catalog is a REST catalog. It connects when it is first used, and is safe for
// concurrent use.
type Catalog struct {
	properties iceberg.Properties
	transport  *http.Transport
	commits    sync.Map // a table's name to a channel, so that this process's commits take turns

	mu      sync.Mutex
	session *rest.Catalog
}

// NewCatalog takes Iceberg's catalog properties, such as "uri".
func NewCatalog(properties map[string]string) *Catalog {
	registerS3()
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 16
	return &Catalog{properties: properties, transport: transport}
}

// Close frees idle connections.
func (c *Catalog) Close() error {
	c.transport.CloseIdleConnections()
	return nil
}

func (c *Catalog) connect(ctx context.Context) (*rest.Catalog, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != nil {
		return c.session, nil
	}
	options, err := c.options(ctx)
	if err != nil {
		return nil, err
	}
	if c.session, err = rest.NewCatalog(ctx, "rest", c.properties["uri"], options...); err != nil {
		return nil, connect.Outage(fmt.Errorf("connect to the Iceberg catalog: %w", err))
	}
	return c.session, nil
}

func (c *Catalog) options(ctx context.Context) ([]rest.Option, error) {
	p := c.properties
	options := []rest.Option{
		rest.WithCustomTransport(c.transport), rest.WithAdditionalProps(maps.Clone(p)),
		rest.WithWarehouseLocation(p["warehouse"]), rest.WithPrefix(p["prefix"]),
		rest.WithOAuthToken(p["token"]), rest.WithCredential(p["credential"]),
		rest.WithScope(p["scope"]), rest.WithAudience(p["audience"]), rest.WithResource(p["resource"]),
	}
	if address := p["oauth2-server-uri"]; address != "" {
		server, err := url.Parse(address)
		if err != nil {
			return nil, err
		}
		options = append(options, rest.WithAuthURI(server))
	}
	if !strings.EqualFold(p["rest.sigv4-enabled"], "true") && !strings.EqualFold(p["rest.auth.type"], "sigv4") {
		return options, nil
	}
	signer, _, err := awsclient.Settings{
		Region: cmp.Or(p["rest.signing-region"], p["client.region"]), Role: roleOf(p), Timeout: requestTimeout,
		AccessKey: p["rest.access-key-id"], SecretKey: p["rest.secret-access-key"], SessionToken: p["rest.session-token"],
	}.Load(ctx)
	service := cmp.Or(p["rest.signing-name"], "execute-api")
	return append(options, rest.WithSigV4RegionSvc(signer.Region, service), rest.WithAwsConfig(signer)), err
}

// call makes requests within the time limit. If the catalog turns a token down,
// it logs in again, once.
func (c *Catalog) call(ctx context.Context, request func(context.Context, *rest.Catalog) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for again := false; ; again = true {
		session, err := c.connect(ctx)
		if err != nil {
			return err
		}
		err = request(ctx, session)
		if again || !errors.Is(err, rest.ErrUnauthorized) && !errors.Is(err, rest.ErrAuthorizationExpired) {
			return err
		}
		c.mu.Lock()
		if c.session == session {
			c.session = nil
		}
		c.mu.Unlock()
	}
}

func identifier(name string) table.Identifier { return strings.Split(name, ".") }

// Load returns the table of a name such as "db.orders".
func (c *Catalog) Load(ctx context.Context, name string) (*Table, error) {
	var loaded *table.Table
	err := c.call(ctx, func(ctx context.Context, session *rest.Catalog) (err error) {
		loaded, err = session.LoadTable(ctx, identifier(name))
		return err
	})
	if errors.Is(err, ErrNoTable) {
		return nil, ErrNoTable
	} else if err != nil {
		return nil, err
	}
	return &Table{Metadata: loaded.Metadata(), name: name, catalog: c, openStorage: loaded.FS}, nil
}

// Create makes a table and its namespaces, unless someone else just has.
func (c *Catalog) Create(ctx context.Context, name string, schema *iceberg.Schema, spec iceberg.PartitionSpec, properties iceberg.Properties) error {
	id := identifier(name)
	err := c.call(ctx, func(ctx context.Context, session *rest.Catalog) error {
		for depth := 1; depth < len(id); depth++ {
			// It may exist, or be forbidden to make. If it is missing, the next call says so.
			_ = session.CreateNamespace(ctx, id[:depth], nil)
		}
		_, err := session.CreateTable(ctx, id, schema, catalog.WithPartitionSpec(&spec), catalog.WithProperties(properties))
		return err
	})
	if err != nil {
		if _, loadErr := c.Load(ctx, name); loadErr != nil { // a catalog may answer a race with any error
			return fmt.Errorf("create it: %w", err)
		}
	}
	return nil
}

// List returns the names of the tables in a namespace, which may be "", and if
// deep is set, of those in the namespaces under it. It leaves out what is forbidden.
func (c *Catalog) List(ctx context.Context, namespace string, deep bool) (names []string, err error) {
	var inner []table.Identifier
	err = c.call(ctx, func(ctx context.Context, session *rest.Catalog) (err error) {
		var parent table.Identifier
		if namespace != "" {
			parent = identifier(namespace)
			for id, err := range session.ListTables(ctx, parent) {
				if err != nil {
					return err
				}
				names = append(names, strings.Join(id, "."))
			}
		}
		if deep {
			inner, err = session.ListNamespaces(ctx, parent)
		}
		return err
	})
	if err != nil && !errors.Is(err, catalog.ErrNoSuchNamespace) && (!deep || !IsForbidden(err)) {
		return nil, fmt.Errorf("list the tables of namespace %q: %w", namespace, err)
	}
	for _, id := range inner {
		if child := strings.Join(id, "."); len(child) > len(namespace) && strings.HasPrefix(child, namespace) {
			more, err := c.List(ctx, child, true)
			if err != nil {
				return nil, err
			}
			names = append(names, more...)
		}
	}
	return names, nil
}

// IsForbidden reports whether the catalog denied access.
func IsForbidden(err error) bool { return errors.Is(err, rest.ErrForbidden) }
