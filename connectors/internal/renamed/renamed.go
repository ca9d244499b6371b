// Package renamed keeps an exactly-once connector that was made again under a new
// name from delivering everything a second time.
package renamed

import "github.com/sinkworker/sinkworker/connect"

// Check is for a task that has no cursor for p, and finds another connector's in
// the same destination. It returns a config error if that one has delivered any of p.
func Check(task connect.Task, p connect.Partition, other string, c connect.Cursor) error {
	recreated := c.TopicID != p.TopicID && c.TopicID != connect.TopicID{} && p.TopicID != connect.TopicID{}
	if other == task.Connector || c.Next <= 0 || c.ClusterID != task.ClusterID || recreated {
		return nil
	}
	return connect.ConfigError(connect.DeliveryGuaranteeKey,
		"the connector %[1]q has delivered %[2]s here up to offset %[3]d, and this one would deliver it again. "+
			"To adopt that cursor, stop this connector and PATCH /connectors/%[4]s/offsets with "+
			`{"offsets":[{"partition":{"kafka_topic":%[5]q,"kafka_partition":%[6]d},"offset":{"kafka_offset":%[3]d}}]}`+
			". To drop it and deliver again, send the offset 0, or DELETE /connectors/%[1]s/offsets",
		other, p, c.Next, task.Connector, p.Topic, p.Index)
}
