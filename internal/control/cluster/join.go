package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkworker/sinkworker/connect"
	"github.com/sinkworker/sinkworker/internal/base/backoff"
	"github.com/sinkworker/sinkworker/internal/kafka"
)

const leaveTimeout = 3 * time.Second

var joinBackoff = backoff.Policy{First: 100 * time.Millisecond, Longest: 5 * time.Second}

type clientMaker func(...kgo.Opt) (*kgo.Client, error)

// standAlone makes this worker the whole cluster.
func (n *Node) standAlone() error {
	file, err := openFileStore(n.opts.StateDir, n.applyConfigs)
	if err != nil {
		return err
	}
	if file.unusable != nil {
		n.log.Warn("connectors cannot be made over REST", "error", file.unusable)
	}
	n.closers = append(n.closers, file.close)
	n.configs, n.requests, n.statuses = file, memoryStore(n.applyConfigs), memoryStore(n.state.applyStatuses)
	n.setMembers([]member{n.supervisor.self})
	return nil
}

// join reads the cluster's topics and enters its group. It waits out outages.
func (n *Node) join(ctx context.Context) error {
	// As in Connect, the keys with a role's prefix are for connectors' clients only.
	props := maps.Clone(n.opts.Props)
	maps.DeleteFunc(props, func(name, _ string) bool { _, shared := kafka.ConnectionKeys.Find(name); return !shared })
	settings, _ := kafka.Source{Worker: props, Embedded: n.opts.EmbeddedBroker, LatestWorker: n.opts.LatestProps}.Settings(kafka.Admin) // checked with the worker's
	newClient := func(opts ...kgo.Opt) (*kgo.Client, error) {
		return settings.NewClient(cmp.Or(n.config.clientID, "sinkworker-"+n.config.group), n.log, opts...)
	}
	open := func(spec topicSpec, apply func(...entry), check func(s *topicStore, partitions int) error) (*topicStore, error) {
		s, err := openTopicStore(spec, newClient, settings.Explain, n.log, apply)
		if err != nil {
			return nil, err
		}
		n.closers = append(n.closers, s.close)
		return s, n.untilDone(ctx, func() error {
			partitions, err := s.prepare(ctx)
			if err != nil {
				return err
			}
			return cmp.Or(check(s, partitions), s.requireCompaction(ctx))
		})
	}

	configs, err := open(n.config.configs, n.applyConfigs, func(s *topicStore, partitions int) error {
		if partitions > 1 {
			return connect.ConfigError(configTopicKey, "the topic %s has %d partitions, and must have one", s.spec.name, partitions)
		}
		return s.requireOurs()
	})
	if err != nil {
		return err
	}
	statuses, err := open(n.config.statuses, n.state.applyStatuses, func(*topicStore, int) error { return nil })
	if err != nil {
		return err
	}
	n.configs, n.requests, n.statuses = configs, configs, statuses
	return n.joinGroup(ctx, newClient, settings.Explain)
}

func (n *Node) untilDone(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		err := try()
		if _, passes := errors.AsType[*connect.OutageError](err); !passes {
			return err
		}
		delay := joinBackoff.After(failures)
		if failures > 3 && ctx.Err() == nil { // a new topic takes a moment to appear
			n.log.Warn("cannot join the cluster yet", "error", err, "retry_in", delay)
		}
		if err := backoff.Sleep(ctx, delay); err != nil {
			return err
		}
	}
}

// joinGroup returns once the workers are known. A worker that later loses touch
// with the group keeps its tasks: their own groups share out the partitions.
func (n *Node) joinGroup(ctx context.Context, newClient clientMaker, explain func(error) error) error {
	roster, err := kafka.OpenRoster(filepath.Join(n.opts.StateDir, "workers"), n.log)
	if err != nil {
		n.log.Warn("cannot use state.dir, so a restart after a crash will wait out the old session", "error", err)
	}
	n.closers = append(n.closers, roster.Close)
	client, err := newClient(
		kgo.ConsumerGroup(n.config.group), kgo.GroupProtocol(protocolType), kgo.Balancers(rollCall{n.supervisor.self, n.setMembers}),
		kgo.ConsumeTopics(n.config.configs.name), // the client joins no group without a topic; none of it is assigned
		kgo.DisableAutoCommit(), kgo.WithHooks(roster.Member(n.config.group)),
		kgo.SessionTimeout(n.config.workerSession()), kgo.RebalanceTimeout(n.config.session), kgo.HeartbeatInterval(n.config.heartbeat),
	)
	if err != nil {
		return err
	}
	n.closers = append(n.closers, func() {
		leave, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		if client.LeaveGroupContext(leave) != nil {
			go client.Close() // it would wait for the same broker
			return
		}
		client.Close()
	})

	refused := make(chan error, 1)
	go n.watchGroup(client, explain, refused)
	select {
	case <-n.joined:
		return nil
	case err := <-refused:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// watchGroup reports the group's errors, until the client is closed.
func (n *Node) watchGroup(client *kgo.Client, explain func(error) error, refused chan<- error) {
	for {
		fetches := client.PollFetches(context.Background())
		err := fetches.Err()
		switch {
		case fetches.IsClientClosed():
			return
		case errors.Is(err, kerr.InconsistentGroupProtocol):
			err = connect.ConfigError(groupKey, "the group %s is in use by Java Connect or by consumers, which these workers can't join: choose another name", n.config.group)
		case errors.Is(err, kerr.InvalidSessionTimeout):
			err = connect.ConfigError(sessionKey, "it is outside the broker's group.min.session.timeout.ms and group.max.session.timeout.ms")
		default:
			n.log.Warn("out of touch with the cluster's group; running tasks carry on", "group", n.config.group, "error", explain(err))
			continue
		}
		select {
		case refused <- err:
		default:
			n.log.Error("cannot rejoin the cluster", "error", err)
		}
	}
}

func (n *Node) setMembers(members []member) {
	before := n.state.setMembers(members)
	if slices.Equal(members, before) {
		return
	}
	if before == nil {
		close(n.joined)
	}
	if !n.config.Standalone() {
		n.log.Info("the cluster's workers have changed", "workers", workerIDs(members))
		if len(slices.Compact(workerIDs(members))) < len(members) {
			n.log.Warn("several workers have one worker_id; unless one has just restarted, set rest.advertised.host.name on each")
		}
	}
	n.supervisor.wakeAll()
}
