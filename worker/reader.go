package worker

import "slices"

// Reader returns the connector's group, and a test for the topics that it reads
// or would read if it could run.
func (c *Connector) Reader() (group string, reads func(topic string) bool) {
	topics := c.Topics()
	if len(topics) == 0 { // its config may be bad, or the topics not yet listed
		return c.plan.group.ID, c.plan.reads
	}
	return c.plan.group.ID, func(topic string) bool {
		_, found := slices.BinarySearch(topics, topic)
		return found
	}
}
