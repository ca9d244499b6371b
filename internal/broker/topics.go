package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxPartitions   = 20_000 // of all topics together
	maxTopicNameLen = 249
)

// A refusal is the answer to one item of a request that the engine does not get to see.
type refusal struct {
	code    *kerr.Error
	message string
}

func refuse(code *kerr.Error, format string, args ...any) *refusal {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

func checkTopicName(name string) *refusal {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	}
	if name == "" || name == "." || name == ".." || len(name) > maxTopicNameLen || strings.ContainsFunc(name, illegal) {
		return refuse(kerr.InvalidTopicException, "A topic's name has 1 to %d ASCII letters, digits, '.', '_' and '-', and is neither '.' nor '..'.", maxTopicNameLen)
	}
	return nil
}

// metadata creates the topics that the client asks for and may create. kfake's
// own auto-creation is not used, because it does not write the topic to disk.
func (s *session) metadata(req *kmsg.MetadataRequest) (kmsg.Response, error) {
	if req.Version == 0 && len(req.Topics) == 0 {
		// This means every topic, which kfake grants only from version 1 on.
		req.Version, req.Topics = 1, nil
		response, err := s.describeTopics(req)
		if err == nil {
			response.Version = 0
		}
		return response, err
	}
	response, err := s.describeTopics(req)
	if err != nil || !s.b.cfg.autoCreate || req.Version >= 4 && !req.AllowAutoTopicCreation {
		return response, err
	}

	create := &kmsg.CreateTopicsRequest{Version: 5}
	for _, t := range response.Topics {
		if t.Topic != nil && t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			create.Topics = append(create.Topics, kmsg.CreateTopicsRequestTopic{Topic: *t.Topic, NumPartitions: -1, ReplicationFactor: -1})
		}
	}
	if len(create.Topics) == 0 {
		return response, nil
	}
	created, err := s.createTopics(create)
	if err != nil {
		return nil, err
	}
	codes := map[string]int16{}
	for _, t := range created.Topics {
		if t.ErrorCode != kerr.TopicAlreadyExists.Code {
			codes[t.Topic] = t.ErrorCode
		}
	}
	if response, err = s.describeTopics(req); err != nil {
		return nil, err
	}
	for i, t := range response.Topics {
		if t.Topic != nil && t.ErrorCode != 0 && codes[*t.Topic] != 0 {
			response.Topics[i].ErrorCode = codes[*t.Topic]
		}
	}
	return response, nil
}

