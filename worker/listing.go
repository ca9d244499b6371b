package worker

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
)

// listing is the live list of a cluster's topics. All connectors share one,
// except those that override the brokers or the login.
type listing struct {
	client    *kgo.Client
	catalog   *subscription.Catalog
	clusterID atomic.Pointer[string]
	ready     chan struct{} // closed once the cluster has answered

	release func()
	users   int // guarded by the worker's lock
}

// useListing returns the listing for a connector. Release it when done.
func (w *Worker) useListing(p *plan) (*listing, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	identity := p.consumer.Identity()
	if l := w.listings[identity]; l != nil {
		l.users++
		return l, nil
	}

	log := p.redactor.Logger(w.opts.Log)
	client, err := p.consumer.NewClient("sinkworker-topics", log, kgo.RequestRetries(1))
	if err != nil {
		return nil, err
	}
	l := &listing{client: client, ready: make(chan struct{}), users: 1}
	explain := p.consumer.Explain
	l.catalog = subscription.NewCatalog(func(ctx context.Context) ([]subscription.Topic, error) {
		clusterID, topics, err := kafka.ListTopics(ctx, client)
		for i := range topics {
			topics[i].Internal = topics[i].Internal || w.fleet.isReserved(topics[i].Name)
		}
		if err == nil && l.clusterID.Swap(&clusterID) == nil {
			close(l.ready)
		}
		return topics, explain(err)
	}, w.discovery, log)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { l.catalog.Run(ctx) })
	l.release = func() {
		w.mu.Lock()
		l.users--
		unused := l.users == 0
		if unused {
			delete(w.listings, identity)
		}
		w.mu.Unlock()
		if unused {
			cancel()
			running.Wait()
			client.Close()
		}
	}
	w.listings[identity] = l
	return l, nil
}

// awaitClusterID returns the cluster's ID, once the cluster has answered.
func (l *listing) awaitClusterID(ctx context.Context) (string, error) {
	select {
	case <-l.ready:
		return *l.clusterID.Load(), nil
	case <-ctx.Done():
		if _, err := l.catalog.Topics(); err != nil {
			return "", err
		}
		return "", ctx.Err()
	}
}
