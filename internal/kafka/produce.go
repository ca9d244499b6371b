package kafka

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// NotTopicName follows a name that [IsTopicName] refuses, in a message.
const NotTopicName = "is no topic name: use up to 249 letters, digits, dots, dashes and underscores"

// IsTopicName reports whether a broker would create a topic of that name.
func IsTopicName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && len(name) <= 249 && name != "." && name != ".." && strings.Trim(name, allowed) == ""
}

// NewTopic describes a topic of one partition that the worker writes to.
type NewTopic struct {
	Copies       int16
	CopiesAreSet bool // otherwise a cluster that is too small gets the broker's default
	Configs      map[string]string

	// Preferred configs are dropped if the cluster's policy refuses them, as managed ones do.
	Preferred map[string]string
}

// Create creates the topic, unless it exists.
func (t NewTopic) Create(ctx context.Context, client *kgo.Client, name string) error {
	for {
		configs := make(map[string]*string)
		for _, layer := range []map[string]string{t.Preferred, t.Configs} {
			for key, value := range layer {
				configs[key] = &value
			}
		}
		switch _, err := kadm.NewClient(client).CreateTopic(ctx, 1, t.Copies, configs, name); {
		case errors.Is(err, kerr.TopicAlreadyExists):
			return nil
		case errors.Is(err, kerr.InvalidReplicationFactor) && !t.CopiesAreSet && t.Copies != -1:
			t.Copies = -1
		case t.Preferred != nil && (errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig)):
			t.Preferred = nil
		default:
			return err
		}
	}
}

// Produce returns once the records are acknowledged, and gives them their
// offsets. Unlike the client, it gives up on those in flight when ctx ends.
func Produce(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	results, sent := make(chan error, len(records)), make([]kgo.Record, len(records))
	for i, r := range records {
		sent[i] = *r // the client may use it after we have returned
		client.Produce(ctx, &sent[i], func(_ *kgo.Record, err error) { results <- err })
	}
	for range records {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for i, r := range records {
		r.Offset = sent[i].Offset
	}
	return nil
}