func (s *session) describeTopics(req *kmsg.MetadataRequest) (*kmsg.MetadataResponse, error) {
	answer, err := s.call(req)
	if err != nil {
		return nil, err
	}
	response := answer.(*kmsg.MetadataResponse)
	for i := range response.Brokers {
		b := &response.Brokers[i]
		b.Host, b.Port, b.Rack = s.host, s.port, nil
	}
	for _, t := range response.Topics { // kfake lists them in random order
		slices.SortFunc(t.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	}
	return response, nil
}

// describeTopicPartitions fills in two lists that kfake leaves null. The protocol
// allows that, and Java's admin client throws on it.
func (s *session) describeTopicPartitions(req *kmsg.DescribeTopicPartitionsRequest) (kmsg.Response, error) {
	response, err := s.call(req)
	if r, ok := response.(*kmsg.DescribeTopicPartitionsResponse); ok {
		for _, t := range r.Topics {
			for i := range t.Partitions {
				t.Partitions[i].EligibleLeaderReplicas, t.Partitions[i].LastKnownELR = []int32{}, []int32{}
			}
		}
	}
	return response, err
}

func (s *session) createTopics(req *kmsg.CreateTopicsRequest) (*kmsg.CreateTopicsResponse, error) {
	s.b.changingTopics.Lock()
	defer s.b.changingTopics.Unlock()

	room := s.b.partitionRoom()
	var refused []kmsg.CreateTopicsResponseTopic
	var accepted []kmsg.CreateTopicsRequestTopic
	for _, t := range req.Topics {
		if s.inProcess && t.ReplicationFactor > 1 {
			t.ReplicationFactor = 1 // Connect's defaults for its own topics ask for three
		}
		if r := s.checkNewTopic(t, &room); r != nil {
			answer := kmsg.NewCreateTopicsResponseTopic()
			answer.Topic, answer.ErrorCode, answer.ErrorMessage = t.Topic, r.code.Code, &r.message
			refused = append(refused, answer)
		} else {
			accepted = append(accepted, t)
		}
	}
	req.Topics = accepted

	response := req.ResponseKind().(*kmsg.CreateTopicsResponse)
	if len(accepted) > 0 {
		answer, err := s.changeTopics(req)
		if err != nil {
			return nil, err
		}
		response = answer.(*kmsg.CreateTopicsResponse)
	}
	for _, t := range response.Topics {
		for i := range t.Configs { // kfake names no source, and Java's admin client throws on that
			t.Configs[i].Source = int8(kmsg.ConfigSourceDynamicTopicConfig)
		}
	}
	response.Topics = append(response.Topics, refused...)
	return response, nil
}

// forget deletes the topics that a CreateTopics request made but could not save:
// they would take records and be gone after a crash.
func (b *Broker) forget(unsaved kmsg.Response) {
	if response, ok := unsaved.(*kmsg.CreateTopicsResponse); ok {
		for _, t := range response.Topics {
			if t.ErrorCode == 0 {
				_ = b.engine.DeleteTopic(t.Topic) // it exists, under changingTopics
			}
		}
	}
}

func (s *session) checkNewTopic(t kmsg.CreateTopicsRequestTopic, room *partitionRoom) *refusal {
	if r := checkTopicName(t.Topic); r != nil {
		return r
	}
	for _, c := range t.Configs {
		if r := checkTopicConfig(c.Name, c.Value); r != nil {
			return r
		}
	}
	for _, a := range t.ReplicaAssignment {
		if !slices.Equal(a.Replicas, []int32{0}) {
			return refuse(kerr.InvalidReplicaAssignment, "The embedded broker is one node, with the ID 0.")
		}
	}
	partitions := max(int(t.NumPartitions), len(t.ReplicaAssignment))
	switch {
	case t.ReplicationFactor != 1 && t.ReplicationFactor != -1:
		return refuse(kerr.InvalidReplicationFactor, "The embedded broker is one node, so the replication factor must be 1.")
	case t.NumPartitions == 0 || t.NumPartitions < -1:
		return refuse(kerr.InvalidPartitions, "A topic needs at least one partition.")
	case s.b.engine.TopicInfo(t.Topic) != nil:
		return nil // the engine says that it exists
	case partitions == 0:
		partitions = int(s.b.cfg.partitions)
	}
	return room.take(partitions)
}

func (s *session) createPartitions(req *kmsg.CreatePartitionsRequest) (kmsg.Response, error) {
	s.b.changingTopics.Lock()
	defer s.b.changingTopics.Unlock()

	room := s.b.partitionRoom()
	var refused []kmsg.CreatePartitionsResponseTopic
	req.Topics = slices.DeleteFunc(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) bool {
		r := room.take(max(0, int(t.Count)-len(s.b.engine.PartitionInfos(t.Topic))))
		if r != nil {
			refused = append(refused, kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: r.code.Code, ErrorMessage: &r.message})
		}
		return r != nil
	})
	response, err := s.changeTopics(req)
	if r, ok := response.(*kmsg.CreatePartitionsResponse); ok {
		r.Topics = append(r.Topics, refused...)
	}
	return response, err
}

func (s *session) deleteTopics(req *kmsg.DeleteTopicsRequest) (kmsg.Response, error) {
	s.b.changingTopics.Lock()
	defer s.b.changingTopics.Unlock()
	return s.changeTopics(req)
}

// partitionRoom is how many more partitions one request may make.
type partitionRoom int

func (b *Broker) partitionRoom() partitionRoom {
	return partitionRoom(maxPartitions - b.catalog.Load().partitions)
}

func (r *partitionRoom) take(n int) *refusal {
	if n > int(*r) {
		return refuse(kerr.PolicyViolation, "The embedded broker holds at most %d partitions.", maxPartitions)
	}
	*r -= partitionRoom(n)
	return nil
}
