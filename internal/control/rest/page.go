package rest

import (
	"cmp"
	"context"
	"embed"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sinkworker/sinkworker/subscription"
)

//go:embed ui
var assets embed.FS

const (
	matchTimeout = 5 * time.Second

	// The overview is sent each second, so it has only the start of a connector's lists.
	overviewTopics, overviewHolds = 20, 5
)

func servePage(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, assets, "ui/"+cmp.Or(r.PathValue("asset"), "page.html"))
}

// overview gives the page all that it shows, and no config but the class and the subscription.
func (a *api) overview(r *http.Request) (int, any, error) {
	type row struct {
		Status
		Class   string `json:"class"`
		Selects string `json:"selects"`

		HasDeadLetterTopic bool `json:"has_dead_letter_topic"`
	}
	names := a.Node.Names()
	lags, rows := a.Node.Lags(r.Context(), names...), []row{}
	for _, name := range names {
		if c, err := a.Node.Connector(name); err == nil {
			selects := cmp.Or(c.Config["topics"], c.Config["topics.pattern"], c.Config["topics.regex"])
			c.Held = c.Held[:min(len(c.Held), overviewHolds)]
			status := a.statusOf(c, lags)
			status.MatchedTopics = status.MatchedTopics[:min(len(status.MatchedTopics), overviewTopics)]
			rows = append(rows, row{status, c.Config["connector.class"], selects, c.Config["errors.deadletterqueue.topic.name"] != ""})
		}
	}
	return http.StatusOK, map[string]any{"version": a.Version, "worker_id": a.workerID, "workers": a.Node.Workers(), "connectors": rows}, nil
}

// match tries a pattern against the cluster's topics.
func (a *api) match(r *http.Request) (int, any, error) {
	selector, err := subscription.NewPattern(strings.TrimSpace(r.URL.Query().Get("pattern")))
	if err != nil {
		return 0, nil, errorf(http.StatusBadRequest, "%v", err)
	}
	ctx, cancel := context.WithTimeout(r.Context(), matchTimeout)
	defer cancel()
	topics, err := a.Node.Topics(ctx)
	if err != nil {
		return 0, nil, errorf(http.StatusServiceUnavailable, "cannot list the topics: %v", err)
	}

	matched := []string{}
	for _, topic := range topics {
		selected, err := selector.Selects(topic.Name)
		if ctx.Err() != nil {
			return 0, nil, errorf(http.StatusBadRequest, "the pattern takes more than %v for the cluster's %d topics", matchTimeout, len(topics))
		} else if err != nil {
			return 0, nil, errorf(http.StatusBadRequest, "%v", err)
		}
		if selected {
			matched = append(matched, topic.Name)
		}
	}
	slices.Sort(matched)
	return http.StatusOK, map[string]any{"topics": matched[:min(len(matched), maxListedTopics)], "matched": len(matched), "total": len(topics)}, nil
}
