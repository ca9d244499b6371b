package rest

import (
	"log/slog"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sinkworker/sinkworker/auth"
	"github.com/sinkworker/sinkworker/internal/net/exposure"
	"github.com/sinkworker/sinkworker/listeners"
)

// guard stands between one listener and the routes. It authenticates, and keeps
// the web pages in an operator's browser from driving the API.
type guard struct {
	config   *Config
	listener listeners.Listener
	names    []string // that Host may hold, besides addresses and localhost
	log      *slog.Logger
	next     http.Handler

	deniedAt atomic.Int64 // the second in which a denial was last logged
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'")

	if err := g.checkBrowser(header, r); err != nil {
		writeError(w, err)
		return
	}
	if r.Method == http.MethodOptions && r.Header.Get("Origin") != "" { // a preflight, which carries no login
		w.WriteHeader(http.StatusNoContent)
		return
	}
	principal, err := g.authenticate(r)
	if err != nil {
		header.Set("WWW-Authenticate", `Basic realm="sinkworker", charset="UTF-8"`)
	} else {
		err = checkBody(r)
	}
	if err != nil {
		writeError(w, err)
		return
	}
	if !isRead(r) && !strings.HasSuffix(r.URL.Path, "/config/validate") {
		g.log.Info("REST request", "method", r.Method, "path", r.URL.RequestURI(), "principal", principal, "client", r.RemoteAddr)
	}

	// Connect's routes take a final slash, and kcctl sends one.
	if path := r.URL.EscapedPath(); len(path) > 1 && strings.HasSuffix(path, "/") && path != pprofPath {
		r.URL.Path, r.URL.RawPath = strings.TrimSuffix(r.URL.Path, "/"), strings.TrimSuffix(path, "/")
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	g.next.ServeHTTP(w, r)
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (g *guard) checkBrowser(answer http.Header, r *http.Request) error {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")

	// A page can point its own name at this machine. Other clients use any name
	// that the network gives them, but have no reason to on loopback.
	isBrowser := origin != "" || site != "" || strings.HasPrefix(r.UserAgent(), "Mozilla/")
	if (isBrowser || g.listener.IsLoopback()) && !g.knowsHost(r.Host) {
		return errorf(http.StatusForbidden, "this worker does not go by the name %.200q; if it should, add that to %s", r.Host, hostsKey)
	}

	method := r.Method
	if method == http.MethodOptions {
		method = r.Header.Get("Access-Control-Request-Method")
	}
	switch {
	case origin == "" && (isRead(r) || site == "" || site == "same-origin" || site == "none"):
	case origin != "" && isOwnPage(r):
	case origin != "" && allows(g.config.origins, origin) && allows(g.config.methods, method):
		answer.Set("Access-Control-Allow-Origin", origin)
		answer.Set("Access-Control-Allow-Methods", strings.Join(g.config.methods, ", "))
		answer.Set("Access-Control-Allow-Headers", "Accept, Authorization, Content-Type")
	default:
		return errorf(http.StatusForbidden, "a web page from %.200q may not make this request; see %s and %s", origin, originsKey, methodsKey)
	}
	return nil
}

func isOwnPage(r *http.Request) bool {
	from, err := url.Parse(r.Header.Get("Origin"))
	return r.Header.Get("Sec-Fetch-Site") == "same-origin" || err == nil && strings.EqualFold(from.Host, r.Host)
}

// showingRecords keeps records from the callers that may not change a connector:
// other sites' pages that are not allowed PUT.
func (a *api) showingRecords(serve endpoint) endpoint {
	return func(r *http.Request) (int, any, error) {
		if r.Header.Get("Origin") != "" && !isOwnPage(r) && !allows(a.config.methods, http.MethodPut) {
			return 0, nil, errorf(http.StatusForbidden, "records are shown only to a caller who may change the connector; see %s", methodsKey)
		}
		return serve(r)
	}
}

func allows(list []string, value string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return item == "*" || strings.EqualFold(item, value) })
}

func (g *guard) knowsHost(hostAndPort string) bool {
	host, _, err := net.SplitHostPort(hostAndPort)
	if err != nil {
		host = strings.Trim(hostAndPort, "[]")
	}
	_, err = netip.ParseAddr(host)
	return err == nil || host == "" || exposure.IsLoopback(host) || allows(g.names, host)
}

func (g *guard) authenticate(r *http.Request) (auth.Principal, error) {
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // the server wrote it
	origin := auth.Origin{Listener: g.listener.Name, Client: client}
	var who auth.Context = auth.PlaintextContext{Origin: origin}
	if r.TLS != nil {
		who = auth.SSLContext{Origin: origin, TLS: *r.TLS}
	}
	isProbe := isRead(r) && (r.URL.Path == healthPath || r.URL.Path == readyPath || r.URL.Path == metricsPath)
	if g.config.users != nil && !isProbe {
		user, password, given := r.BasicAuth()
		if !g.config.users.Check(user, password) {
			if now := time.Now().Unix(); given && g.deniedAt.Swap(now) != now {
				g.log.Warn("REST authentication failed", "listener", g.listener.Name, "client", r.RemoteAddr)
			}
			return auth.Principal{}, errorf(http.StatusUnauthorized, "%v", auth.ErrBadCredentials)
		}
		who = auth.SASLContext{Origin: origin, Mechanism: auth.Plain, Identity: user, TLS: r.TLS}
	}
	principal, err := g.config.builder.Build(who)
	if err != nil {
		return principal, errorf(http.StatusForbidden, "%v", err)
	}
	return principal, nil
}

// checkBody admits only JSON, which no page can send to another site unasked.
func checkBody(r *http.Request) error {
	declared := r.Header.Get("Content-Type")
	kind, _, _ := mime.ParseMediaType(declared) // blank if it is malformed
	switch {
	case r.ContentLength > maxBodyBytes:
		return errTooLarge
	case isRead(r) || kind == "application/json" || r.ContentLength == 0 && (declared == "" || r.Header.Get("Origin") == ""):
		return nil
	default:
		return errorf(http.StatusUnsupportedMediaType, "send the header Content-Type: application/json")
	}
}
