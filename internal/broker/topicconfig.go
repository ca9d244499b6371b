package broker

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkworker/sinkworker/internal/broker/commitlog"
)

const (
	minSegmentBytes   = 1 << 20
	maxConfigValueLen = 256
)

// inertTopicConfigs are Kafka's topic configs that are stored and have no effect.
var inertTopicConfigs = []string{
	"compression.type", "compression.gzip.level", "compression.lz4.level", "compression.zstd.level",
	"max.compaction.lag.ms",
	"file.delete.delay.ms", "flush.messages", "flush.ms", "index.interval.bytes", "preallocate",
	"segment.index.bytes", "segment.jitter.ms", "segment.ms", "local.retention.bytes", "local.retention.ms",
	"message.timestamp.after.max.ms", "message.timestamp.before.max.ms", "remote.storage.enable",
	"min.insync.replicas", "unclean.leader.election.enable",
	"follower.replication.throttled.replicas", "leader.replication.throttled.replicas",
}

// topicSettings are the broker's defaults, or a topic's configs over them.
type topicSettings struct {
	commitlog.Policy
	cleanup       string
	maxBatchBytes int64
}

func (b *Broker) settingsOf(topic string) topicSettings {
	if info := b.engine.TopicInfo(topic); info != nil {
		return b.cfg.topics.with(info.Configs)
	}
	return b.cfg.topics.with(nil)
}

func (s topicSettings) with(configs map[string]*string) topicSettings {
	for name, setting := range map[string]*int64{
		"retention.ms": &s.MaxAge, "retention.bytes": &s.MaxBytes, "segment.bytes": &s.SegmentBytes, "max.message.bytes": &s.maxBatchBytes,
		"delete.retention.ms": &s.TombstoneAge, "min.compaction.lag.ms": &s.MinAge,
	} {
		if value := configs[name]; value != nil && checkTopicConfig(name, value) == nil {
			*setting, _ = strconv.ParseInt(*value, 10, 64)
		}
	}
	if value := configs["min.cleanable.dirty.ratio"]; value != nil && checkTopicConfig("min.cleanable.dirty.ratio", value) == nil {
		s.DirtyRatio, _ = strconv.ParseFloat(*value, 64)
	}
	if value := configs["cleanup.policy"]; value != nil {
		s.cleanup = *value
	}
	s.KeepUnread = s.KeepUnread && configs["retention.ms"] == nil
	s.Compact = strings.Contains(s.cleanup, "compact")
	if !strings.Contains(s.cleanup, "delete") {
		s.MaxAge, s.MaxBytes = -1, -1
	}
	return s
}

// describeConfigs shows the broker's cleanup policy as the topics' default, which kfake does not know.
func (s *session) describeConfigs(req *kmsg.DescribeConfigsRequest) (kmsg.Response, error) {
	response, err := s.call(req)
	if r, ok := response.(*kmsg.DescribeConfigsResponse); ok {
		for _, resource := range r.Resources {
			for i, c := range resource.Configs {
				if c.Name == "cleanup.policy" && c.Source == kmsg.ConfigSourceDefaultConfig {
					resource.Configs[i].Value = &s.b.cfg.topics.cleanup
				}
			}
		}
	}
	return response, err
}

// checkTopicConfig validates a topic's config, of which kfake takes any.
func checkTopicConfig(name string, value *string) *refusal {
	if value == nil || len(*value) > maxConfigValueLen {
		return refuse(kerr.InvalidConfig, "%.100s needs a value of at most %d bytes.", name, maxConfigValueLen)
	}
	between := func(lowest, highest int64) *refusal {
		if n, err := strconv.ParseInt(*value, 10, 64); err != nil || n < lowest || n > highest {
			return refuse(kerr.InvalidConfig, "%s must be a whole number from %d to %d.", name, lowest, highest)
		}
		return nil
	}
	switch name {
	case "retention.ms", "retention.bytes":
		return between(-1, math.MaxInt64)
	case "delete.retention.ms", "min.compaction.lag.ms":
		return between(0, math.MaxInt64)
	case "min.cleanable.dirty.ratio":
		if ratio, err := strconv.ParseFloat(*value, 64); err != nil || math.IsNaN(ratio) || ratio < 0 || ratio > 1 {
			return refuse(kerr.InvalidConfig, "%s must be a number from 0 to 1.", name)
		}
	case "segment.bytes":
		return between(minSegmentBytes, math.MaxInt32)
	case "max.message.bytes":
		return between(0, commitlog.MaxBatchBytes)
	case "cleanup.policy":
		for policy := range strings.SplitSeq(*value, ",") {
			if policy = strings.TrimSpace(policy); policy != "delete" && policy != "compact" {
				return refuse(kerr.InvalidConfig, "cleanup.policy must be delete, compact or both.")
			}
		}
	case "message.timestamp.type":
		if *value != "CreateTime" {
			return refuse(kerr.InvalidConfig, "The embedded broker supports only the timestamp type CreateTime.")
		}
	default:
		if !slices.Contains(inertTopicConfigs, name) {
			return refuse(kerr.InvalidConfig, "Unknown topic config name: %.100s", name)
		}
	}
	return nil
}

// checkAlterable refuses all but topics. Some of kfake's broker configs make it
// panic, and all would outlast the worker's own.
func checkAlterable(resource kmsg.ConfigResourceType) *refusal {
	if resource != kmsg.ConfigResourceTypeTopic {
		return refuse(kerr.PolicyViolation, "Only topics can be altered. The embedded broker is configured by the worker's broker.* keys.")
	}
	return nil
}

func (s *session) alterConfigs(req *kmsg.AlterConfigsRequest) (kmsg.Response, error) {
	var refused []kmsg.AlterConfigsResponseResource
	req.Resources = slices.DeleteFunc(req.Resources, func(resource kmsg.AlterConfigsRequestResource) bool {
		r := checkAlterable(resource.ResourceType)
		for _, c := range resource.Configs {
			if r == nil {
				r = checkTopicConfig(c.Name, c.Value)
			}
		}
		if r != nil {
			refused = append(refused, kmsg.AlterConfigsResponseResource{
				ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: r.code.Code, ErrorMessage: &r.message,
			})
		}
		return r != nil
	})
	response, err := s.store(req)
	if r, ok := response.(*kmsg.AlterConfigsResponse); ok {
		r.Resources = append(r.Resources, refused...)
	}
	return response, err
}

func (s *session) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest) (kmsg.Response, error) {
	var refused []kmsg.IncrementalAlterConfigsResponseResource
	req.Resources = slices.DeleteFunc(req.Resources, func(resource kmsg.IncrementalAlterConfigsRequestResource) bool {
		r := checkAlterable(resource.ResourceType)
		for _, c := range resource.Configs {
			if r == nil && c.Op != kmsg.IncrementalAlterConfigOpDelete {
				r = checkTopicConfig(c.Name, c.Value)
			}
		}
		if r != nil {
			refused = append(refused, kmsg.IncrementalAlterConfigsResponseResource{
				ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: r.code.Code, ErrorMessage: &r.message,
			})
		}
		return r != nil
	})
	response, err := s.store(req)
	if r, ok := response.(*kmsg.IncrementalAlterConfigsResponse); ok {
		r.Resources = append(r.Resources, refused...)
	}
	return response, err
}
