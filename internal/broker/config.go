package broker

import (
	"cmp"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/auth"
	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
	"github.com/sinkworker/sinkworker/listeners"
)

// Options are what the broker needs besides its keys.
type Options struct {
	// DataDir is the default of broker.log.dirs. The folder is the broker's alone.
	DataDir string
	// PrincipalBuilders are a custom build's choices for broker.principal.builder.class.
	PrincipalBuilders map[string]auth.PrincipalBuilder
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

// Config is a validated configuration, ready for [Start].
type Config struct {
	log *slog.Logger

	listeners  []listeners.Listener
	advertised listeners.Advertised
	security   map[string]*security // by listener name
	acls       bool
	superUsers []string

	maxRequestBytes  int
	maxConnections   int
	maxPerAddress    int
	idleTimeout      time.Duration
	handshakeTimeout time.Duration

	dataDir        string
	autoCreate     bool
	partitions     int32
	topics         topicSettings
	retentionCheck time.Duration
	engine         map[string]string // the broker configs that kfake applies or reports
}

// Configure validates the broker.* keys among a worker's properties. It reads
// key stores, but binds, resolves and creates nothing. The Config is nil if any
// problem is an error.
func Configure(workerProps map[string]string, opts Options) (*Config, connect.Problems) {
	props, written := brokerProps(workerProps)
	names := listenerNames(props[keyListeners])
	keys := slices.DeleteFunc(slices.Clone(Keys), func(k connect.Key) bool { return k.Name == listenerPrefix+"*" })
	for _, name := range names {
		keys = append(keys, listenerKeys(name)...)
	}
	parsed := keys.Parse(props)
	parsed.Report(keys.Unknown(props)...)

	c := &Config{log: cmp.Or(opts.Log, slog.Default()), security: map[string]*security{}}
	c.readNetwork(parsed)
	c.readAuthorizer(parsed)
	c.readLog(parsed, opts.DataDir)
	for _, l := range c.listeners {
		if c.security[l.Name] == nil {
			c.security[l.Name] = listenerConfig{l, parsed, props}.security(opts.PrincipalBuilders)
		}
		unreadable := l.Protocol.UsesTLS() && c.security[l.Name].tls == nil // an error of its own
		if !c.security[l.Name].needsLogin() && !l.IsLoopback() && !unreadable {
			parsed.Warnf(keyListeners, "%s is beyond loopback and has no authentication, so whoever reaches it gets in; use SASL_SSL, or SSL with %s=required",
				l, prefixOf(l.Name)+keyClientAuth)
		}
	}

	problems := parsed.Problems()
	for i, p := range problems {
		problems[i].Key = cmp.Or(written[p.Key], p.Key)
	}
	if problems.Err() != nil {
		return nil, problems
	}
	return c, problems
}

// brokerProps selects the broker's properties. Kafka wants the listener and the
// mechanism in a key in lower case and silently ignores any other spelling; here
// any will do, and written maps a key back to its author's spelling.
func brokerProps(all map[string]string) (props, written map[string]string) {
	props, written = map[string]string{}, map[string]string{}
	for key, value := range all {
		if !strings.HasPrefix(key, keyPrefix) {
			continue
		}
		if lower := strings.ToLower(key); strings.HasPrefix(key, listenerPrefix) && lower != key {
			if _, taken := all[lower]; !taken {
				written[lower], key = key, lower
			}
		}
		props[key] = value
	}
	return props, written
}

// listenerNames picks the names out of a list that may yet prove invalid, so that
// one mistake in it does not also make every listener's keys unknown.
func listenerNames(list string) []string {
	names := []string{string(listeners.Plaintext)}
	for entry := range strings.SplitSeq(list, ",") {
		name, _, ok := strings.Cut(strings.ToUpper(strings.TrimSpace(entry)), "://")
		if ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (c *Config) readNetwork(p *connect.Config) {
	c.maxRequestBytes = p.Int(keyRequestBytes)
	c.maxConnections = p.Int(keyMaxConnections)
	c.maxPerAddress = p.Int(keyMaxPerAddress)
	c.idleTimeout = p.Millis(keyIdleTimeout)
	c.handshakeTimeout = p.Millis(keyHandshakeTimeout)

	protocols, err := listeners.ParseProtocolMap(p.String(keyProtocolMap))
	if err != nil {
		p.Errorf(keyProtocolMap, "%v", err)
		return
	}
	if c.listeners, err = listeners.Parse(p.String(keyListeners), protocols); err != nil {
		p.Errorf(keyListeners, "%v", err)
		return
	}
	if c.advertised, err = listeners.ParseAdvertised(p.String(keyAdvertised), c.listeners); err != nil {
		p.Errorf(keyAdvertised, "%v", err)
	}
	for i, l := range c.listeners {
		c.listeners[i].Optional = !p.IsSet(keyListeners)
		if l.Host == "0.0.0.0" && !p.IsSet(keyAdvertised) {
			p.Errorf(keyAdvertised, "it is required because %s binds 0.0.0.0, which clients cannot connect to; set it to %s://<this host>:%d", l, l.Name, l.Port)
		}
	}
}

func (c *Config) readAuthorizer(p *connect.Config) {
	c.acls = p.IsSet(keyAuthorizer)
	for user := range strings.SplitSeq(p.String(keySuperUsers), ";") {
		if user = strings.TrimSpace(user); user == "" {
			continue
		}
		switch kind, name, _ := strings.Cut(user, ":"); {
		case kind == "" || name == "":
			p.Errorf(keySuperUsers, "%q is not a principal, such as User:admin", user)
		case strings.Contains(name, ",User:") || strings.Contains(name, ", User:"):
			p.Errorf(keySuperUsers, "%q: principals are separated by semicolons", user)
		}
		c.superUsers = append(c.superUsers, user)
	}
	switch {
	case c.acls && len(c.superUsers) == 0:
		p.Warnf(keySuperUsers, "ACLs are on and there is no super user, so no client can create the first ACL")
	case !c.acls && len(c.superUsers) > 0:
		p.Warnf(keySuperUsers, "it has no effect, and every client may do everything, until %s is set", keyAuthorizer)
	}
}

// DataDir returns the folder of the broker's log.
func (c *Config) DataDir() string { return c.dataDir }

func (c *Config) readLog(p *connect.Config, defaultDir string) {
	switch dirs := p.List(keyLogDirs); {
	case len(dirs) > 1:
		p.Errorf(keyLogDirs, "it names %d directories, and the embedded broker uses one", len(dirs))
	case len(dirs) == 1:
		c.dataDir = dirs[0]
	case defaultDir == "":
		p.Errorf(keyLogDirs, "it is required and has no value")
	default:
		c.dataDir = defaultDir
	}
	c.autoCreate = p.Bool(keyAutoCreate)
	c.partitions = int32(p.Int(keyPartitions))
	if p.Int(keyMinSession) > p.Int(keyMaxSession) {
		p.Errorf(keyMinSession, "it is greater than %s", keyMaxSession)
	}

	c.retentionCheck = p.Millis(keyRetentionCheck)
	c.topics = topicSettings{
		Policy: commitlog.Policy{
			MaxBytes: p.Int64(keyRetentionBytes), SegmentBytes: p.Int64(keySegmentBytes),
			TombstoneAge: (24 * time.Hour).Milliseconds(), DirtyRatio: 0.5,
		},
		cleanup:       strings.ToLower(strings.Join(p.List(keyCleanupPolicy), ",")),
		maxBatchBytes: p.Int64(keyMessageBytes),
	}
	switch {
	case p.IsSet(keyRetentionMs):
		c.topics.MaxAge = p.Int64(keyRetentionMs)
	case p.IsSet(keyRetentionMinutes):
		c.topics.MaxAge = max(-1, p.Int64(keyRetentionMinutes)*time.Minute.Milliseconds())
	case p.IsSet(keyRetentionHours):
		c.topics.MaxAge = max(-1, p.Int64(keyRetentionHours)*time.Hour.Milliseconds())
	default:
		c.topics.MaxAge, c.topics.KeepUnread = (7 * 24 * time.Hour).Milliseconds(), true
	}

	offsetMinutes := 100 * 365 * 24 * 60 // kfake knows no "for ever", and its durations overflow at 292 years
	if p.IsSet(keyOffsetsRetention) {
		offsetMinutes = min(offsetMinutes, p.Int(keyOffsetsRetention))
	}
	c.engine = map[string]string{
		"log.retention.ms": strconv.FormatInt(c.topics.MaxAge, 10), "offsets.retention.minutes": strconv.Itoa(offsetMinutes),
	}
	for _, key := range []string{keyRetentionBytes, keySegmentBytes, keyMessageBytes, keyMinSession, keyMaxSession} {
		c.engine[strings.TrimPrefix(key, keyPrefix)] = p.String(key)
	}
}
