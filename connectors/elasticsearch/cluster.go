package elasticsearch

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/connectors/internal/httpclient"
	"github.com/sinkworker/sinkworker/internal/net/exposure"
)

// restPeriod is how long a node that failed is passed over, while others answer.
const restPeriod = 30 * time.Second

// cluster sends requests to the nodes in turn.
type cluster struct {
	client *httpclient.Client
	nodes  []*node
	turn   atomic.Uint32
	header http.Header
	gzip   bool
}

type node struct {
	url      string
	failedAt atomic.Int64 // Unix nanoseconds
}

func newCluster(cfg *connect.Config, v vendor) *cluster {
	c := &cluster{
		header: http.Header{"Content-Type": {"application/json"}, "User-Agent": {httpclient.UserAgent}},
		gzip:   cfg.Bool("connection.compression"),
	}
	if c.gzip {
		c.header.Set("Content-Encoding", "gzip")
	}
	c.readCredentials(cfg)
	c.readNodes(cfg)

	options := httpclient.Options{
		ConnectTimeout: cfg.Millis("connection.timeout.ms"), Timeout: cfg.Millis(readTimeoutKey), TimeoutKey: readTimeoutKey,
	}
	if v == aiven {
		options.TLS = httpclient.TLS(cfg, aivenTLS, nil)
		httpclient.TrustAll(cfg, trustAllKey, options.TLS)
	} else {
		options.TLS, options.Proxy = httpclient.TLS(cfg, confluentTLS, nil), httpclient.Proxy(cfg, "")
	}
	c.client = httpclient.New(options)
	return c
}

func (c *cluster) readNodes(cfg *connect.Config) {
	texts := cfg.List(urlKey)
	if len(texts) == 0 && cfg.IsSet(urlKey) {
		cfg.Errorf(urlKey, "it holds no URL")
	}
	for _, text := range texts {
		switch u, err := httpclient.ParseURL(text); {
		case err != nil:
			cfg.Errorf(urlKey, "%v", err)
		case u.RawQuery != "" || u.ForceQuery:
			cfg.Errorf(urlKey, "a node's URL can't have a query")
		case u.Scheme != "https" && optional(cfg, protocolKey) == "SSL":
			cfg.Errorf(urlKey, "%s is SSL, so each URL must start with https://", protocolKey)
		default:
			if httpclient.HasLogin(u, c.header) {
				exposure.WarnOfPlainLogin(cfg, urlKey, u)
			}
			c.nodes = append(c.nodes, &node{url: strings.TrimRight(u.String(), "/")})
		}
	}
}

func (c *cluster) readCredentials(cfg *connect.Config) {
	switch key := cfg.String(apiKeyKey); {
	case key != "" && cfg.IsSet(userKey):
		cfg.Errorf(apiKeyKey, "set either this or %s", userKey)
	case !httpguts.ValidHeaderFieldValue(key):
		cfg.Errorf(apiKeyKey, "it holds a line break or another control character")
	case strings.Contains(key, ":"):
		c.header.Set("Authorization", "ApiKey "+base64.StdEncoding.EncodeToString([]byte(key)))
	case key != "":
		c.header.Set("Authorization", "ApiKey "+key)
	case cfg.IsSet(userKey) != cfg.IsSet(passwordKey):
		cfg.Errorf(userKey, "set both this and %s, or neither", passwordKey)
	case cfg.IsSet(userKey):
		c.header.Set("Authorization", httpclient.Basic(cfg.String(userKey), cfg.String(passwordKey)))
	}
}

// call tries the other nodes if one can't be reached. The body must not be changed afterwards.
func (c *cluster) call(ctx context.Context, method, path string, body []byte) (reply *httpclient.Reply, err error) {
	// A mapping can be large, and a bulk reply may quote what it refuses.
	request := httpclient.Request{Method: method, Header: c.header, Body: body, MaxReply: 32<<20 + 2*int64(len(body))}
	if body == nil {
		request.Header = c.header.Clone()
		request.Header.Del("Content-Encoding")
	} else if c.gzip {
		request.Body = httpclient.Gzip(body)
	}
	for range c.nodes {
		n := c.next()
		request.URL = n.url + path
		reply, err = c.client.Do(ctx, request)
		if ctx.Err() != nil || err == nil && (reply.Status < http.StatusBadGateway || reply.Status > http.StatusGatewayTimeout) {
			break
		}
		n.failedAt.Store(time.Now().UnixNano())
	}
	return reply, err
}

// next returns the next node that has not failed lately, or else the one that failed longest ago.
func (c *cluster) next() (best *node) {
	turn := int(c.turn.Add(1) % uint32(len(c.nodes)))
	for i := range c.nodes {
		n := c.nodes[(turn+i)%len(c.nodes)]
		if time.Since(time.Unix(0, n.failedAt.Load())) > restPeriod {
			return n
		}
		if best == nil || n.failedAt.Load() < best.failedAt.Load() {
			best = n
		}
	}
	return best
}
