package iceberg

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/iceberg/internal/rows"
	"github.com/sinkworker/sinkworker/connectors/internal/format"
	"github.com/sinkworker/sinkworker/internal/java/regex"
)

type settings struct {
	tables               []string // each may hold ${topic}
	dynamic              bool
	routeField, cdcField string

	create, evolve, upserts, exactlyOnce bool

	options     rows.Options
	codec       string
	createProps map[string]string
	keep        int
	interval    time.Duration

	defaults tableSettings
	perTable map[string]tableSettings
}

type tableSettings struct {
	route       *regex.Regexp
	idColumns   []string
	partitionBy rows.PartitionBy
	branch      string
}

var codecs = map[string]format.Compression{
	"": format.Zstd, "zstd": format.Zstd, "snappy": format.Snappy, "gzip": format.Gzip, "lz4": format.LZ4, "brotli": format.Brotli,
}

func readSettings(cfg *connect.Config) *settings {
	s := &settings{
		tables: cfg.List(keyTables), dynamic: cfg.Bool(keyDynamic),
		routeField: cfg.String(keyRouteField), cdcField: cfg.String(keyCDCField),
		create: cfg.Bool(keyCreate), evolve: cfg.Bool(keyEvolve),
		upserts: cfg.Bool(keyUpsert) || cfg.IsSet(keyCDCField), exactlyOnce: cfg.ExactlyOnce(),
		options: rows.Options{
			IgnoreCase: cfg.Bool(keyIgnoreCase), ForceOptional: cfg.Bool(keyForceOptional),
			IgnoreUnknown: cfg.String(keyUnknown) == "ignore",
		},
		codec: cfg.String(keyCodec), keep: cfg.Int(keyKeep), interval: cfg.Millis(keyInterval),
		createProps: map[string]string{"write.metadata.delete-after-commit.enabled": "true"},
		perTable:    make(map[string]tableSettings),
	}
	maps.Copy(s.createProps, cfg.WithPrefix(prefixCreate))
	for _, setting := range []string{"id-columns", "partition-by", "commit-branch"} {
		s.defaults.set(cfg, prefixDefault+setting, setting, cfg.String(prefixDefault+setting))
	}
	perTable := cfg.WithPrefix(prefixTable)
	for _, key := range slices.Sorted(maps.Keys(perTable)) {
		if dot, value := strings.LastIndexByte(key, '.'), strings.TrimSpace(perTable[key]); value != "" {
			name := key[:max(dot, 0)]
			own, found := s.perTable[name]
			if !found {
				own = s.defaults
			}
			own.set(cfg, prefixTable+key, key[dot+1:], value)
			s.perTable[name] = own
		}
	}
	s.checkRouting(cfg)
	if len(s.defaults.idColumns) > 0 && !s.upserts {
		cfg.Warnf(prefixDefault+"id-columns", "rows are only appended, so an id may be there twice: set %s=true to keep one", keyUpsert)
	}
	return s
}

func (t *tableSettings) set(cfg *connect.Config, key, setting, value string) {
	var err error
	switch setting {
	case "route-regex":
		t.route, err = regex.Compile(value)
	case "id-columns":
		t.idColumns = connect.Keys{{Name: key}}.Parse(map[string]string{key: value}).List(key)
	case "partition-by":
		t.partitionBy, err = rows.ParsePartitionBy(value)
	case "commit-branch":
		t.branch = value
	default:
		cfg.Warnf(key, "unknown key, so it has no effect: a table has route-regex, id-columns, partition-by and commit-branch")
	}
	if err != nil {
		cfg.Errorf(key, "%v", err)
	}
}

func (s *settings) checkRouting(cfg *connect.Config) {
	switch {
	case s.dynamic && len(s.tables) > 0:
		cfg.Errorf(keyTables, "it can't be used with %s", keyDynamic)
	case s.dynamic && s.routeField == "":
		cfg.Errorf(keyRouteField, "%s needs it", keyDynamic)
	case !s.dynamic && len(s.tables) == 0:
		cfg.Errorf(keyTables, "it is required, unless %s is true", keyDynamic)
	}
	for _, template := range s.tables {
		switch route := s.perTable[template].route; {
		case !isTableName(expand(template, "topic")):
			cfg.Errorf(keyTables, "%.80q is not namespace.table, with no placeholder but %s", template, topicPlaceholder)
		case route == nil && s.routeField != "":
			cfg.Errorf(prefixTable+template+".route-regex", "with %s, the table gets no record without it", keyRouteField)
		case route != nil && s.routeField == "":
			cfg.Errorf(keyRouteField, "the route-regex of %s needs it", template)
		}
	}
}

// of returns a table's settings, which may stand under its name or under its template.
func (s *settings) of(name string) tableSettings {
	if own, found := s.perTable[name]; found {
		return own
	}
	for _, template := range s.tables {
		if own, found := s.perTable[template]; found && mayBe(template, name) && !slices.Contains(s.tables, name) {
			return own
		}
	}
	return s.defaults
}

// readCatalog returns the catalog's properties.
func readCatalog(cfg *connect.Config) map[string]string {
	properties := make(map[string]string)
	for name, value := range cfg.WithPrefix(prefixCatalog) {
		if value = strings.TrimSpace(value); value != "" {
			properties[name] = value
		}
	}
	key, kind := prefixCatalog+"type", cfg.String(prefixCatalog+"type")
	if class := properties["catalog-impl"]; class != "" {
		key, kind = prefixCatalog+"catalog-impl", strings.TrimSuffix(class[strings.LastIndexByte(class, '.')+1:], "Catalog")
	}
	if kind = strings.ToLower(kind); kind != "rest" {
		cfg.Errorf(key, "the %.80s catalog is not supported, only REST: set %stype=rest, and %s", kind, prefixCatalog,
			cmp.Or(restEndpoints[kind], "point its uri at a REST catalog that serves these tables, such as Apache Gravitino, or register them in one"))
		return properties
	}

	if !cfg.IsSet(prefixCatalog + "uri") {
		cfg.Errorf(prefixCatalog+"uri", "it is required and has no value")
	}
	for _, name := range []string{"uri", "oauth2-server-uri", "s3.endpoint"} {
		u, err := url.Parse(properties[name])
		if properties[name] != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil) {
			cfg.Errorf(prefixCatalog+name, "it must be an http or https URL with no user")
		}
	}
	class := properties["io-impl"]
	if !slices.Contains([]string{"", "S3FileIO", "HadoopFileIO", "ResolvingFileIO"}, class[strings.LastIndexByte(class, '.')+1:]) {
		cfg.Errorf(prefixCatalog+"io-impl", "%.80s is not supported: tables must be on S3, on a store with its API, or on the local disk", class)
	}
	return properties
}

// restEndpoints has the way out for catalogs that also speak REST.
var restEndpoints = map[string]string{
	"glue":     "use Glue's REST endpoint: uri=https://glue.REGION.amazonaws.com/iceberg, warehouse=ACCOUNT, rest.sigv4-enabled=true and rest.signing-name=glue",
	"s3tables": "use its REST endpoint: uri=https://s3tables.REGION.amazonaws.com/iceberg, rest.sigv4-enabled=true and rest.signing-name=s3tables",
	"nessie":   "use Nessie's REST endpoint, whose uri ends in /iceberg",
}
