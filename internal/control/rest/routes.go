package rest

import (
	"context"
	"maps"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/internal/control/mask"
)

const (
	healthPath  = "/health"
	readyPath   = "/ready"
	metricsPath = "/metrics"
	pprofPath   = "/debug/pprof/"

	// connectVersion is the release whose API this is. Clients gate features on it.
	connectVersion = "4.4.0"

	pingTimeout = 2 * time.Second
)

type api struct {
	Backend
	config   *Config
	masker   mask.Masker
	workerID string
}

// endpoint returns a status and a body for JSON, which may be nil.
type endpoint func(*http.Request) (int, any, error)

// methods is one path's endpoints.
type methods map[string]endpoint

func (m methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serve := m[r.Method]
	if r.Method == http.MethodHead {
		serve = m[http.MethodGet]
	}
	if serve == nil {
		w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(m)), ", "))
		writeError(w, errorf(http.StatusMethodNotAllowed, "HTTP 405 Method Not Allowed"))
		return
	}
	// A change that has begun is finished, even if its client goes away.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), requestTimeout)
	defer cancel()
	if status, body, err := serve(r.WithContext(ctx)); err != nil {
		writeError(w, err)
	} else {
		writeJSON(w, status, body)
	}
}

func (a *api) routes() http.Handler {
	const get, put, post, patch, remove = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodPatch, http.MethodDelete
	mux := http.NewServeMux()
	for path, endpoints := range map[string]methods{
		"/{$}":     {get: a.about},
		healthPath: {get: a.health},
		readyPath:  {get: a.ready},

		"/connector-plugins":                         {get: a.listPlugins},
		"/connector-plugins/{class}/config":          {get: a.pluginKeys},
		"/connector-plugins/{class}/config/validate": {put: a.validate},

		"/admin/loggers":          {get: a.listLoggers},
		"/admin/loggers/{logger}": {get: a.getLogger, put: a.setLogger},

		"/ui/connectors": {get: a.whenStarted(a.overview)},
		"/ui/match":      {get: a.match},
	} {
		mux.Handle(path, endpoints)
	}
	for path, endpoints := range map[string]methods{
		"":                             {get: a.listConnectors, post: a.create},
		"/{name}":                      {get: a.getInfo, remove: a.delete},
		"/{name}/config":               {get: a.getConfig, put: a.putConfig, patch: a.patchConfig},
		"/{name}/status":               {get: a.getStatus},
		"/{name}/restart":              {post: a.restart},
		"/{name}/pause":                {put: a.pause},
		"/{name}/resume":               {put: a.resume},
		"/{name}/stop":                 {put: a.stop},
		"/{name}/tasks":                {get: a.listTasks},
		"/{name}/tasks/{task}/status":  {get: a.getTaskStatus},
		"/{name}/tasks/{task}/restart": {post: a.restartTask},
		"/{name}/topics":               {get: a.activeTopics},
		"/{name}/topics/reset":         {put: a.resetActiveTopics},
		"/{name}/offsets":              {get: a.getOffsets, patch: a.alterOffsets, remove: a.resetOffsets},

		"/{name}/lag":       {get: a.lag},
		"/{name}/selection": {get: a.selection},
		"/{name}/peek":      {post: a.showingRecords(a.peek)},
		"/{name}/skip":      {post: a.skip},
		"/{name}/rewind":    {post: a.rewind},

		"/{name}/dead-letters": {get: a.showingRecords(a.deadLetters)},
	} {
		for method, serve := range endpoints {
			endpoints[method] = a.whenStarted(serve)
		}
		mux.Handle("/connectors"+path, endpoints)
	}
	mux.HandleFunc("POST /connectors/{name}/dead-letters/replay", a.replay)
	mux.Handle("GET "+metricsPath, a.metrics())
	mux.HandleFunc("GET /ui", servePage)
	mux.HandleFunc("GET /ui/assets/{asset}", servePage)
	if a.config.pprof {
		mux.HandleFunc("GET "+pprofPath, pprof.Index)
		mux.HandleFunc("GET "+pprofPath+"profile", pprof.Profile)
		mux.HandleFunc("GET "+pprofPath+"trace", pprof.Trace)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { writeError(w, errNoRoute) })
	return mux
}

var (
	errNoRoute  = errorf(http.StatusNotFound, "HTTP 404 Not Found")
	errStarting = errorf(http.StatusServiceUnavailable, "the worker is still starting; its log says what it is waiting for")
)

// whenStarted also makes the answer cover what other workers have answered before.
func (a *api) whenStarted(serve endpoint) endpoint {
	return func(r *http.Request) (int, any, error) {
		if !a.awaitStart(r.Context()) {
			return 0, nil, errStarting
		}
		a.Node.Refresh(r.Context())
		return serve(r)
	}
}

// awaitStart spares a client that connects as soon as the port opens a refusal.
func (a *api) awaitStart(ctx context.Context) bool {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	select {
	case <-a.Node.Started():
		return true
	case <-ctx.Done():
		return false
	}
}

func (a *api) about(r *http.Request) (int, any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), pingTimeout)
	defer cancel()
	return http.StatusOK, map[string]string{
		"version": connectVersion, "commit": a.Commit, "kafka_cluster_id": a.Node.KafkaClusterID(ctx), "sinkworker_version": a.Version,
	}, nil
}

type condition struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

var starting = condition{"starting", "The worker is still starting."}

func (a *api) health(r *http.Request) (int, any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), pingTimeout/4)
	defer cancel()
	if !a.awaitStart(ctx) {
		return http.StatusServiceUnavailable, starting, nil
	}
	return http.StatusOK, condition{"healthy", "The worker has started and answers requests."}, nil
}

// ready needs no login, so it names no cause.
func (a *api) ready(r *http.Request) (int, any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), pingTimeout)
	defer cancel()
	switch {
	case !a.Node.HasStarted():
		return http.StatusServiceUnavailable, starting, nil
	case a.Node.Ping(ctx) != nil:
		return http.StatusServiceUnavailable, condition{"unready", "Kafka does not answer."}, nil
	default:
		return http.StatusOK, condition{"ready", "The worker has started and Kafka answers."}, nil
	}
}
