package worker

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinkworker/sinkworker/internal/kafka"
	"github.com/sinkworker/sinkworker/subscription"
)

// ExplainTopic says whether the connector selects a topic, and why.
func (c *Connector) ExplainTopic(ctx context.Context, name string) (selected bool, why string, err error) {
	if c.err != nil {
		return false, "the connector's config can't run: " + c.Status().Failure, nil
	}
	_, topics, err := kafka.ListTopics(ctx, c.listing.client)
	if err != nil {
		return false, "", c.explain(err)
	}
	selector := c.plan.selector
	i := slices.IndexFunc(topics, func(t subscription.Topic) bool { return t.Name == name })
	switch whyNot := selector.WhyNot(name); {
	case whyNot != "" && i < 0:
		return false, whyNot + ", and the topic does not exist", nil
	case whyNot != "":
		return false, whyNot, nil
	case i < 0:
		return false, fmt.Sprintf("it matches %s, but it does not exist, or the worker's principal may not describe it", selector), nil
	case selector.IsPattern() && c.worker.WhyLeftOut(topics[i]) != "":
		return false, fmt.Sprintf("patterns leave it out, since %s; to read it, name it in topics", c.worker.WhyLeftOut(topics[i])), nil
	default:
		return true, fmt.Sprintf("it matches %s", selector), nil
	}
}
